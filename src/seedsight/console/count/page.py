"""The Count page."""

from functools import partial

from nicegui import run, ui

from seedsight.console.count.photo_card import PhotoCard
from seedsight.console.count.table import SharedCounts
from seedsight.console.state import Console
from seedsight.console.ui.crop_choice import crop_choice
from seedsight.console.ui.drop_zone import DropZone
from seedsight.console.ui.widgets import (
    POLL_S,
    badge,
    box,
    button,
    card,
    confirm,
    download,
    empty_state,
    entry,
    every,
    field,
    hint,
    live,
    nearest_page,
    notice,
    pager,
    tile,
)
from seedsight.counting.counter import GLOW_CLASSES
from seedsight.counting.ratios import parse_ratio
from seedsight.counting.table import CountTable
from seedsight.errors import InputError
from seedsight.media.batch import Failure
from seedsight.operation.counting import PhotoReport

PHOTOS_A_PAGE = 8


def count_page(console: Console) -> None:
    counts = console.counts
    chosen: int | None = None
    page, marking = 0, False

    def look_at(number: int | None, at_page: int, to_mark: bool = False) -> None:
        nonlocal chosen, page, marking
        chosen, page, marking = number, at_page, to_mark
        refresh()

    def build() -> None:
        for photo in counts.photos:
            if isinstance(photo.outcome, Failure):
                with notice(f"Not counted: {photo.outcome.message}", "bad"):
                    ui.space()
                    button("Dismiss", None, partial(run.io_bound, counts.remove, photo.number), "quiet")
        photos = [(one, one.outcome) for one in counts.photos[::-1] if isinstance(one.outcome, PhotoReport)]
        if not photos:
            advice = (
                "Spread the seeds on a plain background. Photos named like a_BF and a_FL are read as a pair."
            )
            empty_state("grain", "No seeds counted yet", advice)
            return
        _totals(counts.table)
        shown = next((photo for photo, _ in photos if photo.number == chosen), photos[0][0])
        listed = nearest_page(page, len(photos), PHOTOS_A_PAGE)
        with box("split"):
            PhotoCard(console, shown, marking, partial(look_at, shown.number, listed))
            with card("Photos"):
                with box("list"):
                    for photo, report in photos[listed * PHOTOS_A_PAGE :][:PHOTOS_A_PAGE]:
                        with entry(report.photo.name, photo is shown, partial(look_at, photo.number, listed)):
                            hint(photo.counter.name)
                            if report.result.doubt:
                                badge("doubtful", "warn").classes("small")
                            ui.label(f"{len(report.result.seeds):,}").classes("strong")
                pager(listed, len(photos), PHOTOS_A_PAGE, partial(look_at, chosen))
                _downloads(counts)

    with box("intake"):
        DropZone(console, "count", "Drop photos of seeds", partial(look_at, None, 0))
        with box("card form"):
            crop_choice(console, "count")
            _ratio_field(console)
    refresh = live(lambda: (counts.version, chosen, page, marking), build)


def _ratio_field(console: Console) -> None:
    counts, seen = console.counts, console.counts.ratio

    def classes() -> tuple[str, ...]:
        """Those of the last photo or, before any, those of the chosen crop."""
        crop = console.crops.all.get(console.crops.chosen("count"))
        own = tuple(crop.record.kinds.values()) if crop and crop.model else ()
        last = (report.rows[0].classes for report in reversed(counts.reports))
        return next((names for names in (*last, own) if len(names) > 1), GLOW_CLASSES)

    def fault(text: str | None) -> str | None:
        try:
            if text and text.strip():
                parse_ratio(text, classes())
        except InputError as error:
            return str(error)
        return None

    def typed() -> None:
        nonlocal seen
        seen = (ratio.value or "").strip()
        counts.expect(seen)

    def keep_up() -> None:
        """Another browser may type a ratio, and another crop has other kinds."""
        if counts.ratio != seen:
            ratio.value = counts.ratio
        if ratio.label != (label := f"Expected ratio, {' to '.join(classes())}"):
            ratio.label = label
            ratio.validate()

    ratio = field("Expected ratio", counts.ratio, "such as 3:1").props("debounce=400").on_value_change(typed)
    ratio.props("hide-bottom-space").validation = fault
    keep_up()
    every(POLL_S, keep_up)


def _totals(table: CountTable) -> None:
    total = table.total
    with box("tiles huge"):
        tile("Seeds" if total.photos == 1 else f"Seeds in {total.photos} photos", total.total)
        for name, count in total.counts.items() if list(total.counts) != ["seed"] else ():
            tile(name, count)
        if test := total.test:
            with box("tile"):
                ui.label(f"Ratio test, p = {test.p_value:.2g}").classes("name")
                verdict = f"{'Fits' if test.fits else 'Does not fit'} {test.as_text()}"
                badge(verdict, "good" if test.fits else "bad").classes("state")
                hint(" to ".join(test.expected))
    if total.doubtful:
        photos = f"{total.doubtful} of its {total.photos} photos" if total.photos > 1 else "its photo"
        notice(f"This total is doubtful. Check {photos}.", "warn")
    if total.untested:
        notice(f"{total.untested}.", "warn")


def _downloads(counts: SharedCounts) -> None:
    text = "This empties the table for every browser. Its photos and counts stay in the workspace."
    button("Download the table", "download", partial(download, counts.write_counts), "main")
    button("Download every seed", "download", partial(download, counts.write_seeds))
    button("Download the report", "download", partial(download, counts.write_report))
    clear = partial(confirm, "Start a new table?", text, "New table", lambda: run.io_bound(counts.clear))
    button("Start a new table", "restart_alt", clear, "quiet")
