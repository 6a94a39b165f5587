"""Count real photos through the command line, and score the output with the data's own scorer.

python benchmarks/counting.py [../shared] [--untaught]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import xml.etree.ElementTree as ElementTree
from pathlib import Path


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--untaught", action="store_true", help="Leave out the five minutes of teaching.")
    args = parser.parse_args()
    shared = args.shared

    def score(kind, folder, *options):
        scorer = [sys.executable, shared / "tools/score.py", kind, folder]
        subprocess.run(scorer, input=seedsight("count", folder, *options, "--json"), text=True, check=True)

    for folder in [*sorted((shared / "data/seeds").iterdir()), shared / "data/situations"]:
        print(folder.name, end=": ", flush=True)
        score("counts", folder, *(("--coin-mm", 23) if folder.name == "coffee" else ()))
    score("piles", shared / "data/piles")
    ears = shared / "data/ears"
    untaught_ears(ears / "test")
    if args.untaught:
        return
    with tempfile.TemporaryDirectory() as scratch:
        model, started_s = Path(scratch) / "ears.onnx", time.monotonic()
        print(seedsight("train", ears / "train", "--val", ears / "val", "--out", model, "--minutes", 5))
        print(f"taught in {time.monotonic() - started_s:.0f} s", flush=True)
        score("ears", ears / "test", "--model", model)
        print(seedsight("evaluate", model, ears / "val"))


if __name__ == "__main__":
    main()
