"""Load tests of the sorting software: 1920x800 frames from memory, and 2 ms valves.

python benchmarks/sorter_load.py rate [--seconds 60]           real clock, the agent in its own process
python benchmarks/sorter_load.py cpu [--seconds 5]             virtual clock; CPU time, so load matters little
python benchmarks/sorter_load.py kill [--kills 5]              the same, ended by kill -9
python benchmarks/sorter_load.py endure [--kernels 1000000]    virtual clock; memory, then the report

Add `--load colour` for 3,000 kernels/s by glow in colour, or `--load appearance` for 500 by appearance.
The belt is simulated and repeats itself. Bins follow from the agent's log of when each output switched.
Every leak must have a cause and an alarm that spoils the bin; `--stalls N` provokes some.
"""

import argparse
import bisect
import csv
import math
import multiprocessing
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

from seedsight.hardware.gates.emulated_agent import EmulatedAgent
from seedsight.media.frames import Frame
from seedsight.operation.calibrating import References, calibrate_rig, rig_references
from seedsight.operation.equipment import DryRunGates, Equipment, real_equipment
from seedsight.operation.new_rig import new_rig
from seedsight.operation.runs import Run, RunOptions
from seedsight.simulation.rig.belt import BeltRenderer, Lighting
from seedsight.simulation.rig.feeder import feed
from seedsight.simulation.rig.gates import clean_chance
from seedsight.simulation.rig.machine import Bins, Landing
from seedsight.sorting.ports import SystemClock, VirtualClock
from seedsight.sorting.rig_file import change_rig, read_rig, write_rig
from seedsight.sorting.safety.alarms import SPOILS_BIN
from seedsight.sorting.sorter import SortingMachine

LOADS = {  # lanes, mm/s, frames/s, mm between drops
    "mono": (12, 2500, 200, 30),
    "colour": (16, 4320, 144, 24),
    "appearance": (12, 1200, 100, 30),
}
PERIOD_SLOTS, START_MM, CAMERA_BUFFERS = 90, 1500, 16
_LEVELS = np.arange(256)
TINT = np.dstack(
    [_LEVELS, *(np.minimum(share * _LEVELS, 18 + 0.1 * _LEVELS) for share in (0.8, 0.6))]
).astype(np.uint8)
"""Plain kernels are pale, and glowing ones red."""
UNWRITTEN_S = 0.6
PERCENTILES = 50, 99, 100
SPAWN = multiprocessing.get_context("spawn")  # a fork would inherit OpenCV's locked thread pool


def in_colour(pixels):
    return cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), TINT)


def load_rig(load):
    lanes, speed_mm_s, rate_hz, pitch_mm = LOADS[load]
    lot = {"speed_mm_s": speed_mm_s, "pitch_mm": pitch_mm, "px_per_mm": 3.2, "lane_mm": 250 / lanes}
    rig = change_rig(
        new_rig(simulated=True, lanes=lanes),
        camera={"frame_rate_hz": rate_hz, "exposure_us": 5e5 / speed_mm_s, "delay_ms": 0},
        gates={"kind": "valve", "travel_ms": 2 if load != "colour" else 1, "slack_mm": 6, "lead_ms": 20},
        sorting={"by": "appearance", "purity_target": 0.99} if load == "appearance" else {},
        simulation=lot | {"slip": 0, "rolling": 0, "stacked": 0, "drops": 10**9},
    )
    films = rig_references(rig, drops=600)
    if load != "mono":
        films = References(
            **{
                name: lambda film=film: (replace(frame, pixels=in_colour(frame.pixels)) for frame in film())
                for name, film in vars(films).items()
                if film
            }
        )
    return calibrate_rig(rig, films).rig


