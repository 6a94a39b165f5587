"""Sorting by appearance, on drawn belts that are unlike the simulator's own."""

import cv2
import numpy as np
import pytest
from drawn_belts import (
    BLACK,
    BLUE,
    BROWN,
    GREEN,
    LANE_PX,
    LANES,
    LINE_SCAN,
    SPOTTED,
    TAN,
    WHITE,
    draw_belt,
    film,
    write_strips,
)

import seedsight
from seedsight.detection.detector import Detector
from seedsight.detection.preprocessing import Preprocessing
from seedsight.errors import InputError
from seedsight.operation.calibrating import References, calibrate_rig, rig_references
from seedsight.records.hand_checks import HandCheck, add_hand_checks
from seedsight.records.reports.lot import render_lot_report
from seedsight.records.store import open_store
from seedsight.simulation.rig.memory_recorder import MemoryRecorder
from seedsight.sorting.calibration.lanes import find_lanes
from seedsight.sorting.calibration.result import fit_appearance
from seedsight.sorting.calibration.steps import study_keep, study_reject
from seedsight.sorting.ports import VirtualClock
from seedsight.sorting.rig import Rig
from seedsight.sorting.rig_file import change_rig, read_rig
from seedsight.sorting.sorter import Sorter, SortingMachine

RIG = change_rig(
    Rig(), belt={"lanes": LANES, "view_mm": 117}, sorting={"by": "appearance", "purity_target": 0.99}
)


def calibrated(colour, keep, reject, **options):
    films = (film(draw_belt(colour, [kind], seed, **options)) for seed, kind in enumerate((keep, reject)))
    return calibrate_rig(RIG, References(*films))


def sort(rig, detector, footage):
    """The clean kernels of the odd lanes and of the even ones, the reasons, and the alarms."""
    recorder = MemoryRecorder()
    sorter = Sorter(rig, detector, SortingMachine(VirtualClock(), live=False), [recorder])
    for frame in footage():
        sorter.step(frame)
    sorter.finish()
    end = sorter.snapshot()
    clean = [sum(lane.clean for lane in end.lanes[first::2]) for first in (0, 1)]
    return clean, end.reasons, {alarm.kind for alarm in recorder.alarms}


@pytest.fixture(scope="module")
def blue_rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strips")
    for seed, (name, kinds) in enumerate({"keep": [TAN], "reject": [SPOTTED], "lot": [TAN, SPOTTED]}.items()):
        write_strips(folder / name, kinds, seed, slots=18)
    names = {"keep_name": "sound", "reject_name": "<spotted>"}
    options = LINE_SCAN | {"purity": 99, "out": folder / "rig.toml"}
    result = seedsight.calibrate(keep=folder / "keep", reject=folder / "reject", **names, **options)
    assert result.purity >= 0.99 and not result.notes
    return folder / "rig.toml"


def test_line_scan_strips_of_a_grooved_blue_belt_are_sorted_and_reported(blue_rig, tmp_path):
    edges = np.ravel(read_rig(blue_rig).view.lanes_px)
    assert edges == pytest.approx(np.repeat(np.arange(LANES + 1), 2)[1:-1] * LANE_PX, abs=2)
    run = seedsight.sort(blue_rig.with_name("lot"), rig=blue_rig, out=tmp_path / "run")
    table = run.to_table()
    assert (np.bincount(table["lane"]).tolist(), run.alarms) == ([0] + [18] * LANES, ())
    clean_lanes = np.compress(np.equal(table["bin"], "clean"), table["lane"])
    assert (clean_lanes % 2).all() and len(clean_lanes) >= 0.9 * 72
    assert {"wanted", "unwanted"} <= set(table["reason"]) and "score" in table and "sound" in str(run)
    with open_store(run.folder) as store:
        add_hand_checks(store, [HandCheck(50, 1)])
        report = render_lot_report(store).partition("<details>")[0]
    assert "1 were &lt;spotted&gt;" in report and "confidently sound" in report
    assert not any(word in report.lower() for word in (" glow", "fluorescent", " plain"))


@pytest.mark.parametrize("light", [1.2, 0.8, (0.8, 1, 1)], ids=str)
def test_a_bright_belt_shows_any_change_of_light_at_once(blue_rig, detector, light):
    clean, _, alarms = sort(read_rig(blue_rig), detector, film(draw_belt(BLUE, [TAN], 5, slots=2), light))
    assert clean == [0, 0] and "lamp" in alarms


def test_a_kernel_unlike_both_references_is_never_clean(blue_rig, detector):
    rig = read_rig(blue_rig)
    clean, reasons, alarms = sort(
        rig, detector, film(draw_belt(BLUE, [TAN, GREEN] + [TAN, SPOTTED] * 2, 5, slots=15))
    )
    assert clean[0] >= 54 and clean[1] == 0 and reasons["unfamiliar"] >= 20
    assert alarms - {"lost_yield"} == {"unfamiliar_kernels"}
    assert "unlike_references" in sort(rig, detector, film(draw_belt(BLUE, [GREEN], 5, slots=2)))[2]


