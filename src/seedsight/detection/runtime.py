"""Running a model's graph on onnxruntime or OpenVINO. Import either only through here."""

import os
import platform
import sys
import threading
from collections.abc import Callable
from importlib.util import find_spec
from types import ModuleType

import numpy as np

from seedsight.detection.decoding import OUTLINE_MAPS
from seedsight.detection.model_file import ModelFile
from seedsight.errors import InputError, require_extra

Forward = Callable[[np.ndarray], np.ndarray]
PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")


def import_onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def import_openvino() -> ModuleType:
    require_extra("openvino", "openvino")
    # Its model converter reports each import to a server, unless this package cannot be imported.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


def open_runtime(model: ModelFile, runtime: str | None = None, threads: int | None = None) -> Forward:
    """A thread-safe function from an input batch to the graph's output."""
    openers = {"onnxruntime": _open_onnxruntime, "openvino": _open_openvino}
    runtime = runtime or default_runtime(model)
    if runtime not in openers:
        raise InputError(f"unknown runtime {runtime!r}; choose {' or '.join(openers)}")
    return openers[runtime](model, threads)


def open_and_try(model: ModelFile, runtime: str | None = None, threads: int | None = None) -> Forward:
    """Also run once, which starts the runtime's threads, and check that the output suits the metadata."""
    forward, info = open_runtime(model, runtime, threads), model.info
    whole = info.output == "classes"
    side_px = round(info.preprocessing.size_px) if whole else 68  # it needs padding, so that is tried too
    try:
        output = forward(info.preprocessing.to_input([np.zeros((side_px, side_px), np.uint8)]))
        fields = output.shape[2 if info.output == "boxes" else 1]
    except Exception as error:  # the runtimes' errors share no base class
        raise InputError(f"{model.name}: damaged, it does not run") from error
    expected = len(info.classes) + (0 if whole else 5) + OUTLINE_MAPS * info.outlines
    if fields != expected or not np.isfinite(output).all():
        raise InputError(f"{model.name}: damaged, its output does not match its description")
    return forward


def default_runtime(model: ModelFile) -> str:
    """OpenVINO is faster on x86 but slower to start, which pays only on a belt."""
    on_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return "openvino" if model.info.job == "sort" and on_x86 and find_spec("openvino") else "onnxruntime"


def _open_onnxruntime(model: ModelFile, threads: int | None) -> Forward:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 4
    # Threads that spin between runs would take cores from decoding and from the gates.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.enable_mem_pattern = False  # it keeps a plan for every picture size seen
    providers = [name for name in PROVIDERS if name in onnxruntime.get_available_providers()]
    try:
        session = onnxruntime.InferenceSession(model.content, options, providers=providers)
    except Exception as error:  # its errors share no base class
        raise InputError(f"{model.name}: damaged, onnxruntime cannot load it") from error
    name = session.get_inputs()[0].name
    return lambda batch: session.run(None, {name: batch})[0]


def _open_openvino(model: ModelFile, threads: int | None) -> Forward:
    core = import_openvino().Core()
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads or 0}
    try:
        request = core.compile_model(core.read_model(model.content), "CPU", settings).create_infer_request()
    except RuntimeError as error:
        raise InputError(f"{model.name}: damaged, OpenVINO cannot load it") from error
    busy = threading.Lock()

    def forward(batch: np.ndarray) -> np.ndarray:
        with busy:
            return request.infer(batch, share_inputs=True)[0]

    return forward
