"""Sort real kernel photographs by appearance, and a real sorter's line-scan strips, through the command line.

python benchmarks/appearance.py [--data ../shared] [--clips FOLDER] [--seed 0] [CASE ...]

A CASE is the start of a name: varieties, haploid, glowing, light or strips.
"""

import csv
import json
import os

import cv2
import numpy as np
from belt_clips import open_bench, run

from seedsight.media.video import VideoFile, write_video

CASES = {  # folder, purity, and whether the folder's rejects are the kind to keep
    "varieties": ("varieties", 99, False),
    "varieties-swapped": ("varieties", 99, True),
    "haploid-99": ("haploid", 99, False),
    "haploid-70": ("haploid", 70, False),
    "glowing": ("gfp-1", 99, True),
}
LIGHTS = {"20% more": 1.2, "20% less": 0.8, "warmer": (1.15, 1, 0.85)}
MIN_BLOB_PX = 150


def seedsight(*arguments):
    """Return what the command printed, and its CPU seconds."""
    before_s = sum(os.times()[2:4])
    return run("-m", "seedsight", *arguments), sum(os.times()[2:4]) - before_s


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def calibrate(bench, name):
    folder, purity, swapped = CASES[name]
    films = [bench.film(f"--only {k}", n, f"{folder}/reference") for n, k in enumerate(("keep", "reject"), 1)]
    (keep, reject), rig = films[:: -1 if swapped else 1], bench.work / f"{name}.toml"
    if not rig.exists():
        options = "--lanes", 3, "--view-mm", 240, "--purity", purity, "--out", rig
        statement, cpu_s = seedsight("calibrate", "--keep", keep, "--reject", reject, *options)
        print(f"\n{name}: calibrated in {cpu_s:.1f} s of CPU\n{statement}", end="")
    return rig


def sort(bench, name, light=None):
    (folder, _, swapped), rig, out = CASES[name], calibrate(bench, name), bench.work / "run"
    video = bench.film("", 0, f"{folder}/lot")
    truth, rows = bench.work / "truth.csv", read_rows(video.with_suffix(".csv"))
    with truth.open("w", newline="") as file:
        kinds = ({"kind": "plain" if (row["kind"] == "plain") != swapped else "reject"} for row in rows)
        csv.writer(file).writerows(
            [rows[0], *((row | kind).values() for row, kind in zip(rows, kinds, strict=True))]
        )
    if light:
        with VideoFile(video) as frames, write_video(video := bench.work / "relit.nut") as relit:
            for frame in frames:
                relit.add(cv2.transform(frame.pixels, np.eye(3) * LIGHTS[light]), frame.time_s)
    seedsight("sort", video, "--rig", rig, "--out", out, "--overwrite")
    score = run(bench.data / "tools/score.py", "belt", truth, stdin=(out / "kernels.csv").read_text())
    alarms = sorted({row["kind"] for row in read_rows(out / "events.csv")})
    print(name, light or "", json.loads(score), alarms, flush=True)


def count_by_colour(strips):
    """The blobs that are not blue, and the peanuts in them, going by the length of touching ones."""
    belt = np.vstack([cv2.imread(str(path)) for path in sorted(strips.glob("*.jpg"))])
    mask = (belt[..., 2] > np.float32(0.7) * belt[..., 0]).view(np.uint8)
    boxes = cv2.connectedComponentsWithStats(cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3))))[2][1:]
    lengths = boxes[boxes[:, cv2.CC_STAT_AREA] > MIN_BLOB_PX, cv2.CC_STAT_HEIGHT]
    return len(lengths), int(np.maximum(np.round(lengths / np.median(lengths)), 1).sum())


def strips(bench):
    """There is only one sample, so it is both references, and nothing can be clean."""
    folder, rig, out = bench.data / "data/strips", bench.work / "strips.toml", bench.work / "strips"
    options = "--line-rate", 750, "--view-mm", 190, "--kernel-mm", 15, "--out", rig
    print("\n" + seedsight("calibrate", "--keep", folder, "--reject", folder, *options)[0], end="")
    seedsight("sort", folder, "--rig", rig, "--out", out)
    (blobs, peanuts), recorded = count_by_colour(folder), len(read_rows(out / "kernels.csv"))
    print(
        f"strips: {recorded} recorded; the mask has {peanuts} ({recorded / peanuts - 1:+.1%}) in "
        f"{blobs} blobs"
    )
    print([(row["kind"], row["message"]) for row in read_rows(out / "events.csv")])


def main():
    with open_bench(__doc__) as (bench, wanted):
        for name in CASES:
            if name.startswith(wanted):
                sort(bench, name)
        for light in LIGHTS if "light".startswith(wanted) else ():
            sort(bench, "varieties", light)
        if "strips".startswith(wanted):
            strips(bench)


if __name__ == "__main__":
    main()
