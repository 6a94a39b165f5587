"""How a photo is to be counted and measured."""

import math
from dataclasses import dataclass
from functools import cached_property

from seedsight.counting.regions import Region, Shapes
from seedsight.errors import InputError

Range = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class CountOptions:
    """The options of `SeedCounter.count`, checked before any photo is read."""

    seed_px: float | None = None
    glow: bool | None = None
    glow_above: float | None = None
    mm_per_px: float | None = None
    coin_mm: float | None = None
    regions: Shapes | None = None
    length_mm: Range | None = None
    length_px: Range | None = None

    def __post_init__(self) -> None:
        check_positive("the seeds' size", self.seed_px)
        check_positive("the scale", self.mm_per_px)
        check_positive("the coin's width", self.coin_mm)
        if self.mm_per_px and self.coin_mm:
            raise InputError("give the scale or the coin's width, not both")
        if self.glow_above is not None and not 0 <= self.glow_above < math.inf:
            raise InputError(f"the glow level must be 0 or more, not {self.glow_above:g}")
        if self.glow is False and self.glow_above is not None:
            raise InputError("a glow level cannot be used when glow is switched off")
        if self.length_mm and self.length_px:
            raise InputError("give the seeds' lengths in millimetres or in pixels, not both")
        if (lengths := self.length_mm or self.length_px) and not 0 <= lengths[0] < lengths[1]:
            raise InputError("give the shortest length first, and then a greater one")
        _ = self.areas

    @cached_property
    def areas(self) -> tuple[Region, ...]:
        return tuple(Region.from_numbers(str(name), shape) for name, shape in (self.regions or {}).items())

    @property
    def asks_for_glow(self) -> bool:
        return bool(self.glow) or self.glow_above is not None


def check_positive(what: str, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise InputError(f"{what} must be more than 0, not {value:g}")
