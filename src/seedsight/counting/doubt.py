"""Deciding whether a count can be trusted."""

import numpy as np

from seedsight.detection.detections import Detections

CONFIDENT_SCORE = 0.6
"""Seeds score about 0.85, and grass, print or tray cells about 0.45."""


def cause_of_doubt(seeds: Detections) -> str:
    """Say in plain words why the count is in doubt. The text is empty if the count is sure."""
    if len(seeds) and np.median(seeds.scores) < CONFIDENT_SCORE:
        return "these do not look like the seeds that the model knows, so check the marked picture"
    return ""
