"""The count of one photo."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from seedsight.counting.glow import GlowSplit
from seedsight.counting.measures import CHANNELS, SIZE_COLUMNS_MM, SIZE_COLUMNS_PX, Scale, SeedMeasures
from seedsight.counting.regions import Region
from seedsight.detection.detections import Detections
from seedsight.media.notebook import Columns, Tabular
from seedsight.media.photos import Photo

BOX_COLUMNS = ("x", "y", "width", "height")
SEED_COLUMNS = (
    *(*BOX_COLUMNS, "class", "score", "glow", "region"),
    *(*SIZE_COLUMNS_PX, *SIZE_COLUMNS_MM, *CHANNELS, "at_edge"),
)
"""Every column that a `SeedCount` can have."""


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
    measures: SeedMeasures | None = None
    """Each seed's size and colour, if the model gives outlines."""
    scale: Scale | None = None
    regions: tuple[Region, ...] = ()
    region_ids: np.ndarray = field(default_factory=lambda: np.empty(0, int), repr=False)
    """With `regions`: the index of each seed's region."""
    remarks: tuple[str, ...] = ()

    @property
    def counts(self) -> dict[str, int]:
        return self.seeds.counts()

    @property
    def region_counts(self) -> dict[str, dict[str, int]]:
        """The seeds of each class in each region."""
        return {one.name: self.seeds[self.region_ids == at].counts() for at, one in enumerate(self.regions)}

    @property
    def xyxy(self) -> np.ndarray:
        return self.seeds.xyxy

    @property
    def note(self) -> str:
        """Why the count is in doubt, and anything else that was asked for and could not be done."""
        return joined(
            self.doubt and f"doubtful: {self.doubt}", self.glow.note if self.glow else "", *self.remarks
        )

    def to_table(self) -> Columns:
        """Return the columns of seeds.csv: those of `Detections`, glow, and any region and measures."""
        levels = self.glow.levels.tolist() if self.glow else [None] * len(self.seeds)
        table = self.seeds.to_table() | {"glow": levels}
        if self.regions:
            table["region"] = [self.regions[at].name for at in self.region_ids.tolist()]
        return table | (self.measures.to_table(self.scale) if self.measures else {})

    def draw(self, photo: Photo | None = None) -> np.ndarray:
        """Return the marked picture as RGB pixels, with any fluorescence photo laid over it."""
        counts = self.region_counts
        areas = {f"{one.name}: {sum(counts[one.name].values())}": one.corners for one in self.regions}
        photo = self.photo if photo is None else photo
        return self.seeds.draw(
            photo, self.fluorescence, not_counted=self.not_counted, areas=areas, doubtful=bool(self.doubt)
        )

    def _picture(self) -> np.ndarray | None:
        return None if self.photo is None else self.draw()

    def __str__(self) -> str:
        return joined(describe_counts(self.counts), self.note)


def describe_counts(counts: Mapping[str, int]) -> str:
    total = sum(counts.values())
    text = f"{total} seed{'s' * (total != 1)}"
    if counts.keys() - {"seed"}:
        text += f" ({', '.join(f'{count} {name}' for name, count in counts.items())})"
    return text


def joined(*notes: str) -> str:
    return "; ".join(filter(None, notes))
