"""Counting and measuring the seeds in a still photo."""

from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

import numpy as np

from seedsight.counting.coin import find_coins
from seedsight.counting.doubt import cause_of_doubt
from seedsight.counting.glow import GlowSplit, judge_glow
from seedsight.counting.measures import NO_OUTLINES, Scale, lengths_px, measure_seeds
from seedsight.counting.options import CountOptions, Range
from seedsight.counting.pairs import check_lined_up, in_view_of
from seedsight.counting.regions import Shapes, region_ids
from seedsight.counting.result import SeedCount
from seedsight.detection.detections import Detections
from seedsight.detection.detector import NOT_A_SEED, Detector
from seedsight.detection.lots import ODD_SIZE
from seedsight.detection.model_file import shipped_path
from seedsight.detection.sizing import find_seeds
from seedsight.errors import InputError
from seedsight.media.depth import as_rgb
from seedsight.media.photos import Photo, pixels_of, read_resolution

GLOW_CLASSES = ("fluorescent", "nonfluorescent")
REASONS = (NOT_A_SEED, ODD_SIZE, "coin", "outside the regions", "too short", "too long")
"""Why something that was seen is not counted."""


@dataclass(frozen=True)
class SeedCounter:
    """A model ready to count. It can be shared between threads."""

    detector: Detector
    taught: bool = True
    _: KW_ONLY
    name: str = "shipped"
    """What tables call the model."""
    class_order: tuple[str, ...] = ()
    """The order in which to give the classes, if it is not the model's own."""

    @classmethod
    def load(
        cls, model: Path | str | None = None, *, runtime: str | None = None, threads: int | None = None
    ) -> "SeedCounter":
        """Open a taught model, or the shipped one for loose seeds of any size and colour."""
        detector = Detector.load(model or shipped_path("seeds"), runtime=runtime, threads=threads)
        if detector.info.job == "tray":
            raise InputError(f"{model} is a tray model; use it with `tray`")
        return cls(detector, taught=model is not None, name=Path(model).name if model else "shipped")

    @property
    def classes(self) -> tuple[str, ...]:
        places = {name.casefold(): at for at, name in enumerate(self.class_order)}
        return tuple(
            sorted(self.detector.info.classes, key=lambda name: places.get(name.casefold(), len(places)))
        )

    @property
    def can_measure_glow(self) -> bool:
        """A model with classes of its own leaves nothing for glow to decide."""
        return len(self.classes) == 1

    def classes_with(self, options: CountOptions, *, pair: bool = False) -> tuple[str, ...]:
        """The classes that seeds can get: by glow, or the model's own.

        A model whose one class has a name of its own, or is older than format 3, splits only when asked.
        """
        unasked = not self.taught or (self.classes == ("seed",) and self.detector.info.format_version >= 3)
        by_glow = self.can_measure_glow and options.glow is not False
        return GLOW_CLASSES if by_glow and (unasked or pair or options.asks_for_glow) else self.classes

    def count(
        self,
        photo: Photo,
        fluorescence: Photo | None = None,
        *,
        seed_px: float | None = None,
        glow: bool | None = None,
        glow_above: float | None = None,
        mm_per_px: float | None = None,
        coin_mm: float | None = None,
        regions: Shapes | None = None,
        length_mm: Range | None = None,
        length_px: Range | None = None,
    ) -> SeedCount:
        """Find the seeds in a photo, given as a path or an array, measure them, and give each a class.

        With `fluorescence`, seeds are found in `photo` and their glow is measured in that second photo.
        `seed_px` is the seeds' size, and `glow` whether the photo shows fluorescence. Both are worked out
        if not given. `glow_above` fixes the level from which a seed glows, in the photo's own units.

        The scale comes from `mm_per_px`, from a coin that is `coin_mm` wide, or from a scan's file.
        Only seeds that are centred in one of the `regions`, such as `{"A": (left, top, right, bottom)}`,
        and whose length is within `length_mm` or `length_px`, such as `(2, 8)`, are counted.
        """
        options = CountOptions(
            seed_px=seed_px,
            glow=glow,
            glow_above=glow_above,
            mm_per_px=mm_per_px,
            coin_mm=coin_mm,
            regions=regions,
            length_mm=length_mm,
            length_px=length_px,
        )
        file = None if isinstance(photo, np.ndarray) else photo
        return self.count_with(options, photo, fluorescence, file=file)

    def count_with(
        self,
        options: CountOptions,
        photo: Photo,
        fluorescence: Photo | None = None,
        *,
        file: Path | str | None,
    ) -> SeedCount:
        """Do the work of `count`. `file` is the photo's own, which may state a scan's resolution."""
        self.check(options, pair=fluorescence is not None)
        pixels = as_rgb(pixels_of(photo))
        seeds, others, doubt = self._find(pixels, options.seed_px)
        seeds = _with_classes(seeds[np.lexsort(seeds.centres.T)], self.classes)
        others = _with_classes(others, REASONS)
        scale, coins, scale_remark = _find_scale(pixels, seeds, options, file)
        seeds, others = seeds[~_under(coins, seeds)], others[~_under(coins, others)]
        glow_pixels = None if fluorescence is None else as_rgb(pixels_of(fluorescence))
        if glow_pixels is not None:
            check_lined_up(glow_pixels, in_view_of(glow_pixels, pixels, seeds).boxes)

        areas = region_ids(options.areas, seeds.centres, (pixels.shape[1], pixels.shape[0]))
        reasons = _reasons_to_leave_out(seeds, areas, options, scale)
        left_out = replace(seeds, class_ids=reasons, classes=REASONS)[reasons >= 0]
        seeds, areas = seeds[reasons < 0], areas[reasons < 0]
        seeds, glow = self._split_by_glow(seeds, pixels, glow_pixels, options)
        unmeasured = seeds.outlines is None and (options.mm_per_px or options.coin_mm)
        return SeedCount(
            seeds,
            glow,
            photo,
            fluorescence,
            not_counted=_listed_together([others, coins, left_out]),
            doubt=doubt,
            measures=measure_seeds(pixels, seeds),
            scale=scale,
            regions=options.areas,
            region_ids=areas,
            remarks=tuple(filter(None, [scale_remark, NO_OUTLINES if unmeasured else ""])),
        )

    def check(self, options: CountOptions, *, pair: bool) -> None:
        """Refuse options that this model cannot follow."""
        if (pair or options.asks_for_glow) and not self.can_measure_glow:
            raise InputError(
                "this model has its own classes, so it measures no glow",
                hint="Leave out --fluorescence, --glow and --glow-above.",
            )
        if pair and options.glow is False:
            raise InputError("a fluorescence photo cannot be used when glow is switched off")

    def _find(self, pixels: np.ndarray, seed_px: float | None) -> tuple[Detections, Detections, str]:
        """Return the seeds, what else was seen, and any cause of doubt."""
        found = find_seeds(self.detector, pixels, seed_px)
        return found.seeds, found.others, cause_of_doubt(found)

    def _split_by_glow(
        self, seeds: Detections, pixels: np.ndarray, fluorescence: np.ndarray | None, options: CountOptions
    ) -> tuple[Detections, GlowSplit | None]:
        if not self.can_measure_glow or options.glow is False:
            return seeds, None
        pair, seen = fluorescence is not None, seeds
        if fluorescence is not None:
            pixels, seen = fluorescence, in_view_of(fluorescence, pixels, seeds)
        glow = judge_glow(pixels, seen, is_fluorescence=pair or bool(options.glow), above=options.glow_above)
        if glow.glowing is None:
            return seeds, glow
        if self.classes_with(options, pair=pair) != GLOW_CLASSES:
            note = "some seeds seem to glow: to count them apart, say that the photo shows fluorescence"
            return seeds, replace(glow, glowing=None, note=note)
        return replace(seeds, class_ids=np.where(glow.glowing, 0, 1), classes=GLOW_CLASSES), glow


