import csv
import json
from contextlib import closing
from dataclasses import replace
from datetime import date
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import zxingcpp
from PIL import ExifTags, Image
from reseed_parts import Plc, machine_file
from typer.testing import CliRunner

from seedsight import InputError, Nursery, TrayInspector, TrayResult, write_picture
from seedsight.cli.main import app
from seedsight.simulation.emergence import CELL_PX, render_grown_tray
from seedsight.simulation.render.tray_body import random_tray
from seedsight.trays.emergence.leaves import find_stand
from seedsight.trays.emergence.matching import UNKNOWN, TrayView, match_views
from seedsight.trays.emergence.outcomes import clustered_interval, seeds_sown
from seedsight.trays.emergence.tags import TrayTag, parse_day, tag_from_codes
from seedsight.trays.grid import Grid, tray_nodes
from seedsight.trays.plan import content_digest
from seedsight.trays.reseeding.machine import save_calibration
from seedsight.trays.reseeding.orientation import calibrate
from seedsight.trays.reseeding.progress import CellRecord, SowingProgress

SHAPE = 4, 8
FAILED = [(1, 1), (2, 4), (3, 0)]
YELLOW, GREEN = (0.95, 0.7, 0.15), (0.3, 0.8, 0.35)


def grown(gaps=(), *, failed=FAILED, reseeded=False, seed=0, colour=YELLOW, **options):
    """Two photos of a tray, and what lies or stands in each cell of the later one."""
    seeds = np.ones(SHAPE, int)
    emerged = seeds > 0
    for cell in gaps:
        seeds[cell], emerged[cell] = 0, reseeded
    for cell in failed:
        emerged[cell] = False
    look, colour = random_tray(np.random.default_rng(1)), np.float32(colour)
    kernels = replace(look.kernels, look=replace(look.kernels.look, colour=colour, crown_colour=colour))
    look = replace(look, kernels=kernels)
    tray = render_grown_tray(np.random.default_rng(seed), seeds, emerged, look=look, **options)
    return tray, emerged * 1 if options.get("covered") else np.maximum(seeds, emerged)


def finds(counts):
    """What a faultless model gives, to which a seed and a plant are alike."""
    grid = Grid((tray_nodes(*counts.shape) + 1) * CELL_PX)
    centres = grid.cell_centres[counts > 0]
    return replace(
        TrayResult.from_counts(grid, counts), boxes=np.hstack([centres, np.full_like(centres, 20)])
    )


@pytest.fixture
def shoot(tmp_path, monkeypatch):
    """Save a photo, and have the inspector know what it shows."""
    results = {}
    monkeypatch.setattr(TrayInspector, "inspect", lambda _, photo, **__: results[content_digest(photo)])

    def save(name, pixels, counts, turns=0, doubt=None):
        write_picture(tmp_path / name, np.ascontiguousarray(np.rot90(pixels, turns)))
        results[content_digest(tmp_path / name)] = replace(finds(np.rot90(counts, turns)), doubt=doubt)
        return tmp_path / name

    return save


@pytest.fixture
def follow(tmp_path, shoot):
    def both(pair, turns=0, name="a", nursery=None, doubt=None):
        (tray, later), nursery = pair, nursery or Nursery(tmp_path)
        nursery.sow(shoot(f"sown/{name}.jpg", tray.sown.pixels, tray.sown.seeds), lot="L5")
        return nursery.check(shoot(f"later/{name}.jpg", tray.later, later, turns, doubt))[0]

    return both


def cells(tray, outcome):
    return [tuple(cell) for cell in np.argwhere(tray.outcomes == outcome).tolist()]


def with_code(pixels, text, kind="QRCode", left=0):
    code = zxingcpp.create_barcode(text, getattr(zxingcpp.BarcodeFormat, kind))
    code = np.array(zxingcpp.write_barcode_to_image(code, scale=2))[: CELL_PX + 20]
    pixels = pixels.copy()
    pixels[: len(code), left : left + code.shape[1]] = code[..., None]
    return pixels


@pytest.mark.parametrize("turns", range(4))
def test_a_gap_is_told_from_a_seed_that_still_lies_there_any_way_round(follow, turns):
    tray = follow(grown([(0, 2)]), turns)
    assert (cells(tray, "failed"), cells(tray, "never sown")) == (FAILED, [(0, 2)])
    assert (tray.way.turn_deg, tray.told_by, tray.emergence) == (-90 * turns % 360, "the soil", 28 / 31)


