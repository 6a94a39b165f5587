"""For speed.py: the console's actions, from the press to the result in Chromium.

CPU time and memory are those of the web server and its jobs. One console serves each size, so a row's
memory includes what earlier rows left loaded.
"""

import shutil
import time
from collections.abc import Callable
from contextlib import closing
from functools import cache, cached_property
from pathlib import Path

from console_parts import add_photos, chromium_as_equal, new_visitor, on_screen, serving
from reseed_parts import Plc, machine_file
from speed_inputs import SHIFT, Inputs, simulated_rig
from speed_measuring import Cost, Rows, cost_during, cost_so_far

from seedsight.console.crops import Crops
from seedsight.console.workspace import open_workspace
from seedsight.sorting.rig_file import change_rig, write_rig

POLL_MS = 25
BROWSER_START_S = 2
rows = Rows()


class Tab:
    """A console and one page of it. Playwright's own waits poll too seldom to time by."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        with open_workspace(inputs.workspace) as workspace:
            write_rig(
                workspace.rigs / "belt.toml",
                change_rig(simulated_rig(inputs.seed), simulation={"drops": 10**6}),
            )
            crop = Crops(workspace).create("checked", "count")
            crop.add(
                [Path(shutil.copy(photo, workspace.new_scratch())) for photo in photos(inputs.labelled_seeds)]
            )
            for name in crop.marks:
                crop.confirm(name)
        browser = inputs.enter_context(chromium_as_equal())
        time.sleep(BROWSER_START_S)
        started_s = time.monotonic()
        self._server, link = inputs.enter_context(serving(inputs.workspace))
        visitor = new_visitor(browser, link)
        self.start = cost_so_far(self._server.pid, started_s)
        self.page = visitor.new_page()

    def timed(self, action: Callable[[], object]) -> Cost:
        return cost_during(self._server.pid, action)

    def until(self, condition: str) -> "Tab":
        self.page.wait_for_function(f"() => {condition}", polling=POLL_MS)
        return self

    def open(self, path: str) -> "Tab":
        self.page.goto(path, wait_until="commit")
        return self.until("window.did_handshake")

    def shows(self, text: str, within: str = "body") -> "Tab":
        return self.until(
            f"[...document.querySelectorAll({within!r})].some(e => e.innerText.includes({text!r}))"
        )

    def pictured(self) -> "Tab":
        return self.until(
            "[...document.querySelectorAll('.photo img')].some(e => e.complete && e.naturalWidth)"
        )

    def press(self, text: str) -> "Tab":
        found = f"[...document.querySelectorAll('button')].findLast(e => e.innerText.endsWith({text!r}))"
        return self.until(f"{found} && !{found}.click()")

    def fill(self, label: str, text: str) -> "Tab":
        self.page.get_by_label(label).fill(text)
        return self

    def drop(self, files: list[Path], result: str) -> "Tab":
        add_photos(self.page, *files)
        return self.shows(result, ".heading, .entry").pictured()

    def download(self, text: str) -> None:
        with self.page.expect_download() as download:
            self.press(text)
        download.value.path()

    @cached_property
    def one_tray(self) -> Cost:
        self.open("/trays").shows("Shift report")
        return self.timed(lambda: self.drop([self.inputs.tray_photo], "Tray photo"))

    @cached_property
    def counted_photos(self) -> Cost:
        files = photos(self.inputs.seed_photos)
        self.open("/count")
        return self.timed(lambda: self.drop(files, files[-1].name))

    @cached_property
    def sorting(self) -> Cost:
        self.open("/sort").fill("Lot", "timed")
        return self.timed(lambda: self.press("Start").shows("Kernels a minute").pictured())

    @cached_property
    def trained(self) -> Cost:
        self.open("/teach?crop=1").fill("Minutes", "0.01")
        return self.timed(lambda: self.press("Train").shows("Adopt the new model"))


tab_of = cache(Tab)


def photos(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.jpg"))


def action(
    name: str, unit: str | None, timed: Callable[[Tab], object], before: Callable[[Tab], object] | None = None
):
    def run(inputs: Inputs) -> Cost:
        tab = tab_of(inputs)
        if before:
            before(tab)
        return tab.timed(lambda: timed(tab))

    rows.add(f"Console: {name}", unit)(run)


def step(name: str, unit: str | None, cost: Callable[[Tab], Cost]):
    """For an action that others build on."""
    rows.add(f"Console: {name}", unit)(lambda inputs: cost(tab_of(inputs)))


def history(tab: Tab) -> Tab:
    return tab.open("/history").shows("1 to 20 of")


def hand_check(tab: Tab) -> None:
    history(tab).press("Lots").press("Hand check").shows("Kernels checked")


rows.add("`serve`, to its first answer", "kernels stored")(lambda inputs: tab_of(inputs).start)
action("open History, nothing cached", "trays stored", history)
action("open History", "trays stored", history)
action(
    "search it, with the 0.2 s pause",
    "trays stored",
    lambda t: (
        t.fill("Search", "tray-00042")
        .shows("tray-00042")
        .until("document.querySelectorAll('.record').length == 1")
    ),
    history,
)
action(
    "save a hand check", "kernels stored", lambda t: t.press("Save").shows("The hand check is in"), hand_check
)
action(
    "open a lot's report",
    "kernels stored",
    lambda t: t.page.goto("/reports/lot?name=large") and t.shows("large", "h1"),
)
action(
    "open a shift's report",
    "trays stored",
    lambda t: t.page.goto(f"/reports/shift?name={SHIFT}") and t.shows(SHIFT, "h1"),
)


def with_a_tray(tab: Tab) -> Tab:
    assert tab.one_tray
    return tab.open("/trays").shows("Tray photo").pictured()


def correct_a_cell(tab: Tab) -> None:
    cell = tab.page.locator(".chip").first.inner_text()
    tab.press(cell).press("1 seed")
    tab.until(f"![...document.querySelectorAll('.chip')].some(e => e.innerText == {cell!r})")


def with_a_plc(tab: Tab) -> None:
    plc = tab.inputs.enter_context(closing(Plc()))
    machine_file(tab.inputs.workspace, "plc", host="127.0.0.1", port=plc.port)
    with_a_tray(tab).press("Send to the machine")


def without_a_machine(tab: Tab) -> None:
    (tab.inputs.workspace / "machine.toml").unlink(missing_ok=True)
    tab.open("/trays").shows("Shift report")


def with_photos_on_the_line(tab: Tab) -> None:
    shutil.copytree(tab.inputs.tray_photos, tab.inputs.workspace / "line", dirs_exist_ok=True)
    without_a_machine(tab)


def add_trays(tab: Tab) -> None:
    files = photos(tab.inputs.tray_photos)
    tab.drop(files, f"Tray {files[-1].stem}")


def watch(tab: Tab) -> None:
    tab.press("Watch the line").shows(f"Trays seen: {tab.inputs.size['photos']}")
    tab.press("Stop watching").shows("Watch the line")


action("open Trays", "trays stored", lambda t: t.open("/trays").shows("Shift report"))
step("add a tray, loading the model", "MP", lambda t: t.one_tray)
action("correct a cell", "MP", correct_a_cell, with_a_tray)
action(
    "mend the grid",
    "MP",
    lambda t: t.press("Mend the grid").press("Judge again").shows("Reseed list"),
    with_a_tray,
)
action("download the plan", None, lambda t: t.download("CSV"), with_a_tray)
action("send it, paced by a PLC", None, lambda t: t.press("Seed the tray").shows("Cells seeded"), with_a_plc)
action("add trays", "photos", add_trays, lambda t: (t.inputs.tray_photos, without_a_machine(t)))
action("watch a folder of trays", "photos", watch, with_photos_on_the_line)


def with_counts(tab: Tab) -> None:
    assert tab.counted_photos
    tab.open("/count").pictured()


step("count photos", "photos", lambda t: t.counted_photos)
action(
    "test a ratio, with the 0.4 s pause",
    "photos",
    lambda t: t.fill("Expected ratio", "3:1").shows("The ratio is tested only"),
    with_counts,
)
action("download every seed", "photos", lambda t: t.download("Download every seed"), with_counts)
action(
    "count a photo",
    "MP",
    lambda t: t.drop([t.inputs.seed_photo], "scan.jpg"),
    lambda t: (t.inputs.seed_photo, t.open("/count")),
)


def new_crop(tab: Tab) -> None:
    tab.open("/teach").fill("Name", "new").press("Create").shows("Teach new").until("window.did_handshake")


def add_to_crop(tab: Tab) -> None:
    files = photos(tab.inputs.labelled_trays)
    add_photos(tab.page, *files)
    tab.until(f"document.querySelectorAll('.entry').length == {len(files)}").pictured()


def open_crop(tab: Tab) -> Tab:
    return tab.open("/teach?crop=1").pictured()


def tap_a_mark(tab: Tab) -> None:
    count = tab.page.get_by_text("marks. Tap a seed").inner_text()
    tab.page.mouse.click(*on_screen(tab.page.get_by_alt_text("marks to correct"), 200, 200))
    tab.until(f"!document.body.innerText.includes({count!r})")


def with_a_new_model(tab: Tab) -> None:
    assert tab.trained
    open_crop(tab)


action("add trays to a crop", "labelled trays", add_to_crop, lambda t: (t.inputs.labelled_trays, new_crop(t)))
action("open a crop", "labelled photos", open_crop)
action("change a mark", "labelled photos", tap_a_mark, open_crop)
action("export the labels", "labelled photos", lambda t: t.download("COCO"), open_crop)
step("train for a moment and compare", "labelled photos", lambda t: t.trained)
action(
    "adopt the model",
    "labelled photos",
    lambda t: t.press("Adopt the new model").shows("now uses the new model"),
    with_a_new_model,
)


def calibrate(tab: Tab) -> None:
    tab.press("Begin")
    for instruction in ("Cap the lens", "only plain kernels", "only fluorescent kernels"):
        tab.shows(instruction).press("Ready")
    tab.shows("Save calibration")


def with_the_gate_test(tab: Tab) -> None:
    tab.open("/calibrate?rig=belt").press("Only test the gates")


def swing(tab: Tab) -> None:
    tab.press("Swing the gates").shows("Lane 3:").press("Finish").shows("In the feeder")


action("test simulated gates", None, swing, with_the_gate_test)
action("calibrate a simulated rig", None, calibrate, lambda t: t.open("/calibrate?rig=belt"))
step("start sorting", "kernels stored", lambda t: t.sorting)
action(
    "pause and resume",
    None,
    lambda t: t.press("Pause").press("Resume").shows("Pause", "button"),
    lambda t: t.sorting,
)
action("stop sorting", "kernels stored", lambda t: t.press("Stop").shows("Lot report"), lambda t: t.sorting)
