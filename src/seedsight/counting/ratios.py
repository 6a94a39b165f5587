"""Testing counts against an expected segregation ratio."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from seedsight.errors import InputError

SIGNIFICANCE = 0.05
_PART = re.compile(r"(?P<part>\d*[.,]?\d+)(\s+(?P<name>.+))?")


@dataclass(frozen=True)
class RatioTest:
    """How well counts agree with an expected ratio."""

    expected: dict[str, float]
    """The expected share of each class."""
    p_value: float
    method: str

    @property
    def fits(self) -> bool:
        return self.p_value >= SIGNIFICANCE

    @property
    def verdict(self) -> str:
        return f"{'fits' if self.fits else 'does not fit'} {describe_ratio(self.expected)}"

    def as_text(self) -> str:
        """The ratio in small whole numbers where it has them, as in 9:7."""
        return _whole_parts(self.expected)

    def __str__(self) -> str:
        return f"{self.verdict} (p = {self.p_value:.2g})"


def describe_ratio(expected: Mapping[str, float]) -> str:
    """The ratio with the class of each part, as in "3:1 glowing to dark"."""
    return f"{_whole_parts(expected)} {' to '.join(expected)}"


def _whole_parts(expected: Mapping[str, float]) -> str:
    parts = np.array(list(expected.values())) / min(expected.values())
    scale = next((n for n in range(1, 50) if np.allclose(n * parts, np.rint(n * parts))), 1)
    return ":".join(f"{scale * part:.4g}" for part in parts)


def parse_ratio(text: str, classes: Sequence[str]) -> dict[str, float]:
    """Turn "3:1", in the order of `classes`, or "3 glowing:1 dark" into the expected share of each class."""
    if len(classes) < 2:
        raise InputError(f"a ratio needs two classes, and there is only '{''.join(classes)}'")
    matches = [_PART.fullmatch(part.strip()) for part in text.split(":")]
    parts = [float(match["part"].replace(",", ".")) for match in matches if match]
    if not len(matches) == len(parts) == len(classes) or not all(0 < part < math.inf for part in parts):
        example = ":".join("3" + "1" * (len(classes) - 1))
        raise InputError(
            f"the ratio '{text}' must be positive numbers for {':'.join(classes)}, like {example}"
        )
    known = {name.casefold(): name for name in classes}
    given = [(match["name"] or "").casefold() for match in matches if match]
    if any(given) and set(given) != known.keys():
        raise InputError(f"the ratio '{text}' must name each of {', '.join(classes)}, or none of them")
    names = map(known.__getitem__, given) if any(given) else classes
    return {name: part / sum(parts) for name, part in zip(names, parts, strict=True)}


def check_ratio(counts: Mapping[str, int], expected: Mapping[str, float] | str) -> RatioTest | None:
    """Test the seeds of each class against a ratio, such as "3:1", in the order of `counts`.

    `expected` may also give each class's part by name. Two classes get an exact test, and more a
    chi-squared test. Returns None if there are no seeds, or if some have a class outside the ratio.
    """
    parts = parse_ratio(expected, list(counts)) if isinstance(expected, str) else expected
    expected = {name: part / sum(parts.values()) for name, part in parts.items()}
    observed = np.array([counts.get(name, 0) for name in expected])
    shares, total = np.array(list(expected.values())), int(observed.sum())
    if not total or total < sum(counts.values()):
        return None
    if len(observed) == 2:
        return RatioTest(expected, _binomial_p_value(observed[0], total, shares[0]), "exact binomial")
    from scipy.special import chdtrc

    chi_squared = np.sum((observed - shares * total) ** 2 / (shares * total))
    return RatioTest(expected, float(chdtrc(len(observed) - 1, chi_squared)), "chi-squared")


def share_interval(hits: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval for the share of one class."""
    z_squared = 1.96**2
    middle, reach = (
        hits + z_squared / 2,
        math.sqrt(z_squared * (hits * (total - hits) / total + z_squared / 4)),
    )
    return max(0, (middle - reach) / (total + z_squared)), min(1, (middle + reach) / (total + z_squared))


def _binomial_p_value(hits: int, total: int, share: float) -> float:
    """Sum every outcome no likelier than this one. Importing scipy.stats would double a cold start."""
    steps = np.arange(total)
    log_odds = np.log((total - steps) / (steps + 1) * share / (1 - share))
    log_chances = np.append(0, log_odds.cumsum())
    chances = np.exp(log_chances - log_chances.max())
    return float(chances[log_chances <= log_chances[hits] + 1e-7].sum() / chances.sum())
