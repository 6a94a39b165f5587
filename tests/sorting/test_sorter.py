from collections import Counter
from dataclasses import replace
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seedsight.detection.detections import Detections
from seedsight.operation.equipment import DryRunGates, simulated_equipment
from seedsight.simulation.faults import Fault, FaultKind
from seedsight.simulation.rig.memory_recorder import MemoryRecorder
from seedsight.sorting.ports import GateStatus
from seedsight.sorting.results import Reason
from seedsight.sorting.rig_file import change_rig
from seedsight.sorting.sorter import Sorter


def clear(sorter, _):
    sorter.clear_alarms()


def test_a_lot_is_sorted_and_the_records_match_the_bins(simulate):
    outcome = simulate(simulation={"drops": 200})
    assert outcome.bins.fluorescent_in_clean == 0
    assert outcome.bins.lone_plain_kept > 0.95
    assert len(outcome.kernels) == outcome.bins.kernels
    assert sum(kernel.bin == "clean" for kernel in outcome.kernels) == outcome.bins.clean
    assert [kernel.number for kernel in outcome.kernels] == list(range(1, outcome.bins.kernels + 1))
    assert not outcome.alarms


@settings(max_examples=12)
@given(
    st.integers(0, 7),
    st.sampled_from([60, 150, 330]),
    st.lists(st.tuples(st.floats(0.5, 3), st.floats(0.1, 1), st.floats(0, 1.5)), max_size=2),
)
def test_each_kernel_is_counted_once_whatever_the_belt_does(simulate, seed, speed, changes):
    """At 330 mm/s a kernel moves three lengths, and almost exactly one pitch, between frames."""
    faults = [Fault(FaultKind.BELT_SPEED, *change) for change in changes]
    lot = {"seed": 8 * seed, "speed_mm_s": speed, "drops": 24, "doubles": 0}
    outcome = simulate(*faults, simulation=lot, view={"speed_mm_s": speed})
    assert Counter(k.lane for k in outcome.kernels) == {1: 12, 2: 12}


@pytest.mark.parametrize(
    "lot",
    [{"doubles": 0.5}, {"doubles": 0.3, "stacked": 1}, {"rolling": 0.15}, {"pitch_mm": 20}, {"slip": 0.1}],
    ids=str,
)
def test_a_bad_feed_costs_good_seed_not_purity(simulate, lot):
    bins = simulate(simulation=lot | {"drops": 100}).bins
    assert bins.fluorescent_in_clean == 0
    assert bins.clean > 0


@pytest.mark.parametrize("kept", [slice(0), slice(None, None, 2)], ids=["blind", "half blind"])
def test_what_the_detector_misses_is_still_counted_and_never_clean(rig, detector, kept):
    class Poor:
        def single_view(self):
            return self

        def detect(self, pixels, seed_px) -> Detections:
            return detector.detect(pixels, seed_px=seed_px)[kept]

    rig = change_rig(rig, simulation={"doubles": 0.4})
    equipment = simulated_equipment(rig)
    sorter = Sorter(rig, Poor(), equipment.machine, [])
    for frame in equipment.open_frames():
        sorter.step(frame)
    end, bins = sorter.snapshot(), equipment.simulation.bins
    assert end.clean + end.reject == pytest.approx(bins.kernels, abs=3)
    assert end.reasons[Reason.UNRECOGNISED] > 0
    assert not any(in_clean and not lone for _, lone, in_clean in bins.counts)


def test_the_model_has_met_every_shape_of_strip_before_the_belt_starts(rig, detector):
    shapes = []

    class Watched:
        def single_view(self):
            return self

        def detect(self, pixels, seed_px) -> Detections:
            shapes.append(pixels.shape)
            return detector.single_view().detect(pixels, seed_px=seed_px)

    equipment = simulated_equipment(rig)
    sorter = Sorter(rig, Watched(), equipment.machine, [])
    warmed = len(shapes)
    for frame in islice(equipment.open_frames(), 40):
        sorter.step(frame)
    assert shapes[warmed:] and set(shapes[warmed:]) <= set(shapes[:warmed])


@pytest.mark.parametrize(
    ("kind", "size", "alarm"),
    [
        (FaultKind.LAMP, 0.4, "lamp"),
        (FaultKind.LAMP, 0, "lamp"),
        (FaultKind.EXCITATION, 0.1, "lamp"),
        (FaultKind.GLARE, 80, "saturation"),
        (FaultKind.STRAY_LIGHT, 8, "stray_light"),
        (FaultKind.UNPLUGGED, 0, "camera_lost"),
        (FaultKind.FROZEN, 0, "frozen_frames"),
        (FaultKind.LOST_FRAMES, 0, "lost_frames"),
        (FaultKind.LINK_LOST, 0, "link"),
        (FaultKind.AGENT_RESTART, 0, "link"),
        (FaultKind.HOST_STALL, 0, "host_late"),
        (FaultKind.STUCK_PADDLE, 0, "stuck_paddle"),
    ],
)
def test_an_alarm_rejects_everything_until_it_is_cleared(simulate, kind, size, alarm):
    outcome = simulate(Fault(kind, 5, 2, size), actions={9: clear})
    raised_s = min(found.time_s for found in outcome.alarms if found.kind == alarm)
    assert 5 <= raised_s <= 7.2
    assert outcome.bins.fluorescent_in_clean == 0
    assert outcome.clean_between(0, 5) > 0
    assert outcome.clean_between(raised_s + 0.2, 10) == 0
    assert outcome.clean_between(10, 99) > 3


