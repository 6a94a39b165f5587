"""The demo: sorting a simulated lot, inspecting a rendered tray and counting rendered seeds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seedsight.counting.counter import SeedCounter
from seedsight.counting.result import describe_counts
from seedsight.media.photos import MARKED_SUFFIX, write_picture
from seedsight.media.video import write_video
from seedsight.operation.calibrating import calibrate_rig, rig_references
from seedsight.operation.new_rig import new_rig
from seedsight.operation.runs import Run, RunOptions, start_run
from seedsight.simulation.render.loose import render_loose_seeds
from seedsight.simulation.rig.machine import Bins
from seedsight.simulation.trays import render_tray
from seedsight.sorting.rig_file import change_rig, write_rig
from seedsight.sorting.run_tables import KERNELS
from seedsight.trays.inspection import TrayInspector
from seedsight.trays.job import TrayJob, TrayOptions, describe

DROPS = 300
CLIP_S = (3.0, 11.0)


@dataclass(frozen=True)
class SortDemo:
    statement: str
    """What calibration said."""
    bins: Bins
    rig: Path
    picture: Path
    clip: Path
    kernels: Path


def sort_demo(folder: Path) -> SortDemo:
    """The caller holds the folder with `output_folder`."""
    rig = change_rig(new_rig(simulated=True), simulation={"drops": DROPS})
    result = calibrate_rig(rig, rig_references(rig))
    rig_path, picture_path, clip_path = folder / "rig.toml", folder / "belt.png", folder / "belt.mp4"
    write_rig(rig_path, result.rig)
    pictures: list[np.ndarray] = []
    with write_video(clip_path) as clip:

        def film(run: Run) -> None:
            snapshot = run.snapshot()
            if CLIP_S[0] <= snapshot.time_s <= CLIP_S[1] and (picture := snapshot.picture()) is not None:
                clip.add(picture, snapshot.time_s)
                pictures[:] = [picture]

        run = start_run(result.rig, folder, RunOptions(lot="demo", folder_is_locked=True, on_frame=film))
        run.wait()
    write_picture(picture_path, pictures[0])
    assert run.simulation
    return SortDemo(
        result.statement(), run.simulation.bins, rig_path, picture_path, clip_path, folder / KERNELS
    )


def tray_demo(folder: Path) -> str:
    """Write tray.jpg, its marked picture and its plan, and say what was found and what was sown."""
    photo = folder / "tray.jpg"
    tray = render_tray(np.random.default_rng(1), 6, 12, cell_px=130, turn_deg=4, tilt_deg=8, margin_cells=0.7)
    write_picture(photo, tray.pixels)
    job = TrayJob(TrayInspector.load(), [photo], TrayOptions(out=folder, overwrite=True))
    missed, doubled = np.sum(tray.seeds == 0), np.sum(tray.seeds > 1)
    return f"{describe(job.inspect_one(photo))}\n  truth: {missed} empty, {doubled} multiple"


def count_demo(folder: Path) -> str:
    """Write seeds.jpg and its marked picture, and say what was counted and what was there."""
    photo = folder / "seeds.jpg"
    scene = render_loose_seeds(
        np.random.default_rng(0), 900, 48, 100, glowing=False, piled_share=0.7, heaped_share=0
    )
    write_picture(photo, scene.pixels)
    result = SeedCounter.load().count(photo)
    write_picture(folder / f"seeds{MARKED_SUFFIX}", result.draw())
    return f"{describe_counts(result.counts)}\n  truth: {len(scene.boxes)} seeds"
