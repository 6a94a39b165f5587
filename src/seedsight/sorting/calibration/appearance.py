"""Learning from two references, with no labelling, what tells the kernels to keep from those to reject.

The score is a weighted sum of each kernel's features (Fisher's discriminant). The threshold and the purity
come from scores that each distinct kernel got while it was held out of the learning.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from seedsight.detection.detector import Detector
from seedsight.errors import InputError
from seedsight.sorting.calibration.glow import (
    CONFIDENCE,
    ReferenceGlows,
    TradeOff,
    choose_threshold,
    supported_purity,
    trade_off,
)
from seedsight.sorting.calibration.steps import MIN_REFERENCES, Reference
from seedsight.sorting.rig import AppearanceCalibration, BeltView, KindLook, Rig
from seedsight.sorting.score import CLASS_THRESHOLD, KEEP_SCORE, class_glows, distances
from seedsight.sorting.vision.looks import SIZE_FEATURES, Looks, describe, opponent_logs
from seedsight.sorting.vision.watcher import STATIONS

SAME_KERNEL_NOISES = 1.4
"""Kernels that differ by less than this, in times the camera's noise, are taken to be one kernel."""
FOLDS = 20
_FLOOR_SHARE = 0.05
_SHRINKAGE = 0.3
_LIGHT_CHANGE, _CAST_CHANGE = 0.1, 0.03
"""Changes of the light, and of one of its colours, that may go unnoticed. The score learns to ignore them."""
_SPREAD_LOG = 0.12
"""One spread of the references, in the score's logarithm."""
_REACH_TIMES = 3
"""A kind reaches this many times as far beyond its median kernel as its ninth in ten does."""
_STRAY_SHARE = 0.05
_LANE_PRIOR = 5
"""Keeps the chance colours of a few kernels from being taken for their lane's."""
_LEAST_NOISE = 0.02
"""As a share of each feature's variance."""


@dataclass(frozen=True)
class LearntAppearance:
    calibration: AppearanceCalibration
    scores: ReferenceGlows
    """Of each distinct kernel, while it was held out."""
    options: TradeOff
    shared: int
    """Distinct kernels that are in both references."""


@dataclass(frozen=True)
class _Sample:
    """One reference."""

    features: np.ndarray
    """(kernels, stations, features)."""
    numbers: np.ndarray
    """The same for every pass of one kernel."""

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(self.features[chosen], self.numbers[chosen])

    @property
    def firsts(self) -> np.ndarray:
        """Each distinct kernel's first pass."""
        return np.unique(self.numbers, return_index=True)[1]

    @property
    def weights(self) -> np.ndarray:
        """They add up to 1 for each distinct kernel."""
        return 1 / np.bincount(self.numbers)[self.numbers]

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self.features.mean(1)
        return np.average(rows, 0, self.weights), np.cov(rows.T, aweights=self.weights, ddof=0)


def learn_appearance(rig: Rig, keep: Looks, reject: Looks, model: Detector | None) -> LearntAppearance:
    """With a `model`, its classes give the score, and the features only say which kernels are unfamiliar."""
    floor = float(f"{max(_FLOOR_SHARE * np.median(keep.means), 0.5):.3g}")
    features = [_features(looks, floor) for looks in (keep, reject)]
    numbers = np.split(number_kernels(features), [len(features[0])])
    samples = [_Sample(*pair) for pair in zip(features, numbers, strict=True)]
    for sample, name in zip(samples, (rig.kinds.keep, rig.kinds.reject), strict=True):
        if len(sample.firsts) < MIN_REFERENCES:
            raise InputError(
                f"the {name} reference shows the same {len(sample.firsts)} kernels again and again, or the "
                "camera shows too little detail to tell kernels apart; film many different ones, in focus"
            )
    light = _light_effects(keep, floor)
    logs, far = _held_out(samples, light)
    looks = [_kind_look(*parts, light, floor) for parts in zip(samples, far, (keep, reject), strict=True)]
    familiar = (far[0] <= looks[0].reach).all(1)

    # The scale is only for reading: a typical kernel to keep scores KEEP_SCORE.
    scale = _SPREAD_LOG / max(math.sqrt((logs[0].var() + logs[1].var()) / 2), 1e-3)
    shift = math.log(KEEP_SCORE) - scale * float(np.median(logs[0]))
    weights, offset = _discriminant(samples, light)
    glows, kept_classes = [np.exp((scale * own + shift).clip(-20, 20)) for own in logs], np.empty(0, bool)
    if model:
        kept_classes = _kept_classes(keep, reject)
        glows = [_by_kernel(class_glows(own.class_scores, kept_classes)).max(1) for own in (keep, reject)]
    scores = ReferenceGlows.fit(*(g[s.firsts] for g, s in zip(glows, samples, strict=True)), by_hue=True)
    reject_share = rig.sorting.glowing_share or 0.5
    options = _class_trade_off(glows, samples, reject_share) if model else trade_off(scores, reject_share)
    chosen = choose_threshold(scores, options, rig.sorting.purity_target)
    calibration = AppearanceCalibration(
        threshold=chosen.threshold,
        purity_target=chosen.purity_target,
        purity=supported_purity(options, chosen.threshold),
        kept_share=round(chosen.kept_share * float(np.average(familiar, weights=samples[0].weights)), 4),
        keep=chosen.plain,
        reject=chosen.fluorescent,
        model_sha256=model.sha256 if model else None,
        keep_classes=np.compress(kept_classes, model.info.classes).tolist() if model else (),
        floor=floor,
        offset=round(scale * offset + shift, 5),
        weights=_rounded(scale * weights),
        looks=(looks[0], looks[1]),
    )
    return LearntAppearance(calibration, scores, options, len(np.intersect1d(numbers[0], numbers[1])))


