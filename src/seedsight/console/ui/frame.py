"""What surrounds every page: the tabs, the alarms, and the way to a phone."""

from collections.abc import Iterator
from contextlib import contextmanager

import segno
from nicegui import ui

from seedsight.console.state import Console
from seedsight.console.teach.training_panel import training_news
from seedsight.console.ui.alerts import alert_bar
from seedsight.console.ui.widgets import box, button, command, dialog, hint, notice
from seedsight.console.web.access import is_loopback
from seedsight.errors import SeedsightError

PAGES = {"Sort": "call_split", "Trays": "grid_on", "Count": "grain", "Teach": "school", "History": "history"}


@contextmanager
def frame(console: Console, page: str) -> Iterator[None]:
    ui.add_head_html(
        '<link rel="stylesheet" href="/static/console.css"><script src="/static/alarm.js"></script>'
        '<script src="/static/enter.js"></script>'
    )
    ui.colors(primary="#0b6b53")
    ui.page_title(f"{page} - seedsight")
    with box("bar"):
        ui.link("seedsight", "/").classes("brand")
        with ui.element("nav"):
            for name, icon in PAGES.items():
                with ui.link(target=f"/{name.lower()}") as tab:
                    tab.props("aria-current=page" if name == page else "")
                    ui.icon(icon)
                    ui.label(name)
        ui.link("Alarm", "#").classes("to-alarms")
        if console.demo:
            ui.label("Demo").classes("demo")
        button("Phone", "qr_code_2", lambda: _show_phone_link(console), "on-dark")
    alert_bar(console)
    with box("page"):
        training_news(console)
        try:
            yield
        except (SeedsightError, OSError) as error:
            notice(console.workspace.shorten(error), "bad")


def _show_phone_link(console: Console) -> None:
    access = console.access
    with dialog("Open on a phone") as window:
        if access.token:
            hint("Scan this on the same network. Whoever has it can run the machines.")
            for link in access.links():
                code = ui.element("img").classes("qr").props("alt='QR code'")
                code.props["src"] = segno.make_qr(link).svg_data_uri(light="white")
                command(link)
        if is_loopback(access.host):
            ui.label("Only this computer can reach the console now. To let phones in, start it with:")
            command("seedsight serve --host 0.0.0.0")
        with box("line end"):
            button("Close", None, window.close)
