"""The simulated camera's picture of the belt: mono, 8 bits, running to the right."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from seedsight.simulation.render.seeds import overlap, random_look, render_seed
from seedsight.simulation.rig.feeder import SHAPES, FedKernel
from seedsight.sorting.rig import Rig, Simulation

PLAIN_LEVEL = 26.0
BELT_LEVEL = 6.0
KERNEL_MM = (9.0, 12.5)
SHAPE_SETS = 8
"""Lots whose seeds differ by a multiple of this share their shapes, which are slow to draw."""
_CHAFF_PER_MM = 0.05
_NOISE_SLACK_PX = 64


@dataclass(frozen=True)
class Shape:
    alpha: np.ndarray
    body: np.ndarray
    spot: np.ndarray
    """How a marker's light is spread when it faces up. Like `body`, it averages 1 over the kernel."""
    extent_mm: float
    """Along the belt."""


@dataclass(frozen=True)
class Lighting:
    lamp: float = 1.0
    """Scales all light."""
    excitation: float = 1.0
    """Scales all that the fill light does not give: the markers' glow, and part of a kernel's own."""
    stray: float = 0.0
    """Camera units added everywhere."""
    lane: int | None = None
    """The only lane in which `lamp` and `excitation` apply."""


@lru_cache(maxsize=4)
def kernel_shapes(px_per_mm: float, seed: int) -> tuple[Shape, ...]:
    rng, shapes = np.random.default_rng(seed), []
    for _ in range(SHAPES):
        sprite = render_seed(rng, random_look(rng, maize=True), rng.uniform(*KERNEL_MM) * px_per_mm)
        side, body = len(sprite.alpha), sprite.colour.max(2) + 0.15
        offsets = np.mgrid[:side, :side] / side - rng.uniform(0.35, 0.65, (2, 1, 1))
        spot = body * (0.6 + np.exp(-(offsets**2).sum(0) / 0.04))
        body, spot = (
            (layer / np.average(layer, weights=sprite.alpha)).astype(np.float32) for layer in (body, spot)
        )
        shapes.append(Shape(sprite.alpha, body, spot, float((sprite.alpha.max(0) > 0.5).sum() / px_per_mm)))
    return tuple(shapes)


class BeltRenderer:
    """Paints a stretch of belt once, and cuts each frame from it."""

    def __init__(self, rig: Rig, lot: Simulation) -> None:
        self._px_per_mm, self._rng = lot.px_per_mm, np.random.default_rng([lot.seed, 1])
        self._blur_px = round(lot.speed_mm_s * lot.px_per_mm * (rig.camera.exposure_us or 0) / 1e6)
        self.shapes = kernel_shapes(lot.px_per_mm, lot.seed % SHAPE_SETS)
        self.width = round((lot.view_mm or rig.belt.view_mm) * lot.px_per_mm)
        self.height = round(rig.belt.lanes * lot.lane_mm * lot.px_per_mm)
        y, x = np.mgrid[-1 : 1 : self.height * 1j, -1 : 1 : self.width * 1j].astype(np.float32)
        self._shading = 1 - 0.2 * x**2 - 0.1 * y**2 + 0.03 * x
        slack = _NOISE_SLACK_PX
        self._noise = 1.2 * self._rng.standard_normal((self.height + slack, self.width + slack), np.float32)
        self._noise_step = 0
        self._canvas = np.empty((self.height, 2 * self.width), np.float32)
        self._canvas_travel_px, self._canvas_excitation = -1, (1.0, Lighting.lane)
        self._fill_share, self._lanes = lot.fill_share, rig.belt.lanes
        self._rolling: list[FedKernel] = []
        self._chaff: list[tuple[float, int, int, float]] = []
        self._chaff_to_mm = 0.0

    def render(self, kernels: Iterable[FedKernel], travel_mm: float, lighting: Lighting) -> np.ndarray:
        """`kernels` must hold all that enter the view within one more view of travel."""
        travel_px = round(travel_mm * self._px_per_mm)
        excitation = round(lighting.excitation * 25) / 25, lighting.lane
        if travel_px > self._canvas_travel_px or excitation != self._canvas_excitation:
            self._canvas_travel_px, self._canvas_excitation = travel_px + self.width, excitation
            self._paint(kernels)
        left = self._canvas_travel_px - travel_px
        light = self._canvas[:, left : left + self.width]
        x_mm = [(travel_mm - kernel.place_mm) / (1 + kernel.roll) for kernel in self._rolling]
        if x_mm:
            light = light.copy()
            for kernel, x in zip(self._rolling, x_mm, strict=True):
                self._lay(light, kernel, x * self._px_per_mm)
        self._noise_step = (self._noise_step + 1237) % _NOISE_SLACK_PX**2
        down, along = divmod(self._noise_step, _NOISE_SLACK_PX)
        noise = self._noise[down : down + self.height, along : along + self.width]
        lit = cv2.multiply(light, self._shading)
        if lighting.lamp != 1:
            (np.array_split(lit, self._lanes)[lighting.lane - 1] if lighting.lane else lit)[:] *= (
                lighting.lamp
            )
        return cv2.addWeighted(lit, 1, noise, 1, lighting.stray, dtype=cv2.CV_8U)

    def _paint(self, kernels: Iterable[FedKernel]) -> None:
        canvas, origin_px = self._canvas, self._canvas_travel_px
        canvas[:] = BELT_LEVEL
        self._scatter_chaff(origin_px / self._px_per_mm)
        for place_mm, y, radius, level in self._chaff:
            cv2.circle(canvas, (origin_px - round(place_mm * self._px_per_mm), y), radius, level, -1)
        self._rolling = []
        for kernel in kernels:
            if kernel.roll:
                self._rolling.append(kernel)
            else:
                self._lay(canvas, kernel, origin_px - round(kernel.place_mm * self._px_per_mm))
        if self._blur_px > 1:
            cv2.blur(canvas, (self._blur_px | 1, 1), canvas)

    def _scatter_chaff(self, to_mm: float) -> None:
        rng, gone_mm = self._rng, to_mm - 2 * self.width / self._px_per_mm
        self._chaff = [speck for speck in self._chaff if speck[0] > gone_mm]
        while self._chaff_to_mm < to_mm:
            self._chaff_to_mm += rng.exponential(1 / _CHAFF_PER_MM)
            radius = round(rng.uniform(0.2, 0.9) * self._px_per_mm)
            self._chaff.append(
                (self._chaff_to_mm, int(rng.integers(self.height)), radius, rng.uniform(12, 45))
            )

    def _lay(self, canvas: np.ndarray, kernel: FedKernel, x_px: float) -> None:
        shape = self.shapes[kernel.shape]
        where, part = overlap(canvas, len(shape.alpha), x_px, kernel.across_mm * self._px_per_mm)
        patch = canvas[where]
        if patch.size:
            excitation, lane = self._canvas_excitation
            excitation = excitation if lane in (None, kernel.lane) else 1
            lit_share = self._fill_share + (1 - self._fill_share) * excitation
            light = PLAIN_LEVEL * kernel.brightness * lit_share * shape.body
            if kernel.marker:
                glow = shape.body if kernel.face_down else shape.spot
                light += PLAIN_LEVEL * kernel.marker * excitation * glow
            patch += (light[part] - patch) * shape.alpha[part]
