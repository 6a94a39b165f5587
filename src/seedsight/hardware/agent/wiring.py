"""The wiring file on the Pi: which pin or servo channel drives each lane's gate."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from seedsight.settings import Section, read_toml

FORMAT_VERSION = 2
"""Version 2 only added beam_pin."""
I2C_PINS = (2, 3)
"""They have fixed pull-up resistors on the board."""
EXAMPLE = """\
# The gates as they are wired to this Pi. Pins are GPIO (BCM) numbers.
format_version = 2

# Pulses while the agent runs. Connect it to the watchdog, which cuts the gates' power when the pulses stop.
heartbeat_pin = 22
# A quadrature encoder on the belt. One count is one whole pulse of A, which is four edges of A and B.
# encoder_pins = [23, 24]

# One [[gate]] for each lane, lane 1 first.
[[gate]]
servo_channel = 0    # on the PCA9685; add servo_board = 0x41 for a second board
reject_us = 1200     # the pulse that holds the paddle at reject
clean_us = 1800
# switch_pin = 17        # a switch to ground, closed while the paddle is at reject
# switch_limit_ms = 200  # a paddle that takes longer is stuck
# beam_pin = 5           # a beam sensor across this lane's chute to the clean bin

[[gate]]
servo_channel = 1
reject_us = 1200
clean_us = 1800

[[gate]]
servo_channel = 2
reject_us = 1200
clean_us = 1800

# An air valve needs only its pin, which goes high to blow a clean kernel. Pins 2 and 3 cannot be used.
# [[gate]]
# valve_pin = 16
"""

Pin = Annotated[int, Field(ge=0, le=27)]
Pulse = Annotated[float, Field(ge=400, le=2600)]


class Gate(Section):
    valve_pin: Pin | None = None
    servo_channel: int | None = Field(None, ge=0, le=15)
    servo_board: int = Field(0x40, ge=0x40, le=0x7F)
    reject_us: Pulse = 1500
    clean_us: Pulse = 1500
    switch_pin: Pin | None = None
    switch_limit_ms: float = Field(200, gt=0, le=2000)
    beam_pin: Pin | None = None

    @model_validator(mode="after")
    def _one_drive(self) -> Self:
        if (self.valve_pin is None) == (self.servo_channel is None):
            raise ValueError("give either valve_pin or servo_channel")
        if self.valve_pin in I2C_PINS:
            raise ValueError(
                f"the Pi holds pin {self.valve_pin} high when the agent is not running, so this valve would "
                "blow kernels into the clean bin; move it to another pin, such as 16"
            )
        pulses_given = {"reject_us", "clean_us"} <= self.model_fields_set and self.reject_us != self.clean_us
        if self.servo_channel is not None and not pulses_given:
            raise ValueError("a servo needs reject_us and a different clean_us")
        return self


class Wiring(Section):
    format_version: int
    gate: tuple[Gate, ...] = Field(min_length=1)
    heartbeat_pin: Pin | None = None
    encoder_pins: tuple[Pin, Pin] | None = None
    i2c_bus: int = Field(1, ge=0)
    servo_hz: float = Field(50, ge=40, le=333)

    @model_validator(mode="after")
    def _nothing_shared(self) -> Self:
        servos = [gate for gate in self.gate if gate.servo_channel is not None]
        pins = [self.heartbeat_pin, *(self.encoder_pins or ())]
        pins += [pin for gate in self.gate for pin in (gate.valve_pin, gate.switch_pin, gate.beam_pin)]
        if servos and self.i2c_bus == 1 and set(pins) & set(I2C_PINS):
            raise ValueError("the servo board needs pins 2 and 3 for I2C; choose another pin")
        uses = Counter(f"pin {pin}" for pin in pins if pin is not None)
        uses.update(f"servo channel {gate.servo_channel} of board {gate.servo_board:#x}" for gate in servos)
        if shared := [name for name, count in uses.items() if count > 1]:
            raise ValueError(f"used more than once: {', '.join(shared)}")
        return self


def read_wiring(path: Path) -> Wiring:
    return read_toml(path, Wiring, FORMAT_VERSION)
