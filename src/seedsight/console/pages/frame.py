"""What surrounds every page: the tabs, the alarms, and the way to a phone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import segno
from nicegui import ui

from seedsight.console.access import is_loopback
from seedsight.console.pages.widgets import box, button, command, dialog, hint, live, notice
from seedsight.console.rig_jobs import CLEAR, SortView
from seedsight.console.state import Console
from seedsight.errors import SeedsightError

PAGES = {"Sort": "call_split", "Trays": "grid_on", "Count": "grain", "Teach": "school", "History": "history"}


@dataclass(frozen=True)
class _Alert:
    title: str
    cause: str
    advice: str
    grave: bool
    verb: str = ""
    action: Callable[[], object] = field(default=object, compare=False)


@contextmanager
def frame(console: Console, page: str) -> Iterator[None]:
    ui.add_head_html(
        '<link rel="stylesheet" href="/static/console.css"><script src="/static/alarm.js"></script>'
    )
    ui.colors(primary="#0b6b53")
    ui.page_title(f"{page} - seedsight")
    with box("top"):
        with box("bar"):
            ui.link("seedsight", "/").classes("brand")
            with ui.element("nav"):
                for name, icon in PAGES.items():
                    with ui.link(target=f"/{name.lower()}") as tab:
                        tab.props("aria-current=page" if name == page else "")
                        ui.icon(icon)
                        ui.label(name)
            if console.demo:
                ui.label("Demo").classes("demo")
            button("Phone", "qr_code_2", lambda: _show_phone_link(console), "on-dark")
        live(lambda: _alerts(console), lambda: _show_alerts(console), "alerts")
    with box("page"):
        try:
            yield
        except (SeedsightError, OSError) as error:
            notice(console.workspace.shorten(error), "bad")


def _alerts(console: Console) -> list[_Alert]:
    alerts, line = [], console.line
    for rig, job in list(console.rigs.jobs.items()):
        if not isinstance(job.view, SortView):
            continue
        dismiss = partial(console.rigs.dismiss, rig)
        if job.error:
            advice = "Stop the feeder, mend the cause, and start again."
            alerts.append(_Alert(f"{rig} is not sorting", job.error, advice, True, "Dismiss", dismiss))
        for alarm in job.view.snapshot.alarms if job.view.snapshot else ():
            title = f"{alarm.kind.replace('_', ' ').capitalize()} {'alarm' if alarm.rejects else 'warning'}"
            title += f" on {rig}"
            if not job.running:
                if alarm.spoils_bin:  # Stopping does not undo it.
                    alerts.append(_Alert(title, alarm.message, alarm.advice, True, "Dismiss", dismiss))
            elif alarm.rejects:
                title, clear = f"{title}: everything goes to reject", partial(job.order, CLEAR)
                alerts.append(_Alert(title, alarm.message, alarm.advice, True, "Clear alarm", clear))
            else:
                alerts.append(_Alert(title, alarm.message, alarm.advice, False))
    if line.watching and line.watching.error:
        advice = "Mend the cause, then watch the line again."
        dismiss = partial(setattr, line, "watching", None)
        alerts.append(
            _Alert("Trays are not being checked", line.watching.error, advice, True, "Dismiss", dismiss)
        )
    elif line.watching and line.watching.running:
        alerts += [_Alert(f"Check the {a.subject}", a.message, "", True) for a in line.watching.view.alarms]
    if line.sending and line.sending.error:
        advice = "Open the tray on the Trays page. Sending it again seeds no cell twice."
        title, dismiss = f"Tray {line.sending.view} was not finished", partial(setattr, line, "sending", None)
        alerts.append(_Alert(title, line.sending.error, advice, True, "Dismiss", dismiss))
    return sorted(alerts, key=lambda alert: not alert.grave)


def _show_alerts(console: Console) -> None:
    for alert in _alerts(console):
        with box(f"alert {'grave' if alert.grave else 'mild'}").props("role=alert"):
            ui.icon("report" if alert.grave else "warning")
            with box("grow"):
                ui.label(alert.title).classes("title")
                ui.label(console.workspace.shorten(alert.cause)).classes("cause")
                if alert.advice:
                    ui.label(alert.advice).classes("advice")
            if alert.verb:
                button(alert.verb, None, alert.action)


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
