"""Fits of brightness for calibrating a sorter: smooth light, and distinct groups of kernels."""

from itertools import pairwise

import numpy as np

MIN_RATIO = 1.5
"""Groups closer than this in brightness are one population."""
_MIN_SPREAD = 0.05


def fit_linear(
    terms: np.ndarray, values: np.ndarray, *, ridge: float = 1e-9, robust: bool = False
) -> np.ndarray:
    """The factor of each column of `terms`, by least squares.

    `ridge` holds the factors near 0 where the values say little. A `robust` fit leaves strays out.
    """
    usual = np.ones(len(values), bool)
    for _ in range(4 if robust else 1):
        rows = terms[usual]
        factors = np.linalg.solve(rows.T @ rows + ridge * np.eye(terms.shape[1]), rows.T @ values[usual])
        errors = np.abs(values - terms @ factors)
        usual = errors <= 3 * np.median(errors)
    return factors


def distinct_groups(values: np.ndarray) -> np.ndarray:
    """Each log brightness's group, from 0: cut into up to four, then joined until all stand well apart."""
    ordered, cuts = np.sort(values), _cuts(values, depth=2)
    while cuts:
        parts = np.split(ordered, np.searchsorted(ordered, cuts))
        margins = [_margin(low, high) for low, high in pairwise(parts)]
        if min(margins) >= 1:
            break
        del cuts[int(np.argmin(margins))]
    return np.searchsorted(cuts, values)


def _cuts(values: np.ndarray, depth: int) -> list[float]:
    """Cut where two bell curves of one width fit best (Kittler and Illingworth), then cut each side."""
    ordered = np.sort(values)
    if not depth or ordered[-1] - ordered[0] < np.log(MIN_RATIO):
        return []
    share = np.arange(1, len(ordered)) / len(ordered)
    between = (np.cumsum(ordered - ordered.mean())[:-1] / len(ordered)) ** 2 / (share * (1 - share))
    # Half weight on the group sizes keeps the cut from running out into a tail.
    costs = _cost(ordered.var() - between, np.array([share, 1 - share]), 0.5)
    at = int(np.argmin(np.where(np.diff(ordered) > 1e-9, costs, np.inf))) + 1
    return [*_cuts(ordered[:at], depth - 1), ordered[at - 1 : at + 1].mean(), *_cuts(ordered[at:], depth - 1)]


def _cost(variance: np.ndarray | np.floating, shares: np.ndarray, size_weight: float = 1) -> np.ndarray:
    return np.log(variance + _MIN_SPREAD**2) / 2 - size_weight * np.sum(shares * np.log(shares), axis=0)


def _margin(low: np.ndarray, high: np.ndarray) -> float:
    """Return 1 or more if two neighbouring groups are distinct.

    The halves of one bell curve lie 2.7 of their spreads apart, and of a flat spread 3.5; few seeds
    and lopsided cuts reach more by chance.
    """
    count = len(low) + len(high)
    gap = high.mean() - low.mean()
    spread = np.sqrt((len(low) * low.var() + len(high) * high.var()) / max(count - 2, 1))
    needed = 3.3 + 4 / np.sqrt(count) + 1.5 / np.sqrt(min(len(low), len(high)))
    return float(min(gap / np.log(MIN_RATIO), gap / max(spread, _MIN_SPREAD + 0.25 / count) / needed))
