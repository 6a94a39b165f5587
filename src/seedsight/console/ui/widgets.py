"""The parts that every page is made of. Users' text only ever goes into labels, which do not read markup."""

import inspect
import secrets
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from nicegui import app, run, ui

from seedsight.console.workers import describe_failure

Tone = Literal["good", "bad", "warn", "info", "idle"]
_SHAPES: dict[Tone, str] = {
    "good": "check_circle",
    "bad": "report",
    "warn": "warning",
    "info": "info",
    "idle": "radio_button_unchecked",
}
POLL_S = 0.3


def box(classes: str) -> ui.element:
    return ui.element("div").classes(classes)


def heading(text: str) -> ui.label:
    return ui.label(text).classes("heading").props("role=heading aria-level=2")


def hint(text: str) -> ui.label:
    return ui.label(text).classes("hint")


def card(title: str = "", classes: str = "") -> ui.element:
    with box(f"card {classes}") as element:
        if title:
            heading(title)
    return element


def tile(name: str, value: object, mark: str = "") -> None:
    """A large figure. `mark` names the shape that the same things have in the picture."""
    with box("tile").props("role=group") as element:
        element.props["aria-label"] = name
        ui.label(name).classes(f"name {'mark' * bool(mark)} {mark}")
        ui.label(f"{value:,}" if isinstance(value, int) else str(value)).classes("value")


def badge(text: str, tone: Tone, icon: str | None = None) -> ui.element:
    with box(f"badge {tone}") as element:
        ui.icon(icon or _SHAPES[tone])
        ui.label(text)
    return element


def notice(text: str, tone: Tone = "info") -> ui.element:
    with box(f"notice {tone}") as element:
        ui.icon(_SHAPES[tone])
        ui.label(text[:1].upper() + text[1:] if text.partition(" ")[0].isalpha() else text)
    return element


def step_bar(titles: Sequence[str], current: str) -> None:
    with box("steps"):
        for place, title in enumerate(titles):
            done = place < titles.index(current)
            with box(f"step {'done' if done else 'now' * (title == current)}"):
                ui.icon("check") if done else ui.label(str(place + 1))
                ui.label(title)


def command(text: str) -> None:
    ui.label(text).classes("command")


def empty_state(icon: str, title: str, advice: str) -> ui.element:
    with box("card empty") as element:
        ui.icon(icon)
        heading(title)
        hint(advice)
    return element


def busy(text: str) -> None:
    with box("line"):
        ui.spinner(size="1.6rem")
        ui.label(text)


def link_button(text: str, icon: str, target: str, kind: str = "", new_tab: bool = False) -> ui.button:
    element = ui.button(text, icon=icon, color=None).props("unelevated no-caps no-wrap").classes(kind)
    element.props.update({"href": target} | ({"target": "_blank"} if new_tab else {}))
    return element


def button(
    text: str, icon: str | None, action: Callable[[], Any], kind: str = "", once: bool = False
) -> ui.button:
    """`kind` is "main", "danger" or "quiet". Enter in a field presses the main button of its card.

    A slow action shows as busy, and cannot be pressed twice. With `once`, a double click is one press.
    """

    async def pressed() -> None:
        if element.props.get("loading"):
            return
        with reported():
            if inspect.iscoroutine(outcome := action()):
                element.props("loading")
                try:
                    await outcome
                finally:
                    if not element.is_deleted:
                        element.props(remove="loading")

    element = ui.button(text, icon=icon, color=None)
    element.on("click", pressed, [], js_handler="e => e.detail > 1 || emit()" if once else "() => emit()")
    return element.props("unelevated no-caps no-wrap").classes(kind)


def field(label: str, value: str = "", example: str = "") -> ui.input:
    return ui.input(label, value=value, placeholder=example or None).props("outlined stack-label")


def number_field(label: str, value: float | None) -> ui.number:
    return ui.number(label, value=value).props("outlined stack-label")


