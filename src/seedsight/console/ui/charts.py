"""Small charts as SVG. They hold numbers and fixed words only, never a user's text."""

from collections.abc import Sequence

import numpy as np
from nicegui import ui

_WIDTH, _HEIGHT, _TOP, _FOOT = 600, 240, 34, 32
_CELL = 40
FULL_SCALE_MISS_RATE = 0.25
"""A floor under the heat map's scale keeps a good shift from looking alarming."""


def chart(svg: str) -> None:
    ui.html(svg, sanitize=False).classes("chart")


def glow_histogram(
    edges: np.ndarray, plain: Sequence[float], glowing: Sequence[float], threshold: float, measure: str
) -> str:
    """Solid bars for `plain` and hatched ones for `glowing`, on a logarithmic axis."""

    def x_of(glow: float) -> float:
        return float(np.interp(np.log(max(glow, edges[0])), np.log(edges[[0, -1]]), (10, _WIDTH - 10)))

    floor = _HEIGHT - _FOOT
    px_each = (floor - _TOP) / max(*plain, *glowing, 1)
    parts = [
        '<pattern id="hatch" width="6" height="6" patternUnits="userSpaceOnUse" '
        'patternTransform="rotate(45)">'
        '<rect width="6" height="6" fill="#f7c9a6"/><rect width="3" height="6" fill="#c2410c"/></pattern>'
    ]
    for counts, fill in ((plain, "#0072b2"), (glowing, "url(#hatch)")):
        bars = (
            f"M{x_of(low):.1f} {floor}v-{max(2, px_each * count):.1f}H{x_of(high) - 1:.1f}V{floor}z"
            for low, high, count in zip(edges[:-1], edges[1:], counts, strict=True)
            if count
        )
        parts.append(f'<path d="{"".join(bars)}" fill="{fill}"/>')
    ticks = (step * 10.0**power for power in range(-1, 6) for step in (1, 2, 5))
    parts += [_text(x_of(t), _HEIGHT - 8, f"{t:g}") for t in ticks if 1.1 * edges[0] < t < edges[-1] / 1.1]
    line_x = x_of(threshold)
    parts += [
        f'<path d="M0 {floor}H{_WIDTH}" stroke="#9aa8a3"/>',
        f'<path d="M{line_x:.1f} 4V{floor}" stroke="#14211d" stroke-width="2.5" stroke-dasharray="7 5"/>',
        _text(line_x - 10, 20, "clean", "end", "strong"),
        _text(line_x + 10, 20, f"reject above {threshold:.1f}", "start", "strong"),
    ]
    return _svg(_WIDTH, _HEIGHT, f"{measure.capitalize()} histogram with its threshold", parts)


def miss_map(rates: np.ndarray) -> str:
    """Each cell's miss rate as a disc, whose size tells it as well as its colour."""
    rows, columns = rates.shape
    top = max(FULL_SCALE_MISS_RATE, float(np.nan_to_num(rates).max()))
    parts = [_text((column + 1.5) * _CELL, 0.7 * _CELL, str(column + 1)) for column in range(columns)]
    parts += [_text(0.5 * _CELL, (row + 1.65) * _CELL, str(row + 1)) for row in range(rows)]
    for (row, column), rate in np.ndenumerate(rates):
        x, y, share = (column + 1) * _CELL, (row + 1) * _CELL, np.nan_to_num(rate) / top
        words = "not judged" if np.isnan(rate) else f"{rate:.0%} missed"
        parts.append(
            f"<g><title>Row {row + 1}, column {column + 1}: {words}</title>"
            f'<rect x="{x + 1}" y="{y + 1}" width="{_CELL - 2}" height="{_CELL - 2}" rx="6" fill="#edf1ef"/>'
            f'<circle cx="{x + _CELL / 2}" cy="{y + _CELL / 2}" r="{0.45 * _CELL * share**0.5:.1f}" '
            f'fill="hsl({34 - 22 * share:.0f} 88% {62 - 24 * share:.0f}%)"/></g>'
        )
    return _svg((columns + 1) * _CELL, (rows + 1) * _CELL, "Heat map of misses by position", parts)


def _text(x: float, y: float, text: str, anchor: str = "middle", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" class="{style}">{text}</text>'


def _svg(width: int, height: int, label: str, parts: list[str]) -> str:
    return f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{label}">{"".join(parts)}</svg>'
