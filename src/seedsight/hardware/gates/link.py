"""The host's end of the link to the agent: the sorter's Gates and Encoder."""

import math
import secrets
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import zmq
from pydantic import ValidationError

from seedsight.errors import HardwareError
from seedsight.hardware.agent.messages import MAX_MESSAGE_BYTES, Opening, Refusal, Reply, Request
from seedsight.hardware.agent.pairing import Pairing, keys_folder, read_pairing
from seedsight.hardware.clocks import AgentClock
from seedsight.hardware.gates.encoder_track import EncoderTrack
from seedsight.sorting.ports import GateCommand, GateStatus, host_now_s

CONNECT_TIMEOUT_S = 3.0
REPLY_TIMEOUT_S = 0.25
PING_INTERVAL_S = 0.01
FIRST_PINGS = 16
SYNC_INTERVAL_S = 1.0
MAX_CLOCK_UNCERTAINTY_S = 0.01
EXPIRY_S = 0.002
"""A command that arrives more than this after its opening time is stale."""


def open_gates(address: str, lanes: int, *, max_late_s: float = 0.01, keys: Path | None = None) -> "GateLink":
    """Connect to a paired agent that has at least `lanes` gates. A gate that closes later than
    `max_late_s` is reported as a fault."""
    link = GateLink(read_pairing(address, keys or keys_folder()), max_late_s)
    try:
        link.connect()
        if link.lanes < lanes:
            raise HardwareError(
                f"the rig has {lanes} lanes, but the agent at {address} has {link.lanes} gates"
            )
    except BaseException:
        link.close()
        raise
    return link


def agent_socket(context: zmq.Context, pairing: Pairing) -> zmq.Socket:
    socket = context.socket(zmq.DEALER)
    socket.curve_secretkey = pairing.secret_key.encode()
    socket.curve_publickey = zmq.curve_public(pairing.secret_key.encode())
    socket.curve_serverkey = pairing.agent_key.encode()
    # Queue nothing for an agent that is down, and notice a dead connection so as to make a new one.
    socket.immediate = True
    socket.heartbeat_ivl, socket.heartbeat_timeout = 500, 2000
    socket.maxmsgsize = MAX_MESSAGE_BYTES
    socket.linger = 100
    socket.connect(pairing.address)
    return socket


