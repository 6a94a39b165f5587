"""How each kernel looks: a small picture of it, and numbers for its shape, colour, pattern and texture.

None of the numbers depends on how the kernel is turned, and none is made for one crop or one defect.
A rig's `[appearance]` holds a weight for each, so a change here needs a new rig format.
"""

from typing import NamedTuple

import cv2
import numpy as np

SIDE_PX = 32
LENGTH_PX = 26
"""Every kernel is pictured at this length, lying along the rows."""
SIZE_FEATURES = 2
"""The first features are a length and a width. No other depends on the kernel's size."""
SHAPE_FEATURES = 11
"""These come first, and then the mean of each channel."""
_Y, _X = np.mgrid[:SIDE_PX, :SIDE_PX].reshape(2, -1).astype(np.float32)
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32)
_QUANTILES = np.array([0.03, 0.2, 0.5, 0.8, 0.97])
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_LEAST_TEXTURE = 0.004


class Looks(NamedTuple):
    """Of n objects. Colours are in camera units, corrected for shading and lamp."""

    pictures: np.ndarray
    """(n, SIDE_PX, SIDE_PX, channels)."""
    masks: np.ndarray
    """(n, SIDE_PX, SIDE_PX): 1 on the object, else 0."""
    lengths_px: np.ndarray
    means: np.ndarray
    class_scores: np.ndarray
    """(n, classes): for a rig that sorts by a model, its surest find of each class on the object, or 0."""

    def lit(self, gains: np.ndarray) -> "Looks":
        """The same objects under another light. `gains` is (n, channels), or can be broadcast to that."""
        gains = np.broadcast_to(gains, self.means.shape).astype(np.float32)
        return self._replace(pictures=self.pictures * gains[:, None, None], means=self.means * gains)

    def take(self, rows: np.ndarray | slice) -> "Looks":
        return Looks(*(field[rows] for field in self))


def upright_pictures(
    pixels: np.ndarray, centres: np.ndarray, lengths: np.ndarray, angles: np.ndarray, interpolation: int
) -> np.ndarray:
    """Cut out each object, turned and scaled to the standard picture. Sizes are in these pixels."""
    cos, sin = (lengths / LENGTH_PX * turn(angles) for turn in (np.cos, np.sin))
    middle, (x, y) = (SIDE_PX - 1) / 2, centres.T - 0.5
    warps = np.array([cos, -sin, x - middle * (cos - sin), sin, cos, y - middle * (sin + cos)]).T
    flags, side = interpolation | cv2.WARP_INVERSE_MAP, (SIDE_PX, SIDE_PX)
    return np.array(
        [
            cv2.warpAffine(pixels, warp, side, flags=flags, borderMode=cv2.BORDER_REPLICATE)
            for warp in warps.reshape(-1, 2, 3)
        ]
    )


def shrink(masks: np.ndarray, by_px: int) -> np.ndarray:
    """Take this much off every mask's edge, or add to it if negative."""
    change = cv2.erode if by_px > 0 else cv2.dilate
    return change(masks.reshape(-1, SIDE_PX), _CROSS, iterations=abs(by_px)).reshape(masks.shape)


def opponent_logs(colours: np.ndarray, floor: float) -> np.ndarray:
    """Logarithms of brightness, and of two hues if the last axis has colours. Light only shifts them."""
    logs = np.log(np.maximum(colours, 0, dtype=np.float32) + np.float32(floor))
    return logs if colours.shape[-1] == 1 else logs @ _OPPONENTS.T


def describe(looks: Looks, floor: float) -> np.ndarray:
    """(n, features). `floor` is added to every level before its logarithm, to keep noise out of hues."""
    count = len(looks.masks)
    inner = shrink(looks.masks, 2)  # the edge is mixed with the belt
    thin = inner.sum((1, 2)) < 12
    inner[thin] = looks.masks[thin]
    places, tips, shape = _shape(looks)
    logs = opponent_logs(looks.pictures, floor).reshape(count, SIDE_PX**2, -1).transpose(0, 2, 1).copy()
    inside = inner.reshape(count, -1).astype(np.float32)
    means = logs @ _shares(inside)[..., None]
    marks = (logs - means) * inside[:, None]
    features = shape, means, _quantiles(marks, inside), _pattern(marks, inside, places, tips)
    return np.hstack([part.reshape(count, -1) for part in (*features, _texture(marks, inside, places))])


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-6)


