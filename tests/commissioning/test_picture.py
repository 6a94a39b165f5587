import math

import cv2
import numpy as np
import pytest

import seedsight
from seedsight.commissioning.picture import FOR_KERNELS, FRAMES, PictureMeter
from seedsight.media.video import write_video


def film(*, blur_px=0.5, level=100, light=lambda number: 1, step_px=0, white=255):
    rng, scene = np.random.default_rng(0), np.full((120, 200), 0.15, np.float32)
    for x in range(20, 200, 40):
        cv2.ellipse(scene, (x, 30 + x % 60), (12, 8), x, 0, 360, 1.0, -1)
    scene = level * cv2.GaussianBlur(scene, (0, 0), blur_px)
    for number in range(FRAMES):
        pixels = np.roll(scene, number * step_px, 1) * light(number) + rng.normal(0, 1, scene.shape)
        yield pixels.clip(0, white).round().astype(np.uint8 if white == 255 else np.uint16)


def judge(longest_us=math.inf, white=255, **scene):
    meter = PictureMeter(FOR_KERNELS, exposure_us=2000, longest_us=longest_us)
    for pixels in film(white=white, **scene):
        meter.add(pixels)
    return meter.quality(white)


def test_focus_falls_with_blur_whatever_the_brightness():
    scores = [judge(blur_px=blur_px).focus for blur_px in (0.5, 1, 2, 4)]
    assert scores == sorted(set(scores), reverse=True) and scores[0] > 80 and scores[-1] < 25
    assert judge(blur_px=2, level=50).focus == pytest.approx(judge(blur_px=2, level=200).focus, abs=6)
    assert "soft" in judge(blur_px=4).advice[0] and not judge().advice
    assert judge(level=0).focus is None


def test_the_suggested_exposure_brings_the_brightest_kernel_to_two_thirds():
    assert judge(level=85).exposure_us == pytest.approx(4000, rel=0.06)
    assert judge(level=1365, white=4095).exposure_us == pytest.approx(4000, rel=0.06)
    clipped, capped = judge(level=400), judge(level=40, longest_us=3000)
    assert clipped.exposure_us == 1000 and 0.04 < clipped.clipped_share < 0.08
    assert capped.exposure_us == 3000 and "Add light" in capped.advice[0]


def test_flicker_is_told_from_moving_kernels_also_under_a_rolling_shutter():
    rows = np.arange(120)[:, None]
    assert judge(step_px=17).flicker < 0.015
    assert judge(light=lambda n: 1 + 0.05 * (-1) ** n).flicker == pytest.approx(0.1, abs=0.02)
    assert "flickers" in judge(light=lambda n: 1 + 0.1 * np.sin(rows / 19 + 2 * n)).advice[0]


def test_a_tray_line_needs_no_rig(tmp_path):
    with write_video(tmp_path / "line.nut") as video:
        for number, pixels in enumerate(film(level=115)):
            video.add(pixels, number / 10)
    view = seedsight.check_camera(tmp_path / "line.nut")
    assert view.quality.exposure_factor == pytest.approx(2, abs=0.1) and view.draw().shape == (120, 200, 3)
