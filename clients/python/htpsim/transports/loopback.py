"""Recognising this machine's own addresses, which must never be reached through a proxy."""

import contextlib
import ipaddress
import socket

# The names that the usual /etc/hosts files give to loopback. Any name that ends in ".localhost" is
# one too (RFC 6761).
_NAMES = {
    "localhost",
    "localhost.localdomain",
    "localhost4",
    "localhost4.localdomain4",
    "localhost6",
    "localhost6.localdomain6",
    "ip6-localhost",
    "ip6-loopback",
}


def is_this_machine(host: str) -> bool:
    """Whether a URL's host is loopback, or 0.0.0.0 or ::, which Linux treats as loopback.

    No name is looked up, because a machine that needs a proxy often has no working DNS.
    """
    host = host.lower().removesuffix(".")
    if host in _NAMES or host.endswith(".localhost"):
        return True
    with contextlib.suppress(OSError, ValueError):  # Expand a short form, such as 127.1.
        host = socket.inet_ntoa(socket.inet_aton(host))
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or address
    return address.is_loopback or address.is_unspecified
