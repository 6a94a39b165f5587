"""The emergence of seed lots, as one self-contained HTML page with a table of every cell beside it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from seedsight.errors import InputError
from seedsight.files import write_columns, write_text
from seedsight.media import drawing
from seedsight.media.charts import picture_uri
from seedsight.records.reports.pages import render_page
from seedsight.records.trays import TrayPicture
from seedsight.trays.cells import UNSURE, draw_numbers
from seedsight.trays.emergence.matching import UNKNOWN
from seedsight.trays.emergence.outcomes import (
    EMERGED,
    FAILED,
    NEVER_SOWN,
    OUTCOMES,
    STRAY,
    EmergenceReport,
    FollowedTray,
)


def mark_outcomes(later: TrayPicture, tray: FollowedTray) -> np.ndarray:
    """The later photo with a mark on every cell that has no usable plant. It keeps the picture's scale."""
    picture, grid, outcomes = later.pixels.copy(), tray.way.grid.scaled(later.scale), tray.outcomes
    marks = {
        FAILED: (outcomes == FAILED, drawing.RED_CROSS),
        NEVER_SOWN: (outcomes == NEVER_SOWN, drawing.SKY_SQUARE),
        STRAY: (outcomes == STRAY, drawing.PINK_PLUS),
        "too small": ((outcomes == EMERGED) & ~tray.usable, drawing.ORANGE_CIRCLE),
        UNSURE: (outcomes == UNSURE, drawing.YELLOW_DIAMOND),
    }
    if not tray.sowing:
        marks = {
            "bare": (tray.plants == 0, drawing.RED_CROSS),
            UNSURE: (tray.plants == UNKNOWN, marks[UNSURE][1]),
        }
    drawing.draw_outlines(picture, grid.outline[None], drawing.WHITE, 1)
    for cells, style in marks.values():
        drawing.draw_markers(picture, grid.cell_centres[cells], 0.42 * grid.cell_px, style)
    draw_numbers(picture, grid)
    return drawing.add_legend(
        picture, {f"{cells.sum()} {name}": style for name, (cells, style) in marks.items()}
    )


def render_emergence_report(report: EmergenceReport, draw: Callable[[FollowedTray], np.ndarray]) -> str:
    pictures = {tray.photo: picture_uri(draw(tray)) for tray in report.trays}
    return render_page("emergence.html", report=report, outcomes=OUTCOMES, pictures=pictures)


def write_emergence_files(
    report: EmergenceReport, draw: Callable[[FollowedTray], np.ndarray], page: Path
) -> None:
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page}: a report's name must end in .html")
    write_columns(page.with_suffix(".csv"), report.to_table())
    write_text(page, render_emergence_report(report, draw))
