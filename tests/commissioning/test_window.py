"""The search for a gate's window, against gates that are modelled without a camera."""

import numpy as np
import pytest

from seedsight.commissioning.window import GateSizes, LaneRound, WindowSearch
from seedsight.simulation.rig.gates import clean_chance
from seedsight.sorting.gates.rule import Span

PADDLE = GateSizes(kernel_mm=10, swing_mm=9, slack_mm=1.5)
VALVE = GateSizes(kernel_mm=10, swing_mm=1.5, slack_mm=3)


def search(sizes, offset_mm, *, seed=0, shuts_late_mm=0, unevenness=0.16, pitch_mm=None, counted=int):
    rng, found = np.random.default_rng(seed), WindowSearch(sizes, around_mm=0, reach_mm=55, proven=False)
    while not found.over:
        plan = found.plan()
        gap_mm = pitch_mm or 1.3 * plan.gap_mm
        # The feeder runs on before and after the kernels that are tried.
        places = np.sort(gap_mm * (np.arange(plan.kernels + 4) + rng.normal(0, unevenness, plan.kernels + 4)))
        kernels = [Span(place, place).widened(rng.uniform(4, 6)) for place in places]
        openings = np.array([plan.opening(span, n, sizes.swing_mm) for n, span in enumerate(kernels[2:-2])])
        drives = (openings - sizes.swing_mm / 2 + (0, shuts_late_mm)).tolist()
        chances = [
            clean_chance(drives, np.linspace(*span, 3) + offset_mm, sizes.swing_mm) for span in kernels
        ]
        found.add(plan.purpose, LaneRound(places, openings), counted(sum(rng.random(len(places)) < chances)))
    return found


@pytest.mark.parametrize("sizes", [PADDLE, VALVE], ids=["paddle", "valve"])
@pytest.mark.parametrize("seed", range(4))
def test_the_middle_and_the_width_are_found(sizes, seed):
    offset_mm = (-50, -13, 21, 50)[seed]
    middle_mm, width_mm = search(sizes, offset_mm, seed=seed).window
    assert middle_mm == pytest.approx(offset_mm, abs=2.5)
    assert width_mm == pytest.approx(sizes.opening_mm, abs=5)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"offset_mm": 10, "shuts_late_mm": 16}, "beside the opening"),
        ({"offset_mm": 10, "counted": lambda _: 0}, "no kernel was counted"),
        ({"offset_mm": 10, "counted": lambda _: 22}, "every kernel was counted"),
        (
            {"offset_mm": 10, "counted": lambda landed: round(0.6 * landed)},
            "should have landed|fit no window",
        ),
        ({"offset_mm": 170, "pitch_mm": 150, "unevenness": 0.005}, "evenly spaced"),
        ({"offset_mm": -120}, "distance_mm"),
    ],
    ids=["slow to shut", "dead", "stuck open", "blind sensor", "out by a pitch", "far off"],
)
@pytest.mark.parametrize("sizes", [PADDLE, VALVE], ids=["paddle", "valve"])
def test_a_faulty_gate_is_refused_with_the_cause(sizes, fault, cause):
    found = search(sizes, **fault)
    assert found.window is None and any(part in found.problem for part in cause.split("|"))