def lane_colours(
    learnt: AppearanceCalibration, references: Sequence[Reference], view: BeltView
) -> tuple[tuple[float, ...], ...]:
    """Glare or a lamp's own colour can make one lane's kernels differ from the rest, and that is no fault."""
    colours = [_first_colours(one.measures.means, learnt.floor) for one in references]
    offsets = np.concatenate([own - own.mean(0) for own in colours])
    # The steadier kind says more about the lane.
    weights = np.concatenate([np.broadcast_to(1 / (own.var(0) + 1e-6), own.shape) for own in colours])
    ys, weights = np.concatenate([one.ys for one in references]), weights / weights.max(0)
    lanes = ((start <= ys) & (ys < end) for start, end in view.lanes_px)
    return tuple(
        _rounded((offsets * weights)[own].sum(0) / (weights[own].sum(0) + _LANE_PRIOR)) for own in lanes
    )


def number_kernels(references: list[np.ndarray]) -> np.ndarray:
    """Give all passes of one kernel the same number, however it was turned, over all the references.

    Each is (kernels, stations, features). How much one kernel's stations differ is the camera's noise.
    Size is left out, so a kernel that lies higher or lower is still known.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    spreads = np.sqrt(np.mean([features.mean(1).var(0) for features in references], axis=0))
    telling = (spreads > 1e-4) & (np.arange(len(spreads)) >= SIZE_FEATURES)  # grey pictures have no hues
    features = np.concatenate(references)[..., telling] / spreads[telling]
    kernels, (_, stations, count) = features.mean(1), features.shape
    noise = np.cov((features - kernels[:, None]).reshape(-1, count).T) * stations / (stations - 1)
    noise += _LEAST_NOISE * np.eye(count)

    def numbered(noise: np.ndarray) -> np.ndarray:
        in_noises = np.linalg.solve(np.linalg.cholesky(noise), kernels.T).T / math.sqrt(count)
        return fcluster(linkage(in_noises, "average"), SAME_KERNEL_NOISES, "distance") - 1

    # The repeats that are plain to see show how much more a kernel changes when it is dropped again.
    numbers = numbered(noise)
    means = np.array([kernels[numbers == number].mean(0) for number in range(numbers.max() + 1)])
    changes = kernels - means[numbers]
    return numbered(noise + changes.T @ changes / len(kernels))


def _by_kernel(rows: np.ndarray) -> np.ndarray:
    return rows.reshape(-1, len(STATIONS), *rows.shape[1:])


def _first_colours(means: np.ndarray, floor: float) -> np.ndarray:
    """At the first station, which is where sorting holds kernels against the references."""
    return opponent_logs(_by_kernel(means)[:, 0], floor)


def _features(looks: Looks, floor: float) -> np.ndarray:
    parts = [describe(looks.take(slice(at, at + 200)), floor) for at in range(0, len(looks.means), 200)]
    return _by_kernel(np.concatenate(parts).astype(float))


def _light_effects(looks: Looks, floor: float) -> np.ndarray:
    """(1 + channels, features): what a small change of all the light, and of each colour, does to them."""
    few, channels = looks.take(slice(0, None, 1 + len(looks.means) // 50)), looks.means.shape[1]
    changes = np.vstack([np.full(channels, _LIGHT_CHANGE), _CAST_CHANGE * np.eye(channels)])
    before = describe(few, floor)
    return np.array([(describe(few.lit(np.exp(change)), floor) - before).mean(0) for change in changes])


def _discriminant(samples: list[_Sample], light: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights and an offset that give 0 for the mean kernel to keep, and 1 for the mean one to reject.

    Few kernels cannot settle many weights, so these are held back: most where a feature alone tells little.
    """
    (keep, keep_scatter), (reject, reject_scatter) = (sample.moments() for sample in samples)
    scatter, count = (keep_scatter + reject_scatter) / 2, sum(len(sample.firsts) for sample in samples)
    spreads = np.sqrt(scatter.diagonal()) + 1e-4
    apart = (reject - keep) / spreads
    telling = apart**2 + 4 / count
    held_back = _SHRINKAGE * len(apart) / count * np.sqrt(telling.mean() / telling)
    weights = np.linalg.solve(
        (scatter + light.T @ light) / np.outer(spreads, spreads) + np.diag(held_back), apart
    )
    weights /= max(weights @ apart, 1e-6) * spreads
    return weights, -float(weights @ keep)


