"""What this computer can use: runtimes, shipped models, cameras and gates."""

import os
import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Literal

from seedsight.detection.model_file import read_model, shipped_path
from seedsight.detection.runtime import PROVIDERS, default_runtime, import_onnxruntime, open_runtime
from seedsight.errors import HardwareError, SeedsightError, require_extra
from seedsight.hardware.agent.pairing import keys_folder, paired_addresses
from seedsight.hardware.cameras.opening import open_camera
from seedsight.hardware.cameras.settings import CameraSettings
from seedsight.hardware.gates.link import open_gates
from seedsight.media.addresses import hide_passwords
from seedsight.sorting.ports import host_now_s

TRIAL_FRAMES = 10
State = Literal["ok", "absent", "fault"]


@dataclass(frozen=True)
class Finding:
    group: str
    name: str
    state: State
    """An optional part that is not there is absent; a part that should work and does not is a fault."""
    detail: str


def check_computer(
    camera: str | None = None, agent: str | None = None, discover: bool = False
) -> Iterator[Finding]:
    """Look only at this computer, unless given an address to try, or told to `discover` by broadcast."""
    yield _check("System", "seedsight", _system)
    yield _check("Runtimes", "onnxruntime", _onnxruntime)
    yield _check("Runtimes", "OpenVINO", partial(version, "openvino"), ("openvino", "openvino"))
    yield _check("Runtimes", "training", lambda: f"PyTorch {version('torch')}", ("train", "torch", "onnx"))
    for name in ("belt", "seeds", "teaching", "tray", "grid"):
        yield _check("Models", name, partial(_model, shipped_path(name)))
    yield _check("Cameras", "Basler", partial(_basler, discover), ("basler", "pypylon"))
    yield _check("Cameras", "GenICam", partial(_genicam, discover), ("genicam", "harvesters"))
    yield _check("Cameras", "V4L2", _v4l2)
    yield _check("Cameras", "RTSP", _rtsp)
    if camera:
        yield _check("Cameras", hide_passwords(camera), partial(_try_camera, camera))
    yield _check("Gates", "paired agents", lambda: ", ".join(paired_addresses(keys_folder())))
    if agent:
        yield _check("Gates", agent, partial(_try_agent, agent))
    yield _check("Gates", "Pi drivers", _pi_drivers, ("pi", "gpiozero", "smbus2"))
    yield _check("Reseeding", "PLC", lambda: f"pymodbus {version('pymodbus')}", ("plc", "pymodbus"))
    yield _check("Reseeding", "gantry", lambda: f"pyserial {version('pyserial')}", ("gantry", "serial"))


def _check(group: str, name: str, look: Callable[[], str], extra: tuple[str, ...] = ()) -> Finding:
    try:
        if extra:
            require_extra(*extra)
    except SeedsightError as error:
        return Finding(group, name, "absent", str(error))
    try:
        detail = look()
    except (SeedsightError, ImportError, OSError) as error:
        return Finding(group, name, "fault", str(error))
    return Finding(group, name, "ok" if detail else "absent", detail or "none")


def _system() -> str:
    python = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    return f"{version('seedsight')}, {python}, {os.cpu_count()} cores"


def _onnxruntime() -> str:
    """A provider is listed whenever it was built in. Only a loaded model shows whether it starts."""
    runtime = import_onnxruntime()
    listed = [name for name in PROVIDERS if name in runtime.get_available_providers()]
    with redirect_stdout(sys.stderr):  # where it tells why a provider failed
        session = runtime.InferenceSession(read_model(shipped_path("belt")).content, providers=listed)
    wanted, used = (names[0].removesuffix("ExecutionProvider") for names in (listed, session.get_providers()))
    warning = "" if used == wanted else f"; {wanted} did not start, so check its driver and libraries"
    return f"{runtime.__version__} on {used}{warning}"


def _model(path: Path) -> str:
    model = read_model(path)
    open_runtime(model, threads=1)
    return f"loads on {default_runtime(model)}, SHA-256 {model.sha256[:12]}"


def _basler(discover: bool) -> str:
    from seedsight.hardware.cameras.basler import list_basler_cameras

    found = list_basler_cameras("basler") + (list_basler_cameras("basler-gige") if discover else [])
    unsearched = "" if discover else " on USB; --discover also looks on the network"
    return f"pypylon {version('pypylon')}; {', '.join(found) or 'no camera'}{unsearched}"


def _genicam(discover: bool) -> str:
    from seedsight.hardware.cameras.gentl import list_gentl_cameras

    folders = filter(None, os.environ.get("GENICAM_GENTL64_PATH", "").split(os.pathsep))
    drivers = [driver for folder in folders for driver in sorted(Path(folder).glob("*.cti"))]
    if not drivers:
        found = "no camera driver (.cti file) in GENICAM_GENTL64_PATH"
    elif discover:
        found = (
            ", ".join(camera for driver in drivers for camera in list_gentl_cameras(driver)) or "no camera"
        )
    else:
        found = f"drivers {', '.join(map(str, drivers))}; --discover looks for their cameras"
    return f"harvesters {version('harvesters')}; {found}"


def _v4l2() -> str:
    devices = sorted(Path("/sys/class/video4linux").glob("video*"))
    return ", ".join(f"/dev/{device.name} ({(device / 'name').read_text().strip()})" for device in devices)


def _rtsp() -> str:
    import av

    return f"PyAV {av.__version__}" if "rtsp" in av.formats_available else ""


def _pi_drivers() -> str:
    buses = ", ".join(map(str, sorted(Path("/dev").glob("i2c-*")))) or "none"
    return f"gpiozero {version('gpiozero')}; I2C buses: {buses}"


def _try_camera(address: str) -> str:
    # A look at a camera should leave its exposure as it was.
    with closing(open_camera(address, CameraSettings(fixed_brightness=False))) as camera:
        first, *_, last = islice(camera, TRIAL_FRAMES)
    height, width = last.pixels.shape[:2]
    kind = f"{'colour' if last.pixels.ndim == 3 else 'mono'} {last.pixels.dtype}"
    rate_hz = (last.number - first.number) / (last.time_s - first.time_s)
    return f"{width}x{height} {kind}, {rate_hz:.0f} frames/s, brightest pixel {last.pixels.max()}"


def _try_agent(address: str) -> str:
    with open_gates(address, lanes=1) as link:
        status = link.poll()
        if status.link_fault or status.stuck_lanes:
            raise HardwareError(status.link_fault or f"the paddle of lane {status.stuck_lanes[0]} is stuck")
        gates = f"{link.lanes} {'emulated ' if link.emulated else ''}gates"
        encoder = "" if link.counts_at(host_now_s()) is None else " and an encoder"
        clock = f"clock within {link.clock.uncertainty_s * 1000:.2f} ms"
    return f"{gates}{encoder}, round trip {link.round_trip_s * 1000:.2f} ms, {clock}"
