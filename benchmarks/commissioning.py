"""Commission simulated rigs whose settings are wrong, then sort a lot on each and look in the bins.

python benchmarks/commissioning.py [--rigs 50] [--first 0]

Each gate is up to 30 mm from where the rig file says, the camera's delay is out by up to 40 ms, and the
scale by up to 3%. In every fifth rig, all are at those limits. Rigs differ in gates and speed, and in
whether beam sensors or the operator count. The operator miscounts one cup in ten by one kernel.

The lot is fed 15% wider than `seedsight rate` gives for 99.5% kept, with 5% doubles. It has one bright marker
and even kernels, of which none rolls or hides another, so that leaks and losses come from the gates. A
shorter lot is sorted before the proof, to show what the errors would have cost.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sorter_common import Trial

import seedsight
from seedsight.operation.new_rig import new_rig
from seedsight.operation.runs import start_run
from seedsight.simulation.rig.belt import SHAPE_SETS
from seedsight.simulation.rig.feeder import MCHERRY
from seedsight.sorting.gates.capacity import Feeder, highest_safe_rate
from seedsight.sorting.gates.proof import gate_aims
from seedsight.sorting.rig_file import change_rig, read_rig, write_rig

LANES, VIEW_MM, DISTANCE_MM, DELAY_MS = 2, 300, 360, 40
DROPS, DROPS_BEFORE = 600, 40
LOT = {"spread": 0.05, "rolling": 0, "stacked": 0}
MAX_KERNELS, LEAST_KEPT = 300, 0.95


def wrong_rig(number, rng):
    errors = rng.uniform(-1, 1, LANES + 2) if number % 5 else rng.choice([-1.0, 1.0], LANES + 2)
    speed_mm_s = round(rng.uniform(130, 280))
    rig = change_rig(
        new_rig(
            simulated=True, valves=number % 2 == 1, lanes=LANES, view_mm=VIEW_MM, distance_mm=DISTANCE_MM
        ),
        camera={"frame_rate_hz": round(speed_mm_s / 28, 1), "delay_ms": DELAY_MS},
    )
    lot = {
        "speed_mm_s": speed_mm_s,
        "pitch_mm": 1.15 * highest_safe_rate(rig, speed_mm_s, Feeder(), keep=0.995).pitch_mm,
        "distances_mm": (DISTANCE_MM + 30 * errors[:LANES]).tolist(),
        "delay_ms": DELAY_MS + 40 * errors[-2],
        "view_mm": VIEW_MM * (1 + 0.03 * errors[-1]),
        "beams": number % 4 < 2,
        "seed": 100 * SHAPE_SETS * number,
    }
    return change_rig(rig, simulation=lot | {"dsred": MCHERRY, "lane_mm": 30})


def true_aims(rig):
    """Each gate's distance in the picture's own scale, and the delay beyond the rig's setting."""
    lot = rig.simulation
    return np.array(lot.distances_mm) * VIEW_MM / lot.view_mm, (lot.delay_ms - DELAY_MS) / 1000


def commission(number, folder):
    rng, path = np.random.default_rng(number), folder / "rig.toml"
    write_rig(path, wrong_rig(number, rng))
    rig = seedsight.calibrate(rig=path, out=path).rig
    before = Trial(change_rig(rig, simulation=LOT | {"drops": DROPS_BEFORE})).run().machine.bins

    def count(request):
        slips = rng.choice([-1, 0, 1], len(request.lanes), p=[0.05, 0.9, 0.05])
        cups = [request.simulated[lane] for lane in request.lanes]  # nobody miscounts an empty cup
        return {lane: n and n + int(slip) for lane, n, slip in zip(request.lanes, cups, slips, strict=True)}

    proof = seedsight.Commissioning(path).prove_timing(count=count)
    row = {"refused": not proof.proven, "kernels": max(proof.kernels.values()), "before": before}
    kind = f"{rig.gates.kind}s at {rig.simulation.speed_mm_s:.0f} mm/s, {row['kernels']} kernels a lane"
    if not proof.proven:
        print(f"{number}: {kind}: REFUSED {proof.problems}", flush=True)
        return row
    run = start_run(change_rig(read_rig(path), simulation=LOT | {"drops": DROPS}), folder / "run")
    run.wait()
    (distances_mm, delay_s), speed_mm_s = true_aims(rig), rig.view.speed_mm_s
    aims, bins = gate_aims(proof.rig).values(), run.simulation.bins
    off_mm = [aim.at(speed_mm_s) for aim in aims] - (distances_mm - delay_s * speed_mm_s)
    print(f"{number}: {kind}; aim off by {off_mm.round(1)} mm. {bins}", flush=True)
    return row | {
        "bins": bins,
        "aim, mm": off_mm,
        "distance, mm": [aim.distance_mm for aim in aims] - distances_mm,
        "delay, ms": [1000 * (aim.delay_s - delay_s) for aim in aims],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rigs", type=int, default=50)
    parser.add_argument("--first", type=int, default=0)
    args, rows = parser.parse_args(), []
    for number in range(args.first, args.first + args.rigs):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(commission(number, Path(folder)))
    proven, kernels = [row for row in rows if not row["refused"]], [row["kernels"] for row in rows]
    leaks, kept = (
        [getattr(row["bins"], name) for row in proven] for name in ("fluorescent_in_clean", "lone_plain_kept")
    )
    leaky = [row["before"].fluorescent_in_clean for row in rows]
    print(f"Before the proof: {sum(leaky)} leaks in {np.count_nonzero(leaky)} of {len(rows)} rigs")
    print(f"Refused: {len(rows) - len(proven)}")
    print(f"Kernels a lane: median {np.median(kernels):.0f}, most {max(kernels)}")
    print(f"After: {sum(leaks)} leaks among {sum(row['bins'].clean for row in proven)} kernels in clean")
    print(f"Lone plain kernels kept: median {np.median(kept):.1%}, least {min(kept):.1%}")
    for name in ("aim, mm", "distance, mm", "delay, ms"):
        errors = np.array([row[name] for row in proven])
        print(f"Error in {name}: rms {np.sqrt(np.mean(errors**2)):.1f}, worst {np.abs(errors).max():.1f}")
    print(f"{time.process_time() / 60:.1f} CPU-minutes")
    sys.exit(len(proven) < len(rows) or any(leaks) or min(kept) < LEAST_KEPT or max(kernels) > MAX_KERNELS)


if __name__ == "__main__":
    main()
