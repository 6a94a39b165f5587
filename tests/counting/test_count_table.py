import csv
import threading
from dataclasses import replace

import numpy as np
import pytest
from counting.drawn_seeds import GRID, KnowingCounter, counter_of, ellipses, glowing_photo, photo_of

from seedsight import Detections, InputError, SeedCounter, count_photos, write_picture
from seedsight.console.count.table import SharedCounts
from seedsight.console.workspace import open_workspace

FOUND = ellipses(GRID)
GLOWING = glowing_photo(FOUND)
HALF_GLOWING = glowing_photo(FOUND, plain=(0, 2, 4, 7, 9, 11))
BLANK, MURKY = np.zeros_like(GLOWING), np.maximum(GLOWING, 5)


@pytest.fixture(autouse=True)
def counter(monkeypatch):
    """It finds nothing in BLANK, and is in doubt about MURKY."""

    def find(self, pixels, seed_px):
        seeds = self.found if pixels.any() else self.found[:0]
        return seeds, Detections.empty(), "it is murky" if pixels[0, 0, 0] == 5 else ""

    monkeypatch.setattr(KnowingCounter, "_find", find)
    monkeypatch.setattr(SeedCounter, "load", lambda *_, **__: counter_of(FOUND))
    return counter_of(FOUND)


def folder_of(folder, **photos):
    for name, pixels in photos.items():
        write_picture(folder / "photos" / f"{name}.png", pixels)
    return folder / "photos"


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_count_in_doubt_gets_no_verdict_and_is_flagged_everywhere(tmp_path):
    table = count_photos(folder_of(tmp_path, a=GLOWING, b=MURKY), ratio="3:1", out=tmp_path / "out")
    sure, murky = rows(tmp_path / "out/counts.csv")
    [total] = rows(tmp_path / "out/totals.csv")
    assert (sure["ratio"], sure["ratio_fits"], sure["doubtful"]) == (
        "3:1 fluorescent to nonfluorescent",
        "True",
        "False",
    )
    for row in (murky, total):
        assert (row["ratio_p_value"], row["ratio_fits"], row["doubtful"]) == ("", "", "True")
        assert row["note"].startswith("doubtful: ")
    assert "doubtful: 1 of these 2 photos" in str(table) and "fit" not in str(table)
    assert [row["doubtful"] for row in rows(tmp_path / "out/seeds.csv")] == ["False"] * 12 + ["True"] * 12
    assert (tmp_path / "out/report.html").read_text().count("<b>In doubt.</b>") == 2


def test_a_photo_without_seeds_does_not_stop_the_total_and_one_that_is_not_split_does(tmp_path):
    photos = folder_of(tmp_path, a=GLOWING, b=BLANK)
    assert count_photos(photos, ratio="1 nonfluorescent:3 Fluorescent").total.test.p_value == 1
    table = count_photos(folder_of(tmp_path, c=photo_of(FOUND)), ratio="3:1")
    assert table.totals == {"fluorescent": 9, "nonfluorescent": 3, "not split": 12}
    assert (table.total.test, "not every seed is" in str(table)) == (None, True)


