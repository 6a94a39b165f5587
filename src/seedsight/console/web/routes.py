"""The console's addresses."""

from pathlib import Path
from typing import Literal

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from nicegui import core, ui
from starlette.requests import ClientDisconnect

from seedsight.console.commission.camera import line_camera_page
from seedsight.console.commission.page import commission_page
from seedsight.console.count.page import count_page
from seedsight.console.history.page import history_page
from seedsight.console.intake import Place
from seedsight.console.sort.calibration import calibration_page
from seedsight.console.sort.page import sort_page
from seedsight.console.state import Console
from seedsight.console.teach.page import crop_page, crops_page
from seedsight.console.trays.emergence_page import EmergencePage
from seedsight.console.trays.page import trays_page
from seedsight.console.ui.frame import frame
from seedsight.console.ui.photo_view import picture_of
from seedsight.console.web import uploads
from seedsight.console.web.access import UPLOAD_PATH
from seedsight.errors import SeedsightError
from seedsight.records.reports.choosing import render_report
from seedsight.records.reports.emergence import render_emergence_report
from seedsight.records.store import open_store

STATIC = Path(__file__).parent / "static"
AWAY_S = 300
"""How long a page waits for its browser. A phone drops the connection while its camera is open."""
PING_S, PING_PATIENCE_S = 3, 7
_NOT_KEPT = {"Cache-Control": "no-store"}


def mount_console(app: FastAPI, console: Console) -> None:
    _add_files(app, console)
    _add_pages(console)
    ui.run_with(
        app,
        title="seedsight",
        favicon=STATIC / "icon.svg",
        language="en-US",
        tailwind=False,
        reconnect_timeout=AWAY_S,
        binding_refresh_interval=None,
        gzip_middleware_factory=None,
        show_welcome_message=False,
    )
    core.app.on_startup(_ping_often)


def _ping_often() -> None:
    """NiceGUI would space its pings by AWAY_S, and a pulled cable would go unnoticed for minutes."""
    core.sio.eio.ping_interval, core.sio.eio.ping_timeout = PING_S, PING_PATIENCE_S


def _add_pages(console: Console) -> None:
    @ui.page("/sort")
    def sort(rig: str = "", lot: str = "") -> None:
        with frame(console, "Sort"):
            sort_page(console, rig, lot)

    @ui.page("/calibrate")
    def calibrate(rig: str = "") -> None:
        with frame(console, "Sort"):
            calibration_page(console, rig)

    @ui.page("/commission")
    def commission(rig: str = "", step: str = "") -> None:
        with frame(console, "Sort"):
            commission_page(console, rig, step)

    @ui.page("/camera")
    def camera() -> None:
        with frame(console, "Trays"):
            line_camera_page(console)

    @ui.page("/trays")
    def trays(tray: int | None = None) -> None:
        with frame(console, "Trays"):
            trays_page(console, tray)

    @ui.page("/emergence")
    def emergence() -> None:
        with frame(console, "Trays"):
            EmergencePage(console)

    @ui.page("/count")
    def count() -> None:
        with frame(console, "Count"):
            count_page(console)

    @ui.page("/teach")
    def teach(crop: int | None = None) -> None:
        with frame(console, "Teach"):
            crops_page(console) if crop is None else crop_page(console, crop)

    @ui.page("/history")
    def history(search: str = "") -> None:
        with frame(console, "History"):
            history_page(console, search)


def _add_files(app: FastAPI, console: Console) -> None:
    workspace = console.workspace
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/")
    def home() -> Response:
        return RedirectResponse("/sort" if console.rigs.names() else "/trays")

    @app.post(UPLOAD_PATH)
    async def upload(request: Request, name: str) -> Response:
        size_bytes = int(request.headers.get("content-length", 0))
        try:
            return PlainTextResponse(await uploads.receive(workspace, name, size_bytes, request.stream()))
        except (SeedsightError, OSError, ClientDisconnect) as error:
            return PlainTextResponse(workspace.shorten(error), 400)

    @app.post(UPLOAD_PATH + "/{place}")
    async def hand_over(place: Place, tickets: list[str]) -> Response:
        """Not an event of the page, which a broken connection would lose without a word."""
        try:
            console.add_photos(place, uploads.claim(workspace, tickets))
        except (SeedsightError, OSError) as error:
            return PlainTextResponse(workspace.shorten(error), 400)
        return Response()

    @app.get("/pictures/{client_id}/{element_id}")
    def picture(client_id: str, element_id: int) -> Response:
        content = picture_of(client_id, element_id)
        return Response(content, 200 if content else 204, _NOT_KEPT, "image/jpeg")

    @app.get("/emergence/report")
    def emergence_report() -> Response:
        page = render_emergence_report(console.trays.emergence(), console.trays.nursery.draw)
        return HTMLResponse(page, headers=_NOT_KEPT)

    @app.get("/reports/{kind}")
    def report(kind: Literal["lot", "shift"], name: str) -> Response:
        try:
            with open_store(workspace.store) as store:
                page = render_report(store, lot=name) if kind == "lot" else render_report(store, shift=name)
        except (SeedsightError, OSError) as error:
            return PlainTextResponse(workspace.shorten(error), 404)
        return HTMLResponse(page, headers=_NOT_KEPT)
