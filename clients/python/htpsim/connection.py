"""`connect`, which makes or joins a device on a server."""

import os
import re
from collections.abc import Mapping
from typing import Any

from htpsim.device import Device
from htpsim.link import Link
from htpsim.specs import ProfileLike, device_spec
from htpsim.transports import Transport
from htpsim_device.control.calls import Close
from htpsim_device.core.api.calls import Caller
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.rules import Mode
from htpsim_device.profiles.files import DEFAULT_PROFILE
from htpsim_device.profiles.spec import DeviceSpec

DEFAULT_URL = "http://127.0.0.1:8750"
_MAX_TIMEOUT_S = 10**9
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
    """Make a device on a server, or join the existing one whose id is `device`.

    `url` is `http(s)://host:port`, `unix:///path`, or an existing device's `url`, to join that.
    If a `socket` is given with an HTTP URL, calls go over the socket, so that `.array` works.
    The defaults come from HTPSIM_URL, HTPSIM_TOKEN and HTPSIM_SOCKET.

    `close()` deletes a device that this call made. A device that it joined stays on the server,
    and keeps its own profile, mode, seed and overrides.
    """
    if not (isinstance(timeout_s, int | float) and 0 < timeout_s <= _MAX_TIMEOUT_S):
        raise InvalidRequest(
            f"'timeout_s' must be above 0 and at most {_MAX_TIMEOUT_S} (got {timeout_s!r})"
        )
    path = os.fspath(socket or os.environ.get("HTPSIM_SOCKET", ""))
    url = url or os.environ.get("HTPSIM_URL") or (_UNIX + path if path else DEFAULT_URL)
    if device_url := _DEVICE_URL.fullmatch(url):
        url, device = device_url["server"], device or device_url["device"]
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
    """Make or join the device over HTTP, and then move to the socket if there is one."""
    from htpsim.transports.http import HttpTransport

    http = HttpTransport(url, wanted, token, timeout_s)
    if not socket_path:
        return http
    from htpsim.transports.unix import UnixTransport

    try:
        return UnixTransport(socket_path, str(http.device_id), timeout_s, http.url)
    except Exception:
        if isinstance(wanted, DeviceSpec):  # Nobody else knows the new device, so delete it here.
            http.call(Close(), Caller())
        raise
    finally:
        http.disconnect()
