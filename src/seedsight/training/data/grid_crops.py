"""Photos of rendered benches as people take them, with the maps that the grid network should give."""

import cv2
import numpy as np

from seedsight.detection.decoding import STRIDE_PX
from seedsight.simulation.render.benches import any_colour, blotches
from seedsight.simulation.render.grid_scenes import SIDE_PX, GridScene, nearest
from seedsight.trays.grid import project
from seedsight.trays.grid_maps import CELL, CENTRE, CHANNELS, END, HIDDEN, LOG_PITCH, OFFSET, PITCH_PX

CROP_PX = 128
_MAP_SIDE = CROP_PX // STRIDE_PX
_PIXELS = np.stack(np.meshgrid(*[np.arange(CROP_PX, dtype=np.float32) + 0.5] * 2), axis=-1)
_PLACES = cv2.resize(_PIXELS, (_MAP_SIDE, _MAP_SIDE), interpolation=cv2.INTER_AREA)


def grid_crop(rng: np.random.Generator, scene: GridScene) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit RGB crop, and its true maps of shape (side, side, CHANNELS)."""
    to_scene = _random_view(rng, scene)
    sources = cv2.perspectiveTransform(_PIXELS, to_scene)
    x, y = cv2.split(sources)
    low, high = _random_frame(rng, scene)
    framed_x, framed_y = x.clip(low[0], high[0]), y.clip(low[1], high[1])
    hidden = (framed_x != x) | (framed_y != y)
    pixels = cv2.GaussianBlur(scene.pixels, (3, 3), rng.uniform(0.3, 0.9))
    pixels = _relight(rng, cv2.remap(pixels, framed_x - 0.5, framed_y - 0.5, cv2.INTER_LINEAR))
    cover = np.zeros_like(hidden)
    if scene.trays and rng.random() < 0.13:
        cover = _lay_cover(rng, pixels, x, y, float(scene.pitch_px.mean()))
    padding = rng.choice(["black", "grey", "smeared"], p=(0.56, 0.24, 0.2))
    if padding != "smeared":
        pixels[hidden] = 0 if padding == "black" else rng.choice([128, int(rng.integers(256))])
    unseen = hidden | cover
    # A cover, or padding that is not black, can be told from a bench only where it meets cells.
    if padding != "black" or cover.any():
        at_cells = np.zeros_like(hidden)
        for tray in scene.trays:
            at_cells |= tray.outside_px(framed_x, framed_y, scene.pitch_px) < 0.3 * scene.pitch_px.mean()
        hidden = np.where(hidden, at_cells | (padding == "black"), cover & at_cells)
    if rng.random() < 0.18:  # The frame crosses the cells at any angle.
        beyond = (_PIXELS - CROP_PX / 2) @ _turn(rng.uniform(0, 2 * np.pi))[0] > rng.uniform(15, 70)
        pixels[beyond], hidden, unseen = 0, hidden | beyond, unseen | beyond
    maps = _true_maps(scene, to_scene, _shares(~unseen))
    maps[..., HIDDEN] = _shares(hidden)
    return _develop(rng, pixels), maps


def _shares(mask: np.ndarray) -> np.ndarray:
    return cv2.resize(mask.astype(np.float32), _PLACES.shape[:2], interpolation=cv2.INTER_AREA)


def _turn(radians: float) -> np.ndarray:
    return np.array([(np.cos(radians), -np.sin(radians)), (np.sin(radians), np.cos(radians))], np.float32)


def _random_view(rng: np.random.Generator, scene: GridScene) -> np.ndarray:
    """The homography from a crop to the scene. Many are straightened, as the second look at a tray is."""
    cell_px = scene.pitch_px.mean()
    if 25 < cell_px < 36 and rng.random() < 0.7:
        linear = np.diag(scene.pitch_px / PITCH_PX) @ (np.eye(2) + rng.normal(0, 0.025, (2, 2)))
        linear, tilt = linear @ _turn(np.pi / 2 * rng.integers(4)), 0.0002
    else:
        turn = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else np.pi / 2 * rng.integers(4)
        linear = rng.uniform(1.3, 1.9) * _turn(turn) @ (np.eye(2) + rng.normal(0, 0.06, (2, 2)))
        tilt = 0.0008
    view, centred = np.eye(3), np.eye(3)
    view[:2, :2], view[2, :2], centred[:2, 2] = (
        linear * (rng.choice([-1, 1]), 1),
        rng.normal(0, tilt, 2),
        -CROP_PX / 2,
    )
    view[:2] += np.outer(SIDE_PX / 2 + rng.uniform(-32, 32, 2), view[2])
    return view @ centred


def _random_frame(rng: np.random.Generator, scene: GridScene) -> tuple[list[float], list[float]]:
    """The part of the scene that is in the photo. Its sides often run close to a tray's, or to a wall."""
    low, high = [0.5, 0.5], [SIDE_PX - 0.5] * 2
    if scene.trays and rng.random() < 0.5:
        tray = scene.trays[0]
        for axis, lines in enumerate((tray.xs, tray.ys)):
            for sign, limits in ((-1, low), (1, high)):
                inner = lines[abs(lines - SIDE_PX / 2 - 50 * sign).argsort()[:3]]
                line = lines[0 if sign < 0 else -1] if rng.random() < 0.6 else rng.choice(inner)
                place = line + sign * scene.pitch_px[axis] * (0.62 + rng.normal(0, 0.17))
                if rng.random() < 0.7 and 10 < sign * (place - SIDE_PX / 2) < SIDE_PX / 2 - 1:
                    limits[axis] = float(place)
    return low, high


