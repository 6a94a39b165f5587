import re
import sys
import zipfile

import numpy as np
import pytest
from console_parts import PHONE, add_photos, button, downloaded, new_visitor, on_screen, serving
from playwright.sync_api import expect

from seedsight.console.teach.comparison import latest_comparison
from seedsight.console.teach.crops import Crops
from seedsight.console.workspace import Workspace
from seedsight.detection.model_file import read_model
from seedsight.labels.dataset import read_labels
from seedsight.simulation.trays import render_tray

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from seedsight.cli.main import main; main()"


def test_correcting_training_comparing_adopting_and_going_back(visit, served, as_upload, tmp_path):
    seeds = 1 - np.eye(4, 8, 1, int)
    trays = {
        f"{n}.jpg": render_tray(np.random.default_rng(n), 4, 8, seeds=seeds, cell_px=80) for n in (1, 2, 3, 4)
    }
    page = visit("/teach")
    page.get_by_label("Name").fill("Chilli <b>")
    button(page, "Create").click()
    button(page, "Train").click()
    expect(page.locator(".toast")).to_contain_text("Check at least 3 photos first.")
    uploads = [as_upload(name, tray.pixels) for name, tray in trays.items()]
    add_photos(page, *uploads, uploads[0])
    expect(page.get_by_text("this crop has that photo already")).to_be_visible()
    expect(page.locator(".entry")).to_have_count(4)

    (served.workspace / "crops/1/marks/._1.jpg.json").write_bytes(b"\0\5\26\7")  # as a Mac leaves it

    def saved():
        return Crops(Workspace(served.workspace)).all[1]

    order = sorted(trays, key=lambda name: -saved().marks[name].uncertainty)
    expect(page.locator(".entry")).to_contain_text(order)
    expect(page.get_by_role("heading", name=order[0])).to_be_visible()
    picture, marks = page.get_by_alt_text("marks to correct"), saved().marks[order[0]]
    bare = trays[order[0]].grid.nodes[1, 1]
    for point, change in ((marks.seeds[0][:2], -1), (marks.seeds[0][:2], 0), (bare, 1)):
        page.mouse.click(*on_screen(picture, *point))
        expect(page.get_by_text(f"{len(marks.seeds) + change} marks.")).to_be_visible()
    assert saved().marks[order[0]].seeds[-1][:2] == pytest.approx(bare, abs=2)
    button(page, "Undo").click()
    expect(page.get_by_text(f"{len(marks.seeds)} marks.")).to_be_visible()
    page.get_by_role("button", name=re.compile("Visit .* doubts")).click()
    expect(page.locator(".window.zoomed")).to_be_visible()
    for name in order:
        expect(page.get_by_role("heading", name=name)).to_be_visible()
        button(page, "Marks are right").click()
    expect(page.get_by_text("3 photos to learn from, and 1 kept out")).to_be_visible()

    for label_format in ("YOLO", "COCO"):
        zipfile.ZipFile(downloaded(page, label_format)).extractall(tmp_path / label_format)
        exported = {photo.path.name: photo.boxes for photo in read_labels(tmp_path / label_format).photos}
        assert exported.keys() == trays.keys()
        assert exported[order[0]] == pytest.approx(saved().marks[order[0]].boxes, abs=0.01)

    page.get_by_label("Minutes").fill("0.1")
    button(page, "Train").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    trays_page = visit("/trays")
    page.goto("/teach")
    expect(trays_page.get_by_text("The training of Chilli <b> has ended.")).to_be_visible()
    page.get_by_role("link", name="See the result").click()
    expect(page.locator(".toast")).to_contain_text("Training has finished.")
    for side in ("old", "new"):
        expect(page.get_by_role("group", name=f"{side} model")).to_contain_text("Cells right")
        expect(page.get_by_alt_text(f"the {side} model makes")).not_to_have_attribute("data-width", "0")
    assert saved().model is None

    expect(trays_page.get_by_text("has ended.")).to_be_hidden()
    button(page, "Adopt the new model").click()
    expect(page.get_by_text("The new model is in use")).to_be_visible()
    assert read_model(saved().model).info.provenance.training_pictures == 3
    assert latest_comparison(saved()).photos == order[3:]
    expect(trays_page.locator(".q-select")).to_contain_text("Chilli <b>")
    button(page, "Go back").click()
    expect(trays_page.locator(".q-select")).to_contain_text("shipped model")
    expect(button(page, "Adopt the new model")).to_be_visible()
    expect(button(page, "Go back")).to_be_hidden()
    assert saved().model is None

    button(page.get_by_role("group", name="Model 1"), "Adopt").click()
    expect(page.get_by_text("The new model is in use")).to_be_visible()
    expect(trays_page.locator(".q-select")).to_contain_text("Chilli <b>")  # or the choice changes nothing
    trays_page.locator(".q-select").click()
    trays_page.get_by_role("option", name="shipped model").click()
    expect(page.get_by_text("The new model is in use")).to_be_hidden()
    expect(page.get_by_role("group", name="Shipped model")).to_contain_text("Trays uses it")