def _envelope(sample: _Sample, light: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    usual, scatter = sample.moments()
    noise = sample.features.var(1).mean(0)
    return usual, np.sqrt(scatter.diagonal() + noise + (light**2).sum(0) / 4) + 1e-4


def _held_out(samples: list[_Sample], light: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each kernel's discriminant, and its distances from its own kind, learnt without any pass of it."""
    logs = [np.zeros(len(sample.numbers)) for sample in samples]
    far = [np.zeros((len(sample.numbers), 4)) for sample in samples]
    fold_of = np.zeros(max(sample.numbers.max() for sample in samples) + 1, int)
    for sample in samples:
        distinct = sample.numbers[np.sort(sample.firsts)]
        fold_of[distinct] = np.arange(len(distinct)) % FOLDS
    for fold in np.unique(fold_of):
        held = [fold_of[sample.numbers] == fold for sample in samples]
        rest = [sample[~out] for sample, out in zip(samples, held, strict=True)]
        weights, offset = _discriminant(rest, light)
        for kind, out in enumerate(held):
            features = samples[kind].features[out]
            logs[kind][out] = (features @ weights + offset).max(1)
            far[kind][out] = distances(features, *_envelope(rest[kind], light), channels=len(light) - 1).max(
                1
            )
    return logs, far


def _kind_look(sample: _Sample, far: np.ndarray, looks: Looks, light: np.ndarray, floor: float) -> KindLook:
    """A stray in the reference does not widen the reach, which goes by the bulk of the kernels."""
    usual, spreads = _envelope(sample, light)
    middle, high = np.quantile(far, [0.5, 0.9], axis=0, weights=sample.weights, method="inverted_cdf")
    # From both ends, since a kind may hold two colours, and a lot other shares of them.
    low, top = np.percentile(_first_colours(looks.means, floor), [5, 95], axis=0)
    return KindLook(
        usual=_rounded(usual),
        spreads=_rounded(spreads),
        reach=_rounded(middle + _REACH_TIMES * np.maximum(high - middle, 0.15 * middle)),
        colour=_rounded((low + top) / 2),
        colour_spreads=_rounded((top - low) / 3.29 + 1e-3),
    )


def _kept_classes(keep: Looks, reject: Looks) -> np.ndarray:
    """Which of the model's classes it finds more often among the kernels to keep, and not just on a stray."""
    kept, rejected = (_by_kernel(looks.class_scores > 0).any(1).mean(0) for looks in (keep, reject))
    return kept > np.maximum(rejected, _STRAY_SHARE)


def _class_trade_off(glows: list[np.ndarray], samples: list[_Sample], reject_share: float) -> TradeOff:
    """A wrong class is no tail of a bell, so only the exact binomial bound can say how rare it is."""
    from scipy.special import betaincinv

    kept, leaked = (s.weights @ (g <= CLASS_THRESHOLD) for g, s in zip(glows, samples, strict=True))
    rejects, kept_share = len(samples[1].firsts), min(kept / len(samples[0].firsts), 1)
    leak_share = betaincinv(leaked + 1, max(rejects - leaked, 1e-9), CONFIDENCE)
    good = (1 - reject_share) * kept_share
    return TradeOff(*np.array([[CLASS_THRESHOLD], [good / (good + reject_share * leak_share)], [kept_share]]))


def _rounded(values: np.ndarray) -> Any:
    return tuple(float(f"{value:.5g}") for value in values)
