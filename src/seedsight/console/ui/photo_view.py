"""A picture that can be zoomed, tapped and marked. Positions are in the photo's own pixels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from nicegui import Client, ui


class PhotoView(ui.element, component="../web/static/photo_view.js"):
    def __init__(self, label: str, *, zoom: bool = True) -> None:
        super().__init__()
        self.props.update(label=label, zoomable=zoom)
        self.render: Callable[[], bytes] = bytes
        self._shown = 0

    def show(self, render: Callable[[], bytes], scale: float = 1.0, subject: object = "") -> None:
        """`render` gives a JPEG `scale` times the photo's size. Zoom is kept while `subject` is the same."""
        self.render = render
        self._shown += 1
        source = f"/pictures/{self.client.id}/{self.id}?{self._shown}"
        self.props.update(src=source, scale=scale, subject=str(subject))

    def play(self, latest: Callable[[], bytes]) -> None:
        """Keep showing a camera's latest JPEG. The browser asks for each, so the page is not drawn anew."""
        self.show(latest)
        self.props["playing"] = True

    def outline(self, polygons: Sequence[Any] | np.ndarray) -> None:
        self.props["outlines"] = np.round(polygons, 1).tolist()

    def on_tap(self, action: Callable[[float, float, float], object]) -> None:
        """`action` gets x, y, and how far a finger may have missed at the present zoom."""
        self.props["tappable"] = True
        self.on("tap", lambda event: action(*map(float, event.args)))

    def on_box(self, action: Callable[[float, float, float, float], object]) -> None:
        """A drag draws a box, and no longer moves the picture. `action` gets left, top, right and bottom."""
        self.props["boxing"] = True
        self.on("box", lambda event: action(*map(float, event.args)))


def picture_of(client_id: str, element_id: int) -> bytes:
    """A picture's address names only a part of an open page, never a file."""
    client = Client.instances.get(client_id)
    element = client.elements.get(element_id) if client else None
    return element.render() if isinstance(element, PhotoView) else b""