def _with_classes(things: Detections, classes: tuple[str, ...]) -> Detections:
    """Number the things' classes by name, to follow another list that has them all."""
    places = np.array([classes.index(name) for name in things.classes], int)
    return replace(things, class_ids=places[things.class_ids], classes=classes)


def _find_scale(
    pixels: np.ndarray, seeds: Detections, options: CountOptions, file: Path | str | None
) -> tuple[Scale | None, Detections, str]:
    """Return the scale, the coins, and why there is no scale if the user would expect one."""
    coins = find_coins(pixels, seeds) if options.coin_mm else []
    marks = _listed_together([coin.as_detections(REASONS, REASONS.index("coin")) for coin in coins])
    if options.coin_mm and len(coins) == 1:
        return Scale(options.coin_mm / coins[0].diameter_px, f"a {options.coin_mm:g} mm coin"), marks, ""
    if options.coin_mm:
        cause = f"{len(coins)} round things could be the coin" if coins else "no coin was found"
        return None, marks, f"{cause}, so there are no sizes in mm: lay one whole coin apart from the seeds"
    if options.mm_per_px:
        return Scale(options.mm_per_px, "the scale given"), marks, ""
    stated = read_resolution(file) if file else None
    if stated and stated.is_scan:
        return Scale(25.4 / stated.dpi, f"the scan's {stated.dpi:g} dpi"), marks, ""
    if stated and seeds.outlines is not None:
        cause = f"the file says {stated.dpi:g} dpi, but not that it is a scan"
        return None, marks, f"{cause}: if it is, give the scale as {25.4 / stated.dpi:.4g} mm a pixel"
    return None, marks, ""


def _under(coins: Detections, found: Detections) -> np.ndarray:
    """Which finds are a coin, or a part of its face."""
    gaps = np.linalg.norm(found.centres[:, None] - coins.centres, axis=2)
    return (gaps < coins.sizes_px / 2).any(axis=1)


def _reasons_to_leave_out(
    seeds: Detections, areas: np.ndarray, options: CountOptions, scale: Scale | None
) -> np.ndarray:
    """Return each seed's index in REASONS, or -1 if it is counted."""
    reasons = np.full(len(seeds), -1)
    if limits := options.length_mm or options.length_px:
        if options.length_mm and not scale:
            cause = "the coin was not found" if options.coin_mm else "this photo has no scale"
            raise InputError(f"{cause}, so seeds cannot be chosen by their length in mm")
        lengths = lengths_px(seeds) * (scale.mm_per_px if scale and options.length_mm else 1)
        reasons[lengths < limits[0]] = REASONS.index("too short")
        reasons[lengths > limits[1]] = REASONS.index("too long")
    if options.areas:
        reasons[areas < 0] = REASONS.index("outside the regions")
    return reasons


def _listed_together(parts: list[Detections]) -> Detections:
    """Join things whose classes are REASONS. They keep their outlines only if all have the same kind."""
    parts = [part for part in parts if len(part)] or [Detections.empty(REASONS)]
    if len({None if part.outlines is None else part.outlines.shape[1] for part in parts}) > 1:
        parts = [replace(part, outlines=None) for part in parts]
    return Detections.joined(parts)