def choice(label: str, options: dict[Any, str], value: object) -> ui.select:
    return ui.select(options, label=label, value=value if value in options else None).props(
        "outlined stack-label"
    )


@contextmanager
def reported() -> Iterator[None]:
    """Show a failure as a message. The block may outlast the element that began it."""
    with ui.context.client.content:
        try:
            yield
        except Exception as error:
            say(describe_failure(error), "bad")


def say(text: str, tone: Tone = "good") -> None:
    seconds = 4 if tone == "good" else 12
    ui.notify(text, icon=_SHAPES[tone], classes=f"toast {tone}", timeout=1000 * seconds, close_button="OK")


@contextmanager
def dialog(title: str) -> Iterator[ui.dialog]:
    with ui.context.client.content, ui.dialog(value=True) as window, card(title, "dialog"):
        yield window
    window.on("hide", window.delete)


def confirm(title: str, text: str, verb: str, action: Callable[[], Any]) -> None:
    def agreed() -> Any:
        window.close()
        return action()

    with dialog(title) as window:
        ui.label(text)
        with box("line end"):
            button("Cancel", None, window.close, "quiet")
            button(verb, None, agreed, "main")


async def download(write: Callable[[], Path]) -> None:
    """The file is streamed, since a crop's photos may be large. Its name stays out of the address."""
    path, address = await run.io_bound(write), f"/downloads/{secrets.token_hex(16)}"
    ui.download.from_url(app.add_static_file(local_file=path, url_path=address, max_cache_age=0), path.name)


def scroll_to(element: ui.element) -> None:
    """Bring an element's top into view, unless it is in the upper half of the screen already."""
    element.classes("scrolled-to").client.run_javascript(
        f"const part = getHtmlElement({element.id}), top = part.getBoundingClientRect().top;"
        "if (top < 0 || top > innerHeight / 2) part.scrollIntoView();"
    )


def every(seconds: float, action: Callable[[], Any]) -> None:
    """Repeat while the browser is connected. A page lives on for a while after it has gone."""
    client = ui.context.client
    ui.timer(seconds, lambda: action() if client.has_socket_connection else None)


def live(
    key: Callable[[], object], build: Callable[[], object], classes: str = "contents"
) -> Callable[[], None]:
    """Build a part now and whenever its key changes. Return a function that checks at once."""
    holder, shown = box(classes), object()

    def check() -> None:
        nonlocal shown
        if (now := key()) != shown and not holder.is_deleted:
            shown = now
            with holder.clear():
                try:
                    build()
                except Exception as error:
                    notice(describe_failure(error), "bad")

    check()
    every(POLL_S, check)
    return check


def follow(key: Callable[[], object], update: Callable[[], Awaitable[None]]) -> None:
    """For slow updates: await one as soon as the page is open, and again whenever the key has changed."""
    shown = object()

    async def check() -> None:
        nonlocal shown
        if (now := key()) != shown:
            shown = now
            with reported():
                await update()

    every(POLL_S / 3, check)


def nearest_page(page: int, total: int, size: int) -> int:
    """A list may have shrunk since its page was turned."""
    return min(page, max(total - 1, 0) // size)


def pager(page: int, total: int, size: int, turn_to: Callable[[int], Any]) -> None:
    if total > size:
        with box("line pager"):
            button("Back", "chevron_left", lambda: turn_to(page - 1), "quiet").set_enabled(page > 0)
            hint(f"{page * size + 1:,} to {min(total, (page + 1) * size):,} of {total:,}")
            button("More", "chevron_right", lambda: turn_to(page + 1), "quiet").set_enabled(
                (page + 1) * size < total
            )


def entry(name: str, chosen: bool, choose: Callable[[], Any]) -> ui.element:
    """A row of a list, to be pressed. Add to it in a `with` block."""
    with ui.element("button").classes(f"entry {'chosen' * chosen}").on("click", choose, []) as element:
        ui.label(name).classes("grow")
    return element
