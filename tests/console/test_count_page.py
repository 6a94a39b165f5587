import csv

import numpy as np
from console_parts import add_photos, button, downloaded, figure, on_screen
from playwright.sync_api import expect

from seedsight.simulation.render.seeds import paste, random_look, render_seed


def kernels(glowing):
    rng = np.random.default_rng(1)
    look, canvas = random_look(rng, maize=True), np.full((260, 380, 3), 0.02, np.float32)
    for number in rng.permutation(24):
        sprite = render_seed(rng, look, 40)
        tint = np.array([1, 0.25, 0.3]) * (1.3 if number * 7 % 24 < glowing else 0.35)
        sprite.colour[:] = sprite.colour.mean(2, keepdims=True) * tint
        paste(canvas, sprite, 40 + 60 * (number % 6), 40 + 60 * (number // 6))
    return (canvas.clip(0, 1) * 255).astype(np.uint8)


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def test_counting_photos_testing_their_ratio_and_downloading_the_table(visit, as_upload):
    page = visit("/count")
    expect(page.get_by_text("No seeds counted yet")).to_be_visible()
    add_photos(
        page,
        as_upload("=1+1.jpg", kernels(18)),
        as_upload("<b>x `${y}`.jpg", kernels(18)),
        as_upload("notes.jpg", b"not a picture"),
        as_upload("huge.jpg", bytes(3_000_001)),
    )
    expect(figure(page, "Seeds in 2 photos")).to_have_text("48")
    expect(figure(page, "fluorescent")).to_have_text("36")
    expect(page.get_by_text("huge.jpg: larger than the limit of 3 MB")).to_be_visible()
    expect(page.get_by_text("Not counted: notes.jpg: ")).to_be_visible()

    page.reload()
    expect(page.get_by_role("heading", name="<b>x `${y}`.jpg")).to_be_visible()
    expect(page.get_by_alt_text("each seed marked")).to_have_attribute("data-width", "380")
    for ratio, verdict in (
        ("three", "must be positive numbers"),
        ("1:1", "does not fit 1:1"),
        ("3:1", "fits 3:1"),
    ):
        page.get_by_label("Expected ratio").fill(ratio)
        expect(page.get_by_text(verdict).first).to_be_visible()

    rows = list(csv.DictReader(downloaded(page, "Download the table").read_text().splitlines()))
    assert [row["image"] for row in rows] == ["'=1+1.jpg", "<b>x `${y}`.jpg", "notes.jpg", "Total"]
    assert (rows[0]["fluorescent"], rows[0]["nonfluorescent"], float(rows[0]["ratio_p_value"])) == (
        "18",
        "6",
        1,
    )
    assert rows[2]["note"].startswith("error: notes.jpg")
    assert len(downloaded(page, "Download every seed").read_text().splitlines()) == 1 + 48

    other = visit("/count")
    other.get_by_label("Expected ratio").fill("1:3")
    expect(page.get_by_label("Expected ratio, fluorescent to nonfluorescent")).to_have_value("1:3")
    other.close()
    button(page, "Dismiss").last.click()
    expect(page.get_by_text("Not counted: notes.jpg: ")).to_be_hidden()
    button(page, "Remove").click()
    expect(figure(page, "Seeds")).to_have_text("24")

    button(page, "Mark regions").click()
    expect(button(page, "Done")).to_be_visible()
    drag(page, *(on_screen(page.get_by_alt_text("each seed marked"), *at) for at in ((5, 5), (190, 130))))
    expect(page.get_by_text("Region 1: 6 seeds")).to_be_visible()
    button(page, "Scale and sample").click()
    page.get_by_label("Mass of the seeds, g").fill("1.5")
    button(page, "Count again").click()
    expect(page.get_by_text("250 g a thousand").first).to_be_visible()
    assert "Region 1" in downloaded(page, "Download the report").read_text()
    page.locator(".lengths").hover()
    slider = page.locator(".lengths").bounding_box()
    drag(
        page,
        *(
            (slider["x"] + share * slider["width"], slider["y"] + slider["height"] / 2)
            for share in (0.99, 0.2)
        ),
    )
    expect(page.get_by_text("6 too long")).to_be_visible()

    button(page, "Start a new table").click()
    button(page, "New table").click()
    expect(page.get_by_text("No seeds counted yet")).to_be_visible()
