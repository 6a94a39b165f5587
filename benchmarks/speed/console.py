"""The console's actions, from the press to the result in Chromium.

CPU time and memory are those of the web server and its jobs. One console serves each size, so a row's
memory includes what earlier rows left loaded.
"""

import shutil
import time
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path

from console_parts import add_photos, chromium_as_equal, new_visitor, on_screen, serving
from playwright.sync_api import TimeoutError as BrowserTimeout
from reseed_parts import Plc, machine_file
from sorted_lots import JAM, record_pass
from speed.inputs import LOT, SHIFT, Inputs, grown_tray, simulated_rig
from speed.measuring import Cost, Rows, cost_during, cost_so_far

from seedsight.console.teach.crops import Crops
from seedsight.console.teach.page import PHOTOS_A_PAGE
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
            rig = change_rig(simulated_rig(inputs.seed), simulation={"drops": 10**6})
            for name in ("belt", "new", "other"):
                write_rig(workspace.rigs / f"{name}.toml", rig)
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
        try:
            self.page.wait_for_function(f"() => {condition}", polling=POLL_MS)
        except BrowserTimeout as error:
            error.add_note(f"Waited for {condition} on this page:\n{self.page.inner_text('body')}")
            raise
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
        # A wait that also clicked would start again on the page that the click leads to.
        while not self.page.evaluate(f"{found} && !{found}.click()"):
            self.until(found)
        return self

    def fill(self, label: str, text: str) -> "Tab":
        self.page.get_by_label(label).fill(text)
        return self

    def choose(self, label: str, option: str) -> "Tab":
        self.page.get_by_label(label).click()
        self.page.get_by_role("option", name=option).click()
        return self

    def lists(self, selector: str, count: int) -> "Tab":
        return self.until(f"document.querySelectorAll({selector!r}).length == {count}")

    def drop(self, files: list[Path]) -> "Tab":
        add_photos(self.page, *files)
        return self

    def download(self, text: str) -> None:
        with self.page.expect_download() as download:
            self.press(text)
        download.value.path()


tab_of = cache(Tab)


def action(name: str, unit: str | None = None):
    """A decorator for a function that gets a Tab ready, and returns the cost of the action itself."""

    def add(cost: Callable[[Tab], Cost]) -> Callable[[Tab], Cost]:
        cost = cache(cost)  # Later actions build on earlier ones, also when they are run alone.
        rows.add(f"Console: {name}", unit)(lambda inputs: cost(tab_of(inputs)))
        return cost

    return add


