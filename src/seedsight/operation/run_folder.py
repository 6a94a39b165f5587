"""A run's folder: what it holds, and replacing an earlier run without losing other records."""

from pathlib import Path

from seedsight.errors import InputError
from seedsight.operation.recording import FRAMES
from seedsight.records.lots import Feed, Lot, lot_names, read_lot, read_lot_to_change
from seedsight.records.store import STORE_NAME, open_store, store_path
from seedsight.sorting.run_tables import EVENTS, GATES, KERNELS

RIG_COPY = "run-rig.toml"
REHEARSAL_MARK = "REHEARSAL.txt"
_RUN_FILES = (KERNELS, EVENTS, GATES, FRAMES, RIG_COPY, REHEARSAL_MARK)
_STORE_FILES = (STORE_NAME, f"{STORE_NAME}-wal", f"{STORE_NAME}-shm", "report.html")


def lot_to_repeat(folder: Path, store: Path | None, name: str | None, feed: Feed) -> Lot:
    """Return the lot whose bin is sorted again. Without a name, that is the folder's or the only one."""
    if store is None:
        raise InputError(f"--feed {feed} needs the earlier pass's --store and --lot, and a new --out")
    with open_store(store) as shared:
        if not name and folder.resolve().name in lot_names(shared):
            name = folder.resolve().name
        return read_lot_to_change(shared, name or None)


def check_folder(folder: Path, store: Path | None) -> None:
    """Refuse a run that could not be recorded, while an earlier one is still whole."""
    if store and store_path(store).exists():
        with open_store(store, create=True):
            pass
    if _replaces_store(folder, store) and (folder / STORE_NAME).is_file():
        with open_store(folder) as own:
            passes, *others = (
                own.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0]
                for table in ("passes", "hand_checks", "pass_changes", "shift")
            )
            if passes > 1 or any(others):
                raise InputError(
                    f"{folder / STORE_NAME} holds hand checks, corrections or more than one run's records; "
                    "choose another --out"
                )
            if passes and read_lot(own).passes[0].running:
                raise InputError(f"{folder / STORE_NAME} is in use by a running sort; choose another --out")


def check_rehearsal_folder(folder: Path) -> None:
    if not (folder / REHEARSAL_MARK).exists() and any((folder / n).exists() for n in (RIG_COPY, STORE_NAME)):
        raise InputError(f"{folder} holds the records of a lot; choose another folder for a rehearsal")


def clear_folder(folder: Path, store: Path | None) -> None:
    """An earlier run's store and report go too, since they would pass for this one's."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in _RUN_FILES + (_STORE_FILES if _replaces_store(folder, store) else ()):
        (folder / name).unlink(missing_ok=True)


def _replaces_store(folder: Path, store: Path | None) -> bool:
    return store is None or store_path(store).resolve() != (folder / STORE_NAME).resolve()
