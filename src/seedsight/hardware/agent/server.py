"""The program on the Pi: it takes timed openings from one host and returns every gate to reject by itself."""

import asyncio
import secrets
import select
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import zmq
from pydantic import ValidationError
from zmq.auth import Authenticator

from seedsight.errors import HardwareError
from seedsight.hardware.agent.messages import (
    HOST_SILENCE_S,
    MAX_MESSAGE_BYTES,
    PROTOCOL_VERSION,
    Refusal,
    Reply,
    Request,
)
from seedsight.hardware.agent.outputs import Outputs
from seedsight.hardware.agent.paddle_watch import PaddleWatch
from seedsight.hardware.agent.pairing import AgentKeys
from seedsight.hardware.agent.schedule import Schedule
from seedsight.sorting.ports import host_now_s

TICK_S = 0.005
TAKEOVER_S = 2.0
"""Another host may have the agent once the present one has been silent for this long."""


@dataclass
class Session:
    host: str
    token: str
    heard_s: float
    sequence: int = 0
    cancel_before: int = 0
    worst_late_s: float = 0.0


class Agent:
    """All the agent's decisions, apart from its socket."""

    def __init__(self, outputs: Outputs, clock: Callable[[], float] = host_now_s) -> None:
        self._outputs = outputs
        self._clock = clock
        self._schedule = Schedule(outputs.lanes)
        self._paddles = PaddleWatch(outputs, clock())
        self._session: Session | None = None
        self._open_lanes: set[int] = set()
        self._late_s = 0.0

    def tick(self) -> float:
        """Move the gates that are due, and return how long to wait before the next call."""
        now_s = self._clock()
        if self._session and now_s - self._session.heard_s > HOST_SILENCE_S:
            self._schedule.abandon(now_s)
        self._paddles.check(self._open_lanes, now_s)
        wanted, due_s = self._schedule.advance(now_s, self._paddles.stuck_lanes)
        # Closing comes first, since only a late close can let a wrong kernel through.
        self._move(self._open_lanes - wanted, False, now_s)
        if due_s:
            self._late_s = max(self._late_s, self._clock() - min(due_s.values()))
        self._move(wanted - self._open_lanes, True, now_s)
        self._open_lanes = wanted
        return max(0.0, min(TICK_S, self._schedule.next_change_s() - self._clock()))

    def _move(self, lanes: set[int], to_clean: bool, now_s: float) -> None:
        for lane in lanes:
            self._outputs.move(lane, to_clean)
            self._paddles.moved(lane, now_s)

    def answer(self, message: bytes) -> Reply:
        try:
            request = Request.model_validate_json(message)
        except ValidationError:
            return Reply(refusal=Refusal.UNREADABLE)
        now_s = self._clock()
        refusal = self._admit(request, now_s)
        if refusal or self._session is None:
            return Reply(refusal=refusal, session=request.session, sequence=request.sequence)
        session = self._session
        if request.session:
            self._obey(request, session, now_s)
        stuck_lanes, return_s = self._paddles.take_news()
        late_s, self._late_s = self._late_s, 0.0
        session.worst_late_s = max(session.worst_late_s, late_s)
        return Reply(
            session=session.token,
            sequence=request.sequence,
            sent_s=request.sent_s,
            agent_s=now_s,
            lanes=self._outputs.lanes,
            emulated=self._outputs.emulated,
            failed_ids=self._schedule.take_failed_ids(),
            stuck_lanes=stuck_lanes,
            late_s=late_s,
            worst_late_s=session.worst_late_s,
            return_s=return_s,
            encoder_counts=self._outputs.encoder_counts(),
            beam_counts=self._outputs.beam_counts(),
        )

    def _admit(self, request: Request, now_s: float) -> Refusal | None:
        session = self._session
        if request.version != PROTOCOL_VERSION:
            return Refusal.UNREADABLE
        if request.session:
            if session is None or request.session != session.token:
                return Refusal.NO_SESSION
            return Refusal.REPLAYED if request.sequence <= session.sequence else None
        if session is None or request.host != session.host:
            if session and now_s - session.heard_s < TAKEOVER_S:
                return Refusal.BUSY
            self._schedule = Schedule(self._outputs.lanes)
            self._session = Session(request.host, secrets.token_hex(16), now_s)
            self._late_s = 0.0
        return None

    def _obey(self, request: Request, session: Session, now_s: float) -> None:
        session.sequence, session.heard_s = request.sequence, now_s
        self._schedule.max_late_s = request.max_late_s
        if request.cancel_before > session.cancel_before:
            session.cancel_before = request.cancel_before
            self._schedule.cancel(now_s, request.cancel_before)
        for opening in request.openings:
            self._schedule.add(opening, request.sequence, now_s)
        if request.leave:
            self._schedule.cancel(now_s)
            self._session = None


def serve(outputs: Outputs, keys: AgentKeys, stop: threading.Event, on_alive: Callable[[], None]) -> None:
    """Run until `stop` is set. `on_alive` is called twice a second, first once the agent is listening."""
    agent = Agent(outputs)
    next_alive_s = 0.0
    with _listen(keys) as socket:
        socket_fd = socket.fileno()
        while not stop.is_set():
            wait_s = agent.tick()
            outputs.show_alive()
            if host_now_s() >= next_alive_s:
                next_alive_s = host_now_s() + 0.5
                on_alive()
            if socket.poll(0):
                sender, *_, message = socket.recv_multipart()
                socket.send_multipart([sender, agent.answer(message).model_dump_json().encode()])
            else:
                # ZeroMQ's own poll counts whole milliseconds, too coarse for a 2 ms valve.
                select.select([socket_fd], [], [], wait_s)


@contextmanager
def _listen(keys: AgentKeys) -> Iterator[zmq.Socket]:
    with ExitStack() as stack:
        context = zmq.Context()
        stack.callback(context.term)
        # Without an authenticator, a CURVE server lets in any key.
        authenticator = Authenticator(context)
        authenticator.configure_curve_callback(credentials_provider=keys)
        authenticator.start()
        threading.Thread(target=_authenticate, args=[authenticator], name="keys", daemon=True).start()
        socket = stack.enter_context(context.socket(zmq.ROUTER))
        socket.linger = 0
        socket.maxmsgsize = MAX_MESSAGE_BYTES
        socket.curve_server = True
        socket.curve_secretkey = keys.secret_key.encode()
        socket.zap_enforce_domain = True
        socket.zap_domain = b"*"
        try:
            socket.bind(keys.address)
        except zmq.ZMQError as error:
            raise HardwareError(
                f"cannot listen on {keys.address}: {error.strerror}. Check that this computer has that "
                "address, and that no other agent is running"
            ) from error
        yield socket


def _authenticate(authenticator: Authenticator) -> None:
    """Check keys until the context ends. pyzmq's own thread for this fails on Windows's event loop."""
    with authenticator.zap_socket as requests, suppress(zmq.ContextTerminated):
        while True:
            asyncio.run(authenticator.handle_zap_message(requests.recv_multipart()))