def test_on_a_black_belt_the_kernels_show_a_change_of_light(detector):
    result, lot = calibrated(BLACK, TAN, SPOTTED), draw_belt(BLACK, [TAN, SPOTTED], 5, slots=6)
    assert "too dark to show" in result.statement()
    clean, _, alarms = sort(result.rig, detector, film(lot))
    assert clean[0] >= 21 and clean[1] == 0 and not alarms
    clean, _, alarms = sort(result.rig, detector, film(lot, 1.25))
    assert clean == [0, 0] and alarms & {"lamp", "unlike_references"}


def test_a_lamp_patch_shows_the_light_over_a_black_belt_even_to_a_grey_camera(detector):
    def filmed(kinds, seed, light=1):
        grey = draw_belt(BLACK, kinds, seed, slots=6)[..., [1, 1, 1]]
        frames = film(grey, light)()
        for frame in frames:
            frame.pixels[:20] = 150 * light
            frame.pixels[..., 1:] = frame.pixels[..., :1]
        return lambda: frames

    raw = change_rig(RIG, sorting={"lamp_patch_px": (0, 0, LANES * LANE_PX, 20)})
    rig = calibrate_rig(raw, References(filmed([TAN], 0), filmed([SPOTTED], 1))).rig
    clean, _, alarms = sort(rig, detector, filmed([TAN, SPOTTED], 5))
    assert clean[0] >= 20 and clean[1] == 0 and not alarms
    assert sort(rig, detector, lambda: filmed([TAN], 5, 1.15)()[:2])[2] == {"lamp"}


def test_repeated_kernels_count_once_and_can_be_darker_than_the_belt():
    result = calibrated(WHITE, BROWN, (BROWN[0], 1), distinct=7)
    assert 5 <= len(result.keep_scores) <= 10 and 5 <= len(result.reject_scores) <= 10
    assert sum("repeats itself" in note for note in result.notes) == 2


def test_references_that_do_not_differ_support_nothing_and_need_one_light():
    belts = [draw_belt(BLUE, [TAN], seed, slots=6) for seed in (0, 1)]
    result = calibrate_rig(RIG, References(*map(film, belts)))
    assert result.purity < 0.7 and "EVERY kernel" in result.statement()
    with pytest.raises(InputError, match="light differs"):
        calibrate_rig(RIG, References(film(belts[0]), film(belts[1], 1.1)))


def test_glowing_kernels_can_be_the_ones_to_keep(raw_rig, simulate):
    raw = change_rig(raw_rig, sorting={"by": "appearance", "purity_target": 0.99})
    films = rig_references(raw, drops=80)
    rig = calibrate_rig(raw, References(keep=films.reject, reject=films.keep)).rig
    bins = simulate(base=rig).bins
    assert bins.fluorescent_in_clean == bins.clean > 0.3 * bins.kernels


def colour_model(detector, classes):
    """A network that finds green kernels, and tan ones if it has a class for them."""

    def forward(batch):
        (red, green, blue), rows = batch[0], []
        for number, mask in enumerate(
            [(green > red) & (green > blue), (red > green) & (red > blue)][: len(classes)]
        ):
            _, _, boxes, centres = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
            found = centres[1:][boxes[1:, 4] > 30]
            rows += [[x, y, 12, 12, 0.9, *np.eye(len(classes))[number]] for x, y in found]
        return np.reshape(rows, (1, -1, 5 + len(classes))).astype(np.float32)

    changes = {"output": "boxes", "classes": classes, "preprocessing": Preprocessing(size_px=16)}
    return Detector(detector.info.model_copy(update=changes), forward, "ab" * 32)


@pytest.mark.parametrize("classes", [("green", "tan"), ("green",)], ids=len)
def test_a_models_class_can_decide_the_bin(detector, classes):
    model = colour_model(detector, classes)
    raw = change_rig(
        RIG.model_copy(update={"model": "colour.onnx"}), sorting={"by": "model", "purity_target": 0.9}
    )
    keep = study_keep(film(draw_belt(BLUE, [TAN], 0, slots=6)), raw, model)
    result = fit_appearance(
        raw, keep, study_reject(film(draw_belt(BLUE, [GREEN], 1, slots=6)), raw, model, keep), model
    )
    assert result.rig.appearance.keep_classes == classes[1:]
    assert result.purity == pytest.approx(1 / (2 - 0.05 ** (1 / len(result.reject_scores))))
    clean = sort(result.rig, model, film(draw_belt(BLUE, [TAN, GREEN], 5, slots=4)))[0]
    assert clean[0] >= 13 and clean[1] == 0
    with pytest.raises(InputError, match="model has changed"):
        sort(result.rig, detector, list)


def test_grooves_are_counted_with_the_unfed_ones_and_a_wrong_count_is_refused(rig):
    rng = np.random.default_rng(0)
    ys = np.append(rng.choice([0, 1, 2, 4, 5, 6, 7, 8], 400) * 18.0 + rng.normal(4, 1.2, 400), [31, 85]).clip(
        1
    )
    view = rig.view.model_copy(update={"lanes_px": ((0, 157),)})
    assert len(find_lanes(ys, view, None, has_gates=True)) == 9
    assert len(find_lanes(ys, view, 8, has_gates=False)) == 9  # the picture's edge cuts the first
    with pytest.raises(InputError, match="9 lanes, not 8"):
        find_lanes(ys, view, 8, has_gates=True)
