import re

import pytest
from console_parts import button, figure, on_screen
from playwright.sync_api import expect

from seedsight.operation.new_rig import new_rig
from seedsight.records.lots import lot_names
from seedsight.records.store import open_store
from seedsight.sorting.gates.proof import gate_aims
from seedsight.sorting.rig_file import change_rig, read_rig, write_rig

PX_PER_MM, VIEW_MM, DISTANCE_MM = 1.6, 250, 222


def mark(page, tool, *points):
    button(page, tool).click()
    expect(button(page, f"Save {tool.lower()}")).to_be_visible()
    for point in points:
        page.mouse.click(*on_screen(page.get_by_alt_text("What the camera sees"), *point))


def test_a_simulated_rig_is_commissioned_from_start_to_finish(visit, served):
    path = served.workspace / "rigs" / "new.toml"
    truth = {"view_mm": VIEW_MM, "distances_mm": [DISTANCE_MM], "delay_ms": 40, "beams": False}
    rig = new_rig(simulated=True, lanes=1, view_mm=240)
    write_rig(path, change_rig(rig, camera={"frame_rate_hz": 6}, simulation=truth | {"pitch_mm": 30}))
    with open_store(served.workspace) as store:
        lots = lot_names(store)
    page = visit("/sort?rig=new")
    page.get_by_role("link", name="Commission").click()

    button(page, "Start the camera").click()
    expect(figure(page, "Focus")).to_have_text(re.compile(r"\d+ of 100"))
    button(page, "Stop the camera").click()
    expect(button(page, "Start the camera")).to_be_visible()
    mark(page, "Scale", (40, 30), (40 + 200 * PX_PER_MM, 30))
    page.get_by_label("Between the marks (mm)").fill("200")
    button(page, "Save scale").click()
    expect(page.get_by_text(re.compile(r"The view is (249|250)"))).to_be_visible()
    mark(page, "Lanes", (100, 2), (100, 62))
    button(page, "Save lanes").click()
    mark(page, "Lamp patch", (370, 2), (390, 62))
    button(page, "Start again").click()  # the simulated machine has no patch
    button(page, "Next").click()

    button(page, "Calibrate").click()
    button(page, "Begin").click()
    for instruction in ("Cap the lens", "only plain kernels", "excitation lamp off", "only fluorescent"):
        expect(page.get_by_text(instruction)).to_be_visible()
        button(page, "Ready").click()
    button(page, "Save calibration").click()
    button(page, "Finish").click()
    page.get_by_role("link", name="Commission").click()

    button(page, "Rehearse").click()
    expect(page.get_by_text(re.compile(r"\d+ clean, \d+ reject"))).to_be_visible()
    button(page, "Stop").click()
    expect(page.get_by_text("The rehearsal has ended")).to_be_visible()
    button(page, "Next").click()

    expect(page.get_by_text("has not been proven")).to_be_visible()
    page.get_by_label("To the gates, by tape (mm)").fill("200")
    page.get_by_text("The belt has only one speed").click()
    button(page, "Begin").click()
    ready, counted, done = button(page, "Ready"), button(page, "Counted"), page.get_by_text("ready to sort")
    expect(ready).to_be_visible()
    while not done.count():
        ready.click()
        counted.click()
        expect(ready.or_(button(page, "Begin"))).to_be_visible()
        assert not page.get_by_text("NOT proven").count()
    expect(page.get_by_text("Lane 1 is proven for")).to_be_visible()

    rig = read_rig(path)
    assert rig.view.lanes_px == rig.belt.lanes_px and rig.belt.lanes_px[0] == pytest.approx((2, 62), abs=1)
    assert gate_aims(rig)[1].at(150) == pytest.approx(DISTANCE_MM - 0.035 * 150, abs=4)
    with open_store(served.workspace) as store:
        assert lot_names(store) == lots
    path.unlink()
