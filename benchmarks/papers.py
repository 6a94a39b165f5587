"""Every experiment of the two papers, with our default networks beside theirs. Run it again to resume.

python benchmarks/papers.py [../shared] [--out papers] [--only sizes ears trays belt compress]
                            [--effort 1] [--paper-settings]

The long budget is for the papers' own networks and their plain versions, and the short one for every row.
Each leaves its models, table.csv and report.html in a folder of its own. --effort multiplies the steps.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
from sorter_common import Trial, calibrated

from seedsight.detection.detector import Detector
from seedsight.detection.model_file import ModelInfo
from seedsight.evaluation.measurement import forward_ms
from seedsight.media.photos import write_picture
from seedsight.operation.new_rig import new_rig
from seedsight.simulation.rig.belt import BeltRenderer, Lighting
from seedsight.simulation.rig.feeder import Kind, feed
from seedsight.sorting.rig import Simulation
from seedsight.sorting.rig_file import change_rig
from seedsight.training.engine.export import export
from seedsight.training.recipes import RECIPES, recipe_for
from seedsight.training.research.comparison import read_run, run_folder

IMPROVED, RESNET45 = "yolov5s-improved", "cbam-resnet45"
DETECTORS = [IMPROVED, "yolov5s"]
ABLATION = [*DETECTORS, *(f"{IMPROVED}+no-{change}" for change in ("gamma", "cbam", "ciou"))]
BASELINES = ["yolov3", "faster-rcnn"]
CLASSIFIERS = [RESNET45, f"{RESNET45}+no-cbam"]
VARIANTS = ("se", "se+filters=128", "se+filters=512", "filters=128", "filters=512", "bn-after-relu")
LARGE_CLASSIFIERS = ["resnet18", "resnet50", "alexnet", "vgg19"]
OTHER_CLASSIFIERS = [f"{RESNET45}+{variant}" for variant in VARIANTS]
SIZED = [
    *("outlines", "centres", "centres-light", *DETECTORS, f"{IMPROVED}+keep=0.6", *BASELINES),
    *("cells", *CLASSIFIERS, *OTHER_CLASSIFIERS, *LARGE_CLASSIFIERS),
]


def seedsight(*arguments, output=None):
    """A failed row is reported by the command itself, and must not cost the later experiments their turn."""
    command = [sys.executable, "-m", "seedsight", *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    print(done.stdout, flush=True)
    if output and not done.returncode:
        output.write_text(done.stdout)
    return bool(done.returncode)


def named(args, network):
    return f"{network}+paper" if args.paper_settings and network not in RECIPES else network


def compare(args, name, data, networks, steps, *, seeds=1, points=1):
    print(f"## {name}: {steps * args.effort} steps, {seeds} seeds\n", flush=True)
    listed = ",".join(named(args, network) for network in networks)
    budget = "--steps", steps * args.effort, "--seeds", seeds, "--points", points
    return seedsight("compare", *data, "--network", listed, *budget, "--out", args.out / name)


def sizes(args):
    """These need no training. An untrained Faster R-CNN proposes nothing, so its time is a lower bound."""
    print("## Sizes\n\n| Network | Million weights | MB | Forward ms |\n| --- | --- | --- | --- |")
    for name in SIZED:
        recipe = recipe_for(name)
        shared = {"network": name, "output": recipe.output, "preprocessing": recipe.preprocessing}
        info = ModelInfo(job="count", classes=("a", "b"), seed_px=20, **shared)
        network = recipe.build(info)
        weights, model = sum(weight.numel() for weight in network.parameters()), export(network, info)
        print(
            f"| {name} | {weights / 1e6:.2f} | {len(model.content) / 1e6:.1f} | {forward_ms(model):.1f} |",
            flush=True,
        )


def ears(args):
    data = args.shared / "data/ears/train", "--val", args.shared / "data/ears/val"
    return (
        compare(args, "ears-long", data, ["outlines", "centres", *DETECTORS], 3000, points=4)
        + compare(args, "ears-short", data, DETECTORS, 300, seeds=2)
        + compare(args, "ears-short", data, ["outlines", "centres", *ABLATION, *BASELINES], 300)
    )


def trays(args):
    train, test = args.shared / "data/trays/train", args.shared / "data/trays/test"
    data = train, "--val", train / "sowing-a", "--test", test, "--job", "tray"
    main = ["centres-lot", "cells", *CLASSIFIERS]
    failures = compare(args, "trays-long", data, main + LARGE_CLASSIFIERS, 2500, points=4)
    return failures + compare(args, "trays-short", data, main + OTHER_CLASSIFIERS, 300)


def belt(args):
    folder = args.out / "belt-frames"
    for seed, (part, frames) in enumerate((("train", 80), ("val", 20))):
        render_belt_frames(folder / part, frames, seed)
    data = folder / "train", "--val", folder / "val", "--job", "sort"
    failures = compare(args, "belt-long", data, ["centres-light", *DETECTORS, "yolov3"], 800, points=4)
    failures += compare(args, "belt-short", data, ["centres-light", *ABLATION, *BASELINES], 150)
    table_five(args)
    through_the_sorter(args)
    return failures


def table_five(args):
    print("## Table 5, simulated: by the network's own classes\n")
    print("| Run | TP | TN | FP | FN | Accuracy |\n" + "| --- " * 6 + "|")
    for path in sorted(args.out.glob("belt-*/*/seed-0/run.json")):
        if result := read_run(path).result:
            (tp, *missed), (plain_as_glowing, *plain), (phantoms, *_) = result.confusion
            tn, fp, fn = sum(plain), plain_as_glowing + phantoms, sum(missed)
            run, accuracy = path.parents[1].relative_to(args.out), (tp + tn) / (tp + tn + fp + fn)
            print(f"| {run} | {tp} | {tn} | {fp} | {fn} | {accuracy:.1%} |")


def through_the_sorter(args):
    print("\n## The exported files in the simulated sorter\n")
    print("| Network | Clean bin | Purity | Lone plain kept |\n" + "| --- " * 4 + "|")
    lot = {"speed_mm_s": 67, "pitch_mm": 30, "drops": 300}
    rig = change_rig(calibrated(simulation=lot, camera={"frame_rate_hz": 5}), simulation={"seed": 9})
    for path in sorted(args.out.glob("belt-long/*/seed-0/model.onnx")):
        bins = Trial(rig, detector=Detector.load(path, runtime="onnxruntime")).run().machine.bins
        purity = bins.purity if bins.clean else np.nan
        print(
            f"| {path.parents[1].name} | {bins.clean} | {purity:.1%} | {bins.lone_plain_kept:.1%} |",
            flush=True,
        )


def render_belt_frames(folder, count, seed):
    """Frames of the simulated camera that share no kernel, with YOLO labels."""
    rig = new_rig(simulated=True)
    drops = round(rig.belt.lanes * (count + 1) * rig.belt.view_mm / 30)
    lot = Simulation(seed=seed, px_per_mm=3.2, pitch_mm=30, drops=drops, rolling=0)
    renderer, kernels = (
        BeltRenderer(rig, lot),
        [kernel for slot in feed(lot, rig.belt.lanes) for kernel in slot],
    )
    size = np.array([renderer.width, renderer.height])
    for number in range(count):
        travel_mm, rows = (number + 1) * rig.belt.view_mm, []
        near = [kernel for kernel in kernels if abs(kernel.place_mm - travel_mm) < rig.belt.view_mm + 20]
        write_picture(folder / f"{number}.png", renderer.render(near, travel_mm, Lighting()))
        for kernel in near:
            alpha = renderer.shapes[kernel.shape].alpha
            origin = (
                np.floor(np.array([travel_mm - kernel.place_mm, kernel.across_mm]) * lot.px_per_mm)
                - len(alpha) // 2
            )
            covered = np.argwhere(alpha > 0.5)[:, ::-1] + origin
            low, high = covered.min(0).clip(0, size), (covered.max(0) + 1).clip(0, size)
            if (high - low).prod() > 0.3 * len(covered):
                rows.append([kernel.kind is Kind.PLAIN, *(low + high) / 2 / size, *(high - low) / size])
        np.savetxt(folder / f"{number}.txt", rows, "%d %f %f %f %f")
    (folder / "classes.txt").write_text("fluorescent\nplain\n")


def compress(args):
    model = run_folder(args.out / "ears-long", named(args, IMPROVED), 0) / "model.onnx"
    data = args.shared / "data/ears/train", "--val", args.shared / "data/ears/val"
    tuning = "--keep", 0.6, "--steps", 600 * args.effort, "--minutes", 100_000
    failures = 0
    for method, options in (("prune", tuning), ("int8", ())):
        print(f"## {IMPROVED} on ears: {method}\n", flush=True)
        out = args.out / "compress" / f"{method}.onnx"
        if out.with_suffix(".txt").exists():
            print(out.with_suffix(".txt").read_text())
        else:
            arguments = method, model, *data, *options, "--out", out, "--overwrite"
            failures += seedsight("compress", *arguments, output=out.with_suffix(".txt"))
    return failures


def main():
    experiments = {experiment.__name__: experiment for experiment in (sizes, ears, trays, belt, compress)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--out", type=Path, default=Path("papers"))
    parser.add_argument("--only", nargs="+", choices=experiments, default=experiments)
    parser.add_argument("--effort", type=int, default=1)
    parser.add_argument("--paper-settings", action="store_true", help="train their networks with +paper")
    args = parser.parse_args()
    sys.exit(sum(experiments[name](args) or 0 for name in args.only) > 0)


if __name__ == "__main__":
    main()