def test_a_large_crop_is_listed_a_page_at_a_time(visit, served, as_upload):
    page = visit("/teach", PHONE)
    page.get_by_label("Name").fill("Many")
    button(page, "Create").click()
    expect(page.get_by_text("No photos yet")).to_be_visible()
    page.wait_for_function("window.did_handshake")
    page.evaluate("window.socket.emit = () => {}; 0")  # as when the connection has broken unnoticed
    photos = [as_upload(f"{n}.jpg", np.full((64, 64, 3), 20 * n, np.uint8)) for n in range(9)]
    add_photos(page, *photos, as_upload("cut.jpg", b"\xff\xd8"))
    expect(page.get_by_text("1 to 8 of 9")).to_be_visible()
    page.reload()
    expect(page.get_by_text("cut.jpg: ")).to_be_visible()
    button(page, "OK").click()
    expect(page.get_by_text("cut.jpg: ")).to_be_hidden()
    button(page, "More").click()
    expect(page.locator(".entry")).to_have_text([re.compile("8.jpg")])
    page.locator(".entry").click()
    expect(page.get_by_role("heading", name="8.jpg")).to_be_in_viewport()
    button(page, "Remove photo").click()
    button(page, "Remove").click()
    expect(page.locator(".entry")).to_have_count(8)

    expect(page.get_by_role("heading", name="0.jpg")).to_be_visible()
    button(page, "Marks are right").click()
    expect(page.get_by_role("heading", name="1.jpg")).to_be_visible()
    button(page, "Marks are right").dispatch_event("click", {"detail": 2})  # a double click's second half
    next(served.workspace.glob("crops/*/photos/7.jpg")).unlink()
    page.locator(".entry", has_text="7.jpg").click()
    expect(page.get_by_text("Restore the photo, or remove it.")).to_be_visible()
    expect(page.get_by_text("So far: 1.")).to_be_visible()

    page.locator(".entry", has_text="0.jpg").click()
    expect(page.get_by_role("heading", name="0.jpg")).to_be_visible()
    button(page, "Clear marks").click()
    button(page, "Clear").click()
    expect(page.get_by_text("So far: 0.")).to_be_visible()
    button(page, "Undo").click()
    expect(page.get_by_text("So far: 1.")).to_be_visible()

    (next(served.workspace.glob("crops/*/photos/0.jpg")).parents[1] / "lessons/1").mkdir(parents=True)
    button(page, "Edit crop").click()
    page.get_by_label("Name").fill("Few")
    button(page, "Save").click()
    expect(page.get_by_role("heading", name="Teach Few")).to_be_visible()
    expect(page.get_by_text("The last training was cut short")).to_be_visible()
    button(page, "Edit crop").click()
    button(page, "Delete crop").click()
    button(page, "Delete").click()
    expect(page.get_by_text("Teach a new crop")).to_be_visible()
    expect(page.get_by_text("Few", exact=True)).to_be_hidden()


def test_a_plain_install_in_an_empty_workspace_says_what_to_do(browser, tmp_path):
    with (
        serving(tmp_path, launcher=("-c", WITHOUT_TORCH)) as (_, link),
        new_visitor(browser, link) as visitor,
    ):
        assert "token" not in link
        page = visitor.new_page()
        page.goto("/teach")
        expect(page.locator(".command")).to_have_text(f'{sys.executable} -m pip install "seedsight[train]"')
        for path, advice in (("/sort", "No rig is set up yet"), ("/history", "Nothing is stored yet")):
            assert advice in visitor.request.get(path).text()
