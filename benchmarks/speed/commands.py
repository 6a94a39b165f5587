"""Every command from a cold start, with its files written.

Trainings take a few steps, so that what is timed is reading, export and scoring. Hardware is emulated.
"""

import os
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
from drawn_belts import LINE_SCAN
from records import fill
from reseed_parts import Grbl, Plc, machine_file, tray_with
from speed.inputs import LOT, SHIFT, Inputs, new_folder
from speed.measuring import Cost, Rows, cost_so_far, run_python

from seedsight.detection.model_file import shipped_path
from seedsight.hardware.gates.emulated_agent import EmulatedAgent
from seedsight.operation.new_rig import new_rig
from seedsight.sorting.rig_file import change_rig, read_rig, write_rig
from seedsight.trays.plan import Plan, make_plan
from seedsight.trays.reseeding.journal import journal_path, open_journal
from seedsight.trays.reseeding.machine import read_machine
from seedsight.trays.reseeding.plan_files import write_plan

STEPS = "--steps", 4
REGIONS = "--region=A=0,0,500,1000", "--region=B=750,500,250", "--length-px", 20, 200
LANES, TRAY_ID = 3, "A17"
rows = Rows()


def seedsight(*arguments: object) -> Cost:
    return run_python("-m", "seedsight", *arguments)[0]


def command(words: str, unit: str | None, arguments: Callable[[Inputs], Sequence[object]], note: str = ""):
    action = f"`{words}`{note and ', '}{note}"
    rows.add(action, unit)(lambda inputs: seedsight(*words.split(), *arguments(inputs)))


def out(name: str = "out") -> tuple[str, Path]:
    return "--out", new_folder() / name


command("--help", None, lambda _: [])
command("doctor", None, lambda _: [])
command("demo", None, lambda _: out())
command("count", "MP", lambda i: [i.seed_photo, *out()])
command("count", "photos", lambda i: [i.seed_photos, *out()])
command("count --coin-mm 23", "MP", lambda i: [i.coin_photo, *out()])
command("count", "MP", lambda i: [i.seed_photo, *REGIONS, *out()], "by region and length")
command("count --ratio 3:1", "MP", lambda i: [*i.glowing_pair, *out()], "a pair with glow")
command("count --samples", "photos", lambda i: [i.sample_sheet, i.seed_photos, *out()])
command("tray", "MP", lambda i: [i.tray_photo, *out()])
command("tray", "cells", lambda i: [i.many_celled_tray, *out()])
command("tray", "photos", lambda i: [i.tray_photos, *out()])
command("line", "trays filmed", lambda i: [i.line_video, *out()])
command("line --once", "photos", lambda i: [i.tray_photos, *out()])


@cache
def followed_trays(inputs: Inputs) -> dict[str, Cost]:
    """Each step needs the one before."""
    store, (sown, later) = new_folder(), inputs.nursery_photos
    steps = {
        "sow": [sown, "--lot", LOT],
        "check": [later],
        "correct": ["T-000", "--plants", "1,1=0"],
        "report": [],
    }
    return {step: seedsight("emergence", step, store, *rest) for step, rest in steps.items()}


for step in ("sow", "check", "correct", "report"):
    rows.add(f"`emergence {step}`", "photos")(lambda inputs, step=step: followed_trays(inputs)[step])

command("evaluate", "MP", lambda i: [i.seed_photo.parent, *out()])
command("evaluate", "labelled trays", lambda i: [shipped_path("tray"), i.labelled_trays, *out()])
command("train", "labelled photos", lambda i: [i.labelled_seeds, *STEPS, *out("model.onnx")])
command("train --job tray", "labelled trays", lambda i: [i.labelled_trays, *STEPS, *out("model.onnx")])
command("compare", "labelled photos", lambda i: [i.labelled_seeds, "--network", "centres", *STEPS, *out()])
command(
    "compress prune",
    "labelled photos",
    lambda i: [shipped_path("seeds"), i.labelled_seeds, *STEPS, *out("model.onnx")],
)
command(
    "compress int8",
    "labelled photos",
    lambda i: [shipped_path("seeds"), i.labelled_seeds, "--min-agreement", 0, *out("model.onnx")],
)
command(
    "explain", "labelled photos", lambda i: [i.labelled_seeds, "--mistakes", i.labelled_seeds, *out("a.html")]
)


def lights(inputs: Inputs) -> list[str]:
    filters = [f"--filter={nm:.1f}/20" for nm in np.linspace(600, 680, inputs.size["filters"])]
    return ["--protein=587/45,610/50", "--led=525/35", "--led=565/35", *filters]


command("optics compare", "kernel photos", lambda i: [i.optics_study, "--plain", "plain", *out()])
command("optics plan", "filters", lambda i: [*lights(i), *out("plan.html")])


def references(inputs: Inputs) -> list[object]:
    plain, fluorescent = inputs.reference_videos
    return ["--plain", plain, "--fluorescent", fluorescent, "--lanes", LANES, "--view-mm", 600]


@cache
def recorded_run(inputs: Inputs) -> Cost:
    return seedsight("sort", "--rig", inputs.rig, "--record", "--out", "recorded")


def sorted_again(inputs: Inputs) -> list[object]:
    recorded_run(inputs)
    return ["--rig", inputs.rig, "--store", shutil.copy("recorded/records.sqlite", new_folder()), *out()]


def replayed(inputs: Inputs) -> list[object]:
    recorded_run(inputs)
    return ["recorded", *out()]


@cache
def by_appearance(inputs: Inputs) -> tuple[Cost, Cost]:
    (keep, reject, lot), rig = inputs.strips, new_folder() / "rig.toml"
    belt = "--view-mm", LINE_SCAN["view_mm"], "--line-rate", LINE_SCAN["line_rate_hz"]
    calibration = seedsight(
        "calibrate", "--keep", keep, "--reject", reject, *belt, "--purity", 90, "--out", rig
    )
    return calibration, seedsight("sort", lot, "--rig", rig, *out())


