"""The agent's decisions on a virtual clock, driving the real Pi drivers on mock pins."""

from contextlib import closing, nullcontext
from itertools import count

import pytest
from gpiozero.pins.mock import MockFactory
from hypothesis import given
from hypothesis import strategies as st

from seedsight.errors import HardwareError, InputError
from seedsight.hardware.agent import pi_outputs
from seedsight.hardware.agent.messages import Opening, Refusal, Request
from seedsight.hardware.agent.pi_outputs import Pca9685, PiOutputs
from seedsight.hardware.agent.schedule import Schedule
from seedsight.hardware.agent.server import Agent
from seedsight.hardware.agent.wiring import EXAMPLE, Wiring, read_wiring

VALVE, SWITCH, HEARTBEAT, BEAM = 16, 17, 22, 5
WIRING = Wiring(
    format_version=1,
    heartbeat_pin=HEARTBEAT,
    encoder_pins=(23, 24),
    gate=[
        {"valve_pin": VALVE, "beam_pin": BEAM},
        {"servo_channel": 3, "reject_us": 1000, "clean_us": 2000, "switch_pin": SWITCH},
    ],
)


class Bus:
    def __init__(self):
        self.writes = []
        self.broken = False

    def write_byte_data(self, address, register, value):
        self.write_i2c_block_data(address, register, [value])

    def write_i2c_block_data(self, address, register, data):
        if self.broken:
            raise OSError(121, "Remote I/O error")
        assert address == 0x40
        self.writes.append(bytes([register, *data]).hex(" "))


class Bench:
    """One valve and one servo with a switch, and a host that keeps in touch."""

    REJECT, CLEAN = "12 00 00 cd 00", "12 00 00 9a 01"

    def __init__(self):
        self.pins, self.bus, self.now_s = MockFactory(), Bus(), 0.0
        self.outputs = PiOutputs(WIRING, self.pins, lambda _: nullcontext(self.bus))
        self.switch, self.valve = self.pins.pin(SWITCH), self.pins.pin(VALVE)
        self.switch.drive_low()
        self.agent = Agent(self.outputs, lambda: self.now_s)
        self._sequence, self.session = count(1), ""
        self.session = self.ask().session

    def ask(self, *openings, **fields):
        usual = {"host": "a", "session": self.session, "sequence": next(self._sequence), "sent_s": 0}
        return self.agent.answer(Request(openings=openings, **usual | fields).model_dump_json().encode())

    def run_until(self, end_s, host_alive=True):
        replies = []
        while self.now_s < end_s:
            self.now_s = min(end_s, self.now_s + self.agent.tick())
            replies += [self.ask()] if host_alive else []
        self.agent.tick()
        return replies

    def close(self):
        self.outputs.close()


@pytest.fixture
def bench():
    with closing(Bench()) as made:
        yield made


def opening(lane, open_s, close_s, id_=1):
    return Opening(id_, lane, open_s, close_s, open_s)


def test_the_servo_board_gets_the_bytes_that_a_known_driver_sends():
    bus = Bus()
    Pca9685(bus, 0x40, 50).set_pulse(0, 1500)
    assert bus.writes == ["00 00", "00 10", "fe 79", "00 00", "00 a0", "06 00 00 33 01"]


def test_gates_open_and_close_on_time_and_overlaps_join(bench):
    assert bench.bus.writes[-1] == Bench.REJECT
    bench.ask(opening(1, 0.1, 0.102), opening(2, 0.1, 0.15, 2), opening(2, 0.12, 0.2, 3))
    for time_s, valve, servo in [
        (0.0999, 0, Bench.REJECT),
        (0.1, 1, Bench.CLEAN),
        (0.102, 0, Bench.CLEAN),
        (0.199, 0, Bench.CLEAN),
        (0.2, 0, Bench.REJECT),
    ]:
        bench.run_until(time_s)
        assert (bench.valve.state, bench.bus.writes[-1]) == (valve, servo)
    assert bench.bus.writes.count(Bench.CLEAN) == 1


