"""Judging by colour, and kernels and lenses that are unlike the simulator's own."""

import csv
import json
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seedsight.operation.calibrating import References, calibrate_rig, rig_references, video_references
from seedsight.operation.runs import RunOptions, replay_run, start_run
from seedsight.simulation.rig.machine import SimulatedMachine
from seedsight.simulation.rig.memory_recorder import MemoryRecorder
from seedsight.sorting.calibration.colour import learn_colour
from seedsight.sorting.calibration.glow import ReferenceGlows, choose_threshold, trade_off
from seedsight.sorting.ports import VirtualClock
from seedsight.sorting.results import Reason
from seedsight.sorting.rig import Rig
from seedsight.sorting.rig_file import change_rig, read_rig, write_rig
from seedsight.sorting.score import Colours, ColourScore
from seedsight.sorting.sorter import Sorter, SortingMachine

PLAIN, MARKER = np.array([45.0, 40, 20]), np.array([15.0, 60, 0])


def kernels(rng, marker, count=300):
    """So unevenly lit that brightness alone cannot tell them apart."""
    means = (PLAIN * rng.lognormal(0, 0.05, (count, 3)) + marker) * rng.lognormal(0, 0.35, (count, 1))
    return Colours(1.15 * means, means)


@pytest.fixture(scope="module")
def judged():
    rng = np.random.default_rng(0)
    references = kernels(rng, 0), kernels(rng, MARKER)
    colour = learn_colour(*references, sightings=1)
    score = ColourScore(colour)
    glows = ReferenceGlows.fit(*(score(sample).glows for sample in references), by_hue=colour.by_hue)
    return score, choose_threshold(glows, trade_off(glows, 0.5), 0.999).threshold


def test_hue_separates_what_brightness_cannot(judged):
    (score, threshold), rng = judged, np.random.default_rng(1)
    plain, fluorescent = (score(kernels(rng, marker, 20_000)) for marker in (0, MARKER))
    assert np.mean((plain.glows <= threshold) & ~plain.strange) > 0.97
    assert np.mean(fluorescent.glows <= threshold) < 0.001


@given(st.tuples(*[st.floats(0, 200)] * 3), st.floats(0, 55))
def test_more_light_in_the_markers_channel_never_means_less_glow(judged, colour, more):
    means = np.array([colour, np.add(colour, (0, more, 0))])
    dimmer, brighter = judged[0](Colours(means, means)).glows
    assert brighter >= dimmer * (1 - 1e-12)


@pytest.mark.parametrize("colour", [(255, 255, 255), (200, 40, 20), (20, 40, 200), (255, 230, 115)], ids=str)
def test_a_colour_unlike_both_references_is_never_clean(judged, colour):
    scores = judged[0](Colours(np.array([colour], float), np.array([colour], float)))
    assert scores.strange[0] or scores.glows[0] > judged[1]


def test_real_gfp_kernels_are_sorted_and_replayed(shared, tmp_path):
    def film(name, folder, *options):
        clip = shared / "tools/real_clip.py", shared / "data/sorts/gfp-2" / folder, tmp_path / f"{name}.avi"
        subprocess.run([sys.executable, *clip, "--count", "90", *options], check=True)
        return clip[-1]

    references = video_references(
        Rig(), *(film(kind, "reference", "--only", kind) for kind in ("keep", "reject"))
    )
    write_rig(tmp_path / "rig.toml", calibrate_rig(change_rig(Rig(), belt={"view_mm": 240}), references).rig)
    assert read_rig(tmp_path / "rig.toml").colour.by_hue
    start_run(
        tmp_path / "rig.toml", tmp_path / "run", RunOptions(video=film("lot", "lot"), record=True)
    ).wait()
    rows = (tmp_path / "run/kernels.csv").read_text()
    scorer = sys.executable, shared / "tools/score.py", "belt", tmp_path / "lot.csv"
    score = json.loads(subprocess.run(scorer, input=rows, capture_output=True, text=True, check=True).stdout)
    assert (score["fluorescent_in_clean"], score["kernels_found"]) == (0, 1)
    assert score["lone_plain_in_clean"] > 0.85
    replay_run(tmp_path / "run", tmp_path / "again").wait()
    bins = (
        [row["bin"] for row in csv.DictReader(text.splitlines())]
        for text in (rows, (tmp_path / "again/kernels.csv").read_text())
    )
    assert next(bins) == next(bins)


def sort(rig, detector, frames):
    recorder = MemoryRecorder()
    sorter = Sorter(rig, detector, SortingMachine(VirtualClock(), live=False), [recorder])
    for frame in frames:
        sorter.step(frame)
    sorter.finish()
    return sorter.snapshot(), recorder.alarms


def through_barrel(frames, barrel=0.15):
    for frame in frames:
        height, width = frame.pixels.shape
        y, x = np.mgrid[:height, :width] - np.reshape([height - 1, width - 1], (2, 1, 1)) / 2
        stretch = (1 + barrel * (x**2 + y**2) / (width / 2) ** 2) / (1 + barrel)
        sources = np.dstack([x * stretch + (width - 1) / 2, y * stretch + (height - 1) / 2]).astype(
            np.float32
        )
        yield replace(frame, pixels=cv2.remap(frame.pixels, sources, None, cv2.INTER_LINEAR))


def test_a_lens_is_corrected_at_calibration_and_named_if_it_comes_later(raw_rig, rig, detector):
    films = rig_references(raw_rig, drops=60)
    bent = References(lambda: through_barrel(films.keep()), lambda: through_barrel(films.reject()))
    corrected = calibrate_rig(raw_rig, bent).rig
    assert corrected.view.barrel == pytest.approx(0.15, abs=0.02) and rig.view.barrel == 0
    lot = change_rig(rig, simulation={"drops": 90})
    assert Reason.ROLLING not in sort(corrected, detector, through_barrel(SimulatedMachine(lot)))[0].reasons
    alarms = sort(rig, detector, through_barrel(SimulatedMachine(lot), 0.25))[1]
    assert any(alarm.kind == "lost_yield" and "rolling" in alarm.message for alarm in alarms)


def test_broken_kernels_are_named_and_kept_out(rig, detector):
    machine = SimulatedMachine(change_rig(rig, simulation={"doubles": 0, "drops": 240}))
    machine._renderer.shapes = [
        replace(shape, alpha=shape.alpha * (np.arange(len(shape.alpha)) >= len(shape.alpha) / 2))
        for shape in machine._renderer.shapes
    ]
    end, alarms = sort(rig, detector, machine)
    assert end.reasons[Reason.BROKEN] > 5 * end.clean  # the largest pieces pass for small kernels
    assert any(alarm.kind == "broken_kernels" for alarm in alarms)
