"""A lot from a video through an agent in its own process: how well does the agent's log agree with gates.csv?

nice -n -15 python benchmarks/rehearsal.py [--seconds 60]

It needs a quiet computer, or the priority that the agent's systemd unit gives it.
"""

import argparse
import csv
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from sorter_common import calibrated

import seedsight
from seedsight.hardware.gates.emulated_agent import EmulatedAgent
from seedsight.media.video import write_video
from seedsight.simulation.rig.machine import SimulatedMachine
from seedsight.sorting.rig_file import change_rig, write_rig

LANES, TARGET_MS = 3, 2.0


def merged(openings):
    """A gate stays open through commands that overlap."""
    edges = []
    for open_s, close_s in sorted(openings):
        if edges and open_s <= edges[-1]:
            edges[-1] = max(edges[-1], close_s)
        else:
            edges += [open_s, close_s]
    return edges


def main(folder, seconds):
    rig = calibrated(gates={"travel_ms": 25})
    drops = round(LANES * seconds * rig.simulation.speed_mm_s / rig.simulation.pitch_mm)
    with write_video(folder / "lot.nut") as video:
        for frame in SimulatedMachine(change_rig(rig, simulation={"drops": drops})):
            video.add(frame.pixels, frame.time_s)
    os.environ["SEEDSIGHT_KEYS"] = str(folder)
    with EmulatedAgent(folder, LANES) as agent:
        write_rig(
            folder / "rig.toml", change_rig(rig, camera={"address": None}, gates={"address": agent.address})
        )
        run = seedsight.Commissioning(folder / "rig.toml").rehearse(folder / "lot.nut", out=folder / "run")
        run.wait()
        moves = agent.moves()[LANES:]
    with (folder / "run/gates.csv").open() as file:
        rows = list(csv.DictReader(file))
    errors_ms, unmatched, short_gaps = [], 0, 0
    for lane in range(1, LANES + 1):
        due_s = merged(
            (float(row["open_s"]), float(row["close_s"])) for row in rows if row["lane"] == str(lane)
        )
        made_s = [move.time_s - run.start_s for move in moves if move.lane == lane]
        # From both sides, so that a move that is missing from either shows as a large error.
        apart_ms = 1000 * np.abs(np.subtract.outer(due_s, made_s))
        errors_ms += apart_ms.min(0).tolist() + apart_ms.min(1).tolist()
        unmatched += abs(len(due_s) - len(made_s))
        short_gaps += (1000 * np.diff(due_s)[1::2] < TARGET_MS).sum()
    median, p99, worst = np.percentile(errors_ms, [50, 99, 100])
    print(f"{len(rows)} commands, {len(moves)} moves, {unmatched} without a partner")
    # No reject fits in such a gap, so a gate that stays open through it is within its slack.
    print(f"{short_gaps} gaps between openings are under {TARGET_MS:g} ms; a late agent skips both moves")
    print(f"median {median:.2f} ms, p99 {p99:.2f} ms, worst {worst:.2f} ms")
    print("alarms and warnings:", [alarm.message for alarm in run.alarm_history] or "none")
    return p99 <= TARGET_MS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch), parser.parse_args().seconds))
