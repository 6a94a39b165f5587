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
    channels = colours.shape[-1]
    logs = cv2.log(np.maximum(colours, 0, dtype=np.float32).reshape(1, -1, channels) + np.float32(floor))
    return (logs if channels == 1 else cv2.transform(logs, _OPPONENTS)).reshape(colours.shape)


def describe(looks: Looks, floor: float) -> np.ndarray:
    """(n, features). `floor` is added to every level before its logarithm, to keep noise out of hues."""
    count = len(looks.masks)
    inner = shrink(looks.masks, 2)  # the edge is mixed with the belt
    thin = inner.sum((1, 2)) < 12
    inner[thin] = looks.masks[thin]
    x, y, tips, shape = _shape(looks)
    inside = inner.reshape(count, 1, -1).astype(np.float32)
    marks = opponent_logs(looks.pictures, floor).reshape(count, SIDE_PX**2, -1).mT.copy()
    shares = _shares(inside)
    means = _sums(marks, shares)
    marks -= means
    marks *= inside
    features = shape, means, _quantiles(marks, inside), _pattern(marks, shares, x, y, tips)
    return np.hstack([part.reshape(count, -1) for part in (*features, _texture(marks, inside, x**2 + y**2))])


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-6)


def _sums(planes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(n, planes, weights), from two (n, any, pixels). For so few, a matrix product is far slower."""
    return np.vecdot(planes[:, :, None], weights[:, None])


def _bell(squares: np.ndarray, width: float) -> np.ndarray:
    """It stops short of the tiniest numbers, with which processors are very slow."""
    return cv2.exp((squares[:, 0] / -width).clip(-40, 0))[:, None]


def _shape(looks: Looks) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each pixel's x and y, where the kernel is stretched to the unit disc; which way its tip points there,
    as a complex number; and its size, slenderness, and how far its outline is from an ellipse."""
    mask = looks.masks.reshape(len(looks.masks), -1).astype(np.float32)
    area, shares = mask.sum(1) + 1, _shares(mask)
    x, y = (along - np.vecdot(shares, along)[:, None] for along in (_X, _Y))
    half_length, half_width = (2 * np.sqrt(np.vecdot(shares, along**2) + 0.1) for along in (x, y))
    x, y = x / half_length[:, None], y / half_width[:, None]
    places = x + 1j * y
    power, lobes = shares * places * places, []
    tips = np.vecdot(places, power)  # it conjugates the first
    for _ in range(4):
        power *= places
        lobes.append(power.sum(1))
    stretch = looks.lengths_px / LENGTH_PX
    rim = area - shrink(looks.masks, 1).sum((1, 2))
    sizes = half_length * stretch, half_width * stretch, half_length / half_width, rim / np.sqrt(area)
    unlike_ellipse = np.maximum(1 - area / (np.pi * half_length * half_width), 0), *np.abs([tips, *lobes])
    return x[:, None], y[:, None], tips, np.array([*np.log(sizes), *np.sqrt(unlike_ellipse), lobes[1].real]).T


def _quantiles(marks: np.ndarray, inside: np.ndarray) -> np.ndarray:
    ordered = marks + 99 * (1 - inside)
    ordered.sort()
    return np.take_along_axis(ordered, (inside.sum(2, keepdims=True) * _QUANTILES).astype(int), axis=2)


def _pattern(
    marks: np.ndarray, shares: np.ndarray, x: np.ndarray, y: np.ndarray, tips: np.ndarray
) -> np.ndarray:
    """Where each colour lies: in the middle, in a ring, along the axis, at one end, or towards the tip."""
    x2, y2, weighted = x**2, y**2, marks * shares
    zones = _bell(x2 + y2, 0.08), _bell((x2 + y2 - 0.3) ** 2, 0.02), _bell(y2, 0.05)
    in_zones = [np.vecdot(weighted, zone) / np.maximum(np.vecdot(shares, zone), 1e-6) for zone in zones]
    ends = np.vecdot(weighted, x) + 1j * np.vecdot(weighted, y)
    sides = np.vecdot(weighted, x2 - y2) + 2j * np.vecdot(weighted, x * y)
    to_tip = (ends * (tips.conj() / (np.abs(tips) + 0.02))[:, None]).real
    together = _sums(weighted, marks)
    spreads = np.sqrt(np.diagonal(together, axis1=1, axis2=2)) + _LEAST_TEXTURE
    alike = (together / (spreads[:, None] * spreads[..., None]))[:, ~np.tri(marks.shape[1], dtype=bool)]
    placed = np.dstack([*in_zones, np.abs(ends), to_tip, sides.real, np.abs(sides), np.log(spreads)])
    return np.hstack([placed.reshape(len(marks), -1), alike])


def _texture(marks: np.ndarray, inside: np.ndarray, radii2: np.ndarray) -> np.ndarray:
    """How strong fine and coarse detail is, all over and in the middle, and the strongest spots."""

    def blurred(planes: np.ndarray, side: int) -> np.ndarray:
        return cv2.blur(planes.reshape(-1, SIDE_PX), (side, side)).reshape(planes.shape)

    near, far = (blurred(marks, side) * (inside / blurred(inside, side).clip(1e-3, 1)) for side in (3, 7))
    shares = _shares(np.hstack([inside, inside * _bell(radii2, 0.15)]))
    fine, coarse = marks - near, near - far
    strengths = [np.sqrt(_sums(band**2, shares)) for band in (fine, coarse)]
    return np.log(np.dstack([*strengths, coarse.max(2), -coarse.min(2)]) + _LEAST_TEXTURE)
