"""What the host and the agent say to each other: one JSON request, one JSON reply."""

from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

PROTOCOL_VERSION = 1
MAX_MESSAGE_BYTES = 1_000_000
HOST_SILENCE_S = 0.3
"""After this long without a request, the agent drops every opening."""


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    version: int = PROTOCOL_VERSION


class Opening(NamedTuple):
    """One gate's trip to clean and back, timed on the agent's clock."""

    id: int
    lane: int
    open_s: float
    close_s: float
    expires_s: float
    """Arriving after this, it is refused."""


class Request(Message):
    host: str
    """Random for each link, so that the agent can serve one at a time."""
    session: str = ""
    """Random, from the agent, so that no request works in a later session. Empty asks for one."""
    sequence: int
    """Must rise within a session, so that no request works twice."""
    sent_s: float
    """On the host's clock."""
    openings: tuple[Opening, ...] = ()
    cancel_before: int = 0
    """Drop the openings of requests below this sequence. Each request repeats it, so it is never lost."""
    max_late_s: float = 0.01
    """A gate that would open later than this stays shut, and one that closes later is a fault."""
    leave: bool = False


class Refusal(StrEnum):
    BUSY = "another run is using the agent"
    NO_SESSION = "the agent was restarted"
    REPLAYED = "the agent received the same request twice"
    UNREADABLE = "the host and the Pi do not understand each other; install the same seedsight on both"


class Reply(Message):
    """Acknowledges a request, and tells what has happened since the last reply."""

    refusal: Refusal | None = None
    session: str = ""
    sequence: int = 0
    sent_s: float = 0.0
    agent_s: float = 0.0
    lanes: int = 0
    emulated: bool = False
    failed_ids: tuple[int, ...] = ()
    stuck_lanes: tuple[int, ...] = ()
    late_s: float = 0.0
    """The most by which a gate closed late."""
    worst_late_s: float = 0.0
    """The same over the whole session, since a reply is lost if the connection has timed out."""
    return_s: dict[int, float] = {}
    """By lane, how long a paddle took to get back to its switch."""
    encoder_counts: int | None = None
    beam_counts: dict[int, int] = {}
    """By lane, the kernels that have fallen through its beam sensor since the agent started."""
