"""How many cells a tray has each way."""

import re
import unicodedata
from dataclasses import dataclass

from seedsight.errors import InputError

MAX_CELLS_A_SIDE = 100
_TIMES = r"(?:by|[x*\N{MULTIPLICATION SIGN}\N{CYRILLIC SMALL LETTER HA}])"


@dataclass(frozen=True)
class Layout:
    """A tray's cell counts. The tray may lie either way round in a photo."""

    rows: int
    columns: int

    def __post_init__(self) -> None:
        if not (1 <= self.rows <= MAX_CELLS_A_SIDE and 1 <= self.columns <= MAX_CELLS_A_SIDE):
            raise InputError(f"layout {self} must have 1 to {MAX_CELLS_A_SIDE} cells each way")

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns}"

    def matches(self, rows: int, columns: int) -> bool:
        """Whether a tray of that many cells has this layout, either way round."""
        return sorted((rows, columns)) == sorted((self.rows, self.columns))


def as_layout(layout: Layout | str | None) -> Layout | None:
    """Take a layout as the Python API does: also as text, such as "8x16"."""
    return layout if layout is None or isinstance(layout, Layout) else parse_layout(str(layout))


def parse_layout(text: str) -> Layout:
    """Read rows by columns, such as "8x16", "8 X 16", "8*16" or "8 by 16"."""
    plain = unicodedata.normalize("NFKC", text).lower()
    found = re.fullmatch(rf"\s*(\d{{1,9}})\s*{_TIMES}\s*(\d{{1,9}})\s*", plain)
    if not found:
        raise InputError(f"layout {text!r} is not rows x columns, such as 8x16")
    return Layout(int(found[1]), int(found[2]))