def test_a_sample_sheet_gives_genotypes_ratios_and_weights(tmp_path):
    photos = folder_of(tmp_path, a=GLOWING, b=GLOWING, c=HALF_GLOWING, d=GLOWING)
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(
        "Photo;Genotype;Expected ratio;Mass (g)\n"
        "A.png;<b>x;03:01:00;0,6\nb;<b>x;3:1;\nphotos\\c;=y;1:1;3\ngone;z;;"
    )
    table = count_photos(photos, samples=sheet, mm_per_px=0.1, out=tmp_path / "out")
    assert table.notes == (
        "Not in the sample sheet: d.png",
        "In the sample sheet, but not among the photos: gone",
    )
    totals = rows(tmp_path / "out/totals.csv")
    assert [(row["group"], row["total"], row["ratio"][:3], row["ratio_fits"]) for row in totals] == [
        ("<b>x", "24", "3:1", "True"),
        ("'=y", "12", "1:1", "True"),
        ("no genotype", "12", "", ""),
        ("Total", "48", "", ""),
    ]
    assert [row["thousand_seed_g"] for row in table] == [50, None, 250, None]
    assert float(totals[0]["mean_length_mm"]) == pytest.approx(4, rel=0.01)
    report = (tmp_path / "out/report.html").read_text()
    assert "<b>x" not in report and "&lt;b&gt;x" in report
    assert "75.0%<br>(55.1%&nbsp;to&nbsp;88.0%)" in report
    assert (report.count("Histogram: Length, mm"), report.count("Histogram: Glow")) == (3, 3)


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        ("image,ratio\na,3:1\nsub/b,0.75", "line 3: the ratio '0.75'"),
        ("image,genotype\nb,x", "fits 2 photos"),
        ("image,genotype\na,x\na.png,y", "line 3: image 'a.png' is in an earlier row"),
        ("image,mass (mg)\na,12", "in grams"),
        ("image,genotype,region\na,x,left", "not the name of a region"),
        ("image,genotype\nq,x", "not among the photos"),
        ("image,colour\na,x", "needs a column called genotype"),
    ],
)
def test_a_sheet_that_could_mislead_is_refused_before_counting(tmp_path, sheet, cause):
    (tmp_path / "sheet.csv").write_text(sheet)
    photos = folder_of(tmp_path, a=BLANK, b=BLANK, **{"sub/b": BLANK})
    with pytest.raises(InputError, match=cause):
        count_photos(photos, samples=tmp_path / "sheet.csv", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_each_region_has_its_own_row_and_what_lies_outside_is_listed(tmp_path):
    (tmp_path / "sheet.csv").write_text("image,region,genotype,mass_g\na,top,x,3\na,low,y,")
    regions = {"top": (0, 0, 400, 70), "low": (0, 70, 300, 130)}
    table = count_photos(
        folder_of(tmp_path, a=GLOWING), regions=regions, samples=tmp_path / "sheet.csv", out=tmp_path / "out"
    )
    assert [(row["region"], row["genotype"], row["total"], row["thousand_seed_g"]) for row in table] == [
        ("top", "x", 6, 500),
        ("low", "y", 5, None),
    ]
    assert [(row["x"], row["reason"]) for row in rows(tmp_path / "out/not_counted.csv")] == [
        ("340.0", "outside the regions")
    ]


def test_a_region_takes_from_its_photos_row_what_its_own_leaves_blank(tmp_path):
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("image,region,genotype,ratio,mass_g\na,,x,3:1,1.2\na,top,,,3\na,low,y,,")
    regions = {"top": (0, 0, 400, 70), "low": (0, 70, 400, 130)}
    table = count_photos(folder_of(tmp_path, a=GLOWING), regions=regions, samples=sheet)
    assert [(row["genotype"], row["ratio"][:3], row["thousand_seed_g"]) for row in table] == [
        ("x", "3:1", 500),
        ("y", "3:1", 100),
    ]


@pytest.mark.parametrize("option", ["seed_px", "glow_above", "mm_per_px", "coin_mm", "mass_g"])
@pytest.mark.parametrize("value", [-3, np.nan, np.inf])
def test_an_impossible_number_is_refused_before_counting(tmp_path, option, value):
    with pytest.raises(InputError, match="must be"):
        count_photos(folder_of(tmp_path, a=BLANK), **{option: value})


def test_one_mass_is_for_one_photo_and_cut_seeds_are_not_in_the_means(tmp_path, monkeypatch):
    monkeypatch.setattr(
        SeedCounter, "load", lambda *_, **__: counter_of(ellipses([*GRID, (3, 200, 10, 8, 0)]))
    )
    [row] = count_photos(folder_of(tmp_path, a=photo_of(FOUND)), mass_g=1.3)
    assert (row["total"], row["thousand_seed_g"], round(row["mean_length_px"])) == (13, 100, 40)
    with pytest.raises(InputError, match="one mass goes with one photo"):
        count_photos(folder_of(tmp_path, b=BLANK), mass_g=1.3)


@pytest.fixture
def shared(tmp_path):
    with open_workspace(tmp_path / "workspace") as workspace:
        counts = SharedCounts(workspace)

        def drop(counter, **photos):
            paths = [workspace.new_scratch() / f"{name}.png" for name in photos]
            for path, pixels in zip(paths, photos.values(), strict=True):
                write_picture(path, pixels)
            counts.add(paths, counter)

        yield counts, drop


def test_the_console_keeps_a_crops_order_of_kinds_and_counts_its_pair_once(shared):
    counts, drop = shared
    found = replace(FOUND, class_ids=(np.arange(12) > 2).astype(int), classes=("dark", "glowing"))
    crop = replace(
        counter_of(found, classes=found.classes, taught=True), name="maize", class_order=("Glowing", "dark")
    )
    counts.expect("3:1")
    drop(crop, a_BF=GLOWING, a_FL=GLOWING, b=BLANK)
    assert str(counts.table.total.test) == "fits 3:1 glowing to dark (p = 1)"
    assert [
        (row["image"], row["total"], row["ratio"], row["model"]) for row in rows(counts.write_counts())
    ] == [
        (name, total, "3:1 glowing to dark", "maize")
        for name, total in (("a_BF.png", "12"), ("b.png", "0"), ("Total", "12"))
    ]


def test_the_consoles_table_can_be_downloaded_and_changed_while_it_counts(shared, counter, monkeypatch):
    counts, drop = shared
    drop(counter, a=GLOWING, b=HALF_GLOWING)
    begun, may_end = threading.Event(), threading.Event()
    found = FOUND, Detections.empty(), ""
    monkeypatch.setattr(KnowingCounter, "_find", lambda *_: (begun.set(), may_end.wait(60)) and found)
    counting = threading.Thread(target=drop, args=[counter], kwargs={"c": GLOWING})
    counting.start()
    assert begun.wait(60)
    counts.remove(counts.photos[1].number)
    assert [row["image"] for row in rows(counts.write_counts())] == ["a.png", "Total"]
    assert len(rows(counts.write_seeds())) == 12
    may_end.set()
    counting.join()
    assert [report.photo.name for report in counts.reports] == ["a.png", "c.png"]
