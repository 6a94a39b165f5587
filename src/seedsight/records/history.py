"""One searchable list of every lot and tray, newest first."""

import sqlite3
import unicodedata
from dataclasses import dataclass
from typing import Literal

from seedsight.records.lots import read_lot

# Totals come from the passes' own rows, so the number of kernels stored makes no difference.
ENTRIES = """
    SELECT 'lot' AS kind, lots.id, name, '' AS shift, MAX(started_at) AS at, '' AS summary, 0 AS simulated
    FROM lots JOIN passes ON lot_id = lots.id GROUP BY lots.id
    UNION ALL
    SELECT 'tray', tray_history.id, tray_history.name, tray_history.shift, at, summary, simulated
    FROM tray_history JOIN shift ON shift.name = tray_history.shift
"""


@dataclass(frozen=True)
class HistoryEntry:
    kind: Literal["lot", "tray"]
    id: int
    name: str
    shift: str
    """Empty for a lot."""
    at: str
    """As stored, in UTC; for a lot, the start of its latest pass."""
    summary: str
    simulated: bool


@dataclass(frozen=True)
class HistoryPage:
    entries: list[HistoryEntry]
    total: int
    """How many match, on all pages."""


def search_history(
    store: sqlite3.Connection,
    text: str = "",
    kind: Literal["lot", "tray"] | None = None,
    limit: int | None = 50,
    offset: int = 0,
) -> HistoryPage:
    """Find the entries whose name, shift or local date holds every word of `text`, in any letter case."""
    words = _folded(text).split()
    rows = store.execute(
        f"""SELECT *, name || ' ' || shift || ' ' || datetime(at, 'localtime') AS searched FROM ({ENTRIES})
            WHERE :kind IS NULL OR kind = :kind ORDER BY at DESC, id DESC""",
        {"kind": kind},
    )
    found = [row for row in rows if all(word in _folded(row["searched"]) for word in words)]
    return HistoryPage([_entry(store, row) for row in found[offset:][:limit]], len(found))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _entry(store: sqlite3.Connection, row: sqlite3.Row) -> HistoryEntry:
    summary, simulated = row["summary"], bool(row["simulated"])
    if row["kind"] == "lot":
        lot = read_lot(store, row["name"])
        passes = "1 pass" if len(lot.passes) == 1 else f"{len(lot.passes)} passes"
        summary, simulated = f"{lot.clean:,} clean of {lot.kernels:,} kernels, {passes}", lot.simulated
        if unfinished := sum(not one.finished for one in lot.passes):
            summary += f", {unfinished} unfinished"
    return HistoryEntry(row["kind"], row["id"], row["name"], row["shift"], row["at"], summary, simulated)
