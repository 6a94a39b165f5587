"""Laying a file's labels on the upright photo: turned, scaled and clipped, or refused."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from seedsight.errors import InputError
from seedsight.labels.formats.annotation import MAX_OVERHANG, Annotation
from seedsight.media.depth import to_8bit
from seedsight.media.photos import PhotoSize, read_photo_size, read_reduced_photo

TURNED = "with labels drawn before the EXIF rotation; they were turned to match"
UNSURE = "with an EXIF rotation; the labels fit either way and were not turned, so check them"
SCALED = "resized since labelling, with the labels scaled to match"
JOINED = "with grouped shapes; those of one class and group were read as one object"


@dataclass(frozen=True)
class PlacedLabels:
    path: Path
    boxes: np.ndarray
    names: list[str]
    remarks: list[str]
    """What had to be done, as the end of a sentence that starts "3 photos"."""
    left_out: list[str]


def place_on_photo(annotation: Annotation, photo: Path) -> PlacedLabels:
    """Return the objects that mark a seed. A point among boxes gets their usual size."""
    boxes, remarks = _upright_boxes(annotation, photo)
    remarks += [JOINED] * annotation.joined
    keep, points = (boxes[:, 2:] > 0).all(1), ~boxes[:, 2:].any(1)
    if annotation.may_hold_points and keep.any():
        boxes[points, 2:] = np.median(boxes[keep, 2:], axis=0)
    if annotation.may_hold_points or points.all():
        keep |= points
    names = [annotation.names[index] for index in np.flatnonzero(keep)]
    left_out = annotation.left_out + ["boxes without width or height"] * int(np.sum(~keep))
    return PlacedLabels(photo, boxes[keep], names, remarks, left_out)


def _upright_boxes(annotation: Annotation, photo: Path) -> tuple[np.ndarray, list[str]]:
    size = read_photo_size(photo)
    upright = np.array([size.width, size.height] * 2, float)
    stored = upright[::-1] if size.orientation >= 5 else upright
    corners = np.reshape(annotation.corners, (-1, 4)).astype(float)
    options = {False: _as_shares(annotation, corners, upright)}
    if size.orientation != 1 and len(corners):
        options[True] = _as_shares(annotation, corners, stored)
    fitting = {turned: shares for turned, shares in options.items() if shares is not None}
    if not fitting:
        raise InputError(
            f"{annotation.file}: drawn on a photo of {annotation.size[0]:g}x{annotation.size[1]:g} pixels, "
            f"but {photo.name} is {size.width}x{size.height}"
        )
    inside = {turned: shares for turned, shares in fitting.items() if not _far_outside(shares).any()}
    if not inside:
        place = annotation.places[int(_far_outside(next(iter(fitting.values()))).argmax())]
        raise InputError(f"{annotation.file}: {place} lies outside the photo of {size.width}x{size.height}")
    if True in inside:
        inside[True] = _turn_upright(inside[True], size.orientation)
    turned = next(iter(inside)) if len(inside) == 1 else _fits_better_turned(photo, size, inside)
    remarks = [UNSURE] if turned is None else [TURNED] * turned
    if annotation.size[0] and sorted(annotation.size) != sorted(upright[:2]):
        remarks.append(SCALED)
    corners = inside[bool(turned)].clip(0, 1) * upright
    return np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]]), remarks


def _as_shares(annotation: Annotation, corners: np.ndarray, sides: np.ndarray) -> np.ndarray | None:
    """Return the corners from 0 to 1, or None if they were drawn on a photo of another shape."""
    width, height = annotation.size
    if annotation.normalised:
        return corners
    if not width:
        return corners / sides
    same_shape = abs(width / height * sides[1] / sides[0] - 1) < 0.01
    return corners / [width, height, width, height] if same_shape or not len(corners) else None


def _far_outside(shares: np.ndarray) -> np.ndarray:
    """Allow rounding, and seeds that are cut by the edge."""
    overhang, gap = (
        np.maximum(-shares[:, :2], shares[:, 2:] - 1),
        np.maximum(-shares[:, 2:], shares[:, :2] - 1),
    )
    return ((overhang > MAX_OVERHANG + 1e-6) | (gap > 0.01 + 1e-6)).any(1)


def _turn_upright(shares: np.ndarray, orientation: int) -> np.ndarray:
    points = shares.reshape(-1, 2, 2)
    if orientation >= 5:
        points = points[..., ::-1]
    points = np.where([orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)], 1 - points, points)
    return np.sort(points, axis=1).reshape(-1, 4)


def _fits_better_turned(photo: Path, size: PhotoSize, options: dict[bool, np.ndarray]) -> bool | None:
    """Where the file cannot tell, see which way the boxes land on things. None if neither clearly does."""
    seed_px = np.median(options[False][:, 2:] - options[False][:, :2]) * min(size.width, size.height)
    wanted_px = 8 * min(size.width, size.height) / seed_px if seed_px else 500
    pixels, _ = read_reduced_photo(photo, int(min(wanted_px, 2000)))
    sums = cv2.integral(to_8bit(pixels), sdepth=cv2.CV_64F)
    as_drawn, turned = (_standing_out(sums, options[way]) + 1 for way in (False, True))
    return None if max(as_drawn, turned) < 1.5 * min(as_drawn, turned) else turned > as_drawn


def _standing_out(sums: np.ndarray, shares: np.ndarray) -> float:
    """Return how much, in grey levels, the boxes' middles differ from their surroundings in the same way."""
    sides = np.array(sums.shape[1::-1]) - 1
    centres = (shares[:, :2] + shares[:, 2:]) / 2 * sides
    sizes = (shares[:, 2:] - shares[:, :2]) * sides
    sizes = np.where(sizes > 0, sizes, sides.min() / 25)

    def mean_within(reach: float) -> np.ndarray:
        left, top = np.clip(centres - reach * sizes, 0, sides - 1).astype(int).T
        right, bottom = np.clip(centres + reach * sizes + 1, 1, sides).astype(int).T
        total = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        return total / ((right - left) * (bottom - top))[:, None]

    return float(np.linalg.norm((mean_within(0.25) - mean_within(0.8)).mean(0)))
