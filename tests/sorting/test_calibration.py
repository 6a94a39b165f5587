from dataclasses import replace

import numpy as np
import pytest

from seedsight.errors import InputError
from seedsight.operation.calibrating import References, calibrate_rig, rig_references, uncalibrated
from seedsight.sorting.calibration.result import fit_glow
from seedsight.sorting.calibration.steps import KeepStudy, Reference, measure_dark
from seedsight.sorting.ports import VirtualClock
from seedsight.sorting.rig_file import change_rig
from seedsight.sorting.score import Colours
from seedsight.sorting.sorter import Sorter, SortingMachine
from seedsight.sorting.vision.geometry import BeltPicture, FlatField


@pytest.fixture(scope="module")
def films(raw_rig):
    references = rig_references(raw_rig, drops=40)
    return list(references.keep()), list(references.reject())


def altered(films, change):
    plain, fluorescent = (
        [replace(f, pixels=np.ascontiguousarray(change(f.pixels))) for f in film] for film in films
    )
    return References(lambda: plain, lambda: fluorescent)


def sort(rig, detector, frames):
    sorter = Sorter(
        change_rig(rig, sorting={"glowing_share": None}),
        detector,
        SortingMachine(VirtualClock(), live=False),
        [],
    )
    for frame in frames:
        sorter.step(frame)
    sorter.finish()
    return sorter.snapshot()


def rail_and_patch(pixels):
    pixels = np.pad(pixels, ((12, 0), (0, 0)), mode="reflect")
    pixels[:12], pixels[61:65] = 6, 90
    pixels[2:10, 100:120] = 150
    return pixels


