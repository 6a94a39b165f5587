"""Count real photos through the command line, and score the output with the data's own scorer.

python benchmarks/counting.py [../shared] [--only untaught five all] [--seeds 3] [--keep FOLDER]

`five` teaches from five ears for one minute, with three choices of photos. `all` teaches from all for five.
"""

import argparse
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import cv2
import numpy as np

PARTS = ("untaught", "five", "all")


def seedsight(*arguments):
    command = [sys.executable, "-m", "seedsight", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def untaught_ears(folder):
    """The data's scorer needs classes, and this compares each ear's total with its marks."""
    errors, in_doubt = [], []
    for line in map(json.loads, seedsight("count", folder, "--json").splitlines()):
        kinds = ElementTree.parse(Path(line["image"]).with_suffix(".xml")).iter("Marker_Type")
        marks = sum(len(kind.findall("Marker")) for kind in kinds if kind.findtext("Type") in "12378")
        errors.append(abs(line["total"] / marks - 1))
        in_doubt.append("doubtful" in line.get("note", ""))
    silent = [
        f"{error:.1%}" for error, doubt in zip(errors, in_doubt, strict=True) if error > 0.05 and not doubt
    ]
    print(f"ears: {sum(errors) / len(errors):.1%} off, {sum(in_doubt)} in doubt, silently wrong by {silent}")


def score(shared, kind, folder, *options):
    scorer = [sys.executable, shared / "tools/score.py", kind, folder]
    subprocess.run(scorer, input=seedsight("count", folder, *options, "--json"), text=True, check=True)


def untaught(shared):
    for folder in [*sorted((shared / "data/seeds").iterdir()), shared / "data/situations"]:
        print(folder.name, end=": ", flush=True)
        score(shared, "counts", folder, *(("--coin-mm", 23) if folder.name == "coffee" else ()))
    score(shared, "piles", shared / "data/piles")
    untaught_ears(shared / "data/ears/test")


def teach_and_score(shared, photos, model, *options):
    started_s = time.monotonic()
    seedsight("train", photos, "--out", model, *options)
    print(f"{model.stem}, taught in {time.monotonic() - started_s:.0f} s", end=": ", flush=True)
    score(shared, "ears", shared / "data/ears/test", "--model", model)


def every_25th(photos, first, folder):
    folder.mkdir(exist_ok=True)
    for photo in sorted(photos.glob("*.jpg"))[first::25]:
        for path in (photo, photo.with_suffix(".xml")):
            shutil.copyfile(path, folder / path.name)
    return folder


def on_their_side(photos, folder):
    """Each photo and its marks, turned a quarter to the left."""
    folder.mkdir()
    for path in photos.glob("*.jpg"):
        pixels, marks = cv2.imread(path), ElementTree.parse(path.with_suffix(".xml"))
        cv2.imwrite(folder / path.name, np.rot90(pixels))
        for x, y in zip(marks.iter("MarkerX"), marks.iter("MarkerY"), strict=True):
            x.text, y.text = y.text, str(pixels.shape[1] - int(x.text))
        marks.write(folder / f"{path.stem}.xml")
    return folder


def teach_from_five(shared, seeds, scratch, kept):
    ears = shared / "data/ears"
    for seed, first in itertools.product(seeds, (0, 8, 16)):
        photos = every_25th(ears / "train", first, scratch / f"five-from-{first}")
        model = kept / f"{photos.name}-seed-{seed}.onnx"
        teach_and_score(shared, photos, model, "--minutes", 1, "--seed", seed)
    print("The last model on turned ears, and on seeds that it was not taught:", flush=True)
    score(shared, "ears", on_their_side(ears / "test", scratch / "turned"), "--model", model)
    score(shared, "piles", shared / "data/piles", "--model", model)
    score(shared, "counts", shared / "data/seeds/sorghum", "--model", model)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for the taught models")
    args = parser.parse_args()
    shared, ears, seeds = args.shared, args.shared / "data/ears", range(args.seeds)
    if "untaught" in args.only:
        untaught(shared)
    with tempfile.TemporaryDirectory() as scratch:
        kept = args.keep or Path(scratch)
        if "five" in args.only:
            teach_from_five(shared, seeds, Path(scratch), kept)
        for seed in seeds if "all" in args.only else ():
            model = kept / f"all-seed-{seed}.onnx"
            teach_and_score(shared, ears / "train", model, "--val", ears / "val", "--seed", seed)
            print(seedsight("evaluate", model, ears / "val"), flush=True)


if __name__ == "__main__":
    main()
