"""The seeds found in one picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from seedsight.media import drawing
from seedsight.media.notebook import Columns, Tabular
from seedsight.media.photos import Photo, pixels_of

Pair = tuple[float, float]
_ONLY_STYLE = drawing.Style(drawing.BLUE_WEDGE.colour, "circle")  # most seeds are yellow or brown
_NOT_COUNTED_STYLE = drawing.Style(drawing.WHITE, "cross")


@dataclass(frozen=True)
class Detections(Tabular):
    """Seeds with their boxes and classes. As a table, it has a row for each seed."""

    boxes: np.ndarray
    """(n, 4): centre x, centre y, width, height, in pixels. The top left pixel spans 0 to 1."""
    scores: np.ndarray
    """(n,): confidence that a seed is there, 0 to 1."""
    class_ids: np.ndarray
    """(n,): indices into `classes`."""
    classes: tuple[str, ...]
    outlines: np.ndarray | None = None
    """(n, corners, 2): x and y round each seed, in pixels, if the model gives outlines."""

    def __post_init__(self) -> None:
        if self.boxes.shape != (len(self.scores), 4) or self.class_ids.shape != self.scores.shape:
            raise ValueError("boxes must be (n, 4), with n scores and n class ids")
        if self.outlines is not None and (self.outlines.ndim, *self.outlines.shape[::2]) != (3, len(self), 2):
            raise ValueError("outlines must be (n, corners, 2)")

    @classmethod
    def empty(cls, classes: tuple[str, ...] = ()) -> "Detections":
        return cls(np.empty((0, 4)), np.empty(0), np.empty(0, int), classes)

    @classmethod
    def joined(cls, parts: Sequence["Detections"]) -> "Detections":
        """Return the seeds of all these parts, which share their classes."""
        boxes, scores, class_ids = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("boxes", "scores", "class_ids")
        )
        outlines = [part.outlines for part in parts if part.outlines is not None]
        return cls(boxes, scores, class_ids, parts[0].classes, np.concatenate(outlines) if outlines else None)

    def moved(self, shift_px: Pair = (0, 0), scale: Pair = (1, 1)) -> "Detections":
        """Return the seeds shifted by (x, y), and then scaled about the origin."""
        boxes = np.add(self.boxes, (*shift_px, 0, 0)) * (*scale, *scale)
        outlines = None if self.outlines is None else (self.outlines + shift_px) * scale
        return Detections(boxes, self.scores, self.class_ids, self.classes, outlines)

    def in_view(self, pixels: np.ndarray) -> "Detections":
        """Return the seeds whose centres lie in a picture. As in labels, each box goes round what shows."""
        size = pixels.shape[1::-1]
        seeds = self[np.flatnonzero(((self.centres >= 0) & (self.centres < size)).all(axis=1))]
        corners = seeds.xyxy.reshape(-1, 2, 2).clip(0, size)
        return replace(seeds, boxes=np.hstack([corners.mean(axis=1), corners[:, 1] - corners[:, 0]]))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: np.ndarray | slice | int) -> "Detections":
        chosen = np.array([chosen]) if isinstance(chosen, int | np.integer) else chosen
        outlines = None if self.outlines is None else self.outlines[chosen]
        return Detections(
            self.boxes[chosen], self.scores[chosen], self.class_ids[chosen], self.classes, outlines
        )

    @property
    def centres(self) -> np.ndarray:
        return self.boxes[:, :2]

    @property
    def sizes_px(self) -> np.ndarray:
        return box_sizes_px(self.boxes)

    @property
    def xyxy(self) -> np.ndarray:
        """(n, 4): left, top, right and bottom, as supervision and torchvision take boxes."""
        return np.hstack([self.centres - self.boxes[:, 2:] / 2, self.centres + self.boxes[:, 2:] / 2])

    def counts(self) -> dict[str, int]:
        totals = np.bincount(self.class_ids, minlength=len(self.classes))
        return dict(zip(self.classes, totals.tolist(), strict=True))

    def to_table(self) -> Columns:
        """Return the columns x, y (the centre), width, height, class and score."""
        x, y, width, height = self.boxes.astype(float).round(1).T.tolist()
        names = [self.classes[class_id] for class_id in self.class_ids.tolist()]
        scores = self.scores.astype(float).round(3).tolist()
        return {"x": x, "y": y, "width": width, "height": height, "class": names, "score": scores}

    def draw(
        self,
        photo: Photo | None,
        glow: Photo | None = None,
        *,
        not_counted: "Detections | None" = None,
        areas: Mapping[str, np.ndarray] | None = None,
        doubtful: bool = False,
    ) -> np.ndarray:
        """Return the photo as RGB pixels, with each seed marked.

        A `glow` photo is laid over it, and things that are `not_counted` are crossed out.
        `areas` are polygons to draw, each under its caption. The legend says if the count is `doubtful`.
        """
        pixels = pixels_of(photo)
        # A large scan of small seeds stays large enough to check them.
        needed_px = max(pixels.shape[:2]) * 12 / np.median(self.sizes_px) if len(self) else 0
        picture, scale = drawing.start_picture(pixels, int(np.clip(needed_px, 2400, 8000)))
        if glow is not None:
            overlay = drawing.start_picture(pixels_of(glow), max(picture.shape))[0]
            picture = cv2.addWeighted(picture, 0.6, cv2.resize(overlay, picture.shape[1::-1]), 1, 0)
        legend = {"DOUBTFUL": drawing.RED_CROSS} if doubtful else {}
        for class_id, (name, count) in enumerate(self.counts().items()):
            style = drawing.class_style(class_id) if len(self.classes) > 1 else _ONLY_STYLE
            self[self.class_ids == class_id]._mark(picture, scale, style)
            legend[f"{name} {count}"] = style
        if not_counted:
            not_counted._mark(picture, scale, _NOT_COUNTED_STYLE)
            legend[f"not counted {len(not_counted)}"] = _NOT_COUNTED_STYLE
        text_px = max(14, picture.shape[1] // 60)
        for caption, corners in (areas or {}).items():
            drawing.draw_outlines(picture, corners[None] * scale, drawing.YELLOW_DIAMOND.colour, text_px // 7)
            left, top = np.maximum(corners.min(axis=0) * scale, (2, text_px))
            drawing.draw_text(picture, caption, left, top, text_px)
        return drawing.add_legend(picture, legend)

    def _mark(self, picture: np.ndarray, scale: float, style: drawing.Style) -> None:
        share = 0.28
        if self.outlines is not None:
            drawing.draw_outlines(
                picture, self.outlines * scale - 0.5, style.colour, max(1, picture.shape[1] // 700)
            )
            share = 0.12
        drawing.draw_markers(picture, self.centres * scale, (share * self.sizes_px * scale).clip(3), style)

    def __str__(self) -> str:
        return ", ".join(f"{count} {name}" for name, count in self.counts().items())


def box_sizes_px(boxes: np.ndarray) -> np.ndarray:
    """A seed's size, wherever seedsight speaks of one: the geometric mean of its box's sides."""
    return np.sqrt(boxes[:, 2] * boxes[:, 3])
