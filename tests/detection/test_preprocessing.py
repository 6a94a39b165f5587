import numpy as np
import pytest

from seedsight.detection.preprocessing import Preprocessing


@pytest.mark.parametrize("scale", [1.3, 0.8, 0.45, 0.344, 0.22])
def test_a_sampled_picture_keeps_every_place(scale):
    y, x = np.indices((241, 253), np.uint8)
    picture = Preprocessing(size_px=11, antialias=False).resize(np.dstack([x, y, y]), scale)
    places = (np.indices(picture.shape[:2]).T + 0.5) * np.divide(y.shape, picture.shape[:2]) - 0.5
    errors = (picture[..., 1::-1] - places.swapaxes(0, 1))[1:-1, 1:-1]
    assert np.abs(errors).max() <= 0.6
