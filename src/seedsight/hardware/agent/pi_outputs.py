"""Real servos, valves, sensors and an encoder. Tried only on gpiozero's mock pins and a stand-in bus."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from gpiozero import DigitalInputDevice, DigitalOutputDevice, GPIOZeroError, RotaryEncoder
from smbus2 import SMBus

from seedsight.errors import HardwareError
from seedsight.hardware.agent.wiring import Gate, Wiring
from seedsight.sorting.ports import host_now_s

MODE1, FIRST_CHANNEL, PRESCALE = 0x00, 0x06, 0xFE
SLEEP, AUTO_INCREMENT, RESTART = 0x10, 0x20, 0x80
OSCILLATOR_HZ = 25e6
STEPS = 4096


class Pca9685:
    """The servo board on I2C. Checked against the bytes of Adafruit's driver, never on a real board."""

    def __init__(self, bus: SMBus, address: int, frequency_hz: float) -> None:
        self._bus, self._address = bus, address
        prescale = round(OSCILLATOR_HZ / (STEPS * frequency_hz)) - 1
        self._step_us = (prescale + 1) / OSCILLATOR_HZ * 1e6
        # The prescaler can be written only while the chip sleeps, and its oscillator needs 500 us to wake.
        for register, value in ((MODE1, 0), (MODE1, SLEEP), (PRESCALE, prescale), (MODE1, 0)):
            bus.write_byte_data(address, register, value)
        time.sleep(0.001)
        bus.write_byte_data(address, MODE1, RESTART | AUTO_INCREMENT)

    def set_pulse(self, channel: int, pulse_us: float) -> None:
        steps = round(pulse_us / self._step_us)
        self._bus.write_i2c_block_data(
            self._address, FIRST_CHANNEL + 4 * channel, [0, 0, *steps.to_bytes(2, "little")]
        )


HEARTBEAT_HALF_PERIOD_S = 0.01
ONE_KERNEL_S = 0.02
"""A tumbling kernel can break a beam several times within this."""


class BeamCounter:
    """Counts the kernels that fall through a beam. gpiozero's own debouncing loses short pulses."""

    def __init__(self, sensor: DigitalInputDevice) -> None:
        self.count, self._counted_s = 0, -math.inf
        sensor.when_activated = self._broken

    def _broken(self) -> None:
        if (now_s := host_now_s()) - self._counted_s > ONE_KERNEL_S:
            self.count, self._counted_s = self.count + 1, now_s


class PiOutputs:
    emulated = False

    def __init__(self, wiring: Wiring, pins: Any = None, open_bus: Callable[[int], Any] = SMBus) -> None:
        """`pins` is a gpiozero pin factory, by default the one that suits this Pi."""
        self.lanes = len(wiring.gate)
        self._gates = dict(enumerate(wiring.gate, 1))
        self._wiring, self._pins, self._open_bus = wiring, pins, open_bus
        self._boards: dict[int, Pca9685] = {}
        self._beat_s = 0.0
        with _named_errors("cannot set up the gates"), ExitStack() as self._devices:
            self._movers = {lane: self._connect_gate(gate) for lane, gate in self._gates.items()}
            for lane in self._gates:
                self._devices.callback(self.move, lane, False)
                self.move(lane, False)
            self._connect_extras()
            self._devices = self._devices.pop_all()

    def _connect_gate(self, gate: Gate) -> Callable[[bool], None]:
        if gate.servo_channel is None:
            valve = self._device(DigitalOutputDevice, gate.valve_pin)
            return partial(setattr, valve, "value")
        if gate.servo_board not in self._boards:
            bus = self._devices.enter_context(self._open_bus(self._wiring.i2c_bus))
            self._boards[gate.servo_board] = Pca9685(bus, gate.servo_board, self._wiring.servo_hz)
        set_pulse = partial(self._boards[gate.servo_board].set_pulse, gate.servo_channel)
        return lambda to_clean: set_pulse(gate.clean_us if to_clean else gate.reject_us)

    def _connect_extras(self) -> None:
        switched = {lane: gate for lane, gate in self._gates.items() if gate.switch_pin is not None}
        self.switch_limits_s = {lane: gate.switch_limit_ms / 1000 for lane, gate in switched.items()}
        # The switch closes to ground at reject, so a broken wire reads as a stuck paddle.
        self._switches = {
            lane: self._device(DigitalInputDevice, gate.switch_pin, pull_up=True)
            for lane, gate in switched.items()
        }
        self._beams = {
            lane: BeamCounter(self._device(DigitalInputDevice, gate.beam_pin, pull_up=True))
            for lane, gate in self._gates.items()
            if gate.beam_pin is not None
        }
        encoder_pins, heartbeat_pin = self._wiring.encoder_pins, self._wiring.heartbeat_pin
        self._encoder = self._device(RotaryEncoder, *encoder_pins, max_steps=0) if encoder_pins else None
        self._heartbeat = None if heartbeat_pin is None else self._device(DigitalOutputDevice, heartbeat_pin)

    def _device(self, kind: Any, *pins: int | None, **options: object) -> Any:
        return self._devices.enter_context(kind(*pins, pin_factory=self._pins, **options))

    def move(self, lane: int, to_clean: bool) -> None:
        with _named_errors(f"cannot move the gate of lane {lane}"):
            self._movers[lane](to_clean)

    def at_reject(self, lane: int) -> bool:
        return self._switches[lane].is_active

    def encoder_counts(self) -> int | None:
        return None if self._encoder is None else self._encoder.steps

    def beam_counts(self) -> dict[int, int]:
        return {lane: beam.count for lane, beam in self._beams.items()}

    def show_alive(self) -> None:
        if self._heartbeat is not None and host_now_s() - self._beat_s >= HEARTBEAT_HALF_PERIOD_S:
            self._beat_s = host_now_s()
            self._heartbeat.toggle()

    def close(self) -> None:
        self._devices.close()


@contextmanager
def _named_errors(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, GPIOZeroError) as error:
        raise HardwareError(
            f"{what}: {error}; check the wiring. For servos, switch I2C on in raspi-config"
        ) from error
