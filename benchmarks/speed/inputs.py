"""Rendered input of one of three sizes, made in the working folder when first asked for."""

import tempfile
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path

import cv2
import numpy as np
from drawn_belts import LANES, SPOTTED, TAN, write_strips
from records import fill
from sorter_common import calibrated

from seedsight.files import write_csv
from seedsight.labels.scene import Scene
from seedsight.media.photos import write_picture
from seedsight.media.video import write_video
from seedsight.operation.calibrating import rig_references
from seedsight.records.store import open_store
from seedsight.records.trays import NewTray, ShiftLog
from seedsight.simulation.emergence import GrownTray, render_grown_tray
from seedsight.simulation.render.loose import render_loose_seeds
from seedsight.simulation.render.seeds import paste, random_look, render_seed
from seedsight.simulation.render.tray_body import random_tray
from seedsight.simulation.seeding_line import BeltCamera
from seedsight.simulation.trays import RenderedTray, render_tray
from seedsight.sorting.rig import Rig
from seedsight.sorting.rig_file import change_rig, write_rig
from seedsight.trays.cells import TrayResult

SIZES = {
    "MP": (1, 10, 100),
    "photos": (1, 10, 100),
    "cells": (32, 128, 1280),
    "labelled photos": (4, 6, 60),
    "labelled trays": (2, 4, 40),
    "drops": (60, 150, 1500),
    "kernels stored": (3000, 30_000, 300_000),
    "trays stored": (100, 1000, 10_000),
    "trays filmed": (1, 4, 40),
    "cells to seed": (1, 12, 120),
    "kernel photos": (4, 8, 80),
    "filters": (1, 10, 100),
}
LOT, SHIFT = "large", "day"
SCENE_PX, LABELLED_PX, COIN_PX = 1000, 400, 160
# Rows and columns, by their product: of a tray's cells, and of the scenes that fill a photo.
SHAPES = {32: (4, 8), 128: (8, 16), 1280: (32, 40), 1: (1, 1), 10: (2, 5), 100: (10, 10)}


@cache
def seed_scene(seed: int) -> Scene:
    return render_loose_seeds(np.random.default_rng(seed), SCENE_PX, 50, 100, glowing=False)


@cache
def rendered_tray(seed: int, cells: int = 128) -> RenderedTray:
    return render_tray(np.random.default_rng(seed), *SHAPES[cells], turn_deg=3)


@cache
def grown_tray(seed: int) -> GrownTray:
    rng = np.random.default_rng(seed)
    seeds = (rng.random((6, 12)) > 0.1).astype(int)
    return render_grown_tray(rng, seeds, seeds > 0)


@cache
def simulated_rig(seed: int) -> Rig:
    valves = {"kind": "valve", "travel_ms": 10, "slack_mm": 3}
    return calibrated(gates=valves, simulation={"speed_mm_s": 400, "seed": seed})


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=Path.cwd()))


def write_labelled(photo: Path, pixels: np.ndarray, boxes: np.ndarray) -> Path:
    write_picture(photo, pixels)
    np.savetxt(photo.with_suffix(".txt"), boxes / np.tile(pixels.shape[1::-1], 2), "0 %f %f %f %f")
    photo.with_name("classes.txt").write_text("seed\n")
    return photo


def zoomed(pixels: np.ndarray, megapixels: float) -> np.ndarray:
    zoom = np.sqrt(3e6 * megapixels / pixels.size)
    return cv2.resize(pixels, None, fx=zoom, fy=zoom)