def test_a_covered_tray_is_turned_by_its_gaps(follow):
    gaps = [(0, 2), (0, 3), (1, 5), (2, 2), (3, 6)]
    tray = follow(grown(gaps, failed=FAILED[:1], covered=True), 2)
    assert (cells(tray, "failed"), cells(tray, "never sown"), tray.told_by) == (FAILED[:1], gaps, "the gaps")


def test_an_unknown_way_round_is_not_guessed_until_a_person_gives_it(follow, tmp_path):
    tray, nursery = follow(grown([(0, 2)], covered=True), 2), Nursery(tmp_path)
    assert cells(tray, "unsure") == [(0, 2), (3, 5)] and "way round not known" in str(tray)
    assert tray.emergence == 27 / 30
    with pytest.raises(InputError, match="0 or 180"):
        nursery.set_turn(tray, 90)
    nursery.set_turn(tray, 180)
    nursery.correct(nursery.latest("a"), (2, 2), 1)
    assert cells(nursery.latest("a"), "failed") == FAILED[1:]


def test_a_code_names_the_tray_and_its_lot_and_shows_the_way_round(shoot, tmp_path):
    (tray, later), nursery = grown([(0, 2)], covered=True), Nursery(tmp_path)
    text = "tray=T9;lot=批7;sown=2026-3-2"
    nursery.sow(
        shoot("1.png", with_code(tray.sown.pixels, text), tray.sown.seeds), lot="other", variety="Roma"
    )
    (found,) = nursery.check(shoot("2.png", with_code(tray.later, text), later, 2), taken="2026-03-12")
    assert (found.tag.lot, found.tag.variety, found.days, found.told_by) == ("批7", "Roma", 10, "the code")
    assert cells(found, "never sown") == [(0, 2)]


def test_barcodes_are_read_and_two_that_differ_are_not_trusted():
    grid, plain = finds(np.ones(SHAPE, int)).grid, np.full((384, 640, 3), 200, np.uint8)
    one = with_code(plain, "A17", "Code128")
    assert tag_from_codes(one, grid).tray == "A17" and tag_from_codes(plain, grid) == TrayTag()
    both = tag_from_codes(with_code(one, "B2", left=400), grid)
    assert both.tray is None and "A17" in both.doubt
    with pytest.raises(InputError, match="year, month and day"):
        parse_day("03/04/2026")


def test_trays_of_one_name_are_told_apart_by_soil_or_else_left_out(shoot, tmp_path):
    nursery, pairs = Nursery(tmp_path), [grown(seed=seed, covered=seed == 2) for seed in range(3)]
    for lot, (tray, later) in enumerate(pairs):
        shoot(f"sown/L{lot}/1.jpg", tray.sown.pixels, tray.sown.seeds)
        shoot(f"later/L{lot}/1.jpg", tray.later, later)
    nursery.sow(tmp_path / "sown", folders="lot")
    assert [tray.tag.lot for tray in nursery.check(tmp_path / "later")] == ["L0", "L1", None]
    assert [lot.lot for lot in nursery.report().lots] == ["L0", "L1"] and len(nursery.report().waiting) == 1
    assert [tray.tag.lot for tray in nursery.check(tmp_path / "later", folders="lot")] == ["L0", "L1", "L2"]
    assert len(nursery.report().trays) == 3
    with pytest.raises(InputError, match="sowing photo"):
        nursery.check(tmp_path / "sown")


def test_only_a_photo_of_a_later_day_replaces_another(follow, shoot, tmp_path):
    first, nursery, (tray, later) = follow(grown()), Nursery(tmp_path), grown(failed=[])
    second = shoot("again/a.jpg", tray.later, later)
    assert "another photo" in nursery.check(second)[0].doubt
    nursery.check(second, taken="2026-03-10")
    nursery.check(tmp_path / "later", taken="2026-03-12")
    assert [(tray.photo, tray.doubt) for tray in nursery.report().trays] == [(first.photo, None)]


