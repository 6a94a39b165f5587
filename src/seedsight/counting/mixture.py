"""Finding the populations among seeds, by a Gaussian mixture of their log colours under uneven light.

A seed's log colour is its population's mean, plus a smooth function of its place in the photo, plus noise
that all populations share. The number of populations is chosen by the integrated completed likelihood
(ICL). Unlike BIC, it gains nothing from groups that overlap, so one lopsided population stays one.
"""

from dataclasses import dataclass

import numpy as np

MAX_POPULATIONS = 4
_USUAL_SPREAD, _PRIOR_SEEDS = 0.15, 4
"""The noise is fitted as if there were 4 more seeds that vary by 15%, since a few can be alike by chance."""
_LEAST_SPREAD = 0.03
_SEEDS_PER_LIGHT_TERM, _MAX_LIGHT_DEGREE = 10, 4
_TRIAL_ROUNDS, _MAX_ROUNDS = 3, 25


@dataclass(frozen=True)
class Mixture:
    groups: np.ndarray
    """(n,): each seed's population."""
    evened: np.ndarray
    """(n, channels): the log colours with the light evened out."""
    cost: float
    """The ICL. Lower is better."""


def fit_mixture(log_colours: np.ndarray, centres: np.ndarray) -> Mixture:
    """Start from one population, and add one more for as long as that describes the seeds better."""
    terms = _light_terms(centres)
    best = _refine(log_colours, terms, np.zeros(len(centres), int))
    for _ in range(MAX_POPULATIONS - 1):
        # Heaps of two kinds look like uneven light, so the first cut is also tried on the raw colours.
        views = [best.evened] if best.groups.any() else [best.evened, log_colours]
        starts = {start.tobytes(): start for view in views for start in _splits(view, best.groups)}
        trials = (_refine(log_colours, terms, start, _TRIAL_ROUNDS) for start in starts.values())
        rival = _refine(log_colours, terms, min(trials, default=best, key=lambda trial: trial.cost).groups)
        if rival.cost >= best.cost - 1e-6:
            break
        best = rival
    return best


def _light_terms(centres: np.ndarray) -> np.ndarray:
    """Return polynomial terms in x and y, as many as this number of seeds can support."""
    x, y = ((centres - centres.mean(0)) / max(np.ptp(centres, axis=0).max() / 2, 1)).T
    degree = min(int((np.sqrt(9 + 8 * len(x) / _SEEDS_PER_LIGHT_TERM) - 3) / 2), _MAX_LIGHT_DEGREE)
    terms = [x**power * y ** (total - power) for total in range(1, degree + 1) for power in range(total + 1)]
    light = np.reshape(terms, (-1, len(x))).T
    return light - light.mean(0)


def _splits(values: np.ndarray, groups: np.ndarray) -> list[np.ndarray]:
    """Return ways to cut one group in two: by its brightness, and by the hue in which it varies most."""
    splits = []
    for group in range(groups.max() + 1):
        members = np.flatnonzero(groups == group)
        own = values[members] - values[members].mean(0)
        hues = own - own.mean(1, keepdims=True)
        for along in (own[:, own.var(0).argmax()], hues @ np.linalg.eigh(hues.T @ hues)[1][:, -1]):
            if np.ptp(along) > _LEAST_SPREAD:
                ordered, below = np.sort(along), np.arange(1, len(along))
                between = np.cumsum(ordered)[:-1] ** 2 / (below * below[::-1])  # Otsu's criterion
                for at in (between.argmax(), np.diff(ordered).argmax()):  # a rare kind lies past a gap
                    splits.append(groups.copy())
                    splits[-1][members[along > ordered[at]]] = groups.max() + 1
    return splits


def _refine(values: np.ndarray, terms: np.ndarray, groups: np.ndarray, rounds: int = _MAX_ROUNDS) -> Mixture:
    """Fit the means and the light, move each seed to its likeliest population, and repeat."""
    count, channels = values.shape
    for _ in range(rounds):
        groups = np.cumsum(np.bincount(groups) > 0)[groups] - 1  # a population may have emptied
        sizes = np.bincount(groups)
        design = np.hstack([np.eye(len(sizes))[groups], terms])
        # The small ridge keeps the light from bending round a single outlying seed.
        ridge = np.diag([0] * len(sizes) + [1e-2] * terms.shape[1])
        means, light = np.split(np.linalg.solve(design.T @ design + ridge, design.T @ values), [len(sizes)])
        evened = values - terms @ light
        errors = evened - means[groups]
        noise = (errors.T @ errors + _PRIOR_SEEDS * _USUAL_SPREAD**2) / (count + _PRIOR_SEEDS)
        whiten = np.linalg.cholesky(np.linalg.inv(noise + _LEAST_SPREAD**2 * np.eye(channels)))
        seeds, middles = evened @ whiten, means @ whiten
        # Half the squared distance to each middle, less the part that all populations share.
        costs = np.square(middles).sum(1) / 2 - seeds @ middles.T - np.log(sizes / count)
        groups, before = costs.argmin(1), groups
        if np.array_equal(groups, before):
            break
    misfit = costs.min(1).sum() + np.square(seeds).sum() / 2 - count * np.log(np.diag(whiten)).sum()
    return Mixture(groups, evened, float(misfit + len(sizes) * (channels + 1) / 2 * np.log(count)))
