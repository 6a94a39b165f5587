"""Jobs in processes of their own, so that no browser can slow them and no crash of theirs spreads.

This module imports nothing heavy: a process must lower its priority before libraries start their threads.
"""

import _thread
import multiprocessing
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from seedsight.errors import SeedsightError, describe_error

View = TypeVar("View")
Rank = Literal["urgent", "normal", "background"]
"""A background job gives way to an urgent one. Until then it gets its share of a busy computer."""
STOP = "stop"
NICENESS = 5
"""Of the web server and of background jobs."""
URGENT_NICENESS = -15
STOP_PATIENCE_S = 30.0


@dataclass(frozen=True)
class _Ended:
    error: str | None


class Link:
    """A job's end of its connection to the console. If the console dies, the job is told to stop."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._orders: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._unsent: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._on_stop: Callable[[], None] | None = None
        self._sender = threading.Thread(target=self._send, daemon=True)
        self._sender.start()
        threading.Thread(target=self._listen, daemon=True).start()

    def show(self, view: object) -> None:
        """Tell the console how things stand. It never waits: a console that lags gets only the latest."""
        with suppress(queue.Empty):
            self._unsent.get_nowait()
        self._unsent.put(view)

    def next_order(self, timeout_s: float) -> str | None:
        with suppress(queue.Empty):
            return self._orders.get(timeout=timeout_s)
        return None

    @contextmanager
    def stopped_by(self, action: Callable[[], None] | None = None) -> Iterator[None]:
        """Within the block STOP calls `action`, or else acts as Ctrl-C does on a command."""
        self._on_stop = action or (lambda: _thread.interrupt_main(signal.SIGINT))
        if self._stopping.is_set():
            self._on_stop()
        try:
            yield
        finally:
            self._on_stop = None

    def stop(self) -> None:
        if not self._stopping.is_set():
            self._stopping.set()
            self._orders.put(STOP)
            if action := self._on_stop:
                action()

    def end(self, error: str | None) -> None:
        self._unsent.put(_Ended(error))
        self._sender.join()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            for order in iter(self._connection.recv, STOP):
                self._orders.put(order)
        self.stop()

    def _send(self) -> None:
        message = None
        with suppress(OSError):
            while not isinstance(message, _Ended):
                message = self._unsent.get()
                self._connection.send(message)


def describe_failure(failure: Exception) -> str:
    """A line for the operator. A failure that nobody expected also leaves its traceback in the terminal."""
    if not isinstance(failure, SeedsightError | OSError):
        traceback.print_exception(failure)
    return describe_error(failure)


def _run_job(connection: Connection, pickled_job: bytes, rank: Rank) -> None:
    if sys.platform != "win32":
        os.setpgid(0, 0)  # Ctrl-C in the terminal is for the console, which ends its jobs in good order.
        with suppress(PermissionError):  # Only root, or a user with a "nice" limit, may raise a priority.
            os.nice({"urgent": URGENT_NICENESS, "normal": 0, "background": NICENESS}[rank])
    link, error = Link(connection), None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: link.stop())
    try:
        pickle.loads(pickled_job)(link)
    except KeyboardInterrupt:
        pass
    except Exception as failure:
        error = describe_failure(failure)
    link.end(error)


class Worker(Generic[View]):
    """The console's end of a job."""

    def __init__(self, job: Callable[[Link], None], view: View, rank: Rank) -> None:
        self.view, self.rank = view, rank
        self.error: str | None = None
        self.running, self.stopping = True, False
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_run_job, args=(theirs, pickle.dumps(job), rank))
        with theirs:
            self._process.start()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def order(self, order: str) -> None:
        with suppress(OSError):  # it has ended, which `running` will say
            self._connection.send(order)

    def stop(self) -> None:
        self.stopping = True
        self.order(STOP)

    def give_way(self) -> None:
        """From now on, run only on processors that would be idle. Linux allows no way back."""
        if sys.platform == "linux":
            for thread in Path(f"/proc/{self._process.pid}/task").glob("*"):
                with suppress(ProcessLookupError):
                    os.sched_setscheduler(int(thread.name), os.SCHED_IDLE, os.sched_param(0))

    def finish(self) -> None:
        self._reader.join(STOP_PATIENCE_S)
        self._process.kill()

    def _read(self) -> None:
        message: Any = None
        with suppress(EOFError, OSError):
            while not isinstance(message := self._connection.recv(), _Ended):
                self.view = message
        self._process.join()
        crash = f"its process ended unexpectedly, with status {self._process.exitcode}"
        self.error = message.error if isinstance(message, _Ended) else crash
        self.running = False


class Workers:
    """Starts jobs, and on leaving its `with` block ends those that still run."""

    def __init__(self) -> None:
        self._started: list[Worker[Any]] = []
        self._launcher = ThreadPoolExecutor(1)

    def __enter__(self) -> "Workers":
        # On Linux priority is per thread, and cannot be raised again. So jobs are started from a thread
        # that is made before the web server lowers its own.
        self._launcher.submit(int).result()
        if sys.platform == "linux":
            os.nice(NICENESS)
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._started:
            worker.stop()
        for worker in self._started:
            worker.finish()
        self._launcher.shutdown()

    @property
    def any_urgent(self) -> bool:
        return any(worker.running and worker.rank == "urgent" for worker in self._started)

    def start(self, job: Callable[[Link], None], view: View, rank: Rank = "normal") -> Worker[View]:
        """`view` stands until the job shows another."""
        return self._launcher.submit(lambda: self._start(job, view, rank)).result()

    def _start(self, job: Callable[[Link], None], view: View, rank: Rank) -> Worker[View]:
        worker = Worker(job, view, rank)
        self._started = [*(other for other in self._started if other.running), worker]
        for other in self._started:
            if other.rank == "background" and self.any_urgent:
                other.give_way()
        return worker
