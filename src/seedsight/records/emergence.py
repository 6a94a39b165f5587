"""Storing the later photos of trays, and what people said of them."""

import json
import sqlite3
from dataclasses import dataclass
from datetime import date

import numpy as np

from seedsight.errors import InputError
from seedsight.records.trays import (
    TrayPicture,
    packed_picture,
    packed_result,
    unpacked_picture,
    unpacked_result,
)
from seedsight.trays.emergence.leaves import Stand
from seedsight.trays.emergence.tags import parse_day


@dataclass(frozen=True, eq=False, kw_only=True)
class LaterPhoto:
    key: str
    name: str
    taken: date | None
    code_px: tuple[float, float] | None
    stand: Stand
    picture: TrayPicture
    tray: int | None = None
    turn_deg: int | None = None
    confirmed: bool = False
    corrections: tuple[tuple[int, int], ...] = ()
    """A cell's index, row by row, and the plants that a person counted in it."""


def add_later_photo(store: sqlite3.Connection, photo: LaterPhoto, model_sha256: str) -> int:
    """Store a photo and return its number. A known one is judged anew, unless a person checked it."""
    values = {
        "name": photo.name,
        **dict(zip(("code_x", "code_y"), photo.code_px or (None, None), strict=True)),
        "model_sha256": model_sha256,
        "result": packed_result(photo.stand.result),
        "leaf_cover": photo.stand.leaf_cover.astype("<f4").tobytes(),
        **dict(zip(("picture", "picture_scale"), packed_picture(photo.picture), strict=True)),
    }
    with store:
        store.execute(
            f"INSERT INTO later_photo (picture_key, taken, tray_id, {', '.join(values)})"
            f" VALUES (?, ?, ?{', ?' * len(values)}) ON CONFLICT DO UPDATE"
            f" SET {', '.join(f'{name} = excluded.{name}' for name in values)}"
            " WHERE NOT confirmed AND corrections = '{}'",
            (photo.key, photo.taken and photo.taken.isoformat(), photo.tray, *values.values()),
        )
        query = "UPDATE later_photo SET tray_id = ifnull(tray_id, ?), removed = 0 WHERE picture_key = ?"
        store.execute(query, (photo.tray, photo.key))
    return int(store.execute("SELECT id FROM later_photo WHERE picture_key = ?", (photo.key,)).fetchone()[0])


def load_later_photo(store: sqlite3.Connection, number: int) -> LaterPhoto:
    row = store.execute("SELECT * FROM later_photo WHERE id = ?", (number,)).fetchone()
    if row is None:
        raise InputError(f"the store has no later photo number {number}")
    result = unpacked_result(row["result"])
    return LaterPhoto(
        key=row["picture_key"],
        name=row["name"],
        taken=parse_day(row["taken"]),
        code_px=None if row["code_x"] is None else (row["code_x"], row["code_y"]),
        stand=Stand(
            result, np.frombuffer(row["leaf_cover"], "<f4").reshape(result.seeds.shape).astype(float)
        ),
        picture=unpacked_picture(row["picture"], row["picture_scale"]),
        tray=row["tray_id"],
        turn_deg=row["turn_deg"],
        confirmed=bool(row["confirmed"]),
        corrections=tuple((int(cell), plants) for cell, plants in json.loads(row["corrections"]).items()),
    )


def latest_photos(store: sqlite3.Connection) -> list[tuple[int, str]]:
    """The number and tray name of each tray's latest photo, and of each photo that has no tray."""
    query = (
        "SELECT id, name FROM (SELECT photo.id, ifnull(tray.name, photo.name) AS name, row_number() OVER"
        " (PARTITION BY ifnull(tray_id, -photo.id) ORDER BY ifnull(taken, '9') DESC, photo.id DESC) AS place"
        " FROM later_photo AS photo LEFT JOIN tray ON tray.id = tray_id"
        " WHERE NOT photo.removed AND NOT ifnull(tray.removed, 0)) WHERE place = 1 ORDER BY id"
    )
    return [(number, name) for number, name in store.execute(query)]


def rival_photos(store: sqlite3.Connection, number: int) -> list[str]:
    """The names of the other photos of this photo's tray that no date puts before or after it."""
    query = (
        "SELECT other.name FROM later_photo AS photo JOIN later_photo AS other USING (tray_id)"
        " WHERE photo.id = ? AND other.id != photo.id AND NOT other.removed"
        " AND ifnull(other.taken = photo.taken, 1)"
    )
    return [name for (name,) in store.execute(query, (number,))]


def photo_stamp(store: sqlite3.Connection, number: int) -> object:
    """It changes whenever anything that is stored of a later photo, its sowing or its rivals does."""
    query = (
        "SELECT * FROM later_photo AS photo LEFT JOIN tray ON tray.id = photo.tray_id"
        " LEFT JOIN tray_detail USING (tray_id) LEFT JOIN tray_tag USING (tray_id) WHERE photo.id = ?"
    )
    row = store.execute(query, (number,)).fetchone()
    return hash(tuple(row)), rival_photos(store, number)


def waiting_trays(store: sqlite3.Connection) -> list[tuple[str, str]]:
    """The id and lot of each tray that has a lot, but no later photo."""
    query = (
        "SELECT name, lot FROM tray JOIN tray_tag ON tray_id = id WHERE lot IS NOT NULL AND NOT removed"
        " AND NOT EXISTS (SELECT 1 FROM later_photo WHERE tray_id = tray.id AND NOT removed) ORDER BY id"
    )
    return [(name, lot) for name, lot in store.execute(query)]


def trays_called(store: sqlite3.Connection, name: str) -> list[int]:
    """The inspected trays with this label or id."""
    query = (
        "SELECT id FROM tray WHERE NOT removed AND row_count AND id IN"
        " (SELECT tray_id FROM tray_tag WHERE label = :name UNION SELECT id FROM tray WHERE name = :name)"
    )
    return [number for (number,) in store.execute(query, {"name": name})]


def change_later_photo(store: sqlite3.Connection, number: int, **columns: object) -> None:
    with store:
        query = f"UPDATE later_photo SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ?"
        store.execute(query, (*columns.values(), number))


def correct_plants(store: sqlite3.Connection, number: int, cell_index: int, plants: int) -> None:
    with store:
        query = "UPDATE later_photo SET corrections = json_patch(corrections, ?) WHERE id = ?"
        store.execute(query, (json.dumps({cell_index: plants}), number))
