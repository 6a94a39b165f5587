"""Memory, use of the cores and overhead of `seedsight count` on a large folder.

python benchmarks/count_folder.py [../shared] [--photos 1000]

The folder is data/piles linked over and over. Needs Linux, for the memory readings.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from seedsight.detection.detector import Detector
from seedsight.detection.model_file import shipped_path
from seedsight.detection.sizing import find_seeds
from seedsight.media.batch import usable_cores
from seedsight.media.photos import read_photo, write_picture

COUNT = [sys.executable, "-m", "seedsight", "count"]
PILE_SEED_PX = 45


def memory_mb(process_id, field):
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1000


def run_count(folder, out, photo_count):
    """Return the seconds taken, the CPU seconds, and the peak memory so far at each tenth."""
    peaks_mb, start = [], time.perf_counter()
    process = subprocess.Popen([*COUNT, folder, "--json", "--out", out], stdout=subprocess.PIPE)
    for done, _ in enumerate(process.stdout, 1):
        if done % max(photo_count // 10, 1) == 0:
            peaks_mb.append(round(memory_mb(process.pid, "VmHWM")))
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("count failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peaks_mb


def bare_seconds_per_photo(photos, out, seed_px):
    """Return the wall and CPU seconds of only decoding, detection and writing a picture, on all cores."""
    detector = Detector.load(shipped_path("seeds"), threads=1)

    def work(photo):
        pixels = read_photo(photo)
        find_seeds(detector, pixels, seed_px)
        write_picture(out / photo.name, pixels)

    work(photos[0])
    start = np.array([time.perf_counter(), time.process_time()])
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(work, photos))
    return ([time.perf_counter(), time.process_time()] - start) / len(photos)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--photos", type=int, default=1000)
    arguments = parser.parse_args()
    sources = sorted((arguments.shared / "data/piles").resolve().glob("*.jpg"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "photos")
        folder.mkdir()
        for number, source in enumerate(islice(cycle(sources), arguments.photos)):
            (folder / f"{number:05}.jpg").symlink_to(source)
        seconds, cpu_s, peaks_mb = run_count(folder, Path(scratch, "out"), arguments.photos)
        searching, told = (
            bare_seconds_per_photo(sources * 2, Path(scratch, "bare"), seed_px) * arguments.photos
            for seed_px in (None, PILE_SEED_PX)
        )
    print(f"{arguments.photos} photos, start-up included: {seconds:.1f} s, {cpu_s / seconds:.2f} cores busy")
    for name, bare in (("decoding, all inference and writing", searching), ("the same, size given", told)):
        print(f"against {name}: {seconds / bare[0]:.2f}x the time, {cpu_s / bare[1]:.2f}x the CPU time")
    print(f"peak memory after each tenth, MB: {peaks_mb}")


if __name__ == "__main__":
    main()
