"""Starting points for a rig file."""

from seedsight.errors import InputError
from seedsight.hardware.cameras.opening import ADDRESS_FORMS, is_camera
from seedsight.sorting.rig import SIMULATED, Belt, Rig
from seedsight.sorting.rig_file import change_rig

VALVE = {"kind": "valve", "travel_ms": 10.0, "zone_mm": 2.0, "slack_mm": 3.0}


def new_rig(
    camera: str | None = None,
    gates: str | None = None,
    *,
    valves: bool = False,
    lanes: int = 3,
    view_mm: float | None = None,
    distance_mm: float | None = None,
    simulated: bool = False,
) -> Rig:
    """An uncalibrated rig, with a guess for each length not given. A simulated one has 120 ms paddles."""
    if simulated and (camera or gates):
        raise InputError("a simulated rig has its own camera and gates")
    if camera and not is_camera(camera):
        raise InputError(f"not a camera address; use {ADDRESS_FORMS}")
    if valves and not (gates or simulated):
        raise InputError("valves need the agent's address in --gates")
    if distance_mm is not None and not (gates or simulated):
        raise InputError("a distance to the gates needs the agent's address in --gates")
    view_mm = Belt().view_mm if view_mm is None else view_mm
    rig = change_rig(Rig(), belt={"lanes": lanes, "view_mm": view_mm}, camera={"address": camera})
    distance = {"distance_mm": view_mm / 2 + 60 if distance_mm is None else distance_mm}
    if simulated:
        camera_settings = {
            "address": SIMULATED,
            "exposure_us": 3000.0,
            "frame_rate_hz": 20.0,
            "delay_ms": 5.0,
        }
        gate_settings = {"address": SIMULATED, "travel_ms": 120.0} | distance
        rig = change_rig(rig, camera=camera_settings, gates=gate_settings, simulation={})
    elif gates:
        rig = change_rig(rig, gates={"address": gates} | distance)
    if rig.gates:
        rig = change_rig(rig, sorting={"glowing_share": 0.5}, gates=VALVE if valves else {})
    return rig