def test_clearing_does_not_help_while_the_cause_remains(simulate):
    outcome = simulate(Fault(FaultKind.LAMP, 4, size=0.6), actions={6: clear})
    assert [alarm.kind for alarm in outcome.alarms].count("lamp") == 2
    assert outcome.clean_between(4.3, 99) == 0


@pytest.mark.parametrize("kind", [FaultKind.LAMP, FaultKind.EXCITATION])
def test_a_slow_fade_is_caught_before_anything_leaks(simulate, kind):
    outcome = simulate(Fault(kind, 10, size=0, ramp_s=70), simulation={"drops": 280})
    assert [alarm.kind for alarm in outcome.alarms if alarm.rejects] == ["lamp", "bin_in_doubt"]
    assert outcome.bins.fluorescent_in_clean == 0


def test_a_lot_with_no_glow_at_all_is_an_alarm_only_where_glow_is_expected(simulate):
    assert "glowed" in simulate(simulation={"glowing": 0}).alarms[0].message
    assert not simulate(simulation={"glowing": 0}, sorting={"glowing_share": None}).alarms


def test_a_drifting_ratio_warns_and_sorting_goes_on(simulate):
    outcome = simulate(simulation={"glowing": 0.85, "drops": 130})
    assert [(alarm.kind, alarm.rejects) for alarm in outcome.alarms] == [("ratio", False)]
    assert outcome.bins.lone_plain_kept > 0.8


def test_a_stopped_belt_warns_and_needs_no_clearing(simulate):
    outcome = simulate(Fault(FaultKind.BELT_SPEED, 5, 2, 0))
    assert [(alarm.kind, alarm.rejects) for alarm in outcome.alarms] == [("belt", False)]
    assert outcome.bins.fluorescent_in_clean == 0
    assert outcome.bins.lone_plain_kept > 0.8


def test_commands_that_come_late_move_nothing_and_are_recorded_as_rejects(simulate):
    outcome = simulate(Fault(FaultKind.LINK_DELAYED, 5, 3, 0.2))
    assert [alarm.kind for alarm in outcome.alarms] == ["late_commands"]
    assert sum(kernel.bin == "clean" for kernel in outcome.kernels) == outcome.bins.clean
    assert outcome.clean_between(5.6, 8) == 0


@pytest.mark.parametrize(("speed", "alarms"), [(90, ["link"]), (200, ["link", "late_close"])])
def test_a_late_close_is_judged_at_the_present_speed_and_not_hidden_by_the_link_alarm(
    rig, detector, speed, alarms
):
    class HeldUp(DryRunGates):
        late_s = 0.0

        def poll(self):
            return GateStatus("no answer", late_close_s=self.late_s)

    equipment = simulated_equipment(change_rig(rig, simulation={"speed_mm_s": speed}))
    gates, recorder = HeldUp(), MemoryRecorder()
    sorter = Sorter(rig, detector, replace(equipment.machine, gates=gates), [recorder])
    for frame in islice(equipment.open_frames(), 25):
        sorter.step(frame)
    gates.late_s = 0.012
    sorter.check_parts()
    assert [alarm.kind for alarm in recorder.alarms if alarm.rejects] == alarms


def test_records_that_cannot_be_written_stop_the_sorting(simulate):
    outcome = simulate(actions={5: lambda _, recorder: setattr(recorder, "problem", "disk full")})
    assert [(alarm.kind, alarm.message) for alarm in outcome.alarms] == [("records", "disk full")]
    assert outcome.clean_between(5.4, 99) == 0


def test_pausing_rejects_everything(simulate):
    outcome = simulate(actions={5: lambda sorter, _: sorter.pause(), 8: lambda sorter, _: sorter.resume()})
    assert outcome.clean_between(5.3, 9) == 0 < outcome.clean_between(9, 99)
    assert any(kernel.reason is Reason.PAUSED for kernel in outcome.kernels)


def test_an_encoder_drives_the_gates_and_is_checked_against_the_pictures(simulate):
    belt = {"encoder_mm_per_count": 0.1}
    sound = simulate(belt=belt)
    assert not sound.alarms and sound.bins.lone_plain_kept > 0.9
    slipping = simulate(Fault(FaultKind.ENCODER_SLIP, 5, size=0.5), belt=belt)
    assert "encoder" in [alarm.kind for alarm in slipping.alarms]
    assert slipping.bins.fluorescent_in_clean == 0


def test_a_gate_too_near_for_the_speed_stays_shut(simulate):
    outcome = simulate(gates={"travel_ms": 2000})
    assert outcome.bins.clean == 0
    assert any(kernel.reason is Reason.LATE for kernel in outcome.kernels)


def test_stopping_on_a_full_belt_is_no_loss_of_yield(rig, detector):
    lot = {"pitch_mm": 20, "jitter_mm": 0, "doubles": 0, "speed_mm_s": 200, "drops": 200, "glowing": 0.3}
    full, recorder = change_rig(rig, simulation=lot), MemoryRecorder()
    equipment = simulated_equipment(full)
    sorter = Sorter(full, detector, replace(equipment.machine, gates=None), [recorder])
    for frame in islice(equipment.open_frames(), 38):
        sorter.step(frame)
    sorter.finish()
    assert sum(kernel.reason is Reason.BARELY_SEEN for kernel in recorder.kernels) >= 10
    assert not recorder.alarms