def _shape(looks: Looks) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pixel's place as a complex number, where the kernel is stretched to the unit disc; which way its
    tip points there; and its size, slenderness, and how far its outline is from an ellipse."""
    mask = looks.masks.reshape(len(looks.masks), -1).astype(np.float32)
    area, shares = mask.sum(1) + 1, _shares(mask)
    x, y = (along - (shares @ along)[:, None] for along in (_X, _Y))
    half_length, half_width = (2 * np.sqrt((shares * along**2).sum(1) + 0.1) for along in (x, y))
    places = x / half_length[:, None] + 1j * (y / half_width[:, None])
    radii2 = places.real**2 + places.imag**2
    tips, power, lobes = (shares * places * radii2).sum(1), shares * places * places, []
    for _ in range(4):
        power = power * places
        lobes.append(power.sum(1))
    stretch = looks.lengths_px / LENGTH_PX
    rim = area - shrink(looks.masks, 1).sum((1, 2))
    sizes = half_length * stretch, half_width * stretch, half_length / half_width, rim / np.sqrt(area)
    unlike_ellipse = np.maximum(1 - area / (np.pi * half_length * half_width), 0), *np.abs([tips, *lobes])
    return places, tips, np.array([*np.log(sizes), *np.sqrt(unlike_ellipse), lobes[1].real]).T


def _quantiles(marks: np.ndarray, inside: np.ndarray) -> np.ndarray:
    ordered = np.sort(marks + 99 * (1 - inside[:, None]))
    ranks = (inside.sum(1)[:, None, None] * _QUANTILES).astype(int)
    return np.take_along_axis(ordered, ranks, axis=2)


def _pattern(marks: np.ndarray, inside: np.ndarray, places: np.ndarray, tips: np.ndarray) -> np.ndarray:
    """Where each colour lies: in the middle, in a ring, along the axis, at one end, or towards the tip."""
    x, y = places.real, places.imag
    radii2 = x**2 + y**2
    zones = np.exp(-np.stack([radii2 / 0.08, (radii2 - 0.3) ** 2 / 0.02, y**2 / 0.05], axis=1))
    shares = _shares(inside)[:, None]
    waves = np.stack([x, y, x**2 - y**2, 2 * x * y], axis=1) * shares
    sums = marks @ np.concatenate([_shares(zones * shares), waves], axis=1).transpose(0, 2, 1)
    ends, sides = sums[..., 3] + 1j * sums[..., 4], sums[..., 5] + 1j * sums[..., 6]
    to_tip = (ends * (tips.conj() / (np.abs(tips) + 0.02))[:, None]).real
    together = (marks * shares) @ marks.transpose(0, 2, 1)
    spreads = np.sqrt(np.diagonal(together, axis1=1, axis2=2)) + _LEAST_TEXTURE
    first, second = np.triu_indices(marks.shape[1], 1)
    alike = together[:, first, second] / (spreads[:, first] * spreads[:, second])
    placed = np.dstack([sums[..., :3], np.abs(ends), to_tip, sides.real, np.abs(sides), np.log(spreads)])
    return np.hstack([placed.reshape(len(marks), -1), alike])


def _texture(marks: np.ndarray, inside: np.ndarray, places: np.ndarray) -> np.ndarray:
    """How strong fine and coarse detail is, all over and in the middle, and the strongest spots."""

    def blurred(planes: np.ndarray, side: int) -> np.ndarray:
        return cv2.blur(planes.reshape(-1, SIDE_PX), (side, side)).reshape(planes.shape)

    near, far = (
        blurred(marks, side) * (inside / np.maximum(blurred(inside, side), 1e-3))[:, None] for side in (3, 7)
    )
    middle = inside * np.exp(-(places.real**2 + places.imag**2) / 0.15)
    shares = _shares(np.stack([inside, middle], axis=1)).transpose(0, 2, 1)
    fine, coarse = marks - near, near - far
    strengths = [np.sqrt(band**2 @ shares) for band in (fine, coarse)]
    return np.log(np.dstack([*strengths, coarse.max(2), -coarse.min(2)]) + _LEAST_TEXTURE)