def photos(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.jpg"))


rows.add("`serve`, to its first answer", "kernels stored")(lambda inputs: tab_of(inputs).start)


@action("open History, nothing cached", "trays stored")
def open_history(tab: Tab) -> Cost:
    return tab.timed(lambda: tab.open("/history").shows("1 to 20 of"))


@action("search it, with the 0.2 s pause", "trays stored")
def search(tab: Tab) -> Cost:
    open_history(tab)
    return tab.timed(lambda: tab.fill("Search", "tray-00042").lists(".record", 1))


@action("save a hand check")
def hand_check(tab: Tab) -> Cost:
    tab.open("/history").press("Lots").press("Hand check").shows("Kernels checked")
    tab.page.get_by_label("Kernels checked").fill("300")
    tab.page.get_by_label("Fluorescent among them").fill("0")
    return tab.timed(lambda: tab.press("Save").shows("The hand check is in"))


@action("make a pass void", "kernels stored")
def void_pass(tab: Tab) -> Cost:
    def switch() -> Cost:
        tab.open(f"/history?search={LOT}").press("Passes").press("Correct").shows("Belongs to lot")
        tab.page.get_by_text("Void: leave").click()
        return tab.timed(lambda: tab.press("Save").shows("The pass is corrected"))

    cost = switch()
    switch()  # Later actions need the pass.
    return cost


@action("sign an alarm off")
def sign_off(tab: Tab) -> Cost:
    record_pass(tab.inputs.workspace, "spoilt", clean=10, alarm=JAM)
    tab.open("/history?search=spoilt").press("Sign off").fill("Your name", "A").fill("Reason", "checked")
    return tab.timed(lambda: tab.press("Save").shows("The alarm is signed off"))


@action("open a lot's report", "kernels stored")
def lot_report(tab: Tab) -> Cost:
    return tab.timed(lambda: tab.page.goto(f"/reports/lot?name={LOT}") and tab.shows(LOT, "h1"))


@action("open a shift's report", "trays stored")
def shift_report(tab: Tab) -> Cost:
    return tab.timed(lambda: tab.page.goto(f"/reports/shift?name={SHIFT}") and tab.shows(SHIFT, "h1"))


@action("open Trays", "trays stored")
def open_trays(tab: Tab) -> Cost:
    return tab.timed(lambda: tab.open("/trays").shows("Shift report"))


@action("add a tray, loading the model", "MP")
def add_tray(tab: Tab) -> Cost:
    open_trays(tab)
    photo = tab.inputs.tray_photo
    return tab.timed(lambda: tab.drop([photo]).shows(f"Tray {photo.stem}").pictured())


@action("correct a cell", "MP")
def correct_cell(tab: Tab) -> Cost:
    add_tray(tab)
    chips = tab.page.locator(".chip").all_inner_texts()
    return tab.timed(lambda: tab.press(chips[0]).press("1 seed").lists(".chip", len(chips) - 1))


@action("mend the grid", "MP")
def mend_grid(tab: Tab) -> Cost:
    add_tray(tab)
    return tab.timed(lambda: tab.press("Mend the grid").press("Judge again").shows("Reseed list"))


@action("download the plan")
def download_plan(tab: Tab) -> Cost:
    add_tray(tab)
    return tab.timed(lambda: tab.download("CSV"))


@action("send it, paced by a PLC")
def send_plan(tab: Tab) -> Cost:
    add_tray(tab)
    with closing(Plc()) as plc:
        machine = machine_file(tab.inputs.workspace, "plc", host="127.0.0.1", port=plc.port)
        tab.open("/trays").press("Send to the machine")
        cost = tab.timed(
            lambda: tab.press("Seed the tray").shows("Cells seeded").shows("Send to the machine")
        )
    machine.unlink()
    return cost


@action("add trays", "photos")
def add_trays(tab: Tab) -> Cost:
    open_trays(tab)
    files = photos(tab.inputs.tray_photos)
    return tab.timed(lambda: tab.drop(files).shows(f"Tray {files[-1].stem}").pictured())


@action("take a tray out and put it back")
def take_out(tab: Tab) -> Cost:
    add_tray(tab)
    tab.open("/trays").pictured()
    return tab.timed(lambda: tab.press("Take out").press("Put it back").shows("Reseed list"))


@action("add later photos of trays", "photos")
def add_later_photos(tab: Tab) -> Cost:
    sown, later = map(photos, tab.inputs.nursery_photos)
    tab.open("/trays").drop(sown).shows(f"Tray {sown[-1].stem}").open("/emergence")
    return tab.timed(lambda: tab.drop(later).shows(f"Tray {later[-1].stem}").pictured())


@action("correct a cell's plants", "photos")
def correct_plants(tab: Tab) -> Cost:
    add_later_photos(tab)
    tab.open("/emergence").pictured()
    cell = grown_tray(tab.inputs.seed).sown.grid.cell_centres[0, 0]
    point = on_screen(tab.page.get_by_alt_text("The outcome of each cell"), *cell)
    picture = "document.querySelector('.photo img')?.src"
    changed = f"{picture} != {tab.page.evaluate(picture)!r}"
    return tab.timed(lambda: tab.page.mouse.click(*point) or tab.press("No plant").until(changed).pictured())


@action("open the emergence report", "photos")
def emergence_report(tab: Tab) -> Cost:
    add_later_photos(tab)
    return tab.timed(lambda: tab.page.goto("/emergence/report") and tab.shows("T-000"))


@action("watch a folder, see four trays and stop")
def watch_line(tab: Tab) -> Cost:
    tab.open("/trays")
    content = photos(tab.inputs.tray_photos)[0].read_bytes()
    for number in range(4):  # Each differs from the others, and from the photos that were dropped.
        (tab.inputs.workspace / "line" / f"{number}.jpg").write_bytes(content + b"line%d" % number)
    return tab.timed(
        lambda: tab.press("Watch the line").shows("Trays seen: 4").press("Stop watching").shows("Watch the")
    )


@action("count photos", "photos")
def count_photos(tab: Tab) -> Cost:
    files = photos(tab.inputs.seed_photos)
    tab.open("/count")
    return tab.timed(lambda: tab.drop(files).shows(files[-1].name, ".heading").pictured())


@action("count a photo", "MP")
def count_photo(tab: Tab) -> Cost:
    count_photos(tab)
    photo = tab.inputs.seed_photo
    return tab.timed(lambda: tab.drop([photo]).shows(photo.name, ".heading").pictured())


@action("test a ratio, with the 0.4 s pause", "photos")
def enter_ratio(tab: Tab) -> Cost:
    count_photos(tab)
    return tab.timed(lambda: tab.fill("Expected ratio", "3:1").shows("The ratio was not tested"))


@action("download every seed", "MP")
def download_seeds(tab: Tab) -> Cost:
    count_photo(tab)
    return tab.timed(lambda: tab.download("Download every seed"))


@action("mark a region", "MP")
def mark_region(tab: Tab) -> Cost:
    count_photo(tab)
    tab.press("Mark regions").shows("Drag a box")
    picture, mouse = tab.page.get_by_alt_text("each seed marked"), tab.page.mouse
    mouse.move(*on_screen(picture, 100, 100))
    mouse.down()
    mouse.move(*on_screen(picture, 900, 900), steps=3)
    return tab.timed(lambda: mouse.up() or tab.shows("Region 1:").pictured())


@action("measure by a coin", "MP")
def measure_by_coin(tab: Tab) -> Cost:
    photo = tab.inputs.coin_photo
    tab.open("/count").drop([photo]).shows(photo.name, ".heading")
    tab.press("Scale and sample").fill("Width of the coin", "23")
    return tab.timed(lambda: tab.press("Count again").shows("from a 23 mm coin").pictured())


@action("count a pair with glow", "MP")
def count_pair(tab: Tab) -> Cost:
    pair = tab.inputs.glowing_pair
    tab.open("/count")
    return tab.timed(lambda: tab.drop([*pair]).shows(pair[0].name, ".heading").pictured())


@action("download the count's report", "photos")
def download_report(tab: Tab) -> Cost:
    count_photos(tab)
    return tab.timed(lambda: tab.download("Download the report"))


def create_and_add(tab: Tab, name: str) -> Cost:
    files = photos(tab.inputs.labelled_trays)
    tab.press("Create").shows(f"Teach {name}").until("window.did_handshake")
    listed = min(len(files), PHOTOS_A_PAGE)
    total = f"1 to {listed} of {len(files)}" if listed < len(files) else ""
    return tab.timed(lambda: tab.drop(files).lists(".entry", listed).shows(total).pictured())


@action("add trays to a crop", "labelled trays")
def add_to_crop(tab: Tab) -> Cost:
    return create_and_add(tab.open("/teach").fill("Name", "new"), "new")


@action("accept a photo's marks", "labelled trays")
def accept_marks(tab: Tab) -> Cost:
    add_to_crop(tab)
    return tab.timed(lambda: tab.press("Marks are right").shows("So far: 1"))


@action("add trays to a crop of whole cells", "labelled trays")
def add_whole_cells(tab: Tab) -> Cost:
    tab.open("/teach").fill("Name", "cells").choose("Photos show", "Kinds of tray cell")
    return create_and_add(tab.fill("Kinds of cell", "empty, sown"), "cells")


@action("rename a kind", "labelled trays")
def rename_kind(tab: Tab) -> Cost:
    add_whole_cells(tab)
    tab.press("Edit crop").fill("Kind 2", "healthy")
    return tab.timed(lambda: tab.press("Save").shows("healthy:"))


@action("open a crop", "labelled photos")
def open_crop(tab: Tab) -> Cost:
    return tab.timed(lambda: tab.open("/teach?crop=1").pictured())


@action("change a mark", "labelled photos")
def change_mark(tab: Tab) -> Cost:
    open_crop(tab)
    point = on_screen(tab.page.get_by_alt_text("marks to correct"), 200, 200)
    marks = tab.page.get_by_text("marks. Tap a seed").inner_text()
    changed = f"!document.body.innerText.includes({marks!r})"
    return tab.timed(lambda: tab.page.mouse.click(*point) or tab.until(changed))


@action("export the labels", "labelled photos")
def export_labels(tab: Tab) -> Cost:
    open_crop(tab)
    return tab.timed(lambda: tab.download("COCO"))


@action("train for a moment and compare", "labelled photos")
def train(tab: Tab) -> Cost:
    open_crop(tab)
    tab.fill("Minutes", "0.01")
    return tab.timed(lambda: tab.press("Train").shows("Adopt the new model"))


@action("adopt the model", "labelled photos")
def adopt(tab: Tab) -> Cost:
    train(tab)
    return tab.timed(lambda: tab.press("Adopt the new model").shows("now uses model"))


def follow_the_guide(tab: Tab, *instructions: str) -> None:
    tab.press("Begin")
    for instruction in ("Cap the lens", *instructions):
        tab.shows(instruction).press("Ready")
    tab.press("Save calibration").shows("Swing the gates")


@action("show a rig's camera")
def show_camera(tab: Tab) -> Cost:
    tab.open("/commission?rig=new&step=Camera")
    cost = tab.timed(lambda: tab.press("Start the camera").shows("Mark the picture").pictured())
    tab.press("Stop the camera").shows("Start the camera")
    return cost


@action("start a rehearsal")
def rehearse(tab: Tab) -> Cost:
    tab.open("/commission?rig=new&step=Rehearsal")
    cost = tab.timed(lambda: tab.press("Rehearse").shows(" reject").pictured())
    tab.press("Stop").shows("The rehearsal has ended")
    return cost


@action("prove a simulated rig's timing")
def prove_timing(tab: Tab) -> Cost:
    tab.open("/commission?rig=new&step=Timing")
    return tab.timed(
        lambda: tab.press("Begin").press("Ready").shows("Slow the belt").press("Ready").shows("is proven for")
    )


@action("calibrate a simulated rig by appearance")
def calibrate_by_appearance(tab: Tab) -> Cost:
    tab.open("/calibrate?rig=other").choose("Sort by", "Appearance")
    return tab.timed(lambda: follow_the_guide(tab, "only wanted kernels", "only unwanted kernels"))


@action("start sorting by appearance")
def sort_by_appearance(tab: Tab) -> Cost:
    calibrate_by_appearance(tab)
    tab.open("/sort?rig=other").fill("Lot", "by appearance")
    cost = tab.timed(lambda: tab.press("Start").shows("Kernels a minute").pictured())
    tab.press("Stop").shows("Lot report")
    return cost


@action("calibrate a simulated rig")
def calibrate(tab: Tab) -> Cost:
    tab.open("/calibrate?rig=belt")
    return tab.timed(lambda: follow_the_guide(tab, "only plain", "lamp off, leave", "only fluorescent"))


@action("test its gates")
def swing_gates(tab: Tab) -> Cost:
    calibrate(tab)
    return tab.timed(
        lambda: tab.press("Swing the gates").shows("Lane 3:").press("Finish").shows("the feeder")
    )


@action("start sorting", "kernels stored")
def start_sorting(tab: Tab) -> Cost:
    tab.open("/sort?rig=belt").fill("Lot", "timed")
    return tab.timed(lambda: tab.press("Start").shows("Kernels a minute").pictured())


@action("pause and resume")
def pause(tab: Tab) -> Cost:
    start_sorting(tab)
    return tab.timed(lambda: tab.press("Pause").press("Resume").shows("Pause", "button"))


@action("stop sorting", "kernels stored")
def stop_sorting(tab: Tab) -> Cost:
    start_sorting(tab)
    return tab.timed(lambda: tab.press("Stop").shows("Lot report"))
