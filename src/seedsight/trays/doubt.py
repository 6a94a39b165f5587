"""When a tray cannot be judged: a bad picture, a tray unlike the model's photos, or no sowing in view.

Each check gives plain sentences that say why and what to do, or None.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from seedsight.detection.detections import box_sizes_px
from seedsight.detection.model_file import ModelInfo
from seedsight.trays.cells import TrayResult

_DARKEST, _WHITEST, _BAD_CELLS = 16, 250, 0.15
"""In levels of 255: limits for a cell's brightest part and for its middle, and the share that may fail."""
_LEAST_CONTRAST = 0.3
"""The gap between a picture's darkest and brightest parts, as a share of the brightest."""
_MOST_BLUR_CELLS, _MOST_BLUR_SEEDS = 0.04, 0.2
_REBLUR_PX = 2
_MOST_UNSURE, _MOST_EMPTY = 0.2, 0.5
_LOOK_TOLERANCES = (0.35, 1.0, 0.8, 0.14, 0.14, 0.22, 0.22)
"""How far each of `tray_look`'s numbers may lie beyond those of the photos that a model was taught with."""
_CELLS_A_LOOK = 50
_GREY_LEVELS = 3


def picture_doubt(straight: np.ndarray, result: TrayResult) -> str | None:
    """Whether a straightened tray is too dark, washed out or blurred for what was found in it."""
    rows, columns = result.states.shape
    cell_px = len(straight) // rows
    grey = cv2.cvtColor(straight, cv2.COLOR_RGB2GRAY)
    cells = cv2.resize(cv2.blur(grey, (3, 3)), (24 * columns, 24 * rows)).reshape(rows, 24, columns, 24)
    if np.mean(cells.max(axis=(1, 3)) < _DARKEST) > _BAD_CELLS:
        return "The photo is too dark to judge. Add light or lengthen the exposure, and take it again."
    burnt_out = np.mean(cells[:, 6:18, :, 6:18] > _WHITEST, axis=(1, 3)) > 1 / 3
    # On white sponge the medium may burn out, so long as the crop stands dark against it.
    x, y = (result.grid.to_tray(result.boxes[:, :2]) * cell_px).clip(0, np.subtract(grey.shape[::-1], 1)).T
    dark_crop = len(x) and np.median(grey[y.astype(int), x.astype(int)]) < 0.75 * _WHITEST
    darkest, brightest = np.quantile(cells, (0.002, 0.998))
    if (burnt_out.mean() > _BAD_CELLS and not dark_crop) or brightest - darkest < _LEAST_CONTRAST * brightest:
        return "The photo is too washed out to judge. Shorten the exposure or clean the lens, and try again."
    most_blur = _MOST_BLUR_CELLS
    if len(result.boxes):
        most_blur = min(
            most_blur, _MOST_BLUR_SEEDS * np.median(box_sizes_px(result.boxes)) / result.grid.cell_px
        )
    if blur_px(grey) > most_blur * cell_px:
        return "The photo is too blurred to judge. Focus the camera, hold the tray still, and take it again."
    return None


def blur_px(grey: np.ndarray) -> float:
    """The standard deviation of a picture's blur, in the direction where it is worst.

    Blurring a sharp edge again flattens it much more than one that is blurred already (Zhuo and Sim, 2011).
    """
    top, left = (max(0, side - 400) // 2 for side in grey.shape)
    middle = cv2.GaussianBlur(grey[top : top + 400, left : left + 400].astype(np.float32), (0, 0), 1)

    def steepest(picture: np.ndarray) -> np.ndarray:
        across, down = (cv2.Sobel(picture, -1, *order)[::2, ::2] for order in ((1, 0), (0, 1)))
        slopes = np.abs([across, down, across + down, across - down]).reshape(4, -1)
        rank = int(0.99 * across.size)
        return np.partition(slopes, rank)[:, rank] + 1e-3  # several times as fast as `quantile`

    slopes = steepest(middle)
    ratio = (slopes / steepest(cv2.GaussianBlur(middle, (0, 0), _REBLUR_PX))).min()
    blur = np.sqrt(max(0, _REBLUR_PX**2 / max(ratio**2 - 1, 1e-3) - 1))
    # Movement leaves some edges sharp, but flattens those across its way far more than those along it.
    smear = (slopes / slopes[[1, 0, 3, 2]]).max()
    return float(max(blur, 1.5 * (smear - 1)))


def tray_look(cells: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Seven logs that describe a usual cell: its wall's brightness over its medium's, the medium's own,
    its colourfulness, and the red and the blue over the green of the medium and of the wall."""
    small = np.array([cv2.resize(cell, (8, 8), interpolation=cv2.INTER_AREA) for cell in cells])
    usual, steps = np.log(np.median(small, axis=0) + 8), np.abs(np.arange(8) - 3.5)
    ring = np.maximum(steps, steps[:, None])
    medium, wall = usual[ring == 1.5].mean(axis=0), usual[ring == 3.5].mean(axis=0)
    colourfulness = np.log(np.mean(np.ptp(small, axis=3) / (small.max(axis=3) + 8.0)) + 0.01)
    tints = [*medium[::2] - medium[1], *wall[::2] - wall[1]]
    return np.array([wall.mean() - medium.mean(), medium.mean(), colourfulness, *tints])


def look_range(cells: Sequence[np.ndarray]) -> tuple[tuple[float, float], ...]:
    """The lowest and the highest of each of `tray_look`'s numbers, over cells that come tray after tray."""
    runs = np.array_split(np.arange(len(cells)), max(1, len(cells) // _CELLS_A_LOOK))
    looks = np.round([tray_look([cells[index] for index in run]) for run in runs], 3)
    return tuple(zip(looks.min(axis=0).tolist(), looks.max(axis=0).tolist(), strict=True))


def look_doubt(info: ModelInfo, cells: np.ndarray) -> str | None:
    """Whether these cells, as the model sees them, are unlike those that it can judge."""
    if info.needs_colour and np.ptp(cells[:, ::8, ::8], axis=3).max() <= _GREY_LEVELS:
        return (
            "The photo is grey, and without colour this model can take grit for seed. "
            "Take a colour photo, check the cells by eye, or teach a model with grey photos."
        )
    if not info.look_range:
        return None
    look = tray_look(cells)
    if (np.abs(look - look.clip(*np.transpose(info.look_range))) <= _LOOK_TOLERANCES).all():
        return None
    return (
        "The tray, its medium or the light is unlike the photos that this model was taught with. "
        "Check the cells by eye, or teach the model with photos like this one."
    )


def sowing_doubt(result: TrayResult) -> str | None:
    """Whether so many cells are unsure or empty that the model may not know this crop."""
    advice = "Check the cells by eye, or teach a model with photos of this crop."
    unsure, bare = result.unsure.sum(), np.sum(result.unsure | (result.seeds == 0))
    if unsure > max(_MOST_UNSURE * result.states.size, 2):
        return f"The model is unsure of {unsure} of the {result.states.size} cells. {advice}"
    if bare > _MOST_EMPTY * result.states.size:
        return (
            f"No seed or plant is seen in {bare} of the {result.states.size} cells. "
            f"The tray may be unsown, or its seed covered or hard to see. {advice}"
        )
    return None