class GateLink:
    """For one thread. Only `poll` and `send` keep it alive, so a host that stalls gets its gates shut."""

    def __init__(self, pairing: Pairing, max_late_s: float) -> None:
        self.lanes = 0
        self.emulated = False
        self.round_trip_s = math.inf
        self.return_s: dict[int, float] = {}
        """By lane, how long a paddle last took to get back to its position switch."""
        self.clock = AgentClock()
        self._address, self._max_late_s = pairing.address, max_late_s
        self._context = zmq.Context()
        self._socket = agent_socket(self._context, pairing)
        self._host, self._session = secrets.token_hex(8), ""
        self._sequence = self._answered = self._cancel_before = 0
        self._sent_s = self._synced_s = 0.0
        self._unanswered: deque[tuple[int, float]] = deque()
        self._close_s_by_id: dict[int, float] = {}
        self._failed_ids: list[int] = []
        self._stuck_lanes: tuple[int, ...] = ()
        self._untold_stuck_lanes: set[int] = set()
        self._untold_fault: str | None = None
        self._untold_late_s = self._worst_late_s = 0.0
        self._report_lost = False
        self._last_close_s = self._reported_to_s = self._heard_s = -math.inf
        self._refusal: Refusal | None = None
        self._encoder = EncoderTrack()
        self._beam_counts: dict[int, int] = {}
        self._became_real = False

    def connect(self) -> None:
        """Wait for a session and measure the agent's clock."""
        deadline_s = host_now_s() + CONNECT_TIMEOUT_S
        self._socket.poll(round(CONNECT_TIMEOUT_S * 1000), zmq.POLLOUT)
        for _ in range(FIRST_PINGS):
            self._request()
            self._receive(max(deadline_s - host_now_s(), 0))
            if self._refusal:
                raise HardwareError(f"{self._address}: {self._refusal}")
            if not self._session:
                raise HardwareError(
                    f"no answer from {self._address}; check the cable, that the agent is running "
                    "there, and that this computer is still paired with it"
                )
        self._untold_fault = None

    def send(self, commands: Sequence[GateCommand]) -> None:
        if not commands:
            return
        self._receive()
        self._close_s_by_id.update((command.id, command.close_s) for command in commands)
        if self._lasting_fault() or not self._request(tuple(map(self._opening, commands))):
            self._fail([command.id for command in commands])
        else:
            self._last_close_s = max(self._last_close_s, *(command.close_s for command in commands))

    def reject_all(self) -> None:
        self._last_close_s = min(self._last_close_s, host_now_s())
        self._cancel_before = self._sequence + 1
        self._request()

    def poll(self) -> GateStatus:
        self._receive()
        now_s = host_now_s()
        if self._is_silent(now_s) and self._close_s_by_id:
            self._fail(list(self._close_s_by_id))
            self.reject_all()
        if now_s - self._sent_s >= PING_INTERVAL_S and self._request():
            self._wait_if_timing_matters(now_s)
        status = GateStatus(
            self._untold_fault or self._lasting_fault(),
            tuple(sorted(self._untold_stuck_lanes.union(self._stuck_lanes))),
            tuple(self._failed_ids),
            self._untold_late_s,
            self._awaits_report(),
            self._report_lost,
            self._beam_counts,
        )
        self._untold_fault, self._untold_stuck_lanes, self._failed_ids = None, set(), []
        self._untold_late_s, self._report_lost = 0.0, False
        return status

    def counts_at(self, time_s: float) -> float | None:
        return self._encoder.counts_at(time_s + self.clock.offset_s) if self._session else None

    def close(self) -> None:
        if not self._socket.closed:
            if self._session:
                self._request(leave=True)
            self._context.destroy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _opening(self, command: GateCommand) -> Opening:
        # Narrowed by the clock's uncertainty, the real opening lies inside the one that was asked for.
        offset_s, margin_s = self.clock.offset_s, self.clock.uncertainty_s
        open_s, close_s = command.open_s + offset_s + margin_s, command.close_s + offset_s - margin_s
        return Opening(command.id, command.lane, open_s, close_s, open_s + EXPIRY_S)

    def _request(self, openings: tuple[Opening, ...] = (), leave: bool = False) -> bool:
        self._sequence += 1
        self._sent_s = host_now_s()
        if not self._is_silent(self._sent_s):
            self._unanswered.append((self._sequence, self._sent_s))
        request = Request(
            host=self._host,
            session=self._session,
            sequence=self._sequence,
            sent_s=self._sent_s,
            openings=openings,
            cancel_before=self._cancel_before,
            max_late_s=self._max_late_s,
            leave=leave,
        )
        try:
            self._socket.send(request.model_dump_json().encode(), zmq.NOBLOCK)
        except zmq.Again:
            return False
        return True

    def _wait_if_timing_matters(self, now_s: float) -> None:
        """A reply read at the next frame says little about the clock, and brings an old encoder reading."""
        unsure = self.clock.uncertainty_s > self.round_trip_s + 0.001
        if unsure or self._encoder.fitted or now_s - self._synced_s > SYNC_INTERVAL_S:
            self._synced_s = now_s
            if not self._is_silent(now_s):
                self._receive(min(2 * self.round_trip_s, 2 * MAX_CLOCK_UNCERTAINTY_S))

    def _receive(self, wait_s: float = 0.0) -> None:
        """Read the replies that have come, waiting up to `wait_s` for the one to the newest request."""
        while self._socket.poll(math.ceil(wait_s * 1000) if self._answered < self._sequence else 0):
            message, received_s = self._socket.recv(), host_now_s()
            try:
                reply = Reply.model_validate_json(message)
            except ValidationError:
                reply = Reply(refusal=Refusal.UNREADABLE)
            self._answered = reply.sequence or self._sequence
            while self._unanswered and self._unanswered[0][0] <= self._answered:
                self._unanswered.popleft()
            if reply.refusal:
                self._note_refusal(reply)
            else:
                self._note_reply(reply, received_s)

    def _note_refusal(self, reply: Reply) -> None:
        if reply.refusal is not Refusal.UNREADABLE and reply.session != self._session:
            return
        self._refusal = self._untold_fault = reply.refusal
        self._fail(list(self._close_s_by_id))
        self._cancel_before = self._sequence + 1
        if reply.refusal is Refusal.NO_SESSION:
            self._report_lost |= self._awaits_report()
            self._session, self._last_close_s, self._worst_late_s = "", -math.inf, 0.0

    def _note_reply(self, reply: Reply, received_s: float) -> None:
        if reply.session != self._session:
            self._session, self.clock, self._encoder = reply.session, AgentClock(), EncoderTrack()
        self._refusal = None
        self._became_real |= self.emulated and not reply.emulated
        self.lanes, self.emulated, self._beam_counts = reply.lanes, reply.emulated, reply.beam_counts
        self.round_trip_s = min(self.round_trip_s, received_s - reply.sent_s)
        self.return_s.update(reply.return_s)
        self.clock.add_exchange(reply.sent_s, reply.agent_s, received_s)
        self._stuck_lanes = reply.stuck_lanes
        self._untold_stuck_lanes.update(reply.stuck_lanes)
        if reply.encoder_counts is not None:
            self._encoder.add(reply.agent_s, reply.encoder_counts)
        self._note_closes(reply)
        # How long the request took to get there; the reply may have waited for a busy host.
        delay_s = reply.agent_s - self.clock.offset_s - self.clock.uncertainty_s - reply.sent_s
        if delay_s > REPLY_TIMEOUT_S:
            self._untold_fault = f"commands reach the agent {delay_s * 1000:.0f} ms late"
        self._fail(reply.failed_ids)
        settled_s = reply.sent_s - self._max_late_s
        self._close_s_by_id = {id_: at_s for id_, at_s in self._close_s_by_id.items() if at_s > settled_s}

    def _note_closes(self, reply: Reply) -> None:
        late_s = reply.worst_late_s if reply.worst_late_s > self._worst_late_s else reply.late_s
        self._untold_late_s, self._worst_late_s = max(self._untold_late_s, late_s), reply.worst_late_s
        if late_s > self._max_late_s:
            self._untold_fault = f"the agent closed a gate {late_s * 1000:.0f} ms late"
        # The agent moves its gates between two replies, so a reply vouches only up to the one before.
        self._reported_to_s, self._heard_s = self._heard_s, reply.sent_s

    def _awaits_report(self) -> bool:
        return self._last_close_s > self._reported_to_s

    def _fail(self, ids: Sequence[int]) -> None:
        self._failed_ids += [id_ for id_ in ids if self._close_s_by_id.pop(id_, None) is not None]

    def _is_silent(self, now_s: float) -> bool:
        return bool(self._unanswered) and now_s - self._unanswered[0][1] > REPLY_TIMEOUT_S

    def _lasting_fault(self) -> str | None:
        if self._is_silent(host_now_s()):
            return f"no answer from the agent at {self._address}"
        if self._refusal:
            return self._refusal
        if self._became_real:  # a run on emulated gates needed no proof of timing
            return "the agent now drives real gates, where it emulated them; start the run again"
        if self.clock.uncertainty_s > MAX_CLOCK_UNCERTAINTY_S:
            return "the network is too slow to time the gates; connect the Pi with a cable"
        return None
