"""Deciding whether a count can be trusted."""

import numpy as np

from seedsight.detection.lots import Findings

CONFIDENT_SCORE = 0.6
"""To a model taught from boxes, seeds score about 0.85, and grass, print or tray cells about 0.45."""
CHANCES = {0.15: 0.05, 0.25: 0.14, 0.35: 0.3, 0.45: 0.51, 0.55: 0.7, 0.65: 0.87, 0.75: 0.96, 0.85: 0.99, 1: 1}
"""The share of finds with each score that are seeds, from benchmarks/count_doubt.py."""
MOST_UNSURE_SHARE = 0.1


def cause_of_doubt(found: Findings) -> str:
    """Say in plain words why the count may be off by over 5%. The text is empty if the count is sure."""
    seeds = found.seeds
    if len(seeds) and np.median(seeds.scores) < CONFIDENT_SCORE:
        return "these do not look like the seeds that the model knows, so check the marked picture"
    if seeds.outlines is not None and unsure_share(found) > MOST_UNSURE_SHARE:
        return "some seeds are hard to tell apart or to see, so check the marked picture"
    return ""


def unsure_share(found: Findings) -> float:
    """Return the number of mistakes to expect, either way, for each seed counted."""
    scores = found.candidates.scores
    chances = np.interp(scores, list(CHANCES), list(CHANCES.values()))
    mistakes = np.where(scores >= found.threshold, 1 - chances, chances).sum()
    if len(found.seeds):  # a thing of the seeds' own size may have been set aside wrongly
        sizes = found.others.sizes_px / np.median(found.seeds.sizes_px)
        mistakes += 0.5 * np.sum((sizes > 0.7) & (sizes < 1.4))
    return float(mistakes + found.unmarked_seeds) / max(len(found.seeds), 1)
