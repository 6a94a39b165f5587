"""The counts of many photos: a row for each photo or region, and totals with their ratio tests."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from seedsight.counting.measures import SIZE_COLUMNS_MM, SIZE_COLUMNS_PX, Scale
from seedsight.counting.ratios import RatioTest, check_ratio, describe_ratio, parse_ratio
from seedsight.counting.result import SeedCount, describe_counts, joined
from seedsight.counting.sample_sheet import SampleFacts
from seedsight.errors import InputError
from seedsight.media.batch import Failure, printable
from seedsight.media.notebook import Columns, Tabular

NO_GENOTYPE = "no genotype"
_ALWAYS = ("ratio_p_value", "note", "ratio", "ratio_fits", "doubtful", "not_counted", "model")
_WHERE_KNOWN = ("region", "genotype", "thousand_seed_g", "mm_per_px")
_MEANS = tuple(f"mean_{name}" for name in (*SIZE_COLUMNS_MM, *SIZE_COLUMNS_PX))


@dataclass(frozen=True)
class CountRow:
    """One photo, or one region of it. It keeps only what totals need, so that a long batch stays small."""

    image: Path
    region: str
    counts: dict[str, int]
    classes: tuple[str, ...]
    """The classes that its seeds could have had, and so the order of a ratio's parts."""
    doubtful: bool
    note: str
    not_counted: int
    model: str
    facts: SampleFacts
    thousand_seed_g: float | None
    scale: Scale | None
    sizes: np.ndarray | None
    """Length, breadth and area of the seeds that are wholly in the photo, in mm if there is a scale."""
    glow_levels: dict[str, np.ndarray]
    """By class, if the photo shows fluorescence."""


def rows_of(
    image: Path, result: SeedCount, classes: tuple[str, ...], model: str, facts: Mapping[str, SampleFacts]
) -> tuple[CountRow, ...]:
    """Return a row for each region, or one for the photo. `facts` are by region, and by "" for the photo."""
    seeds, measures, glow = result.seeds, result.measures, result.glow
    members = {one.name: result.region_ids == at for at, one in enumerate(result.regions)}
    others = {one.name: int(one.holds(result.not_counted.centres).sum()) for one in result.regions}
    levels = glow.levels if glow and (glow.glowing is not None or glow.note) else None
    rows = []
    for region, own in (members or {"": np.ones(len(seeds), bool)}).items():
        stated = facts.get(region, SampleFacts())
        known = stated.over(facts.get("", SampleFacts()))
        weighed = int(own.sum()) if stated.mass_g else len(seeds)
        by_class = {name: own & (seeds.class_ids == at) for at, name in enumerate(seeds.classes)}
        row = CountRow(
            image=image,
            region=region,
            counts=seeds[own].counts(),
            classes=classes,
            doubtful=bool(result.doubt),
            note=result.note,
            not_counted=others.get(region, len(result.not_counted)),
            model=model,
            facts=known,
            thousand_seed_g=1000 * known.mass_g / weighed if known.mass_g and weighed else None,
            scale=result.scale,
            sizes=measures.sizes(result.scale)[own & ~measures.at_edge].astype(np.float32)
            if measures
            else None,
            glow_levels={} if levels is None else {name: levels[one] for name, one in by_class.items()},
        )
        rows.append(row)
    return tuple(rows)


@dataclass(frozen=True)
class CountTotal:
    """Some rows taken together. Every figure and verdict that is shown comes from here, also for one row."""

    rows: Sequence[CountRow]
    default_ratio: str = ""
    """For rows to which the sample sheet gives none."""

    @cached_property
    def counts(self) -> dict[str, int]:
        """The seeds of each class. Beside classes, seeds without one are "not split"."""
        totals: Counter[str] = Counter()
        for row in self.rows:
            totals.update({name: count for name, count in row.counts.items() if count or len(row.counts) > 1})
        classes = {name for row in self.rows if len(row.counts) > 1 for name in row.counts}
        named: Counter[str] = Counter()
        for name, count in totals.items():
            named[name if name in classes or not classes else "not split"] += count
        return dict(named)

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def photos(self) -> int:
        return len({row.image for row in self.rows})

    @property
    def doubtful(self) -> int:
        """How many of the photos are in doubt."""
        return len({row.image for row in self.rows if row.doubtful})

    @property
    def expected(self) -> dict[str, float]:
        """Each class's share in the ratio, if all rows with seeds have the same one."""
        return self._ratio[0]

    @property
    def test(self) -> RatioTest | None:
        return None if self.untested or not self.expected else check_ratio(self.counts, self.expected)

    @property
    def untested(self) -> str:
        """Why a ratio that was asked for has no verdict."""
        return self._ratio[1] and f"the ratio was not tested: {self._ratio[1]}"

    @cached_property
    def _ratio(self) -> tuple[dict[str, float], str]:
        rows = [row for row in self.rows if any(row.counts.values())] or self.rows
        asked = dict.fromkeys((row.facts.ratio or self.default_ratio, row.classes) for row in rows)
        if not any(text for text, _ in asked):
            return {}, ""
        try:
            expected, *others = (parse_ratio(text, classes) if text else {} for text, classes in asked)
        except InputError as error:
            return {}, str(error)
        if any(other != expected for other in others):
            return {}, "these counts do not all have the same ratio and classes"
        if self.doubtful:
            return expected, "a count is in doubt"
        if not self.total or self.counts.keys() - expected.keys():
            return (
                expected,
                f"not every seed is {' or '.join(expected)}" if self.total else "there are no seeds",
            )
        return expected, ""

    @property
    def unit(self) -> str:
        return "mm" if any(row.scale for row in self.rows) else "px"

    @cached_property
    def sizes(self) -> np.ndarray:
        """(n, 3) lengths, breadths and areas, from the photos that were measured in `unit`."""
        in_mm = self.unit == "mm"
        own = [row.sizes for row in self.rows if row.sizes is not None and bool(row.scale) == in_mm]
        return np.vstack([np.empty((0, 3)), *own])

    @property
    def thousand_seed_g(self) -> float | None:
        weighed = [
            (row.thousand_seed_g, sum(row.counts.values())) for row in self.rows if row.thousand_seed_g
        ]
        seeds = sum(count for _, count in weighed)
        return sum(weight * count for weight, count in weighed) / seeds if seeds else None

    @property
    def note(self) -> str:
        if self.photos == 1:
            return joined(self.rows[0].note, self.untested)
        doubt = f"doubtful: {self.doubtful} of these {self.photos} photos"
        return joined(doubt if self.doubtful else "", self.untested)

    def figures(self) -> dict[str, object]:
        """Return the columns of a table's row, but for its name and classes. What is not known is None."""
        test, weight = self.test, self.thousand_seed_g
        names = SIZE_COLUMNS_MM if self.unit == "mm" else SIZE_COLUMNS_PX
        means = zip(names, self.sizes.mean(axis=0).round(3).tolist(), strict=True) if len(self.sizes) else ()
        return {
            "ratio_p_value": test and test.p_value,
            "note": printable(self.note),
            "ratio": describe_ratio(self.expected) if self.expected else None,
            "ratio_fits": test and test.fits,
            "doubtful": bool(self.doubtful),
            "not_counted": sum(row.not_counted for row in self.rows),
            "model": printable(", ".join(dict.fromkeys(row.model for row in self.rows))),
            "region": _shared([row.region for row in self.rows]),
            "genotype": _shared([row.facts.genotype for row in self.rows]),
            "thousand_seed_g": weight and float(f"{weight:.5g}"),
            "mm_per_px": _shared([row.scale and round(row.scale.mm_per_px, 7) for row in self.rows]),
        } | {f"mean_{name}": mean for name, mean in means}

    def __str__(self) -> str:
        parts = [describe_counts(self.counts), str(self.test or "")]
        if self.unit == "mm" and len(self.sizes):
            parts.append("mean size {:.3g} x {:.3g} mm".format(*self.sizes.mean(axis=0)))
        if self.thousand_seed_g:
            parts.append(f"{self.thousand_seed_g:.4g} g a thousand")
        return joined(", ".join(filter(None, parts)), self.note)