def test_plants_in_the_gaps_hold_a_tray_until_it_is_said_to_be_reseeded(follow, tmp_path):
    tray = follow(grown([(0, 2), (0, 3), (1, 5), (2, 2)], reseeded=True))
    nursery = Nursery(tmp_path)
    assert "never sown" in tray.doubt and nursery.report().lots[0].emergence is None
    nursery.trays.retag(tray.sowing, TrayTag(), filled_by_hand=True)
    assert nursery.report().lots[0].emergence == 29 / 32


def test_a_gap_that_the_machine_filled_counts_as_sown(follow, tmp_path):
    with closing(Plc()) as plc:
        machine = machine_file(tmp_path, "plc", host="127.0.0.1", port=plc.port)
        save_calibration(machine, calibrate(finds(np.ones(SHAPE, int)).grid, "stop", "top-left"), True)
        nursery = Nursery(tmp_path, machine=machine)
        tray = follow(grown([(0, 2), (1, 1)], reseeded=True), 2, nursery=nursery)
        assert cells(tray, "never sown") == [(1, 1)]
        assert cells(nursery.report().trays[0], "never sown") == [(1, 1)]
        nursery.trays.send(tray.sowing)
    assert cells(nursery.report().trays[0], "never sown") == []
    assert (cells(nursery.latest("a"), "failed"), nursery.latest("a").emergence) == (FAILED, 29 / 32)
    unread = Nursery(tmp_path).latest("a")
    assert cells(unread, "unsure") == [(0, 2), (1, 1)] and "machine file" in unread.note


def test_a_cell_that_the_machine_may_have_seeded_is_unknown():
    records = {(1, 1): CellRecord("unknown", 0, 1), (1, 2): CellRecord("waiting", 0, 1)}
    records[1, 3] = CellRecord("unknown", 0, 1, found=1)
    seeds = seeds_sown(finds(np.array([[0, 0, 0, 2]])), SowingProgress("a", records), filled_by_hand=False)
    assert seeds.tolist() == [[UNKNOWN, 0, 1, 2]]


def test_a_tray_that_a_machine_numbers_mirrored_is_matched():
    seeds = 1 - (np.random.default_rng(0).random((8, 8)) < 0.15)
    grid = finds(seeds).grid
    sown = TrayView(grid=Grid(grid.nodes[::-1]), counts=seeds[::-1])
    (way,) = match_views(sown, TrayView(grid=grid, counts=np.rot90(seeds))).ways
    assert way.turn_deg == 270 and (np.rot90(seeds).flat[way.order] == sown.counts).all()


def test_the_gaps_hardly_ever_give_a_wrong_way_round():
    rng, grid, told = np.random.default_rng(0), finds(np.ones((8, 16), int)).grid, []
    for _ in range(300):
        seeds = 1 - (rng.random((8, 16)) < rng.uniform(0, 0.1))
        plants = (seeds | (rng.random() < 0.3)) * (rng.random((8, 16)) < rng.uniform(0.3, 1))
        match = match_views(TrayView(grid=grid, counts=seeds), TrayView(grid=grid, counts=plants))
        told += [match.ways[0].turn_deg] * bool(match.told_by)
    assert told.count(0) > 50 and told.count(180) <= 1


@pytest.mark.parametrize("dye", [GREEN, (0.1, 0.65, 0.62)])
def test_green_seed_does_not_pass_for_a_plant(follow, dye):
    tray = follow(grown(colour=dye, reach=0.48, kind="broad"))
    assert not set(FAILED) & set(cells(tray, "emerged")) and tray.counts()["emerged"] > 20


@pytest.mark.parametrize("algae", [False, True])
def test_leaf_area_is_that_of_the_leaves(algae):
    tray, later = grown(algae=algae, seed=3)
    stand = find_stand(tray.later, finds(later))
    planted = stand.result.seeds > 0
    assert {tuple(cell) for cell in np.argwhere(stand.result.states == "empty")} <= set(FAILED)
    assert planted.sum() >= 26 and not any(planted[cell] for cell in FAILED)
    assert np.median(np.abs(stand.leaf_cover[planted] / tray.leaf_cover[planted] - 1)) < 0.15


def test_a_grey_photo_is_in_doubt_and_not_a_failed_lot():
    tray, later = grown()
    assert (
        "no green leaves"
        in find_stand(cv2.cvtColor(tray.later, cv2.COLOR_RGB2GRAY), finds(later)).result.doubt
    )