@pytest.mark.parametrize(
    "bad",
    [
        opening(1, -0.01, 0.2),
        opening(0, 0.1, 0.2),
        opening(3, 0.1, 0.2),
        opening(1, 0.2, 0.1),
        opening(1, 0.1, 600),
    ],
)
def test_a_stale_or_senseless_opening_is_refused(bad, bench):
    assert bench.ask(bad).failed_ids == (1,)
    bench.run_until(0.15)
    assert not bench.valve.state


@pytest.mark.parametrize("message", [b"", b"\xff", b"[]", b'{"host": "a", "sequence": 9, "sent_s": NaN}'])
def test_an_unreadable_request_is_refused(message, bench):
    assert bench.agent.answer(message).refusal is Refusal.UNREADABLE


def test_a_newer_protocol_is_refused(bench):
    assert bench.ask(opening(1, 0, 1), version=2).refusal is Refusal.UNREADABLE


def test_a_request_without_a_session_moves_nothing(bench):
    bench.ask(opening(1, 0.1, 0.2), session="")
    bench.run_until(0.15)
    assert not bench.valve.state


def test_a_silent_host_loses_its_openings_and_is_told(bench):
    bench.ask(opening(1, 0.1, 30), opening(2, 0.5, 0.6, 2))
    bench.run_until(0.25, host_alive=False)
    assert bench.valve.state
    bench.run_until(0.55, host_alive=False)
    assert not bench.valve.state and Bench.CLEAN not in bench.bus.writes
    assert set(bench.ask().failed_ids) == {1, 2}


def test_a_second_host_gets_the_agent_only_once_the_first_has_gone(bench):
    assert bench.ask(host="b", session="").refusal is Refusal.BUSY
    bench.run_until(3, host_alive=False)
    assert bench.ask(host="b", session="").refusal is None
    assert bench.ask().refusal is Refusal.NO_SESSION


def test_an_agent_that_was_held_up_skips_late_openings_and_owns_up_to_a_late_close(bench):
    bench.ask(opening(1, 0.01, 0.02), opening(2, 0.03, 0.2, 2))
    bench.run_until(0.015)
    bench.now_s = 0.07
    bench.agent.tick()
    reply = bench.ask()
    assert (reply.late_s, reply.failed_ids) == (pytest.approx(0.05), (2,))
    again = bench.ask()
    assert (again.late_s, again.worst_late_s) == (0, reply.late_s)
    assert not bench.valve.state and Bench.CLEAN not in bench.bus.writes


@pytest.mark.parametrize(("second_opens_s", "late_s"), [(0.068, 0.05), (0.019, 0)], ids=["gap", "overlap"])
def test_a_stall_that_joins_two_openings_is_a_late_close(bench, second_opens_s, late_s):
    bench.ask(opening(1, 0.01, 0.02), opening(1, second_opens_s, 0.1, 2))
    bench.run_until(0.0195)
    bench.now_s = 0.07
    bench.agent.tick()
    assert bench.ask().late_s == pytest.approx(late_s)


@pytest.mark.parametrize(
    ("until_s", "cancelled"), [(0.07, True), (0.52, False)], ids=["by host", "by silence"]
)
def test_dropping_the_openings_does_not_hide_a_late_close(bench, until_s, cancelled):
    bench.ask(opening(1, 0.01, 0.02))
    bench.run_until(0.015)
    bench.now_s = until_s
    if cancelled:
        bench.ask(cancel_before=99)
    bench.agent.tick()
    assert not bench.valve.state
    assert bench.ask().late_s == pytest.approx(until_s - 0.02)


def test_a_paddle_that_never_leaves_reject_is_reported(bench):
    bench.ask(opening(2, 0.01, 0.28))
    bench.run_until(0.29, host_alive=False)
    assert bench.ask().stuck_lanes == (2,)
    assert bench.ask().stuck_lanes == ()


def test_a_paddle_that_does_not_come_back_is_reported_and_not_opened_again(bench):
    bench.ask(opening(2, 0.01, 0.1), opening(2, 0.4, 0.5, 2))
    bench.run_until(0.05)
    bench.switch.drive_high()
    assert not any(reply.stuck_lanes for reply in bench.run_until(0.29))
    assert bench.run_until(0.45)[-1].stuck_lanes == (2,)
    assert bench.bus.writes.count(Bench.CLEAN) == 1


