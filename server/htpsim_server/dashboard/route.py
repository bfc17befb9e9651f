"""The dashboard's route. The page holds no data, so only the requests it makes need the token."""

from functools import cache

from fastapi import FastAPI
from fastapi.responses import HTMLResponse

from htpsim_server.dashboard.page import live_page

_HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'", "Cache-Control": "no-cache"}


def add_dashboard(app: FastAPI) -> None:
    page = cache(live_page)

    @app.get("/", include_in_schema=False)
    async def dashboard() -> HTMLResponse:
        return HTMLResponse(page(), headers=_HEADERS)
