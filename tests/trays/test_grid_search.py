from dataclasses import replace

import cv2
import numpy as np
import pytest

from seedsight.labels.dataset import read_labels
from seedsight.media.photos import read_reduced_photo, write_picture
from seedsight.simulation.render.tray_body import random_tray
from seedsight.simulation.trays import render_tray
from seedsight.trays.grid import GridError, NoTrayError
from seedsight.trays.grid_search import find_grid
from seedsight.trays.labels import labels_lie_on_trays
from seedsight.trays.layout import Layout

CELL_PX = 40


@pytest.fixture(scope="module")
def tray():
    """Square on, with one cell of bench all round."""
    rng = np.random.default_rng(3)
    return render_tray(rng, 8, 16, cell_px=CELL_PX, look=replace(random_tray(rng), spill=0))


def assert_same_cells(found, true):
    assert not found.partial
    assert true.layout.matches(found.rows, found.columns)
    assert (found.count_points(true.cell_centres) == 1).all()
    assert abs(found.to_tray(true.cell_centres) % 1 - 0.5).max() < 0.12


@pytest.mark.parametrize(
    ("rows", "columns", "options"),
    [
        (4, 8, {"turn_deg": 20, "tilt_deg": 30}),
        (5, 9, {"filling": "bare", "turn_deg": 135}),
        (6, 12, {"neighbours": True, "margin_cells": 2, "turn_deg": 80}),
        (10, 20, {"filling": "seedlings", "glare": 1, "tilt_deg": 20}),
        (7, 15, {"margin_cells": 0}),
        (20, 30, {"filling": "bare", "turn_deg": 200, "tilt_deg": 15}),
    ],
)
def test_a_rendered_tray_is_found(rows, columns, options):
    tray = render_tray(np.random.default_rng(rows), rows, columns, cell_px=min(56, 720 // columns), **options)
    assert_same_cells(find_grid(tray.pixels), tray.grid)


def test_rows_are_numbered_as_the_photo_reads(tray):
    assert abs(find_grid(tray.pixels).nodes - tray.grid.nodes).max() < 3
    assert find_grid(np.rot90(tray.pixels), Layout(8, 16)).layout == Layout(16, 8)


def test_a_large_file_gives_its_grid_in_its_own_pixels(tray, tmp_path):
    write_picture(path := tmp_path / "tray.jpg", cv2.resize(tray.pixels, None, fx=6, fy=6))
    truth = tray.grid.scaled(6)
    assert_same_cells(find_grid(path), truth)
    assert np.allclose(find_grid(path, corners=truth.outline).nodes, truth.nodes, atol=1)


@pytest.mark.parametrize(("seeds_a_cell", "on_trays"), [(1, True), (40, False)])
def test_heaps_in_rows_are_not_labels_of_a_tray(tray, tmp_path, seeds_a_cell, on_trays):
    write_picture(tmp_path / "a.png", tray.pixels)
    centres = np.repeat(tray.grid.cell_centres.reshape(-1, 2), seeds_a_cell, axis=0)
    centres += np.random.default_rng(0).uniform(-10, 10, centres.shape)
    boxes = np.hstack([centres, np.full_like(centres, 4)]) / np.tile(tray.pixels.shape[1::-1], 2)
    np.savetxt(tmp_path / "a.txt", boxes, "0 %f %f %f %f")
    assert labels_lie_on_trays(read_labels(tmp_path)) == on_trays


def test_depth_channels_and_size_do_not_matter(tray):
    assert_same_cells(find_grid(tray.pixels[..., 1].astype(np.uint16) * 16), tray.grid)
    assert_same_cells(find_grid(cv2.resize(tray.pixels, None, fx=3, fy=3)), tray.grid.scaled(3))


@pytest.mark.parametrize("columns_in_view", [4, 9, 12.4, 15.6])
@pytest.mark.parametrize("padding_px", [0, 90])
def test_a_cut_tray_is_partial_and_holds_only_whole_cells(tray, columns_in_view, padding_px):
    pixels = tray.pixels[:, : round((1 + columns_in_view) * CELL_PX)]
    grid = find_grid(np.pad(pixels, ((0, 0), (0, padding_px), (0, 0))))
    assert grid.partial
    assert grid.layout == Layout(8, int(columns_in_view))


@pytest.mark.parametrize("rib_px", [6, 14])
def test_a_rib_does_not_split_a_tray(tray, rib_px):
    middle = 9 * CELL_PX
    grid = find_grid(np.insert(tray.pixels, [middle] * rib_px, tray.pixels[:, [middle]], axis=1))
    assert (grid.layout, grid.partial) == (Layout(8, 16), False)


def test_a_hidden_column_never_gives_a_smaller_whole_tray(tray):
    pixels = tray.pixels.copy()
    pixels[:, 11 * CELL_PX : 12 * CELL_PX] = np.linspace(60, 200, CELL_PX)[:, None]
    with pytest.raises(GridError, match="where the tray ends"):
        find_grid(pixels)


def test_a_tray_that_disagrees_with_the_layout_is_refused(tray):
    with pytest.raises(GridError, match="has 8x16 cells, but the layout is 6x12"):
        find_grid(tray.pixels, Layout(6, 12))


def test_corners_override_the_search_and_need_no_layout(tray):
    corners = tray.grid.to_photo([(2, 1), (12, 1), (12, 7), (2, 7)])
    grid = find_grid(tray.pixels, corners=corners)
    assert grid.layout == Layout(6, 10)
    assert np.allclose(grid.outline, corners, atol=0.01)
    assert find_grid(np.zeros_like(tray.pixels), Layout(3, 5), corners).layout == Layout(3, 5)


Y, X = np.mgrid[:400, :500]
NOT_TRAYS = {
    "blank": 0 * X,
    "one pixel": X[:1, :1],
    "strip": np.random.default_rng(0).integers(0, 256, (2, 3000)),
    "noise": np.random.default_rng(0).integers(0, 256, (400, 500, 3)),
    "stripes": 200 * (X % 40 < 8),
    "tiles": 200 - 120 * ((X % 47 < 3) | (Y % 47 < 3)),
    "chequers": 200 * ((X // 40 + Y // 40) % 2),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NOT_TRAYS)
def test_no_grid_is_invented(name):
    with pytest.raises(NoTrayError):
        find_grid(NOT_TRAYS[name].astype(np.uint8))


def test_a_layout_changes_no_cell(tray):
    assert np.array_equal(find_grid(tray.pixels, "16x8").nodes, find_grid(tray.pixels).nodes)


def test_a_layout_vouches_for_an_end_that_does_not_show(tray):
    pixels = tray.pixels[:, : 17 * CELL_PX]
    assert find_grid(pixels).partial
    assert_same_cells(find_grid(pixels, "8x16"), tray.grid)


@pytest.mark.parametrize(("rows", "columns"), [(3, 5), (4, 8), (7, 11)])
def test_a_white_tray_of_any_layout_on_a_white_bench_is_whole(rows, columns):
    rng = np.random.default_rng(rows)
    look = replace(random_tray(rng), colour=np.full(3, 0.9, np.float32), spill=0)
    tray = render_tray(rng, rows, columns, cell_px=CELL_PX, look=look, bench=np.full(3, 0.95, np.float32))
    assert_same_cells(find_grid(tray.pixels), tray.grid)


def test_a_tray_cut_on_every_side_does_not_pass_for_one_that_fills_the_frame(tray):
    grid = find_grid(tray.pixels[round(1.5 * CELL_PX) : 8 * CELL_PX, 3 * CELL_PX : round(13.6 * CELL_PX)])
    assert (grid.layout, grid.partial) == (Layout(6, 10), True)


@pytest.mark.parametrize("margin_cells", [0, 0.2, 0.4])
def test_a_tray_that_fills_the_frame_is_whole_whatever_its_layout(margin_cells):
    tray = render_tray(np.random.default_rng(1), 7, 11, cell_px=CELL_PX, margin_cells=margin_cells)
    assert_same_cells(find_grid(tray.pixels), tray.grid)


@pytest.mark.parametrize("columns_in_view", [11.4, 11.8])
def test_a_sliver_or_a_clipped_cell_shows_that_a_tray_which_fills_the_frame_is_cut(tray, columns_in_view):
    assert find_grid(tray.pixels[CELL_PX:-CELL_PX, CELL_PX : round((1 + columns_in_view) * CELL_PX)]).partial


REAL_PHOTOS = {
    "grids/bare_16x8": "16x8",
    "grids/dusty_20x10": "20x10",
    "grids/glossy_6x12": "6x12",
    "grids/dark_partial": None,
    "grids/round_partial": None,
    "nursery/emerging": "9x5",
    "nursery/leafy": "9x5",
    "nursery/sponge_1": "16x24",
    "nursery/sponge_2": "16x24",
    "nursery/tomato_cut": None,
    "seedlings/test/1.4-2-wrap": "10x20",
}


@pytest.mark.parametrize(("name", "layout"), REAL_PHOTOS.items())
def test_hard_real_photos(shared, name, layout):
    grid = find_grid(read_reduced_photo(shared / f"data/{name}.jpg", 600)[0])
    assert (None if grid.partial else str(grid.layout)) == layout
