import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seedsight.errors import InputError
from seedsight.simulation.trays import camera_view
from seedsight.trays.grid import Grid, grid_from_corners, project, tray_nodes
from seedsight.trays.layout import Layout

BOX = [(10, 20), (170, 20), (170, 100), (10, 100)]


@st.composite
def grids(draw):
    nodes = 30 * tray_nodes(draw(st.integers(2, 20)), draw(st.integers(2, 30)))
    camera, _ = camera_view(nodes, *(draw(st.floats(0, most)) for most in (360, 30, 360)))
    return Grid(project(camera, nodes + 2 * np.sin(nodes[..., ::-1] / 90)))


@given(grids(), st.integers(0, 1000))
def test_points_return_to_their_place_and_cell(grid, seed):
    places = np.random.default_rng(seed).uniform(0, (grid.columns, grid.rows), (50, 2))
    points = grid.to_photo(places)
    assert np.allclose(grid.to_tray(points), places, atol=1e-4)
    assert (grid.cells_of(points) == places[:, ::-1].astype(int)).all()


@given(grids(), st.integers(0, 3))
def test_upright_numbering_does_not_depend_on_the_first_corner(grid, turns):
    upright = Grid(grid.turned(turns).nodes[::-1]).upright()
    along_row, down_column = upright.outline[[1, 3]] - upright.outline[0]
    assert along_row[0] > 0
    assert down_column[1] > 0
    assert (upright.count_points(grid.cell_centres) == 1).all()


@given(grids(), st.integers(0, 1000))
def test_points_on_and_round_the_tray_are_counted_in_the_cells_that_enclose_them(grid, seed):
    places = np.random.default_rng(seed).uniform(-0.9, (grid.columns + 0.9, grid.rows + 0.9), (200, 2))
    points = grid.to_photo(places)
    edges = np.arange(grid.rows + 1), np.arange(grid.columns + 1)
    counts = np.histogram2d(*places.T[::-1], edges)[0]
    assert (grid.count_points(points) == counts).all()
    assert (grid.cells_of(points) == -1).all(axis=1).sum() == len(points) - counts.sum()
    for point, (row, column) in zip(points, grid.cells_of(points), strict=True):
        corners = np.float32(grid.cell_corners[row, column])
        assert row < 0 or cv2.pointPolygonTest(corners, point.tolist(), True) > -0.01


@given(grids(), st.integers(0, 3))
def test_cells_tile_the_tray_from_any_corner(grid, turns):
    turned = grid.turned(turns)
    assert np.allclose(turned.outline, np.roll(grid.outline, -turns, axis=0))
    areas_px = [cv2.contourArea(corners) for corners in np.float32(turned.cell_corners.reshape(-1, 4, 2))]
    assert np.sqrt(np.mean(areas_px)) == pytest.approx(grid.cell_px, rel=0.02)


def test_points_off_the_tray_are_in_no_cell():
    grid = grid_from_corners(BOX, Layout(4, 8))
    assert grid.cells_of([(9, 50), (11, 50), (5000, -5000)]).tolist() == [[-1, -1], [1, 0], [-1, -1]]
    assert grid.count_points(np.zeros((0, 2))).sum() == 0


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 2, 1), (0, 1, 3, 2)])
@pytest.mark.parametrize("layout", [Layout(4, 8), Layout(8, 4)])
def test_corners_and_layout_are_taken_in_any_order(order, layout):
    grid = grid_from_corners([BOX[i] for i in order], layout)
    assert grid.layout == Layout(4, 8)
    assert np.allclose(grid.cell_corners[0, 0], [(10, 20), (30, 20), (30, 40), (10, 40)])


@pytest.mark.parametrize("corners", [BOX[:3], [(0, 0), (5, 5), (9, 9), (20, 20)], [*BOX[:3], (np.nan, 1)]])
def test_corners_that_enclose_nothing_are_refused(corners):
    with pytest.raises(InputError, match="corners"):
        grid_from_corners(corners, Layout(4, 8))


@pytest.mark.parametrize("cell_px", [5, 8, 20, 33])
def test_a_straightened_pixel_shows_its_tray_point(cell_px):
    grid = grid_from_corners([(30, 20), (190, 40), (170, 130), (10, 100)], Layout(4, 8))
    own_places = np.float32(tray_nodes(159, 199) + 0.5)
    expected = grid.to_photo((tray_nodes(4 * cell_px - 1, 8 * cell_px - 1) + 0.5) / cell_px)
    assert abs(grid.straighten(own_places, cell_px) - expected).max() < 0.1
