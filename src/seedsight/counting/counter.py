"""Counting the seeds in a still photo."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path

import numpy as np

from seedsight.counting.doubt import cause_of_doubt
from seedsight.counting.glow import GlowSplit, judge_glow
from seedsight.counting.pairs import check_lined_up
from seedsight.counting.ratios import RatioTest
from seedsight.detection.detections import Detections
from seedsight.detection.detector import Detector
from seedsight.detection.model_file import shipped_path
from seedsight.detection.sizing import find_seeds
from seedsight.errors import InputError
from seedsight.media.depth import as_rgb
from seedsight.media.notebook import Columns, Tabular
from seedsight.media.photos import Photo, pixels_of

GLOW_CLASSES = ("fluorescent", "nonfluorescent")
SEED_COLUMNS = ("x", "y", "width", "height", "class", "score", "glow")
NOT_A_SEED = "not a seed"
"""A model's class for coins, labels and the like. They are shown, and not counted."""


@dataclass(frozen=True)
class SeedCount(Tabular):
    """What `SeedCounter.count` found. As a table, it has a row for each seed."""

    seeds: Detections
    """What is counted."""
    glow: GlowSplit | None = None
    """What was measured, unless a taught model gave the classes."""
    photo: Photo | None = field(default=None, repr=False)
    fluorescence: Photo | None = field(default=None, repr=False)
    _: KW_ONLY
    not_counted: Detections = field(default_factory=Detections.empty)
    """What was seen and not counted. Each thing's class is the reason."""
    doubt: str = ""
    """Why the count is in doubt. It is empty if the count is sure."""

    @property
    def counts(self) -> dict[str, int]:
        return self.seeds.counts()

    @property
    def xyxy(self) -> np.ndarray:
        return self.seeds.xyxy

    @property
    def note(self) -> str:
        """Why the count is in doubt, and why the seeds were not split by glow, if so."""
        return "; ".join(
            filter(None, [self.doubt and f"doubtful: {self.doubt}", self.glow.note if self.glow else ""])
        )

    def to_table(self) -> Columns:
        """Return the columns of seeds.csv: those of `Detections`, and glow."""
        levels = self.glow.levels.tolist() if self.glow else [None] * len(self.seeds)
        return self.seeds.to_table() | {"glow": levels}

    def draw(self, photo: Photo | None = None) -> np.ndarray:
        """Return the marked picture as RGB pixels, with any fluorescence photo laid over it."""
        return self.seeds.draw(
            self.photo if photo is None else photo, self.fluorescence, not_counted=self.not_counted
        )

    def _picture(self) -> np.ndarray | None:
        return None if self.photo is None else self.draw()

    def __str__(self) -> str:
        return "; ".join(filter(None, [describe_counts(self.counts), self.note]))


def describe_counts(counts: Mapping[str, int], ratio: RatioTest | None = None) -> str:
    total = sum(counts.values())
    text = f"{total} seed{'s' * (total != 1)}"
    if counts.keys() - {"seed"}:
        text += f" ({', '.join(f'{count} {name}' for name, count in counts.items())})"
    return f"{text}, {ratio}" if ratio else text


@dataclass(frozen=True)
class SeedCounter:
    """A model ready to count. It can be shared between threads."""

    detector: Detector
    taught: bool = True

    @classmethod
    def load(
        cls, model: Path | str | None = None, *, runtime: str | None = None, threads: int | None = None
    ) -> "SeedCounter":
        """Open a taught model, or the shipped one for loose seeds of any size and colour."""
        detector = Detector.load(model or shipped_path("seeds"), runtime=runtime, threads=threads)
        if detector.info.job == "tray":
            raise InputError(f"{model} is a tray model; use it with `tray`")
        return cls(detector, taught=model is not None)

    @property
    def classes(self) -> tuple[str, ...]:
        """The model's classes of seed. One taught before model format 3 counts all of its classes."""
        info = self.detector.info
        return tuple(name for name in info.classes if name != NOT_A_SEED or info.format_version < 3)

    @property
    def can_measure_glow(self) -> bool:
        """A model with classes of its own leaves nothing for glow to decide."""
        return len(self.classes) == 1

    def count(
        self,
        photo: Photo,
        fluorescence: Photo | None = None,
        *,
        seed_px: float | None = None,
        glow_above: float | None = None,
    ) -> SeedCount:
        """Find the seeds in a photo, given as a path or an array, and give each a class.

        With `fluorescence`, seeds are found in `photo` and their glow is measured in that second photo.
        `seed_px` is the seeds' size, and is worked out if not given.
        `glow_above` fixes the level from which a seed glows, in the photo's own units.
        """
        pixels = as_rgb(pixels_of(photo))
        asks_for_glow = fluorescence is not None or glow_above is not None
        if asks_for_glow and not self.can_measure_glow:
            raise InputError(
                "this model has its own classes, so it measures no glow",
                hint="Leave out --fluorescence and --glow-above.",
            )
        found = find_seeds(self.detector, pixels, seed_px)
        seeds, others = self.set_aside(found[np.lexsort(found.centres.T)])
        result = SeedCount(seeds, None, photo, fluorescence, not_counted=others, doubt=cause_of_doubt(seeds))
        if self.taught and not asks_for_glow:
            return result
        glow_pixels = pixels if fluorescence is None else as_rgb(pixels_of(fluorescence))
        boxes = seeds.boxes * _scale_between(pixels, glow_pixels)
        if fluorescence is not None:
            check_lined_up(glow_pixels, boxes)
        glow = judge_glow(glow_pixels, replace(seeds, boxes=boxes, outlines=None), is_fluorescence=fluorescence is not None, above=glow_above)
        if glow.glowing is not None:
            seeds = replace(seeds, class_ids=np.where(glow.glowing, 0, 1), classes=GLOW_CLASSES)
        return replace(result, seeds=seeds, glow=glow)

    def set_aside(self, found: Detections) -> tuple[Detections, Detections]:
        """Split what the model found into seeds, and things that are not seeds."""
        places = np.array(
            [self.classes.index(name) if name in self.classes else -1 for name in found.classes]
        )
        ids = places[found.class_ids]
        seeds = replace(found, class_ids=ids, classes=self.classes)[ids >= 0]
        return seeds, replace(found, class_ids=np.zeros_like(ids), classes=(NOT_A_SEED,))[ids < 0]


def _scale_between(white: np.ndarray, glowing: np.ndarray) -> float:
    """A fluorescence photo may be binned, but must show the same view."""
    down, across = np.divide(glowing.shape[:2], white.shape[:2])
    if abs(down / across - 1) > 0.01:
        sizes = [f"{pixels.shape[1]}x{pixels.shape[0]}" for pixels in (white, glowing)]
        raise InputError(
            f"the photo is {sizes[0]} and its fluorescence photo {sizes[1]}, so the views differ"
        )
    return float(across)
