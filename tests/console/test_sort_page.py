import os
import re
import signal

from console_parts import PATIENCE_MS, PHONE, button, children_of, figure
from playwright.sync_api import expect
from sorted_lots import JAM, record_pass

from seedsight.operation.new_rig import new_rig
from seedsight.records.lots import read_lot
from seedsight.records.store import open_store
from seedsight.sorting.rig_file import read_rig, write_rig

PRESS = "buttons => buttons[0]?.click()"
SOME = re.compile(r"^[1-9]")


def clear_alarms_until_sorting(page):
    """A busy computer can raise an alarm of its own, and one that is cleared too early comes back."""
    sorting = page.get_by_role("status").filter(has_text="Sorting")
    for _ in range(PATIENCE_MS // 500):
        if sorting.count():
            return
        button(page, "Clear alarm").evaluate_all(PRESS)
        page.wait_for_timeout(500)
    raise AssertionError("the alarm never cleared")


def test_a_run_outlives_its_browser_and_its_alarms_show_on_every_page(visit, served):
    page = visit("/sort?rig=simulated")
    button(page, "Start").click()
    expect(page.get_by_text("Give the lot a name first.")).to_be_visible()
    other = visit("/sort?rig=simulated", PHONE)
    for operator in (page, other):
        operator.get_by_label("Lot").fill("=lot <b>1")
    for start in [button(operator, "Start").element_handle() for operator in (page, other)]:
        start.evaluate("button => button.click()")
    expect(figure(other, "Reject")).to_have_text(SOME)
    other.close()

    page.reload()
    expect(page.get_by_alt_text("each kernel marked")).not_to_have_attribute("data-width", "0")
    expect(page.get_by_role("img", name="Glow histogram")).to_contain_text("reject above")
    expect(page.get_by_role("table", name="Lanes").locator("div")).to_have_count(4 * (1 + 3))
    clear_alarms_until_sorting(page)
    button(page, "Pause").click()
    expect(page.get_by_text("Everything goes to reject", exact=True)).to_be_visible()
    button(page, "Resume").click()
    expect(button(page, "Pause")).to_be_visible()

    button(page, "Dim the lamp").click()
    expect(page.get_by_role("status")).to_contain_text("Alarm")
    page.goto("/count")
    expect(page.get_by_role("alert").filter(has_text="Lamp alarm")).to_contain_text("Check the lamp")
    expect(page).to_have_title(re.compile("^ALARM"))
    page.goto("/sort?rig=simulated")
    clear_alarms_until_sorting(page)

    jammed = page.get_by_role("alert").filter(has_text="Stuck paddle alarm")
    for _ in range(PATIENCE_MS // 1000):  # It shows only when that paddle is next told to move.
        button(page, "Jam a paddle").click()
        page.wait_for_timeout(1000)
        if jammed.count():
            break
        page.get_by_role("alert").filter(has_not_text="Stuck").get_by_role("button").evaluate_all(PRESS)
    button(page, "Unplug the camera").click()
    phone = visit("/history", PHONE)
    expect(phone.get_by_role("alert").nth(1)).to_be_visible()
    assert phone.locator(".alerts").evaluate("alerts => alerts.scrollHeight <= alerts.clientHeight")
    phone.close()
    button(page, "Stop").click()
    expect(page.get_by_role("status")).to_contain_text("Stopped")
    with open_store(served.workspace) as store:
        lot = read_lot(store, "=lot <b>1")
    assert [one.finished for one in lot.passes] == [True]
    expect(figure(page, "Clean")).to_have_text(f"{lot.clean:,}")
    expect(figure(page, "Reject")).to_have_text(f"{lot.kernels - lot.clean:,}")
    expect(page.get_by_role("note").filter(has_text="=lot <b>1")).to_contain_text("Sort the clean bin again")


def test_a_spoilt_bin_is_shown_until_it_is_sorted_again(visit, served):
    record_pass(served.workspace, "Mo17 row 6", clean=4, rejected=20, alarm=JAM)
    page = visit("/sort?rig=simulated", PHONE)
    spoilt = page.get_by_role("note").filter(has_text="Mo17 row 6")
    expect(spoilt).to_be_visible()
    page.get_by_label("Lot").fill("ROW mo17")
    button(page, "Mo17 row 6").click()
    expect(page.get_by_text(JAM.message)).to_be_visible()
    page.get_by_label("Lot").press("Enter")
    expect(page.get_by_text("Say what is in the feeder.")).to_be_visible()
    page.get_by_label("In the feeder").click()
    page.get_by_role("option", name="clean bin").click()
    button(page, "Start").click()
    expect(page.get_by_text(re.compile("clean of 24 kernels, 2 passes"))).to_be_visible()
    with open_store(served.workspace) as store:
        lot = read_lot(store, "Mo17 row 6")
    assert lot.passes[0] not in lot.clean_passes
    expect(spoilt).to_have_count(len(lot.spoilt_by))  # a busy computer can raise an alarm of its own


def test_a_sorter_that_dies_raises_an_alarm(visit, served):
    page = visit("/sort?rig=simulated")
    page.get_by_label("Lot").fill("cut short")
    before = children_of(served.pid)
    button(page, "Start").click()
    expect(button(page, "Stop")).to_be_visible()
    (sorter,) = children_of(served.pid) - before
    assert os.getpriority(os.PRIO_PROCESS, sorter) < os.getpriority(os.PRIO_PROCESS, served.pid)
    os.kill(sorter, signal.SIGKILL)
    expect(page.get_by_role("alert")).to_contain_text("simulated is not sorting")
    button(page, "Dismiss").click()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_calibration_by_appearance_names_its_kinds(visit, served):
    path = served.workspace / "rigs" / "kinds.toml"
    write_rig(path, new_rig(simulated=True))
    page = visit("/calibrate?rig=kinds")
    page.get_by_label("Sort by").click()
    page.get_by_role("option", name="Appearance").click()
    page.get_by_label("Kernels to keep are called").fill("haploid")
    button(page, "Begin").click()
    button(page, "Ready").click()
    expect(page.get_by_text("feed only haploid kernels")).to_be_visible()
    expect(page.get_by_text("Unwanted kernels")).to_be_visible()
    expect(page.get_by_text("Lamp off")).to_have_count(0)
    button(page, "Cancel").click()
    expect(button(page, "Begin")).to_be_visible()
    path.unlink()


def test_the_guided_calibration(visit, served):
    path = served.workspace / "rigs" / "spare.toml"
    write_rig(path, new_rig(simulated=True))
    page = visit("/sort?rig=spare")
    expect(page.get_by_text("This rig is not calibrated yet.")).to_be_visible()
    page.get_by_role("link", name="Calibrate").click()
    page.get_by_label("Lanes").fill("2")
    page.get_by_label("Purity target (%)").fill("99")
    page.get_by_label("Purity target (%)").press("Enter")
    for instruction in (
        "Cap the lens",
        "only plain kernels",
        "excitation lamp off",
        "only fluorescent kernels",
    ):
        expect(page.get_by_text(instruction)).to_be_visible()
        button(page, "Ready").click()
    expect(figure(page, "Lanes found")).to_have_text("2")
    expect(page.get_by_alt_text("The lanes that were found")).not_to_have_attribute("data-width", "0")
    assert not read_rig(path).calibrated
    page.get_by_role("link", name="Back to sorting").click()
    expect(page.get_by_text("a new calibration that is not saved")).to_be_visible()
    page.get_by_role("link", name="See the calibration").click()

    button(page, "Save calibration").click()
    button(page, "Swing the gates").click()
    expect(page.get_by_text(re.compile("Lane 2: .* all on time"))).to_be_visible()
    button(page, "Finish").click()
    expect(button(page, "Start")).to_be_visible()
    assert (read_rig(path).belt.lanes, read_rig(path).glow.purity_target) == (2, 0.99)
    path.unlink()
