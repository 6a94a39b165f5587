"""A seed's outline as a few numbers that a network can learn.

Three numbers give the ellipse that has the outline's second moments. The rest are the waves in the
outline's radius once that ellipse is stretched to a circle, so slender seeds keep their tips.
"""

import numpy as np

POINTS = 32
WAVES = 6
SHAPE_NUMBERS = 3 + 1 + 2 * WAVES
HALF_TURN_SIGNS = np.float32(-1) ** np.r_[0, 0, 0, 0 : WAVES + 1, 1 : WAVES + 1]
"""Turning an outline upside down changes the sign of its odd waves."""
_ANGLES = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def areas_px2(outlines: np.ndarray) -> np.ndarray:
    """Return the area inside each of (n, points, 2) outlines."""
    return np.abs(_wedges(outlines).sum(axis=1)) / 2


def boxes_round(outlines: np.ndarray) -> np.ndarray:
    """Return (n, 4) upright boxes: centre x, centre y, width and height."""
    low, high = outlines.min(axis=1), outlines.max(axis=1)
    return np.hstack([(low + high) / 2, high - low])


def encode_outlines(outlines: np.ndarray, size_px: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre and the shape numbers of each outline. A disc of area `size_px` squared is all 0."""
    here = outlines - outlines[:, :1]
    ahead, wedges = np.roll(here, -1, axis=1), _wedges(here)
    shares = wedges / wedges.sum(axis=1, keepdims=True)
    centres = np.einsum("nk,nki->ni", shares, here + ahead) / 3
    moments = sum(np.einsum("nk,nki,nkj->nij", shares, one, one) for one in (here, ahead, here + ahead)) / 12
    variances, axes = np.linalg.eigh(moments - centres[:, None] * centres[:, :, None])
    log_radii = np.log(4 * np.pi * variances.clip(0.05) / size_px**2) / 2
    (xx, xy), (_, yy) = np.einsum("nik,nk,njk->ijn", axes, log_radii, axes)
    ellipses = np.column_stack([xx + yy, xx - yy, 2 * xy]) / 2

    x, y = np.einsum("nij,nkj->ink", np.linalg.inv(radii_px(ellipses, size_px)), here - centres[:, None])
    points = x + 1j * y
    turns = np.abs(np.angle(np.roll(points, -1, axis=1) * np.roll(points, 1, axis=1).conj()))
    excess = (np.abs(points) - 1) * turns / turns.sum(axis=1, keepdims=True)
    waves = np.einsum("nk,nkw->nw", excess, _waves(np.angle(points))) * np.r_[1, [2] * 2 * WAVES]
    return centres + outlines[:, 0], np.hstack([ellipses, waves])


def decode_outlines(centres: np.ndarray, shapes: np.ndarray, size_px: float) -> np.ndarray:
    """Return (n, POINTS, 2) outlines from what `encode_outlines` gives."""
    on_circle = (1 + shapes[:, 3:] @ _waves(_ANGLES).T).clip(0.1)[..., None] * CIRCLE
    return centres[:, None] + on_circle @ radii_px(shapes, size_px)


def radii_px(shapes: np.ndarray, size_px: float) -> np.ndarray:
    """Return the symmetric (n, 2, 2) matrices that stretch a unit circle to each shape's ellipse."""
    log_size, level, diagonal = shapes[:, :3].T.astype(float)
    stretch = np.hypot(level, diagonal) + 1e-9
    direction = np.array([[level, diagonal], [diagonal, -level]]) / stretch
    matrices = np.eye(2)[..., None] * np.cosh(stretch) + direction * np.sinh(stretch)
    return np.moveaxis(matrices * np.exp(log_size) * size_px / np.sqrt(np.pi), -1, 0)


def _wedges(outlines: np.ndarray) -> np.ndarray:
    """Twice the signed area of the triangle from the origin to each side."""
    ahead = np.roll(outlines, -1, axis=1)
    return outlines[..., 0] * ahead[..., 1] - outlines[..., 1] * ahead[..., 0]


def _waves(angles: np.ndarray) -> np.ndarray:
    phases = (angles[..., None] * np.arange(WAVES + 1)).astype(np.float32)  # whose sines are far quicker
    return np.concatenate([np.cos(phases), np.sin(phases[..., 1:])], axis=-1)
