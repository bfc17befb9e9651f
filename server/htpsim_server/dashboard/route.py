"""The dashboard's routes: the page, which holds no data and so needs no token, and its data.

The data's routes only read, and are the page's own, so they are not part of the REST API.
"""

import asyncio
from functools import cache
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Query, Response
from fastapi.responses import HTMLResponse

from htpsim_device.control.views.calls import GetOverview, GetTrace, Overview, SaveJournal
from htpsim_device.control.views.trace import trace_of
from htpsim_device.core.api.calls import Call, Caller
from htpsim_device.core.api.errors import NotFound
from htpsim_device.core.api.fields import MAX_NUMBER
from htpsim_server import json_codec
from htpsim_server.activity import Activity, EndedDevice
from htpsim_server.dashboard.page import live_page
from htpsim_server.devices import Devices
from htpsim_server.hosted_device import DEFAULT_DEVICE
from htpsim_server.rest import bodies

Part = Literal["overview", "final", "trace", "journal"]
Since = Annotated[int | None, Query(ge=0, le=MAX_NUMBER)]

_HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'", "Cache-Control": "no-cache"}


class DashboardData:
    """Gives the page its list of a server's devices, and each one's parts as JSON."""

    def __init__(self, devices: Devices) -> None:
        self._devices = devices

    def activities(self) -> list[Activity]:
        """List the live devices, and then the ended ones from the latest."""
        # A device that ends meanwhile joins the ended ones first, so in this order none is missed.
        live = [each.activity() for each in self._devices.all()]
        ended = {each.activity.instance: each.activity for each in self._devices.ended.all()}
        return [*(each for each in live if each.instance not in ended), *ended.values()]

    async def part(self, instance: str, part: Part, since: int | None) -> bytes:
        """Return a part of a device. `overview` needs a live one, and `final` an ended one."""
        if part != "overview" and (ended := self._devices.ended.find(instance)):
            return await asyncio.to_thread(_final_part, ended, part)
        if part == "final":
            raise NotFound(f"the server has no final state of the device {instance!r:.80}")
        device = self._devices.get(
            DEFAULT_DEVICE if instance.startswith(DEFAULT_DEVICE) else instance
        )
        if device.instance != instance:
            raise NotFound(f"the device {instance!r:.80} has been replaced")
        calls: dict[Part, Call[Any]] = {
            "overview": GetOverview(since=since),
            "trace": GetTrace(),
            "journal": SaveJournal(),
        }
        call = calls[part]
        return await device.run(
            lambda: json_codec.encode(device.call(call, Caller())), type(call), None
        )


def _final_part(ended: EndedDevice, part: Part) -> bytes:
    if part == "final":
        return json_codec.encode(ended.overview())
    if part == "trace":
        return json_codec.encode(trace_of(json_codec.validate(Overview, ended.overview())))
    if not ended.activity.has_journal:
        raise NotFound("the device's journal was too long to keep after its end")
    return ended.before


def add_dashboard(app: FastAPI, data: DashboardData) -> None:
    page = cache(live_page)

    @app.get("/", include_in_schema=False)
    async def dashboard() -> HTMLResponse:
        return HTMLResponse(page(), headers=_HEADERS)

    @app.get("/dashboard/devices", include_in_schema=False)
    async def dashboard_devices() -> Response:
        text = await asyncio.to_thread(lambda: json_codec.encode(data.activities()))
        return bodies.response(text, bodies.JSON)

    @app.get("/dashboard/devices/{instance}/{part}", include_in_schema=False)
    async def dashboard_part(instance: str, part: Part, since: Since = None) -> Response:
        return bodies.response(await data.part(instance, part, since), bodies.JSON)
