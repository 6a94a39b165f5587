"""Reading text and writing results so that nothing is lost or half written."""

import csv
import errno
import os
import unicodedata
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from seedsight.errors import InputError

MAX_TEXT_BYTES = 256_000_000
FOLDER_LOCK = ".seedsight.lock"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
"""Errors of writing, which name no file."""


def whole_path(path: Path) -> Path:
    """The absolute path without `..`. Links are not followed, so a linked photo keeps its place."""
    return Path(os.path.normpath(path.absolute()))


def optional_path(path: Path | str | None) -> Path | None:
    return None if path is None else Path(path)


def tidy_text(text: str) -> str:
    """Return a name without the differences that cannot be seen, such as doubled spaces."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Return a UTF-8 file's text, without its BOM and with plain line ends."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes / 1e6:g} MB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it again as UTF-8") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def refuse_wrong_kind(path: Path, *, folder: bool) -> None:
    """Stop before any work is done if a folder, or else a file, cannot be made under this name."""
    if path.is_dir() and not folder:
        raise InputError(f"{path} is a folder; name the file to write")
    for needed in (path, *path.parents) if folder else path.parents:
        if needed.exists() and not needed.is_dir():
            raise InputError(f"{needed} is a file, where a folder is needed; choose another name")


def refuse_existing(path: Path, overwrite: bool) -> None:
    """Stop before any work is done if it would replace a file, or write into a used folder."""
    used = any(entry.name != FOLDER_LOCK for entry in path.iterdir()) if path.is_dir() else path.exists()
    if used and not overwrite:
        raise InputError(f"{path} already exists; choose another name or pass --overwrite")


@contextmanager
def output_folder(folder: Path | None, *, overwrite: bool) -> Iterator[None]:
    """Keep every other run out of a results folder while the block lasts. With no folder, do nothing.

    A folder that already holds files is refused unless `overwrite` is set. A missing folder is made, and is
    removed again if nothing was written to it.
    """
    with ExitStack() as held:
        if folder is not None:
            refuse_wrong_kind(folder, folder=True)
            for missing in reversed([one for one in (folder, *folder.parents) if not one.exists()]):
                missing.mkdir(exist_ok=True)
                held.callback(_remove_if_empty, missing)
            if not held.enter_context(try_lock(folder / FOLDER_LOCK)):
                raise InputError(
                    f"{folder} is in use by another run of seedsight; "
                    "wait until it ends, or choose another folder"
                )
            refuse_existing(folder, overwrite)
        yield


@contextmanager
def try_lock(path: Path) -> Iterator[bool]:
    """Yield whether this lock was free and is now ours. The system frees the lock of a killed program."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, thread_local=False)
    with suppress(Timeout):
        lock.acquire(timeout=0)
        if not path.exists():  # its holder removed it just as we locked it, so it keeps nobody out
            lock.release()
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            with suppress(OSError):  # Windows cannot remove an open file; there filelock removes it
                path.unlink()
            lock.release()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.errno in _NO_ROOM or error.filename == str(scratch):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def spreadsheet_safe(value: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return value


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write rows as they come. Pass numbers as numbers, since text that starts with a sign is quoted."""
    with atomic_path(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(map(spreadsheet_safe, header))
        table.writerows(map(spreadsheet_safe, row) for row in rows)


def write_columns(path: Path, columns: Mapping[str, Sequence[object]]) -> Path:
    """Write a table that has each column's values under its name, and return the path."""
    write_csv(path, list(columns), zip(*columns.values(), strict=True))
    return path