def test_the_interval_holds_although_trays_differ():
    rng = np.random.default_rng(0)
    ends = np.array(
        [clustered_interval(rng.binomial(128, rng.beta(17, 3, 8)), np.full(8, 128)) for _ in range(500)]
    )
    assert 0.93 < np.mean((ends[:, 0] < 0.85) & (ends[:, 1] > 0.85)) < 0.99
    assert clustered_interval(np.array([90]), np.array([100])) is None
    assert clustered_interval(np.full(3, 100), np.full(3, 100)) == pytest.approx((0.025 ** (1 / 300), 1))


def test_a_spare_seed_and_an_unsure_cell_do_not_raise_the_emergence(follow, tmp_path):
    nursery, (tray, _) = Nursery(tmp_path), (follow(grown(seed=seed), name=f"t{seed}") for seed in range(2))
    before = nursery.report().lots[0]
    nursery.trays.correct(tray.sowing, (1, 1), "multiple")
    assert (before.emergence, nursery.report().lots[0].emergence) == (58 / 64, 57 / 63)
    report = nursery.report()
    unsure = [replace(one, plants=np.where(np.arange(8) == 7, UNKNOWN, one.plants)) for one in report.trays]
    low, high = replace(report, trays=unsure).lots[0].interval
    assert low < report.lots[0].interval[0] - 0.1 and high >= report.lots[0].interval[1]


def test_a_further_report_matches_only_the_trays_that_anybody_has_changed(follow, tmp_path, monkeypatch):
    (_, tray), nursery, other = (follow(grown(), name=name) for name in "ab"), *map(Nursery, [tmp_path] * 2)
    nursery.report()
    monkeypatch.setattr(nursery, "followed", followed := Mock(wraps=nursery.followed))
    for number, change in enumerate(
        [
            lambda: other.correct(tray, (2, 2), 1),
            lambda: other.trays.correct(tray.sowing, (1, 1), "empty"),
            lambda: other.trays.retag(tray.sowing, TrayTag(lot="L6")),
        ],
        1,
    ):
        change()
        assert nursery.report(cell_mm=30).to_table() == Nursery(tmp_path).report(cell_mm=30).to_table()
        assert followed.call_count == number


def test_the_commands_give_a_report_with_each_cell(shoot, tmp_path):
    def run(command, *words):
        done = CliRunner().invoke(app, ["emergence", command, *map(str, [tmp_path / "store", *words])])
        assert done.exit_code == 0, done.output
        return done.stdout

    reach = np.where(np.arange(32).reshape(SHAPE) == 7, 0.14, 0.33)
    for name, doubt in (("a", None), ("b", "It is blurred.")):
        tray, later = grown([(0, 2)], reach=reach, seed=ord(name))
        shoot(f"sown/{name}.jpg", tray.sown.pixels, tray.sown.seeds)
        shoot(f"later/{name}.jpg", tray.later, later, doubt=doubt)
    run("sow", tmp_path / "sown", "--lot", "=<b>")
    assert "NOT COUNTED: It is blurred" in run("check", tmp_path / "later")
    (lot,) = json.loads(run("report", "--json"))["lots"]
    assert (lot["trays"], lot["trays_in_doubt"], lot["usable"], lot["interval"]) == (1, 1, 27 / 31, None)
    run("correct", "b", "--confirm", "--seeds", "2,2=0", "--plants", "3,5=1")
    assert "93.4% of 61 seeds emerged (95% interval" in run("report", "--cell-mm", "30")
    assert "Lot =&lt;b&gt;" in (tmp_path / "store/emergence.html").read_text()
    rows = list(csv.DictReader((tmp_path / "store/emergence.csv").read_text().splitlines()))
    assert (len(rows), rows[0]["lot"], rows[2]["outcome"], rows[7]["usable"]) == (
        64,
        "'=<b>",
        "never sown",
        "False",
    )
    assert float(rows[32]["leaf_area_mm2"]) == pytest.approx(900 * tray.leaf_cover[0, 0], rel=0.2)


def test_the_cameras_date_stands_in_for_the_sowing_date(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2026:03:02 10:00:00"
    tray = grown()[0].sown
    Image.fromarray(tray.pixels).save(tmp_path / "a.jpg", exif=exif)
    (sown,) = Nursery(tmp_path).sow(tmp_path / "a.jpg", layout="4x8", corners=tray.grid.outline)
    assert sown.stored.tag.sown == date(2026, 3, 2)
