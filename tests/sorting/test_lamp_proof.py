"""Faults of the light under which fluorescent kernels look plain."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from seedsight.media.video import write_video
from seedsight.operation.calibrating import References, calibrate_rig, rig_references
from seedsight.operation.runs import RunOptions, start_run
from seedsight.simulation.faults import Fault, FaultKind
from seedsight.simulation.rig.machine import SimulatedMachine
from seedsight.sorting.results import Reason
from seedsight.sorting.rig_file import change_rig, read_rig

ANY_SHARE = {"glowing_share": None}


@pytest.fixture(scope="module")
def filled(rig):
    """A fill light gives plain kernels nearly all of their brightness, so they cannot prove the lamp."""
    return change_rig(rig, simulation={"fill_share": 0.95}, light={"lamp_share": 0}, sorting=ANY_SHARE)


def messages(outcome, *kinds):
    return " ".join(alarm.message for alarm in outcome.alarms if alarm.kind in kinds)


@pytest.mark.parametrize("glowing", [0.5, 0.05])
@pytest.mark.parametrize(
    ("left", "lane"), [(0, None), (0, 2), (0.2, 1)], ids=["dead", "dead lane", "weak lane"]
)
def test_a_lamp_that_is_bad_from_the_start_lets_nothing_through(simulate, filled, glowing, left, lane):
    fault = Fault(FaultKind.EXCITATION, 0, size=left, lane=lane)
    outcome = simulate(fault, base=filled, simulation={"glowing": glowing})
    assert not any(x.in_clean and lane in (None, x.kernel.lane) for x in outcome.landings)
    assert str(lane or "lanes 1 and 2") in messages(outcome, "lamp", "lamp_unproven")


@pytest.mark.parametrize("seed", range(3))
def test_a_lamp_that_dies_between_glowing_kernels_lets_none_through(simulate, filled, seed):
    lot = {"glowing": 0.15, "seed": 8 * seed}
    outcome = simulate(Fault(FaultKind.EXCITATION, 5, lane=1), base=filled, simulation=lot)
    assert outcome.bins.fluorescent_in_clean == 0
    assert not any(x.in_clean and x.kernel.lane == 1 and x.crossing_s[1] > 8 for x in outcome.landings)


def test_glowing_kernels_prove_a_good_lamp(simulate, filled):
    outcome = simulate(base=filled, simulation={"drops": 160, "pitch_mm": 30}, gates={"travel_ms": 20})
    assert outcome.bins.lone_plain_kept > 0.9 and not outcome.alarms


def test_a_lot_with_only_the_dimmer_marker_proves_it_too(simulate, filled):
    dimmest, *_, brightest = filled.glow.fluorescent
    markers = [brightest.model_dump(), brightest.model_dump() | {"glow": 3 * brightest.glow}]
    lot = {"drops": 120, "dsred": 8, "face_down": 0}
    outcome = simulate(base=filled, glow={"fluorescent": markers}, simulation=lot)
    assert dimmest.glow < brightest.glow and outcome.clean_between(16, 99) > 12


def test_plain_kernels_prove_the_lamp_only_if_calibration_saw_them_depend_on_it(simulate, rig, filled):
    assert rig.light.lamp_share == pytest.approx(0.6, abs=0.1)
    no_glow = {"glowing": 0, "drops": 30}
    assert simulate(simulation=no_glow, sorting=ANY_SHARE).bins.lone_plain_kept > 0.9
    assert simulate(base=filled, simulation=no_glow).bins.clean == 0
    dead = simulate(Fault(FaultKind.EXCITATION, 0, lane=2), sorting=ANY_SHARE)
    assert dead.bins.fluorescent_in_clean == 0 and "lane 2" in messages(dead, "lamp", "lamp_unproven")


def test_a_lamp_alarm_spoils_the_bin_only_after_kernels_were_let_through(simulate):
    early, late = (simulate(Fault(FaultKind.LAMP, at_s, size=0.4, lane=2)) for at_s in (0, 6))
    assert [alarm.kind for alarm in early.alarms if alarm.rejects] == ["lamp"] and "in lane 2" in messages(
        early, "lamp"
    )
    (spoiling,) = (alarm for alarm in late.alarms if alarm.spoils_bin)
    assert "sort the clean bin again" in spoiling.advice


def test_a_marker_dimmer_than_the_references_is_named_and_kept_out(simulate):
    outcome = simulate(simulation={"dsred": 1.55, "face_down": 0, "drops": 140})
    assert "lanes 1 and 2" in messages(outcome, "dim_glow", "between_references")
    assert outcome.bins.fluorescent_in_clean <= 1


def with_patch(frames, patch, levels):
    """Paint a patch, with a brightness for each lane that it crosses."""
    left, top, width, height = patch
    for frame in frames:
        pixels = np.pad(frame.pixels, ((0, 12), (0, 0)), mode="reflect")
        pixels[-12:] = 5
        for rows, level in zip(np.array_split(pixels[top : top + height], len(levels)), levels, strict=True):
            rows[:, left : left + width] = level
        yield replace(frame, pixels=pixels)


@pytest.fixture(scope="module", params=[(350, 0, 20, 102), (100, 106, 30, 6)], ids=["over", "beside"])
def patched(request, raw_rig):
    patch = request.param
    raw = change_rig(raw_rig, sorting=ANY_SHARE | {"lamp_patch_px": patch}, simulation={"fill_share": 0.95})
    films = rig_references(raw, drops=60)
    references = References(*(lambda f=f: with_patch(f(), patch, [120]) for f in (films.keep, films.reject)))
    return calibrate_rig(raw, references).rig.model_copy(update={"gates": None})


def sort_with_patch(rig, folder, glowing, levels, *faults):
    frames = SimulatedMachine(change_rig(rig, simulation={"glowing": glowing, "drops": 40}), faults=faults)
    with write_video(folder / "lot.nut") as video:
        for frame in with_patch(frames, rig.sorting.lamp_patch_px, levels):
            video.add(frame.pixels, frame.time_s)
    run = start_run(rig, folder / "run", RunOptions(video=folder / "lot.nut"))
    run.wait()
    return run


def test_a_patch_proves_the_lamp_for_a_lot_with_no_glow(patched, tmp_path):
    run = sort_with_patch(patched, tmp_path, 0, [120])
    assert Reason.LAMP_UNPROVEN not in run.snapshot().reasons and run.snapshot().clean > 25
    assert not run.alarm_history


def test_a_patch_does_not_vouch_for_a_dead_lane(patched, tmp_path):
    over = any(patched.light.patch_levels)
    dead = Fault(FaultKind.EXCITATION, 0, lane=2)
    run = sort_with_patch(patched, tmp_path, 0.05 if over else 0.9, [120, 10] if over else [120], dead)
    assert run.snapshot().lanes[1].clean == 0
    assert "lane 2" in run.alarm_history[0].message


def test_a_rig_that_version_1_calibrated_sorts_and_is_protected(simulate):
    old = read_rig(Path(__file__).parents[1] / "released/0.3.0/rig.toml")
    lot = {"drops": 90, "fill_share": 0.95, "rolling": 0}
    sound = simulate(base=old, simulation=lot)
    assert old.format_version == 1 and not sound.alarms
    assert sound.bins.fluorescent_in_clean == 0 and sound.bins.lone_plain_kept > 0.9
    dead = simulate(Fault(FaultKind.EXCITATION, 0, lane=2), base=old, simulation=lot)
    assert dead.bins.fluorescent_in_clean == 0 and "lane 2" in messages(dead, "lamp_unproven")