def with_a_pass(inputs: Inputs) -> Path:
    """A store of its own, since the workspace's must stay as it is."""
    fill(folder := new_folder(), inputs.size["kernels stored"])
    return folder


command("init", None, lambda _: [new_folder() / "rig.toml", "--simulated"])
command("calibrate", "drops", lambda i: [*references(i), *out("rig.toml")], "from videos")
rows.add("`calibrate --keep`, from line-scan strips", "drops")(lambda inputs: by_appearance(inputs)[0])
rows.add("`sort`, by appearance from strips", "drops")(lambda inputs: by_appearance(inputs)[1])
command("rate", None, lambda i: ["--rig", i.rig])
rows.add("`sort --record`, rendering its frames", "drops")(recorded_run)
command("sort --feed clean", "drops", sorted_again, "rendering its frames")
command("replay", "drops", replayed)
command("report --lot", "kernels stored", lambda i: [LOT, i.workspace, *out("lot.html")])
command("report --shift", "trays stored", lambda i: [SHIFT, i.workspace, *out("shift.html")])
command("lot", "kernels stored", lambda i: [i.workspace, "--lot", LOT])
command("lot --void", "kernels stored", lambda i: [with_a_pass(i), "--lot", LOT, "--pass", 1])
command("report --list", "trays stored", lambda i: [i.workspace])


def without_gates(inputs: Inputs) -> Path:
    path = new_folder() / "rig.toml"
    write_rig(path, read_rig(inputs.rig).model_copy(update={"gates": None}))
    return path


@cache
def jog_and_agent(inputs: Inputs) -> tuple[Cost, Cost]:
    keys, started_s = new_folder(), time.monotonic()
    with EmulatedAgent(keys, LANES) as agent, patch.dict(os.environ, SEEDSIGHT_KEYS=str(keys)):
        rig = change_rig(new_rig(gates=agent.address, valves=True), gates={"lead_ms": 50, "slack_mm": 10})
        write_rig(keys / "rig.toml", rig)
        jog = seedsight("jog", "--rig", keys / "rig.toml", "--swings", 1)
        return jog, cost_so_far(agent.process.pid, started_s)


command("commission camera", None, lambda i: ["--rig", i.rig, *out("view.png")])
command("commission camera", None, lambda i: [i.line_video], "of a tray line")
command("commission rehearse", None, lambda i: ["--rig", i.rig, "--seconds", 1, *out()], "paced by the belt")
command("commission timing", None, lambda i: ["--rig", shutil.copy(i.rig, new_folder())], "simulated")
command("commission status", None, lambda i: ["--rig", without_gates(i)])
command("pair", None, lambda _: ["--listen", "127.0.0.1", "--keys", new_folder()])
rows.add("`jog`, paced by the gates")(lambda inputs: jog_and_agent(inputs)[0])
rows.add("`agent`, serving that")(lambda inputs: jog_and_agent(inputs)[1])


def plan_for(machine: Path, inputs: Inputs) -> Plan:
    cells = np.random.default_rng(inputs.seed).permutation(list(np.ndindex(8, 16))) + 1
    return make_plan(tray_with(cells[: inputs.size["cells to seed"]]), TRAY_ID, read_machine(machine))


def sent(inputs: Inputs, reseeder: str, **address: object) -> list[object]:
    machine = machine_file(new_folder(), reseeder, **address)
    write_plan(plan_for(machine, inputs), machine.parent, TRAY_ID, read_machine(machine))
    return [machine.with_name(f"{TRAY_ID}.plan.json"), "--machine", machine]


def to_gantry(inputs: Inputs) -> list[object]:
    return sent(inputs, "gantry", port=inputs.enter_context(closing(Grbl())).port)


def to_plc(inputs: Inputs) -> list[object]:
    return sent(inputs, "plc", host="127.0.0.1", port=inputs.enter_context(closing(Plc())).port)


def interrupted(inputs: Inputs, each_cell: str | None = None) -> list[object]:
    """A tray whose cells are all unknown."""
    machine = machine_file(new_folder(), "plc", host="127.0.0.1")
    plan = plan_for(machine, inputs)
    with open_journal(journal_path(machine), TRAY_ID, create=True) as journal, journal.sending(plan):
        journal.starting(cell.place for cell in plan.cells)
    verdicts = [f"{each_cell}={cell.row},{cell.column}" for cell in plan.cells if each_cell]
    return [TRAY_ID, "--machine", machine, *verdicts]


def tied_to_a_plc(inputs: Inputs) -> list[object]:
    machine = machine_file(new_folder(), "plc", host="127.0.0.1")
    return [
        inputs.tray_photo,
        "--machine",
        machine,
        "--placement=stop",
        "--first-corner=top-left",
        "--overwrite",
    ]


def stored_tray(inputs: Inputs) -> list[object]:
    photos, folder = new_folder(), out()
    shutil.copy(inputs.tray_photo, photos / f"{TRAY_ID}.jpg")
    seedsight("line", photos, "--once", *folder)
    return [TRAY_ID, "--confirm", *folder]


command("reseed plan", None, stored_tray)
command("reseed init", None, lambda _: [new_folder() / "machine.toml", "--reseeder", "gantry"])
command("reseed calibrate", "MP", tied_to_a_plc)
command("reseed send", "cells to seed", to_gantry, "to a gantry")
command("reseed send", None, to_plc, "paced by a PLC")
command("reseed status", None, interrupted)
command("reseed resolve", None, lambda i: interrupted(i, "--empty"))
command("reseed forget", None, interrupted)