def _shared(values: Sequence[object]) -> object:
    return values[0] or None if len(set(values)) == 1 else None


@dataclass
class CountTable(Tabular):
    """The counts of many photos. As a table, it has the rows of counts.csv: one for each photo or region."""

    classes: tuple[str, ...] = ()
    """The classes that get a column even if no photo has them."""
    ratio: str = ""
    entries: list[CountRow | Failure] = field(default_factory=list, repr=False)
    notes: tuple[str, ...] = ()
    """What concerns the table as a whole."""

    @property
    def rows(self) -> list[CountRow]:
        return [entry for entry in self.entries if isinstance(entry, CountRow)]

    @property
    def failures(self) -> list[Failure]:
        return [entry for entry in self.entries if isinstance(entry, Failure)]

    @property
    def counted(self) -> int:
        return self.total.photos

    @property
    def total(self) -> CountTotal:
        return self.total_of(self.rows)

    @property
    def totals(self) -> dict[str, int]:
        """The seeds of each class in all photos."""
        return self.total.counts

    @property
    def by_genotype(self) -> dict[str, CountTotal]:
        """The total of each genotype in the sample sheet."""
        groups = defaultdict(list)
        for row in self.rows:
            groups[row.facts.genotype or NO_GENOTYPE].append(row)
        return {name: self.total_of(rows) for name, rows in groups.items() if list(groups) != [NO_GENOTYPE]}

    @property
    def class_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.classes, *(name for row in self.rows for name in row.classes)]))

    def total_of(self, rows: Sequence[CountRow]) -> CountTotal:
        return CountTotal(rows, self.ratio)

    def to_table(self, *, with_total: bool = False) -> Columns:
        lines = [
            (entry.image, self.total_of([entry])) if isinstance(entry, CountRow) else (entry.path, entry)
            for entry in self.entries
        ]
        return self._columns("image", [*lines, *[("Total", self.total)] * with_total])

    def totals_table(self) -> Columns:
        """Return the columns of totals.csv: a row for each genotype, and one for all photos."""
        groups = {**self.by_genotype, "Total": self.total}
        columns = self._columns("group", list(groups.items()))
        columns.pop("genotype", None)
        return columns | {"photos": [total.photos for total in groups.values()]}

    def _columns(self, first: str, lines: Sequence[tuple[object, CountTotal | Failure]]) -> Columns:
        totals = [one if isinstance(one, CountTotal) else None for _, one in lines]
        figures = [
            one.figures() if isinstance(one, CountTotal) else {"note": printable(f"error: {one.message}")}
            for _, one in lines
        ]
        known = [name for name in (*_WHERE_KNOWN, *_MEANS) if any(row.get(name) for row in figures)]
        columns: Columns = {
            first: [printable(name) for name, _ in lines],
            "total": [one and one.total for one in totals],
        }
        for name in self.class_columns:
            taken = name in (first, "total", *_ALWAYS, *known)  # a class may be called "doubtful"
            columns[f"class_{name}" if taken else name] = [one and one.counts.get(name) for one in totals]
        return columns | {name: [row.get(name) for row in figures] for name in (*_ALWAYS, *known)}

    def __str__(self) -> str:
        groups = [f"{name}: {total}" for name, total in self.by_genotype.items()]
        return "\n".join([*groups, f"All {self.counted} photos: {self.total}"])