@pytest.mark.parametrize(
    ("change", "direction", "bits"),
    [
        (lambda p: p[:, ::-1], "left", 8),
        (lambda p: p.T, "down", 8),
        (lambda p: p.T[::-1], "up", 8),
        (lambda p: np.dstack([p // 4, p, p // 3]), "right", 8),
        (lambda p: p.astype(np.uint16) * 16, "right", 12),
        (lambda p: (p * 0.8 + 25).astype(np.uint8), "right", 8),
        (rail_and_patch, "right", 8),
    ],
    ids=["left", "down", "up", "green", "12 bits", "grey belt", "rail"],
)
def test_any_belt_gives_the_same_verdicts(raw_rig, detector, films, change, direction, bits):
    references = altered(films, change)
    rig = calibrate_rig(change_rig(raw_rig, camera={"bit_depth": bits}), references).rig
    assert rig.view.direction == direction
    assert rig.view.speed_mm_s == pytest.approx(90, rel=0.02)
    assert sort(rig, detector, references.reject()).clean == 0
    assert sort(rig, detector, references.keep()).clean == 0  # nothing proves the lamp
    end = sort(change_rig(rig, light={"lamp_share": 1}), detector, references.keep())
    lone_in_lane = rig.glow.plain.count / 2
    assert [lane.clean for lane in end.lanes] == pytest.approx(
        [lone_in_lane * rig.glow.kept_share] * 2, abs=3
    )
    assert rig.glow.kept_share > 0.7
    assert end.lanes[0].median_gap_mm == pytest.approx(36, abs=2)
    assert end.lanes[0].kernels_per_min == pytest.approx(150, rel=0.15)


def test_the_smudges_of_a_compressed_video_are_not_taken_for_kernels(raw_rig, detector, films):
    rng = np.random.default_rng(0)

    def smudged(pixels):
        pixels = np.where(pixels < 12, 5, pixels).astype(np.uint8)  # the codec takes the belt's grain away
        for top, left in rng.integers(0, pixels.shape, (6, 2)):
            block = pixels[top : top + 9, left : left + 9]
            np.maximum(block, 9, out=block)
        return pixels

    clean = calibrate_rig(raw_rig, altered(films, lambda pixels: pixels))
    compressed = calibrate_rig(raw_rig, altered(films, smudged))
    assert compressed.rig.glow.plain.count >= 0.9 * clean.rig.glow.plain.count
    assert not [note for note in compressed.notes if "doubles" in note]


def test_a_lamp_patch_shows_a_failure_that_the_belt_hides(raw_rig, detector, films):
    references = altered(films, rail_and_patch)
    rig = calibrate_rig(change_rig(raw_rig, sorting={"lamp_patch_px": (100, 2, 20, 8)}), references).rig
    for level in (100, 220):  # a brighter patch could hide a later fall
        for frame in references.keep():
            frame.pixels[2:10, 100:120] = level
        end = sort(rig, detector, references.keep())
        assert [alarm.kind for alarm in end.alarms] == ["lamp"] and end.clean == 0


def test_a_lamp_patch_that_calibration_did_not_see_is_refused(rig, raw_rig, detector, films):
    patch = {"lamp_patch_px": (0, 0, 20, 4)}
    with pytest.raises(InputError, match="no patch brighter"):
        sort(change_rig(rig, sorting=patch), detector, [])
    with pytest.raises(InputError, match="no patch brighter"):
        calibrate_rig(change_rig(raw_rig, sorting=patch), altered(films, lambda pixels: pixels))


def test_a_calibrated_rig_can_be_given_other_lanes(rig):
    changed = uncalibrated(rig, belt={"lanes": 5})
    assert (changed.belt.lanes, changed.calibrated, changed.gates) == (5, False, rig.gates)


def test_lanes_can_be_given(raw_rig, detector, films):
    references, lanes_px = altered(films, lambda pixels: pixels), ((2, 48), (54, 100))
    rig = calibrate_rig(change_rig(raw_rig, belt={"lanes_px": lanes_px}), references).rig
    assert rig.view.lanes_px == lanes_px
    with pytest.raises(InputError, match="has changed"):
        sort(change_rig(rig, belt={"lanes_px": ((0, 50), (50, 100))}), detector, [])
    for wrong, cause in [
        ([(0, 50)], "gives 1"),
        ([(0, 60), (50, 99)], "overlap"),
        ([(0, 9), (9, 999)], "999"),
    ]:
        with pytest.raises(InputError, match=cause):
            calibrate_rig(change_rig(raw_rig, belt={"lanes_px": wrong}), references)


def test_the_flat_field_is_learnt_from_the_kernels(rig):
    columns = np.linspace(0.15, 0.65, 6) * 384
    x = columns / 192 - 1
    lit = np.float32([rig.glow.plain.glow * (1 - 0.2 * x**2 + 0.03 * x)])
    picture = BeltPicture.of(rig)
    even = FlatField(picture, columns, np.array([30.0]), picture.belt_colour).contrast(lit, 1)
    assert np.ptp(even) < 0.25 * np.ptp(lit)


def test_rigs_that_cannot_be_trusted_are_refused(raw_rig, films):
    plain, fluorescent = (lambda film=film: film for film in films)
    dimmer = altered(films, lambda pixels: pixels // 2).reject
    cases = [
        (raw_rig, altered(films, lambda pixels: pixels.clip(0, 7)), "fill light"),
        (raw_rig, References(plain, dimmer), "light differs"),
        (raw_rig, References(plain, lambda: films[1][:3]), "0 lone kernels"),
        (change_rig(raw_rig, belt={"lanes": 3}), References(plain, fluorescent), "2 lanes, not 3"),
        (change_rig(raw_rig, belt={"lanes": 1}), References(plain, fluorescent), "2 lanes, not 1"),
        (raw_rig, References(fluorescent, plain), "swapped"),
        (change_rig(raw_rig, belt={"view_mm": 0.24}), References(plain, fluorescent), "in millimetres"),
    ]
    for rig, references, cause in cases:
        with pytest.raises(InputError, match=cause):
            calibrate_rig(rig, references)
    with pytest.raises(InputError, match="cap the lens"):
        measure_dark(lambda: films[0][40:], raw_rig)


def result_for(rig, plain_glows, marked_glows):
    plain, marked = (
        Reference(
            measures=Colours(*[np.repeat(glows, 3)[:, None]] * 2),
            seen=len(glows),
            lamp_levels=np.full(9, 5.0),
            belt_level=5.0,
            belt_colour=np.array([5.0]),
            lane_levels=np.full(2, 5.0),
            patch_levels=np.zeros(2),
            speed_mm_s=90,
        )
        for glows in (plain_glows, marked_glows)
    )
    return fit_glow(rig, KeepStudy(rig.view, rig.light, plain), marked)


@pytest.mark.parametrize(("ratio", "count"), [(2.5, 500), (1.8, 500), (1.65, 500), (2.5, 20)])
def test_the_threshold_holds_the_target_and_predicts_its_cost(rig, ratio, count):
    rng = np.random.default_rng(count)

    def glows(times, number):
        return 30 * times * rng.lognormal(0, 0.12, number)

    glow = result_for(rig, glows(1, count), np.append(glows(ratio, count), glows(8, count))).rig.glow
    kept, leaked = (np.mean(glows(times, 200_000) <= glow.threshold) for times in (1, ratio))
    assert kept / (kept + leaked) >= 0.999
    assert kept == pytest.approx(glow.kept_share, abs=max(0.1, count**-0.5))
    assert kept > 0.1


def test_weak_references_get_a_plain_statement(rig):
    plain, other = 30 * np.random.default_rng(0).lognormal(0, 0.12, (2, 300))
    hopeless = result_for(rig, plain, other * 1.05)
    assert hopeless.rig.glow.threshold == 0
    assert "EVERY kernel" in hopeless.statement() and "overlap" in hopeless.statement()
    assert "few" in result_for(rig, plain[:12], other[:12] * 3).statement()
    assert not result_for(rig, plain, other * 4).notes
    with pytest.raises(InputError, match="swapped"):
        result_for(rig, plain * 3, other)


def test_the_statement_points_to_a_mixed_sample_and_to_a_wrong_view(rig):
    plain, other = 30 * np.random.default_rng(0).lognormal(0, 0.12, (2, 300))
    mixed = result_for(rig, np.append(plain, other[:30] * 4), other * 4).statement()
    assert "kernels of the other kind" in mixed and "would give only" not in mixed
    assert "would give only" in result_for(rig, plain, other * 1.8).statement()
    far = change_rig(rig, belt={"view_mm": 2400}, gates={"distance_mm": 1400})
    assert "shows 2400 mm of belt" in result_for(far, plain, other * 4).statement()


def test_a_thin_feed_gives_the_same_kernel_widths_as_a_thick_one(raw_rig):
    def widths_px(pitch_mm):
        fed = change_rig(
            raw_rig,
            camera={"frame_rate_hz": 9},
            simulation={"speed_mm_s": 250, "pitch_mm": pitch_mm, "seed": 0},
        )
        return calibrate_rig(fed, rig_references(fed, drops=160)).rig.view.widths_px

    assert widths_px(110) == pytest.approx(widths_px(36), abs=0.4)
