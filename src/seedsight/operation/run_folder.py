"""A run's folder: what it holds, and replacing an earlier run without losing other records."""

from pathlib import Path

from seedsight.errors import InputError
from seedsight.files import refuse_existing
from seedsight.operation.recording import FRAMES
from seedsight.records.lots import Feed, read_lot
from seedsight.records.store import STORE_NAME, open_store, store_path
from seedsight.sorting.run_tables import EVENTS, KERNELS

RIG_COPY = "run-rig.toml"
_RUN_FILES = (KERNELS, EVENTS, FRAMES, RIG_COPY)
_STORE_FILES = (STORE_NAME, f"{STORE_NAME}-wal", f"{STORE_NAME}-shm", "report.html")


def check_folder(folder: Path, store: Path | None, lot: str, feed: Feed, overwrite: bool) -> None:
    """Refuse a run that could not be recorded, while an earlier one is still whole."""
    refuse_existing(folder, overwrite)
    if store is None and feed is not Feed.NEW:
        raise InputError(f"--feed {feed} needs the earlier pass's --store and --lot, and a new --out")
    if store and (feed is not Feed.NEW or store_path(store).exists()):
        with open_store(store, create=feed is Feed.NEW) as shared:
            if feed is not Feed.NEW:
                read_lot(shared, lot)
    if _replaces_store(folder, store) and (folder / STORE_NAME).is_file():
        with open_store(folder) as own:
            passes, *others = (
                own.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0]
                for table in ("passes", "hand_checks", "shift")
            )
        if passes > 1 or any(others):
            raise InputError(
                f"{folder / STORE_NAME} holds hand checks or more than one run's records; "
                "choose another --out"
            )


def clear_folder(folder: Path, store: Path | None) -> None:
    """An earlier run's store and report go too, since they would pass for this one's."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in _RUN_FILES + (_STORE_FILES if _replaces_store(folder, store) else ()):
        (folder / name).unlink(missing_ok=True)


def _replaces_store(folder: Path, store: Path | None) -> bool:
    return store is None or store_path(store).resolve() != (folder / STORE_NAME).resolve()
