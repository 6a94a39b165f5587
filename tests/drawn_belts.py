"""Drawn belts for sorting by appearance, which are unlike the simulator's own."""

import cv2
import numpy as np

from seedsight.media.frames import Frame
from seedsight.media.photos import write_picture

LANES, LANE_PX, PITCH_PX, VIEW_PX, STEP_PX = 8, 30, 48, 280, 28
BLUE, BLACK, WHITE = (25, 60, 200), (0, 0, 0), (200, 200, 200)
TAN, SPOTTED, GREEN, BROWN = ((190, 150, 90), 0), ((190, 150, 90), 1), ((110, 190, 90), 0), ((90, 60, 30), 0)
DIM, GLOWING = ((70, 60, 30), 0), ((80, 190, 30), 0)
LINE_SCAN = {"view_mm": 117, "line_rate_hz": 280}
"""What `seedsight.calibrate` needs to know of the strips."""


def draw_belt(colour, kinds, seed, *, slots=12, distinct=1000):
    """A grooved belt that runs up the picture, lit unevenly, with the `kinds` of kernel in turn."""
    rng, x = np.random.default_rng(seed), np.arange(LANES * LANE_PX)
    belt = np.ones((2 * VIEW_PX + slots * PITCH_PX, len(x), 3), np.float32) * colour
    belt *= 1 + 0.1 * np.cos(2 * np.pi * x / LANE_PX)[:, None]
    for number, (slot, lane) in enumerate(np.ndindex(slots, LANES)):
        (paint, spotted), own = (
            kinds[(lane + 2 * slot) % len(kinds)],
            np.random.default_rng([seed, number % distinct]),
        )
        kernel, alpha = np.zeros((2, 96, 96, 3), np.float32)
        cv2.ellipse(alpha, ((48, 48), (own.uniform(44, 54), own.uniform(66, 76)), 0), (1, 1, 1), -1)
        mottle = cv2.resize(own.normal(1, 0.07, (7, 7, 1)), (96, 96), interpolation=cv2.INTER_CUBIC)
        kernel[:] = paint * own.normal(1, 0.03, 3) * mottle[..., None]
        if spotted:
            cv2.circle(kernel, own.integers(42, 55, 2).tolist(), 11, np.multiply(paint, 0.5).tolist(), -1)
        turn = cv2.getRotationMatrix2D((48, 48), rng.uniform(-30, 30) + 180 * rng.integers(2), 1)
        kernel, alpha = (
            cv2.resize(cv2.warpAffine(layer, turn, (96, 96)), (30, 30), interpolation=cv2.INTER_AREA)
            for layer in (kernel * alpha, alpha)
        )
        top, left = VIEW_PX + slot * PITCH_PX + rng.integers(9), lane * LANE_PX
        spot = belt[top : top + 30, left : left + 30]
        spot[:] = spot * (1 - alpha) + kernel
    return belt * (1.1 - 0.4 * x / len(x))[:, None] ** any(colour)


def film(belt, light=1):
    noise = np.random.default_rng(0).normal(0, 1.2, (VIEW_PX + 9, *belt.shape[1:])).astype(np.float32)
    pixels = (belt * light).astype(np.float32)
    frames = [
        Frame(cv2.add(pixels[top : top + VIEW_PX], noise[n % 9 :][:VIEW_PX], dtype=cv2.CV_8U), n / 10, n)
        for n, top in enumerate(range(0, len(belt) - VIEW_PX, STEP_PX))
    ]
    return lambda: frames


def write_strips(folder, kinds, seed, *, slots, colour=BLUE):
    """Save a belt as a line-scan camera would, and return the folder."""
    for number, frame in enumerate(film(draw_belt(colour, kinds, seed, slots=slots))()[::10], 8):
        write_picture(folder / f"strip {number}.png", frame.pixels)
    return folder
