"""A count as a marked picture, JSON, text and table rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np

from seedsight.counting.counter import SeedCount
from seedsight.counting.ratios import RatioTest
from seedsight.media.batch import printable
from seedsight.media.drawing import BLUE_WEDGE, Style, add_legend, class_style, draw_markers, start_picture

SEED_COLUMNS = ("x", "y", "width", "height", "class", "score", "glow")
_ONLY_STYLE = Style(BLUE_WEDGE.colour, "circle")  # most seeds are yellow or brown


def mark_seeds(pixels: np.ndarray, result: SeedCount, fluorescence: np.ndarray | None = None) -> np.ndarray:
    """Return the photo, with any fluorescence photo laid over it, each seed marked and the counts below."""
    seeds = result.seeds
    # A large scan of small seeds stays large enough to check them.
    needed_px = max(pixels.shape[:2]) * 12 / np.median(seeds.sizes_px) if len(seeds) else 0
    picture, scale = start_picture(pixels, int(np.clip(needed_px, 2400, 8000)))
    if fluorescence is not None:
        glow = cv2.resize(start_picture(fluorescence, max(picture.shape))[0], picture.shape[1::-1])
        picture = cv2.addWeighted(picture, 0.6, glow, 1, 0)
    legend = {}
    for class_id, (name, count) in enumerate(result.counts.items()):
        chosen = seeds[seeds.class_ids == class_id]
        style = legend[f"{name} {count}"] = class_style(class_id) if len(seeds.classes) > 1 else _ONLY_STYLE
        draw_markers(picture, chosen.centres * scale, np.maximum(0.28 * chosen.sizes_px * scale, 3), style)
    return add_legend(picture, legend)


def seed_rows(result: SeedCount) -> Iterator[tuple[object, ...]]:
    """Yield one row of SEED_COLUMNS for each seed."""
    seeds = result.seeds
    return zip(
        *seeds.boxes.astype(float).round(1).T.tolist(),
        [seeds.classes[class_id] for class_id in seeds.class_ids.tolist()],
        seeds.scores.astype(float).round(3).tolist(),
        result.glow.levels.tolist() if result.glow else [None] * len(seeds),
        strict=True,
    )


def describe_counts(counts: Mapping[str, int], ratio: RatioTest | None) -> str:
    total = sum(counts.values())
    text = f"{total} seed{'s' * (total != 1)}"
    if list(counts) != ["seed"]:
        text += f" ({', '.join(f'{count} {name}' for name, count in counts.items())})"
    if ratio:
        verdict = "fits" if ratio.fits else "does not fit"
        text += f", {verdict} {ratio.as_text()} (p = {ratio.p_value:.2g})"
    return text


@dataclass(frozen=True)
class PhotoReport:
    photo: Path
    fluorescence: Path | None
    result: SeedCount
    ratio: RatioTest | None
    note: str
    picture: Path | None

    def as_json(self) -> dict[str, object]:
        optional = {
            "fluorescence_image": self.fluorescence and str(self.fluorescence),
            "glow_channel": self.result.glow and self.result.glow.channel,
            "ratio": self.ratio and {**asdict(self.ratio), "fits": self.ratio.fits},
            "note": self.note,
            "picture": self.picture and str(self.picture),
        }
        return {
            "image": str(self.photo),
            "total": len(self.result.seeds),
            "counts": self.result.counts,
            **{name: value for name, value in optional.items() if value},
            "seeds": [dict(zip(SEED_COLUMNS, row, strict=True)) for row in seed_rows(self.result)],
        }

    def as_text(self) -> str:
        text = f"{printable(self.photo)}: {describe_counts(self.result.counts, self.ratio)}"
        return f"{text}; {self.note}" if self.note else text

    def as_row(self, classes: Sequence[str]) -> list[object]:
        """Return this photo's row under `count_columns(classes)`."""
        counts = self.result.counts
        p_value = self.ratio.p_value if self.ratio else None
        return [printable(self.photo), len(self.result.seeds), *map(counts.get, classes), p_value, self.note]


def count_columns(classes: Sequence[str]) -> list[str]:
    return ["image", "total", *classes, "ratio_p_value", "note"]
