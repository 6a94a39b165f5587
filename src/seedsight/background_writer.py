"""Writing in a thread of its own, so that the sorter never waits for the disk."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

Item = TypeVar("Item")
WRITE_INTERVAL_S = 0.2
WAKE_AT = 100
"""This many items do not wait for the interval. A far larger batch would keep the GIL from the sorter."""
MAX_LAG_S = 3.0


class BackgroundWriter(Generic[Item]):
    """Passes what is added to `write`, oldest first, at most `batch_size` items at a time.

    If `write` raises an error, the same items are given again later, so it must write all of them or none.
    """

    def __init__(self, path: Path, write: Callable[[list[Item]], None], *, batch_size: int = 4096) -> None:
        self._path, self._write, self._batch_size = path, write, batch_size
        self.waiting: deque[Item] = deque()
        self.error: str | None = None
        """Why the latest write failed."""
        self._written_s = time.monotonic()
        self._wake, self._closing = threading.Event(), False
        self._thread = threading.Thread(target=self._keep_writing, name=path.name, daemon=True)
        self._thread.start()

    def add(self, items: Iterable[Item]) -> None:
        if not self.waiting:
            self._written_s = time.monotonic()
        self.waiting.extend(items)
        if len(self.waiting) >= min(self._batch_size, WAKE_AT) and not self.error:
            self._wake.set()

    def fault(self) -> str | None:
        """Why items do not reach the disk just now."""
        if self.waiting and time.monotonic() - self._written_s > MAX_LAG_S:
            return self.error or f"nothing has reached {self._path} for {MAX_LAG_S:g} s"
        return self.error

    def close(self) -> None:
        """Write what is left. What cannot be written stays in `waiting`."""
        self._closing = True
        self._wake.set()
        self._thread.join()
        self._flush()

    def _keep_writing(self) -> None:
        while not self._closing:
            self._wake.wait(WRITE_INTERVAL_S)
            self._wake.clear()
            self._flush()

    def _flush(self) -> None:
        for _ in range(0, len(self.waiting), self._batch_size):
            # By index, because another thread may add to the queue meanwhile.
            items = [self.waiting[at] for at in range(min(len(self.waiting), self._batch_size))]
            try:
                self._write(items)
            except Exception as error:
                self.error = f"cannot write {self._path}: {getattr(error, 'strerror', None) or error}"
                return
            self.error, self._written_s = None, time.monotonic()
            for _ in items:
                self.waiting.popleft()