class MemoryCamera:
    def __init__(self, rig):
        self.rig, self.renderer, lot = rig, BeltRenderer(rig, rig.simulation), rig.simulation
        self.rate_hz, self.period_mm = rig.camera.frame_rate_hz, PERIOD_SLOTS * lot.pitch_mm
        self.kernels = list(chain(*islice(feed(lot, rig.belt.lanes, PERIOD_SLOTS), 2 * PERIOD_SLOTS)))
        travels = START_MM + np.arange(0, self.period_mm, lot.speed_mm_s / self.rate_hz)
        self.frames = [self.renderer.render(self.kernels, travel, Lighting()) for travel in travels]
        if rig.colour or rig.appearance:
            self.frames = [in_colour(frame) for frame in self.frames]
        self.start_s = SPAWN.RawValue("d")
        self.clock, self.seconds, self.every = SystemClock(), math.inf, 1

    def __iter__(self):
        self.start_s.value = start_s = self.clock.now_s()
        number = 0
        while (time_s := start_s + number * self.every / self.rate_hz) < start_s + self.seconds:
            self.clock.sleep(time_s - self.clock.now_s())
            yield Frame(self.frames[number * self.every % len(self.frames)], time_s, number)
            number = max(
                number + 1, int((self.clock.now_s() - start_s) * self.rate_hz / self.every) - CAMERA_BUFFERS
            )

    def close(self):
        pass

    def landings(self, moves, until_s):
        """Every kernel that was in view, or came later, and reached its gate before a time."""
        drives, rng = [[] for _ in range(self.rig.belt.lanes)], np.random.default_rng(0)
        speed_mm_s = self.rig.simulation.speed_mm_s
        for move in moves:
            lane = drives[move.lane - 1]
            if move.to_clean:
                lane.append((move.time_s, math.inf))
            elif lane and lane[-1][1] == math.inf:
                lane[-1] = lane[-1][0], move.time_s
        gate_mm, start_s = self.rig.belt.view_mm / 2 + self.rig.gates.distance_mm, self.start_s.value
        for lap in range(int((until_s - start_s) * speed_mm_s / self.period_mm) + 2):
            for kernel in self.kernels[: len(self.kernels) // 2]:
                place_mm = kernel.place_mm + lap * self.period_mm - START_MM
                half_mm = self.renderer.shapes[kernel.shape].extent_mm / 2
                times_s = tuple(
                    start_s + (place_mm + gate_mm + side * half_mm) / speed_mm_s for side in (-1, 0, 1)
                )
                if place_mm > -self.rig.belt.view_mm and times_s[2] < until_s:
                    lane = drives[kernel.lane - 1]
                    near = bisect.bisect(lane, times_s[:1])
                    chance = clean_chance(
                        lane[max(near - 3, 0) : near + 3], times_s, self.rig.gates.travel_ms / 1000
                    )
                    yield Landing(kernel, times_s, rng.random() < chance)


@contextmanager
def emulated_agent(lanes):
    """With the priority that its systemd unit gives it, and its log in memory, off the records' disk."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, EmulatedAgent(Path(folder), lanes) as agent:
        try:
            os.sched_setscheduler(agent.process.pid, os.SCHED_FIFO, os.sched_param(20))
        except PermissionError:
            print("the agent runs without its real-time priority, so expect late valves")
        yield agent


def clear_new_alarms():
    """A virtual machine stalls now and then, which rightly raises an alarm. Each is cleared, and printed."""
    seen = 0

    def on_frame(run):
        nonlocal seen
        new, seen = run.alarm_history[seen:], len(run.alarm_history)
        if any(alarm.rejects for alarm in new):
            run.clear_alarms()

    return on_frame


def start_live(rig, camera, agent, folder):
    rig = change_rig(rig, camera={"address": None}, gates={"address": agent.address})
    os.environ["SEEDSIGHT_KEYS"] = str(agent.folder)
    with ExitStack() as resources:
        equipment = replace(real_equipment(rig, resources), open_frames=lambda: camera)
        return Run(rig, folder, RunOptions(lot="load", on_frame=clear_new_alarms()), equipment, resources)


def fill_bins(landings):
    bins = Bins()
    for landing in landings:
        bins.add(landing)
    return bins


def trace_leaks(landings, moves, folder, start_s, killed_s=math.inf):
    """Give each leak's cause, from the agent's log and the run's tables, and the alarm that told of it."""
    commands, events = (
        list(csv.DictReader(next(folder.glob(f"{name}*.csv")).read_text().splitlines()))
        for name in ("gates", "events")
    )
    spoiling_s = [float(e["time_s"]) for e in events if e["event"] == "alarm" and e["kind"] in SPOILS_BIN]
    causes = Counter()
    for leak in (x for x in landings if x.in_clean and x.kernel.kind != "plain"):
        lane, (front_s, _, back_s) = leak.kernel.lane, np.subtract(leak.crossing_s, start_s)
        own = [(float(c["open_s"]), float(c["close_s"])) for c in commands if int(c["lane"]) == lane]
        due_s = max((close_s for open_s, close_s in own if open_s < back_s), default=0)
        shut_s = min(
            m.time_s - start_s
            for m in moves
            if m.lane == lane and not m.to_clean and m.time_s > start_s + front_s - 0.002
        )
        if start_s + back_s > killed_s - UNWRITTEN_S:
            causes["in the last moments of a killed run, whose report says that it was cut off"] += 1
        elif due_s > front_s:
            causes[f"UNTRACED: the host opened lane {lane} for it at {front_s:.2f} s"] += 1
        elif any(0 < alarm_s - due_s < shut_s - due_s + 1 for alarm_s in spoiling_s):
            causes["the agent shut a valve late, and an alarm spoilt the bin"] += 1
        else:
            causes[
                f"UNTRACED: shut {1000 * (shut_s - due_s):.1f} ms late at {due_s:.2f} s, with no alarm"
            ] += 1
    print("leaks:", dict(causes) or "none")
    if any(cause.startswith("UNTRACED") for cause in causes):
        sys.exit("a leak has no cause or no alarm")


def stall(agent, stalls, seconds):
    """Hold the agent up now and then, as a busy Pi might."""
    for stall_s in np.random.default_rng(0).uniform(0.003, 0.02, stalls):
        time.sleep(seconds / (stalls + 1))
        agent.process.send_signal(signal.SIGSTOP)
        time.sleep(stall_s)
        agent.process.send_signal(signal.SIGCONT)


def rate(rig, work, args):
    camera = MemoryCamera(rig)
    camera.seconds = args.seconds
    with emulated_agent(rig.belt.lanes) as agent:
        cpu_s, run = time.process_time(), start_live(rig, camera, agent, work / "run")
        stall(agent, args.stalls, args.seconds)
        run.wait()
        cpu_s = time.process_time() - cpu_s
        moves = agent.moves()
    end = run.snapshot()
    with (work / "run/kernels.csv").open() as file:
        sent = [
            (row["centre_time_s"], row["latency_ms"]) for row in csv.DictReader(file) if row["latency_ms"]
        ]
    print(
        f"{(end.clean + end.reject) / args.seconds:.0f} kernels/s, {end.frames / args.seconds:.1f} frames/s,"
    )
    print(f"{end.dropped_frames} frames dropped, host CPU {cpu_s / args.seconds:.0%} of one core")
    if not sent:
        sys.exit("no command was sent: the sorter did not keep up")
    times_s, latencies_ms = np.array(sent, float).T
    print("frame to command, ms (median, p99, worst):", np.percentile(latencies_ms, PERCENTILES).round(1))
    # The belt starts full, so the first frame holds the work of many, and those after it must wait.
    print("the same after the first second:", np.percentile(latencies_ms[times_s > 1], PERCENTILES).round(1))
    landings = list(camera.landings(moves, camera.start_s.value + args.seconds))
    print(fill_bins(landings))
    print({reason.value: count for reason, count in end.reasons.items()})
    print("alarms and warnings:", dict(Counter(alarm.kind.value for alarm in run.alarm_history)))
    trace_leaks(landings, moves, work / "run", camera.start_s.value)


def cpu(rig, work, args):
    camera, ends_s = MemoryCamera(rig), []
    camera.clock, camera.seconds = VirtualClock(), args.seconds
    machine = SortingMachine(camera.clock, DryRunGates())
    clear = clear_new_alarms()
    options = RunOptions(lot="load", on_frame=lambda run: (clear(run), ends_s.append(time.thread_time())))
    run = Run(
        rig,
        work / "run",
        options,
        Equipment("memory", lambda: camera, machine, emulated_gates=True),
        ExitStack(),
    )
    run.wait()
    end, frames_ms = run.snapshot(), 1000 * np.diff(ends_s)
    busy = frames_ms.mean() * camera.rate_hz / 1000
    print(f"{(end.clean + end.reject) / args.seconds:.0f} kernels/s take {busy:.0%} of a core")
    print("CPU for a frame, ms (median, p99, worst):", np.percentile(frames_ms, PERCENTILES).round(1))
    print(f"and {1000 * ends_s[0]:.0f} ms for the first, which sees a whole view of kernels")
    print(
        {reason.value: count for reason, count in end.reasons.items()},
        dict(Counter(a.kind.value for a in run.alarm_history)),
    )


def sort_until_killed(rig, start_s, agent, folder):
    camera = MemoryCamera(rig)
    camera.start_s = start_s
    start_live(rig, camera, agent, folder).wait()


def kill(rig, work, args):
    camera, rng = MemoryCamera(rig), np.random.default_rng(0)
    for trial in range(args.kills):
        folder, camera.start_s.value = work / f"run{trial}", 0
        with emulated_agent(rig.belt.lanes) as agent:
            link = SimpleNamespace(address=agent.address, folder=agent.folder)
            host = SPAWN.Process(target=sort_until_killed, args=(rig, camera.start_s, link, folder))
            host.start()
            while host.is_alive() and not camera.start_s.value:
                time.sleep(0.01)
            time.sleep(rng.uniform(2, 3))
            host.kill()
            killed_s = time.monotonic()
            time.sleep(1)
            moves = agent.moves()
        landings = list(camera.landings(moves, killed_s + 1))
        bins, after = fill_bins(landings), fill_bins(x for x in landings if x.crossing_s[2] > killed_s)
        with closing(sqlite3.connect(folder / "records.sqlite")) as store:
            (state,) = store.execute("PRAGMA integrity_check").fetchone()
            (last_s,) = store.execute("SELECT MAX(centre_time_s) FROM kernels WHERE bin = 'clean'").fetchone()
        lacking_s = (
            killed_s - camera.start_s.value - last_s - rig.gates.distance_mm / rig.simulation.speed_mm_s
        )
        print(
            f"{bins.fluorescent_in_clean} fluorescent among {bins.clean} in clean, "
            f"{after.fluorescent_in_clean} among {after.clean} after the kill; "
            f"last valve shut {1000 * (moves[-1].time_s - killed_s):.0f} ms after the kill; "
            f"store {state}, lacking the last {lacking_s:.2f} s of clean kernels"
        )
        trace_leaks(landings, moves, folder, camera.start_s.value, killed_s)
        print(*(folder / "events.partial.csv").read_text().splitlines()[1:], sep="\n")


def endure(rig, work, args):
    camera, sizes = MemoryCamera(rig), []
    camera.clock, camera.every = VirtualClock(), 4
    lot = rig.simulation
    camera.seconds = (
        args.kernels / (rig.belt.lanes * lot.speed_mm_s / lot.pitch_mm * (1 + lot.doubles)) * 1.01
    )

    def watch_memory(run):
        if camera.clock.now_s() >= (len(sizes) + 1) * camera.seconds / 10.01:
            sizes.append(
                round(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6)
            )

    equipment = Equipment(
        "memory", lambda: camera, SortingMachine(camera.clock, DryRunGates()), emulated_gates=True
    )
    run = Run(
        rig,
        work / "run",
        RunOptions(lot="load", on_frame=watch_memory, store=args.store),
        equipment,
        ExitStack(),
    )
    run.wait()
    end = run.snapshot()
    print(f"{end.clean + end.reject} kernels, {end.clean} clean; alarms: {run.alarm_history}")
    print(
        f"MB after each tenth ({len(camera.frames) * camera.frames[0].nbytes // 10**6} are frames): {sizes}"
    )
    start_s = time.perf_counter()
    command = "report", args.store or work / "run", "--out", work / "report.html"
    subprocess.run([sys.executable, "-m", "seedsight", *command], check=True, capture_output=True)
    print(f"report in {time.perf_counter() - start_s:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=["rate", "cpu", "kill", "endure"])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--load", choices=LOADS, default="mono")
    parser.add_argument("--stalls", type=int, default=0, help="of the agent, 3 to 20 ms each")
    parser.add_argument("--kills", type=int, default=5)
    parser.add_argument("--kernels", type=int, default=1_000_000)
    parser.add_argument("--rig", type=Path, help="keep the calibration here between runs")
    parser.add_argument("--store", type=Path, help="keep the endurance run's records here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        rig_path = args.rig or Path(work) / "rig.toml"
        if not rig_path.exists():
            write_rig(rig_path, load_rig(args.load))
        {"rate": rate, "cpu": cpu, "kill": kill, "endure": endure}[args.test](
            read_rig(rig_path), Path(work), args
        )


if __name__ == "__main__":
    main()
