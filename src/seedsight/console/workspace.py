"""The one folder that the console reads and writes."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TypeVar

from pydantic import Field

from seedsight.errors import InputError, describe_error
from seedsight.files import atomic_path, read_text, try_lock, write_text
from seedsight.records.store import STORE_NAME, open_store
from seedsight.settings import Section, checked, read_json

FORMAT_VERSION = 2


class Record(Section):
    """One of the workspace's JSON files."""

    format_version: int = Field(default=FORMAT_VERSION, ge=1)

    def save(self, path: Path) -> None:
        write_text(path, self.model_copy(update={"format_version": FORMAT_VERSION}).model_dump_json() + "\n")


AnyRecord = TypeVar("AnyRecord", bound=Record)


def read_record(path: Path, kind: type[AnyRecord]) -> AnyRecord:
    return read_json(path, kind, FORMAT_VERSION)


class Choices(Record):
    """Settings that every browser shares. A crop is given by its number, and 0 is the shipped model."""

    tray_crop: int = 0
    count_crop: int = 0
    target: int = Field(default=1, ge=1)
    layout: str = ""
    shift: str = ""


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.store = self.root / STORE_NAME
        self.machine_file = self.root / "machine.toml"
        self.rigs, self.runs = self.root / "rigs", self.root / "runs"
        self.line, self.trays = self.root / "line", self.root / "trays"
        self.counts, self.crops = self.root / "counts", self.root / "crops"
        self.scratch = self.root / ".seedsight-scratch"
        self._choices_file = self.root / "choices.json"
        self.choices = read_record(self._choices_file, Choices) if self._choices_file.exists() else Choices()

    def choose(self, **changes: object) -> None:
        choices = checked(self.choices.model_dump() | changes, Choices, FORMAT_VERSION, "settings")
        choices.save(self._choices_file)
        self.choices = choices

    def token(self) -> str:
        """It is kept, so that phones stay paired when the console restarts."""
        path = self.root / "token"
        if not path.exists():
            with atomic_path(path) as scratch:
                scratch.touch(0o600)
                scratch.write_text(secrets.token_urlsafe(24), encoding="utf-8")
        token = read_text(path).strip()
        if not re.fullmatch(r"[A-Za-z0-9_-]{20,}", token):
            raise InputError(f"{path}: not a token; delete it to get a new one")
        return token

    def new_scratch(self) -> Path:
        """An empty folder that lasts until the console next starts."""
        folder = self.scratch / secrets.token_hex(16)
        folder.mkdir(parents=True)
        return folder

    def shorten(self, message: object) -> str:
        """A message with the workspace's files called by their names alone."""
        if isinstance(message, OSError):
            message = describe_error(message)
        return re.sub(rf"{re.escape(f'{self.root}{os.sep}')}([\w.-]+{re.escape(os.sep)})*", "", str(message))


@contextmanager
def open_workspace(root: Path) -> Iterator[Workspace]:
    """Create what is missing, and keep a second console out, which could start the same rig."""
    workspace = Workspace(root)
    for folder in (workspace.rigs, workspace.line):
        folder.mkdir(parents=True, exist_ok=True)
    with try_lock(workspace.root / ".console.lock") as is_ours:
        if not is_ours:
            raise InputError(f"another console is already using {root}")
        with open_store(workspace.store, create=True):
            shutil.rmtree(workspace.scratch, ignore_errors=True)
        yield workspace


def numberings() -> Iterator[str]:
    """What to put after a name until it is free: nothing, `-2`, `-3` ..."""
    yield ""
    yield from (f"-{number}" for number in count(2))


def free_path(path: Path) -> Path:
    """`path`, or the first of `name-2`, `name-3` ... that is not taken."""
    paths = (path.with_stem(path.stem + number) for number in numberings())
    return next(one for one in paths if not one.exists())


def numbered_folders(parent: Path) -> list[int]:
    """Crops and trainings are folders named 1, 2, 3 ... Anything else there is somebody's own."""
    return sorted(int(path.name) for path in parent.glob("*/") if path.name.isdecimal())


def new_dated_folder(parent: Path) -> Path:
    folder = free_path(parent / datetime.now().strftime("%Y%m%d-%H%M%S"))
    folder.mkdir(parents=True)
    return folder
