"""Reaching a device on a server."""

import os
import re
from collections.abc import Mapping
from typing import Any

from htpsim.device import Device, ProfileLike, device_spec
from htpsim.link import Link
from htpsim.transports import Transport
from htpsim_device.control.calls import Close
from htpsim_device.core.api.calls import Caller
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.rules import Mode
from htpsim_device.profiles.files import DEFAULT_PROFILE
from htpsim_device.profiles.spec import DeviceSpec

DEFAULT_URL = "http://127.0.0.1:8750"
_MOST_TIMEOUT_S = 10**9
_UNIX = "unix://"
_DEVICE_URL = re.compile(r"(?P<server>https?://.+)/v1/devices/(?P<device>\w+)/?")


def connect(
    url: str | None = None,
    *,
    token: str | None = None,
    socket: str | os.PathLike[str] | None = None,
    device: str | None = None,
    profile: ProfileLike = DEFAULT_PROFILE,
    mode: Mode = "strict",
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    timeout_s: float = 600,
) -> Device:
    """Make a device on a server, which `close()` deletes, or join the one with id `device`.

    `url` is `http(s)://host:port`, `unix:///path`, or a device's own `url`, which joins it. With a
    `socket` beside an HTTP URL, calls go over the socket, and `.array` works. HTPSIM_URL,
    HTPSIM_TOKEN and HTPSIM_SOCKET are defaults. A device that is joined keeps its own profile,
    mode, seed and overrides.
    """
    if not (isinstance(timeout_s, int | float) and 0 < timeout_s <= _MOST_TIMEOUT_S):
        raise InvalidRequest(
            f"'timeout_s' must be above 0 and at most {_MOST_TIMEOUT_S} (got {timeout_s!r})"
        )
    path = os.fspath(socket or os.environ.get("HTPSIM_SOCKET", ""))
    url = url or os.environ.get("HTPSIM_URL") or (_UNIX + path if path else DEFAULT_URL)
    if own := _DEVICE_URL.fullmatch(url):
        url, device = own["server"], device or own["device"]
    wanted = device or device_spec(profile, mode, seed, overrides)
    transport: Transport
    if url.startswith(_UNIX):
        from htpsim.transports.unix import UnixTransport

        transport = UnixTransport(url.removeprefix(_UNIX), wanted, timeout_s)
    elif url.startswith(("http://", "https://")):
        transport = _over_http(
            url, path, wanted, token or os.environ.get("HTPSIM_TOKEN"), timeout_s
        )
    else:
        raise InvalidRequest(f"the URL {url!r} must start with http://, https:// or unix://")
    return Device._over(Link(transport), owned=device is None)


def _over_http(
    url: str, socket_path: str, wanted: DeviceSpec | str, token: str | None, timeout_s: float
) -> Transport:
    from htpsim.transports.http import HttpTransport

    http = HttpTransport(url, wanted, token, timeout_s)
    if not socket_path:
        return http
    from htpsim.transports.unix import UnixTransport

    try:
        return UnixTransport(socket_path, str(http.device_id), timeout_s, http.url)
    except Exception:
        if isinstance(wanted, DeviceSpec):  # Nobody else could ever delete it.
            http.call(Close(), Caller())
        raise
    finally:
        http.disconnect()
