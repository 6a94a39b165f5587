"""Working out how large the seeds in a still photo are."""

from dataclasses import replace

import cv2
import numpy as np

from seedsight.detection.detections import Detections
from seedsight.detection.detector import Detector
from seedsight.detection.lots import FAINTEST, Findings, Pyramid, find_lots
from seedsight.media.depth import as_rgb, to_8bit

SMALLEST_SEED_PX = 8
SIZE_STEP = 1.8
"""The network copes with seeds a third larger or smaller than expected, so these steps miss none."""
WINDOW_SEEDS = 10
"""Each size is tried on the busiest square of the photo that is this many seeds wide."""


def find_seeds(
    detector: Detector, pixels: np.ndarray, seed_px: float | None = None, *, faintest: float | None = None
) -> Findings:
    """Search at the given seed size, or at those that the photo shows. Keep scores down to `faintest`."""
    pixels = as_rgb(to_8bit(pixels))
    if detector.info.outlines:
        return find_lots(detector, pixels, seed_px, faintest or FAINTEST)
    seed_px = seed_px or estimate_seed_px(detector, pixels)
    return Findings(detector.detect(pixels, seed_px=seed_px, threshold=faintest), detector.info.threshold)


def estimate_seed_px(detector: Detector, pixels: np.ndarray) -> float:
    """The size at which confident detections explain the most of an RGB uint8 photo."""
    if detector.info.fixed_size:
        return detector.info.seed_px
    if detector.info.outlines:
        return Pyramid(detector, pixels).main_size_px()
    probe = detector.single_view()
    halvings = [pixels]
    while min(halvings[-1].shape[:2]) >= 64:
        halvings.append(cv2.resize(halvings[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))

    best_evidence, best_px = 0.0, detector.info.seed_px
    seed_px = min(pixels.shape[:2]) / 1.5
    while seed_px >= SMALLEST_SEED_PX:
        found, share = _sample(probe, halvings, seed_px)
        evidence = float(np.sum(found.scores**4 * found.sizes_px)) / share
        if evidence > best_evidence:
            best_evidence, best_px = evidence, _typical_px(found)
        seed_px /= SIZE_STEP
    if best_evidence:
        found, _ = _sample(probe, halvings, best_px)
        best_px = _typical_px(found) if len(found) else best_px
    return max(best_px, SMALLEST_SEED_PX / 2)


def _sample(detector: Detector, halvings: list[np.ndarray], seed_px: float) -> tuple[Detections, float]:
    """Seeds of about this size in the busiest window, and that window's share of the photo's edges."""
    level = int(np.clip(np.log2(seed_px / detector.info.preprocessing.size_px), 0, len(halvings) - 1))
    coarse = int(np.clip(np.log2(seed_px / 3), level, len(halvings) - 1))
    edges = cv2.morphologyEx(halvings[coarse], cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    busy = np.square(cv2.cvtColor(edges, cv2.COLOR_RGB2GRAY), dtype=np.float32)
    side = round(WINDOW_SEEDS * seed_px / 2**coarse)
    rows, columns = min(side, busy.shape[0]), min(side, busy.shape[1])
    sums = cv2.boxFilter(busy, -1, (columns, rows), anchor=(0, 0), normalize=False)
    _, most, _, (left, top) = cv2.minMaxLoc(sums[: busy.shape[0] - rows + 1, : busy.shape[1] - columns + 1])
    zoom = 2 ** (coarse - level)
    window = halvings[level][top * zoom : (top + rows) * zoom, left * zoom : (left + columns) * zoom]
    found = detector.detect(window, seed_px=max(seed_px / 2**level, SMALLEST_SEED_PX / 2))
    return replace(found, boxes=found.boxes * 2**level), (most + 1) / (float(busy.sum()) + 1)


def _typical_px(found: Detections) -> float:
    weights = found.scores**4 * found.sizes_px
    return float(np.quantile(found.sizes_px, 0.5, weights=weights, method="inverted_cdf"))
