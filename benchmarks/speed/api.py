"""The Python API. The times are the call's alone, and the memory is its whole process's."""

import re
import shutil
from collections.abc import Callable, Sequence

from drawn_belts import LINE_SCAN
from speed.inputs import Inputs, new_folder
from speed.measuring import Cost, Rows, run_python

PROGRAM = """
import sys, time, seedsight
out, path, *others = sys.argv[1:]
{before}
wall_s, cpu_s = time.monotonic(), time.process_time()
{call}
print(time.monotonic() - wall_s, time.process_time() - cpu_s)
"""
COUNTER = "model, pixels = seedsight.SeedCounter.load(), seedsight.read_photo(path)"
INSPECTOR = "model = seedsight.TrayInspector.load()"
BY_APPEARANCE = f"seedsight.calibrate(keep=path, reject=others[0], purity=90, **{LINE_SCAN})"
NURSERY_STEPS = {
    "sow": "nursery.sow(path)",
    "check": "nursery.check(others[0])",
    "report": "nursery.report().lots",
}
rows = Rows()


def call(
    name: str, unit: str | None, given: Callable[[Inputs], Sequence[object]], code: str, *before: str
) -> None:
    """`code` gets a new folder as `out`, and what is `given` as `path` and `others`."""

    def run(inputs: Inputs) -> Cost:
        imports = re.findall(r"seedsight\.\w+", code) if "with imports" not in name else []
        program = PROGRAM.format(before="\n".join([*imports, *before]), call=code)
        process, printed = run_python("-c", program, new_folder(), *given(inputs))
        return Cost(*map(float, printed.split()), process.peak_mb)

    rows.add(f"Python: {name}", unit)(run)


def own_rig(inputs: Inputs) -> list[object]:
    return [shutil.copy(inputs.rig, new_folder())]


for model in ("Detector", "SeedCounter", "TrayInspector"):
    call(f"`{model}.load`, with imports", None, lambda _: [""], f"seedsight.{model}.load()")
call("`read_photo`", "MP", lambda i: [i.seed_photo], "seedsight.read_photo(path)")
call(
    "`detect`",
    "MP",
    lambda i: [i.seed_photo],
    "model.detect(pixels, seed_px=42).counts()",
    COUNTER.replace("SeedCounter", "Detector"),
)
call("`count`", "MP", lambda i: [i.seed_photo], "model.count(pixels).counts", COUNTER)
call(
    "`count`, with a coin, regions and lengths",
    "MP",
    lambda i: [i.coin_photo],
    "model.count(pixels, coin_mm=23, regions={'A': (0, 0, 900, 900)}, length_mm=(1, 20)).region_counts",
    COUNTER,
)
call("`count`, a pair with glow", "MP", lambda i: i.glowing_pair, "model.count(pixels, others[0])", COUNTER)
call(
    "a count's `to_table` and `draw`",
    "MP",
    lambda i: [i.seed_photo],
    "result.to_table(), result.draw()",
    COUNTER,
    "result = model.count(pixels)",
)
call(
    "`count_photos`, with a sample sheet",
    "photos",
    lambda i: [i.seed_photos, i.sample_sheet],
    "seedsight.count_photos(path, samples=others[0], out=out)",
)
call("`inspect`", "MP", lambda i: [i.tray_photo], "model.inspect(path).to_json()", INSPECTOR)
call("`find_grid`, loading its model", "MP", lambda i: [i.tray_photo], "seedsight.find_grid(path)")
call(
    "`make_plan`",
    "cells",
    lambda i: [i.many_celled_tray],
    "seedsight.make_plan(tray, 'A17')",
    INSPECTOR,
    "tray = model.inspect(path)",
)
for place, step in enumerate(NURSERY_STEPS):
    *earlier, code = [*NURSERY_STEPS.values()][: place + 1]
    nursery = "nursery = seedsight.Nursery(out)"
    call(f"`Nursery.{step}`", "photos", lambda i: i.nursery_photos, code, nursery, *earlier)

call("`read_labels`", "labelled photos", lambda i: [i.labelled_seeds], "seedsight.read_labels(path)")
call("`evaluate`", "labelled photos", lambda i: [i.labelled_seeds], "seedsight.evaluate(path)")
call(
    "`train`",
    "labelled photos",
    lambda i: [i.labelled_seeds],
    "seedsight.train(path, out + '/model.onnx', job='count', steps=4)",
)

call(
    "`calibrate`, from videos",
    "drops",
    lambda i: i.reference_videos,
    "seedsight.calibrate(path, others[0], lanes=3, view_mm=600)",
)
call("`sort`, rendering its frames", "drops", own_rig, "seedsight.sort(rig=path, out=out).to_table()")
call("`calibrate`, by appearance from strips", "drops", lambda i: i.strips, BY_APPEARANCE)
call(
    "`sort`, by appearance from strips",
    "drops",
    lambda i: i.strips,
    "seedsight.sort(others[1], rig=rig, out=out)",
    f"rig = {BY_APPEARANCE}.rig",
)
call("`check_camera`", None, lambda i: [i.line_video], "seedsight.check_camera(path)")
for step, code in {
    "`look`": "look()",
    "`rehearse`, paced by the belt": "rehearse(out=out, seconds=1).wait()",
    "`prove_timing`, simulated": "prove_timing()",
}.items():
    call(step, None, own_rig, f"seedsight.Commissioning(path).{code}")
