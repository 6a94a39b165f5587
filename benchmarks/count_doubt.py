"""Calibrate the doubt of a count on rendered benches that the shipped model did not learn from (simulated).

python benchmarks/count_doubt.py [--scenes 300] [--seed 1000]
"""

import argparse
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from seedsight import SeedCounter
from seedsight.counting.doubt import cause_of_doubt, unsure_share
from seedsight.detection.sizing import find_seeds
from seedsight.simulation.render.bench.scenes import render_bench


def are_seeds(found, true_boxes):
    """Pair finds with true seeds, the higher scores first."""
    gaps = cdist(found.centres, true_boxes[:, :2]) / np.sqrt(true_boxes[:, 2] * true_boxes[:, 3])
    rows, columns = linear_sum_assignment(np.where(gaps < 0.35, 0.1 * gaps - found.scores[:, None], 0))
    return np.isin(np.arange(len(found)), rows[gaps[rows, columns] < 0.35])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1000)
    args = parser.parse_args()
    rng, detector = np.random.default_rng(args.seed), SeedCounter.load(threads=1).detector
    finds, photos = [], []
    for _ in range(args.scenes):
        scene = render_bench(rng, 352, rng.uniform(18, 32)).as_scene()
        found = find_seeds(detector, scene.pixels)
        finds += zip(found.candidates.scores, are_seeds(found.candidates, scene.boxes), strict=True)
        wrong = abs(len(found.seeds) - len(scene.boxes)) > 0.05 * len(scene.boxes)
        photos.append((unsure_share(found), wrong, bool(cause_of_doubt(found))))

    scores, right = np.transpose(finds)
    for low, high in pairwise(np.arange(0.1, 1.05, 0.1)):
        within = (scores >= low) & (scores < high)
        print(f"score {low:.1f} to {high:.1f}: {right[within].mean():.1%} of {within.sum()} finds are seeds")
    shares, wrong, in_doubt = np.transpose(photos)
    for low, high in pairwise([0, 0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0.15, 0.2, np.inf]):
        within = (shares >= low) & (shares < high)
        print(f"unsure share {low} to {high}: {wrong[within].sum():.0f} of {within.sum()} are off by over 5%")
    for name, chosen in (("sure", in_doubt == 0), ("in doubt", in_doubt == 1)):
        print(f"{name}: {wrong[chosen].sum():.0f} of {chosen.sum()} are off by over 5%")


if __name__ == "__main__":
    main()