def _lay_cover(
    rng: np.random.Generator, pixels: np.ndarray, x: np.ndarray, y: np.ndarray, cell_px: float
) -> np.ndarray:
    """Draw a bar, a lid or a machine's hood over the scene, and return where it lies."""
    way = _turn(rng.uniform(0, 2 * np.pi) if rng.random() < 0.2 else np.pi / 2 * rng.integers(4))[0]
    depth = ((x - SIDE_PX / 2) * way[0] + (y - SIDE_PX / 2) * way[1] - rng.uniform(-20, 65)) / cell_px
    cover = (depth > 0) & (depth < (rng.uniform(0.8, 2.4) if rng.random() < 0.4 else np.inf))
    colour = any_colour(rng) * 255 if rng.random() < 0.5 else pixels.mean(axis=(0, 1)) * rng.uniform(0.6, 1.4)
    ridges = np.interp(depth, np.arange(0, 4, 0.25), rng.normal(1, 0.25 * rng.random() ** 2, 16))
    shadow = 1 - 0.5 * rng.random() ** 2 * (1 - abs(depth) / 0.3).clip(0)
    pixels[:] = np.where(cover[..., None], ridges[..., None] * colour, shadow[..., None] * pixels).clip(
        0, 255
    )
    return cover


def _relight(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    shape = pixels.shape[:2]
    light = np.exp(0.45 * rng.random() ** 2 * blotches(rng, shape, rng.uniform(40, 130)))
    if rng.random() < 0.12:  # The hard shadow of a frame or a person.
        light *= 1 - rng.uniform(0.2, 0.65) * (8 * blotches(rng, shape, 70)).clip(0, 1)
    exposure = rng.lognormal(0, 0.25) if rng.random() < 0.8 else rng.uniform(0.2, 0.7)
    if rng.random() < 0.5:  # The camera brightens a dark scene.
        exposure *= np.clip(90 / (cv2.mean(pixels)[1] + 1), 1, 3)
    saturation = 0 if rng.random() < 0.15 else rng.uniform(0.5, 1.3)
    colours = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.55, 0.15])
    colours *= exposure * rng.lognormal(0, rng.choice([0.05, 0.1, 0.25]) * (saturation > 0), (3, 1))
    lit = cv2.transform(pixels.astype(np.float32), colours) * cv2.merge([light] * 3)
    if rng.random() < 0.3:  # Glare and haze.
        haze = rng.uniform(0, 55) * (rng.random() * blotches(rng, shape, 80) + rng.random()).clip(0)
        lit += cv2.merge([haze] * 3)
    tones = 255 * np.linspace(0, 1, 256) ** rng.lognormal(0, 0.22)
    return cv2.LUT(cv2.convertScaleAbs(lit), tones.astype(np.uint8))


def _develop(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    draw = rng.random()
    if draw < 0.2:
        pixels = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.5, 1.1))
    elif draw < 0.45:
        amount = rng.uniform(0.3, 1.5)
        pixels = cv2.addWeighted(pixels, 1 + amount, cv2.blur(pixels, (3, 3)), -amount, 0)
    if rng.random() < 0.4:
        grain = 5 * rng.random() ** 2 * rng.standard_normal(pixels.shape[:2], np.float32)
        pixels = cv2.add(pixels, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
    return pixels


def _true_maps(scene: GridScene, to_scene: np.ndarray, in_view: np.ndarray) -> np.ndarray:
    maps = np.zeros((_MAP_SIDE, _MAP_SIDE, CHANNELS), np.float32)
    if not scene.trays:
        return maps
    places = cv2.perspectiveTransform(_PLACES, to_scene)
    x, y = cv2.split(places)
    outside_px = np.array([tray.outside_px(x, y, scene.pitch_px) for tray in scene.trays])
    centres, owner = np.zeros_like(places), outside_px.argmin(axis=0)
    for number, tray in enumerate(scene.trays):
        own = owner == number
        centres[own] = np.column_stack([tray.xs[nearest(tray.xs, x[own])], tray.ys[nearest(tray.ys, y[own])]])
    outside = outside_px.min(axis=0) / scene.pitch_px.mean()
    from_centre = (places - centres) / scene.pitch_px
    maps[..., CELL] = (0.5 - 6 * outside).clip(0, 1) * in_view
    maps[..., CENTRE] = np.exp(-(from_centre**2).sum(axis=2) / (2 * 0.2**2)) * in_view
    # A wall at the very frame is marked too, so the network weighs what shows of a rim or a next cell.
    maps[..., END] = (1.75 - abs(outside) / 0.16).clip(0, 1) * cv2.dilate(in_view, np.ones((5, 5)))

    to_crop = np.linalg.inv(to_scene)
    maps[..., OFFSET] = (cv2.perspectiveTransform(centres, to_crop) - _PLACES) / PITCH_PX
    start, *ends = project(to_crop, SIDE_PX / 2 + np.vstack([(0, 0), np.diag(scene.pitch_px)]))
    maps[..., LOG_PITCH] = np.log(np.linalg.norm(ends - start, axis=1) / PITCH_PX).mean()
    return maps