class Inputs(ExitStack):
    """Closing it ends the emulators and servers that were entered into it."""

    def __init__(self, column: int, seed: int) -> None:
        super().__init__()
        self.size = {unit: sizes[column] for unit, sizes in SIZES.items()}
        self.seed, self._folder = seed, Path.cwd()

    @cached_property
    def seed_photo(self) -> Path:
        """Labelled, and alone in its folder. Each megapixel holds as many seeds."""
        scene, (rows, columns) = seed_scene(self.seed), SHAPES[self.size["MP"]]
        shifts = [(SCENE_PX * column, SCENE_PX * row, 0, 0) for row, column in np.ndindex(rows, columns)]
        boxes = np.vstack([scene.boxes + shift for shift in shifts])
        return write_labelled(
            self._folder / "scan/scan.jpg", np.tile(scene.pixels, (rows, columns, 1)), boxes
        )

    @cached_property
    def coin_photo(self) -> Path:
        """The seed photo, with a coin on a card in its corner."""
        pixels = np.tile(seed_scene(self.seed).pixels, (*SHAPES[self.size["MP"]], 1))
        side_px = COIN_PX * SHAPES[self.size["MP"]][1] // 2 + COIN_PX
        pixels[:side_px, :side_px] = 235
        cv2.circle(pixels, (side_px // 2,) * 2, side_px // 3, (150, 120, 60), -1, cv2.LINE_AA)
        return self._photo("coin.jpg", pixels)

    @cached_property
    def glowing_pair(self) -> tuple[Path, Path]:
        """The seed photo, and one in which three of its seeds in four glow."""
        scene, tiles = seed_scene(self.seed), (*SHAPES[self.size["MP"]], 1)
        glow = np.full_like(scene.pixels, 4)
        for number, (x, y, width, height) in enumerate(scene.boxes.tolist()):
            cv2.ellipse(glow, ((x, y), (width, height), 0), (200, 40, 30) if number % 4 else (40, 8, 6), -1)
        return (
            self._photo("pair_BF.jpg", np.tile(scene.pixels, tiles)),
            self._photo("pair_FL.jpg", np.tile(glow, tiles)),
        )

    @cached_property
    def sample_sheet(self) -> Path:
        """For `seed_photos`, with two photos of each genotype."""
        path, photos = self._folder / "samples.csv", sorted(self.seed_photos.iterdir())
        rows = ([photo.name, f"line {number // 2}", "3:1", 30] for number, photo in enumerate(photos))
        write_csv(path, ["image", "genotype", "ratio", "mass_g"], rows)
        return path

    @cached_property
    def nursery_photos(self) -> tuple[Path, Path]:
        """Trays at their sowing, and with plants."""
        tray = grown_tray(self.seed)
        return self._copies("sown", tray.sown.pixels, "T"), self._copies("later", tray.later, "T")

    @cached_property
    def tray_photo(self) -> Path:
        return self._photo("photo.jpg", zoomed(rendered_tray(self.seed).pixels, self.size["MP"]))

    @cached_property
    def many_celled_tray(self) -> Path:
        return self._photo("cells.jpg", rendered_tray(self.seed, self.size["cells"]).pixels)

    @cached_property
    def seed_photos(self) -> Path:
        return self._copies("seeds", seed_scene(self.seed).pixels)

    @cached_property
    def tray_photos(self) -> Path:
        return self._copies("trays", zoomed(rendered_tray(self.seed).pixels, 1))

    @cached_property
    def labelled_seeds(self) -> Path:
        """Each photo is another part of one scene."""
        scene, rng, folder = seed_scene(self.seed), np.random.default_rng(self.seed), self._folder / "taught"
        for number in range(self.size["labelled photos"]):
            # Each part holds a chosen seed, since piles leave much of the scene bare.
            seed, last_px = rng.choice(scene.boxes)[:2], SCENE_PX - LABELLED_PX
            corner = rng.uniform((seed - LABELLED_PX).clip(0, last_px), seed.clip(0, last_px))
            left, top = corner = corner.astype(int)
            centres, halves = scene.boxes[:, :2] - corner, scene.boxes[:, 2:] / 2
            starts, ends = ((centres + sign * halves).clip(0, LABELLED_PX) for sign in (-1, 1))
            inside = ((centres >= 0) & (centres <= LABELLED_PX)).all(axis=1)
            boxes = np.hstack([(starts + ends) / 2, ends - starts])[inside]
            write_labelled(
                folder / f"{number}.jpg", scene.pixels[top:, left:][:LABELLED_PX, :LABELLED_PX], boxes
            )
        return folder

    @cached_property
    def labelled_trays(self) -> Path:
        rng, folder = np.random.default_rng(self.seed), self._folder / "taught-trays"
        look = random_tray(rng)
        for number in range(self.size["labelled trays"]):
            tray = render_tray(rng, 4, 8, look=look)
            write_labelled(folder / f"{number}.jpg", tray.pixels, tray.boxes)
        return folder

    @cached_property
    def optics_study(self) -> Path:
        """Two set-ups and two kernel types, with 12 kernels a photo."""
        rng = np.random.default_rng(self.seed)
        look = random_look(rng, maize=True)
        for setup, kind, level in (
            ("a", "plain", 0.2),
            ("a", "red", 0.9),
            ("b", "plain", 0.3),
            ("b", "red", 0.6),
        ):
            canvas = np.full((600, 800, 3), 0.01, np.float32)
            for row, column in np.ndindex(3, 4):
                sprite = render_seed(rng, look, 120)
                sprite.colour[:] = level * rng.lognormal(0, 0.1) * np.array([1, 0.3, 0.2])
                paste(canvas, sprite, 100 + 200 * column, 100 + 200 * row)
            pixels = (255 * canvas.clip(0, 1)).astype(np.uint8)
            for number in range(self.size["kernel photos"] // 4):
                self._photo(f"study/{setup}/{kind}/{number}.jpg", pixels)
        return self._folder / "study"

    @cached_property
    def rig(self) -> Path:
        path = self._folder / "rig.toml"
        write_rig(path, change_rig(simulated_rig(self.seed), simulation={"drops": self.size["drops"]}))
        return path

    @cached_property
    def reference_videos(self) -> tuple[Path, Path]:
        references = rig_references(simulated_rig(self.seed), drops=self.size["drops"])
        return self._video("plain.mp4", references.keep()), self._video("red.mp4", references.reject())

    @cached_property
    def strips(self) -> tuple[Path, ...]:
        """A line-scan camera's pictures of kernels to keep, of those to reject, and of a lot."""
        kinds, slots = (
            {"keep": [TAN], "reject": [SPOTTED], "lot": [TAN, SPOTTED]},
            self.size["drops"] // LANES,
        )
        return tuple(
            write_strips(self._folder / name, kinds[name], self.seed + number, slots=slots)
            for number, name in enumerate(kinds)
        )

    @cached_property
    def line_video(self) -> Path:
        picture = zoomed(rendered_tray(self.seed).pixels, 0.4)
        return self._video(
            "line.mp4", BeltCamera(lambda _: picture, self.size["trays filmed"]).steady_frames(2)
        )

    @cached_property
    def workspace(self) -> Path:
        """Its store holds one lot and one shift, both made up."""
        folder, tray = self._folder / "workspace", rendered_tray(self.seed)
        fill(folder, self.size["kernels stored"])
        with open_store(folder) as store:
            store.execute("PRAGMA synchronous = OFF")
            log, result = ShiftLog(store, SHIFT), TrayResult.from_counts(tray.grid, tray.seeds)
            for number in range(self.size["trays stored"]):
                log.add(NewTray(name=f"tray-{number:05}", result=result))
        return folder

    def _photo(self, name: str, pixels: np.ndarray) -> Path:
        write_picture(self._folder / name, pixels)
        return self._folder / name

    def _copies(self, name: str, pixels: np.ndarray, stem: str = "") -> Path:
        first = self._photo(f"{name}/{stem or name}-000.jpg", pixels)
        content = first.read_bytes()
        for number in range(self.size["photos"]):
            # Equal bytes would be one tray. A JPEG ignores what follows its end.
            first.with_stem(f"{stem or name}-{number:03}").write_bytes(content + bytes(number + 1))
        return first.parent

    def _video(self, name: str, frames) -> Path:
        with write_video(self._folder / name) as video:
            for frame in frames:
                video.add(frame.pixels, frame.time_s)
        return self._folder / name
