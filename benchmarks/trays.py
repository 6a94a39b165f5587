"""Score `seedsight tray` on the real photos, through the command line and the outside scorer.

    python benchmarks/trays.py [../shared] [--only shipped|trays|few|seedlings] [--keep FOLDER]

`shipped` scores the shipped model on every set. `trays` and `seedlings` each
teach a model for five minutes first. `few` teaches from three photos for two
minutes, with three choices of photos and three seeds.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2

SEEDSIGHT = [sys.executable, "-m", "seedsight"]
FEW_PHOTOS = [("a-11", "d-57", "e-103"), ("a-59", "b-100", "d-101"), ("a-67", "c-16", "d-95")]


def score(shared, scorer, photos, *options):
    results = subprocess.run([*SEEDSIGHT, "tray", photos, "--json", *options], stdout=subprocess.PIPE).stdout
    command = [sys.executable, shared / "tools/score.py", scorer, photos]
    figures = json.loads(subprocess.run(command, input=results, stdout=subprocess.PIPE, check=True).stdout)
    doubts = [bool(json.loads(line).get("doubt")) for line in results.splitlines()]
    return json.dumps(figures | {"in_doubt": f"{sum(doubts)} of {len(doubts)}"})


def score_shipped(shared, scratch):
    data, grey = shared / "data", scratch / "maize-trays-in-grey"
    shutil.copytree(data / "maize-trays", grey, copy_function=shutil.copyfile)
    for photo in grey.glob("*.jpg"):
        cv2.imwrite(photo, cv2.imread(photo, cv2.IMREAD_GRAYSCALE))
    sowings = [data / f"trays/train/sowing-{name}" for name in "abc"]  # the others show no whole tray
    sets = [("trays", photos) for photos in (data / "maize-trays", grey, *sowings, data / "trays/test")]
    for scorer, photos in [*sets, ("emergence", data / "seedlings/test"), ("nursery", data / "nursery")]:
        print(
            f"{photos.parent.name}/{photos.name}, shipped model:", score(shared, scorer, photos), flush=True
        )


def teach_and_score(shared, name, photos, model, minutes, seed=0):
    started_s = time.monotonic()
    options = ["--job", "tray", "--out", model, "--minutes", str(minutes), "--seed", str(seed)]
    subprocess.run([*SEEDSIGHT, "train", photos, *options], check=True)
    print(f"{model.stem}: taught in {time.monotonic() - started_s:.0f} s")
    print(
        f"{model.stem}:", score(shared, name, shared / "data" / name / "test", "--model", model), flush=True
    )


def teach_from_few(shared, scratch, kept, seeds):
    for names in FEW_PHOTOS:
        photos = scratch / "+".join(names)
        photos.mkdir()
        for name in names:
            for path in (shared / "data/trays/train").glob(f"*/sowing-{name}.*"):
                shutil.copyfile(path, photos / path.name)
        for seed in range(seeds):
            teach_and_score(shared, "trays", photos, kept / f"{photos.name}-{seed}.onnx", 2, seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--only", choices=["shipped", "trays", "few", "seedlings"])
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seeds", type=int, default=3, help="for each choice of few photos")
    parser.add_argument("--keep", type=Path, help="a folder for the taught models")
    arguments = parser.parse_args()
    shared = arguments.shared
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only in (None, "shipped"):
            score_shipped(shared, Path(scratch))
        kept = arguments.keep or Path(scratch)
        if arguments.only in (None, "few"):
            teach_from_few(shared, Path(scratch), kept, arguments.seeds)
        for name in ("trays", "seedlings"):
            if arguments.only in (None, name):
                photos = shared / "data" / name / "train"
                teach_and_score(shared, name, photos, kept / f"{name}.onnx", arguments.minutes)


if __name__ == "__main__":
    main()
