"""Calibrate and sort clips of real kernel photographs through the command line, and score them.

python benchmarks/belt_clips.py [--data ../shared] [--clips FOLDER] [--seed 0] [CASE ...]

A CASE is the start of a name: gfp, sound, fault, sparse (the faults with 5% fluorescent) or gates.
Clips take longer to make than to sort; name a folder to keep them between runs.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from seedsight.sorting.rig import Rig
from seedsight.sorting.rig_file import change_rig, read_rig, write_rig

SMALL = "--scale 0.5 --count 300"
DEAD = "--fill-share 0.95 --lamp-fades-at -1 --lamp-left 0"
GATES = {"address": "tcp://127.0.0.1:5577", "distance_mm": 400, "travel_ms": 25}
PATCH = {"lamp_patch_px": (450, 5, 60, 20)}


@dataclass(frozen=True)
class Case:
    lot: str
    references: str = SMALL
    real: bool = False
    """From `real_clip.py`, in which case `lot` names a folder of data/sorts."""
    sorting: dict = field(default_factory=dict)
    gates: bool = False


FAULTS = {
    "dead": Case(f"{SMALL} {DEAD}"),
    "dead-lane": Case(f"{SMALL} {DEAD} --faded-lane 2"),
    "dead-lane-patch": Case(
        f"{SMALL} {DEAD} --faded-lane 2 --lamp-patch", f"{SMALL} --lamp-patch", sorting=PATCH, gates=True
    ),
    "weak-lane": Case(f"{SMALL} --lamp-fades-at -1 --lamp-left 0.4 --faded-lane 2"),
    "weak-lane-fill": Case(f"{SMALL} --lamp-fades-at -1 --lamp-left 0.2 --faded-lane 3 --fill-share 0.9"),
    "lane-dies": Case(f"{SMALL} --lamp-fades-at 6 --lamp-left 0 --faded-lane 1 --fill-share 0.95"),
    "smudge": Case(f"{SMALL} --smudged-lane 2 --smudge-mm 700 --smudge-left 0.4"),
    "dim-marker": Case("--scale 0.5 --count 900 --dsred 1.4 --dsred-share 0.15"),
    "broken": Case(f"{SMALL} --broken 0.3"),
}
CASES = {
    **{f"gfp-{number}": Case(f"gfp-{number}", real=True) for number in (1, 2, 3)},
    "sound-lot": Case("--count 1200", "--count 600"),
    "sound-60mm/s": Case("--count 240 --speed 60 --doubles 0.15", "--count 600"),
    "sound-600mm/s": Case("--count 1200 --speed 600 --doubles 0.15", "--count 600"),
    "sound-overlap": Case("--count 1200 --dsred 1.4", "--count 600 --dsred 1.4"),
    "sound-small": Case(SMALL),
    "sound-h264": Case(f"{SMALL} --h264 23", f"{SMALL} --h264 23"),
    "sound-barrel": Case(f"{SMALL} --barrel 0.08", f"{SMALL} --barrel 0.08"),
    "sound-1%-patch": Case(
        "--scale 0.5 --count 900 --fluorescent-share 0.01 --lamp-patch",
        f"{SMALL} --lamp-patch",
        sorting=PATCH,
    ),
    "sound-5%": Case(f"{SMALL} --fluorescent-share 0.05"),
    "gates": Case("--scale 0.5 --count 900", gates=True),
    "fault-fade": Case("--scale 0.5 --count 900 --lamp-fades-at 10 --fade-seconds 20"),
    "fault-barrel": Case(f"{SMALL} --barrel 0.08"),
    **{f"fault-{name}": case for name, case in FAULTS.items()},
    **{
        f"sparse-{name}": replace(case, lot=f"{case.lot} --fluorescent-share 0.05")
        for name, case in FAULTS.items()
    },
}


def run(*command, stdin=None):
    command = [sys.executable, *map(str, command)]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


class Bench:
    def __init__(self, data, clips, work, seed):
        self.data, self.clips, self.work, self.seed = data, clips, work, seed

    def film(self, options, seed, folder=None):
        options = f"{options} --seed {self.seed + seed}"
        name = f"{folder or ''} {options}".replace("--", "").replace("/", " ").strip().replace(" ", "_")
        path = self.clips / f"{name}.avi"
        if not path.with_suffix(".csv").exists():
            tool = [self.data / "tools" / ("real_clip.py" if folder else "belt_clip.py")]
            run(*tool, *([self.data / "data/sorts" / folder] if folder else []), path, *options.split())
        return path

    def calibrate(self, case):
        if case.real:
            kinds = [
                self.film(f"--only {k}", n, f"{case.lot}/reference")
                for n, k in enumerate(("keep", "reject"), 1)
            ]
        else:
            kinds = [
                self.film(f"{case.references} --only {k}", n)
                for n, k in enumerate(("plain", "fluorescent"), 1)
            ]
        path = self.work / f"{kinds[0].stem}.toml"
        if not path.exists():
            write_rig(
                path, change_rig(Rig(), belt={"view_mm": 240 if case.real else 600}, sorting=case.sorting)
            )
            print(
                run(
                    "-m",
                    "seedsight",
                    "calibrate",
                    "--plain",
                    kinds[0],
                    "--fluorescent",
                    kinds[1],
                    "--rig",
                    path,
                )
            )
        return read_rig(path)

    def sort(self, name, case):
        rig, out = self.calibrate(case), self.work / name.replace("/", "")
        write_rig(self.work / "rig.toml", change_rig(rig, gates=GATES) if case.gates else rig)
        video = self.film("", 0, f"{case.lot}/lot") if case.real else self.film(case.lot, 0)
        run("-m", "seedsight", "sort", video, "--rig", self.work / "rig.toml", "--out", out)
        truth, tools = video.with_suffix(".csv"), self.data / "tools"
        print(
            name, json.loads(run(tools / "score.py", "belt", truth, stdin=(out / "kernels.csv").read_text()))
        )
        for error_mm in (-4, 0, 4) if case.gates else ():
            replay = truth, out / "gates.csv", GATES["distance_mm"] + error_mm, GATES["travel_ms"]
            print(f"  gates {error_mm:+} mm:", run(tools / "gate_replay.py", *replay).strip())
        for event in csv.DictReader((out / "events.csv").read_text().splitlines()):
            print(" ", *event.values(), flush=True)


@contextmanager
def open_bench(description):
    """A bench as the command line asks for it, and the starts of the cases' names."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", default=[""])
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    parser.add_argument("--clips", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        yield Bench(args.data, args.clips or Path(work), Path(work), args.seed), tuple(args.cases)


def main():
    with open_bench(__doc__) as (bench, wanted):
        for name, case in CASES.items():
            if name.startswith(wanted):
                bench.sort(name, case)


if __name__ == "__main__":
    main()
