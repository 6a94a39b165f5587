"""Score the split by glow on real ears, and look for false glow in white light.

python benchmarks/count_glow.py [../shared]
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from seedsight import SeedCounter, read_labels, read_photo
from seedsight.counting.glow import judge_glow
from seedsight.media.photos import find_photos

MARKERS = "1,7=fluorescent 2,8=nonfluorescent"
WITHIN_PX = 25


def main():
    data, counter = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared") / "data", SeedCounter.load()
    right = []
    for ear in read_labels(data / "ears/test", markers=MARKERS).photos:
        seeds = counter.count(ear.path).seeds
        if len(seeds.classes) > 1:
            gaps = cdist(seeds.centres, ear.boxes[:, :2])
            right.append(np.mean((seeds.class_ids == ear.class_ids[gaps.argmin(1)])[gaps.min(1) < WITHIN_PX]))
    print(
        f"ears: {len(right)} split, {np.sum(np.array(right) >= 0.97)} with 97% or more of their kernels right"
    )
    print(f"median share right: {np.median(right):.2%}")

    photos = [
        one
        for one in find_photos(data / name for name in ("seeds", "situations", "piles"))
        if "glow" not in one.name
    ]
    for photo in photos:
        result = counter.count(pixels := read_photo(photo))
        grey = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        for kind, glow in (("colour", result.glow), ("grey", judge_glow(grey, result.seeds))):
            if glow.glowing is not None or glow.note:
                print(f"false glow in {kind}: {photo}")
    print(f"{len(photos)} white-light photos looked at, each in colour and in grey")


if __name__ == "__main__":
    main()
