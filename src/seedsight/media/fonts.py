"""Finding a font for names in any script. The fonts inside OpenCV and Matplotlib have no Chinese."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure


def font_for(text: str) -> str:
    """Return Matplotlib's own font file or, if that lacks some of the letters, the computer's best."""
    # Some fonts are for one script alone, but counts and units stand beside every name.
    return _font_with(frozenset("0a").union(letter for letter in text if not letter.isascii()))


def set_chart_fonts(figure: "Figure | SubFigure") -> None:
    """Give each text in a finished chart a font that has its letters."""
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            text.get_fontproperties().set_file(font_for(text.get_text()))


@cache
def _font_with(letters: frozenset[str]) -> str:
    import matplotlib
    from matplotlib.font_manager import findSystemFonts

    own = str(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
    if not _lacking(own, letters):
        return own
    # Short names are the upright, regular faces. A "last resort" font has a mere box for every letter.
    installed = sorted(findSystemFonts(), key=lambda path: (len(Path(path).name), path))
    fonts = [own, *(path for path in installed if "lastresort" not in path.lower())]
    return min(fonts, key=lambda path: _lacking(path, letters))


def _lacking(path: str, letters: frozenset[str]) -> int:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):  # a damaged font has no letters
        return len(letters)
    return sum(not (font.scalable and font.get_char_index(ord(letter))) for letter in letters)