def test_a_paddles_return_is_timed(bench):
    bench.ask(opening(2, 0.01, 0.1))
    bench.run_until(0.05)
    bench.switch.drive_high()
    bench.run_until(0.22)
    bench.switch.drive_low()
    bench.agent.tick()
    assert bench.ask().return_s == {2: pytest.approx(0.12)}


def test_the_encoder_counts_one_for_four_edges_and_past_gpiozeros_default_limit(bench):
    a, b = bench.pins.pin(23), bench.pins.pin(24)
    for _ in range(40):
        for edge in (a.drive_low, b.drive_low, a.drive_high, b.drive_high):
            edge()
    assert bench.ask().encoder_counts == 40


def test_a_beam_counts_a_kernel_once_however_it_tumbles(bench, monkeypatch):
    monkeypatch.setattr(pi_outputs, "host_now_s", lambda: bench.now_s)
    for bench.now_s in (0.1, 0.103, 0.108, 0.15, 0.9):
        bench.pins.pin(BEAM).drive_low()
        bench.pins.pin(BEAM).drive_high()
    assert bench.ask().beam_counts == {1: 3}


def test_the_heartbeat_toggles(bench):
    bench.outputs.show_alive()
    assert bench.pins.pin(HEARTBEAT).state


def test_closing_returns_every_gate_to_reject(bench):
    bench.ask(opening(1, 0, 9), opening(2, 0, 9, 2))
    bench.run_until(0.01)
    bench.close()
    assert not bench.valve.state and bench.bus.writes[-2:] == [Bench.CLEAN, Bench.REJECT]


def test_a_dead_servo_board_is_named_and_the_valves_still_close(bench):
    bench.outputs.move(1, True)
    bench.bus.broken = True
    with pytest.raises(HardwareError, match=r"lane 2.*Remote I/O error"):
        bench.close()
    assert not bench.valve.state


@given(st.lists(st.tuples(st.integers(1, 2), st.integers(0, 40), st.integers(1, 20)), max_size=12))
def test_a_gate_is_open_exactly_while_an_opening_covers_it(windows):
    schedule = Schedule(lanes=2)
    schedule.max_late_s = 0.5
    for id_, (lane, start, length) in enumerate(windows):
        schedule.add(opening(lane, start, start + length, id_), sequence=1, now_s=0.5 if start else 0)
    for now_s in range(62):
        wanted = {lane for lane, start, length in windows if start <= now_s < start + length}
        assert schedule.advance(now_s, set())[0] == wanted


def test_the_example_wiring_reads_however_it_was_saved(tmp_path):
    (tmp_path / "a.toml").write_text(EXAMPLE)
    (tmp_path / "b.toml").write_text(EXAMPLE.replace("_us", "_US"), encoding="utf-8-sig", newline="\r\n")
    assert read_wiring(tmp_path / "a.toml") == read_wiring(tmp_path / "b.toml")
    assert len(read_wiring(tmp_path / "a.toml").gate) == 3


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("servo_channel = 2", "servo_channel = 1", "more than once: servo channel 1"),
        ("# switch_pin = 17", "switch_pin = 22", "more than once: pin 22"),
        ("heartbeat_pin = 22", "heartbeat_pin = 2", "I2C"),
        ("servo_channel = 2", "valve_pin = 2", "gate.3: the Pi holds pin 2 high"),
        ("servo_channel = 2", "valve_pin = 3", "gate.3: the Pi holds pin 3 high"),
        ("clean_us = 1800", "", "gate.1: a servo needs"),
        ("reject_us", "rejekt_us", "rejekt_us"),
        ("format_version = 2", "format_version = 3", "newer"),
    ],
)
def test_a_wiring_mistake_is_named(old, new, cause, tmp_path):
    (tmp_path / "wiring.toml").write_text(EXAMPLE.replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_wiring(tmp_path / "wiring.toml")
