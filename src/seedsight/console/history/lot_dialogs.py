"""What a person does to a lot from History: hand checks, corrections to its passes, and signing off."""

import sqlite3
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import TypeVar

from nicegui import run, ui

from seedsight.console.ui.widgets import (
    box,
    button,
    choice,
    confirm,
    dialog,
    field,
    hint,
    notice,
    number_field,
    say,
)
from seedsight.errors import InputError
from seedsight.records.corrections import correct_pass, read_changes, sign_off
from seedsight.records.hand_checks import HandCheck, add_hand_checks, read_hand_checks, remove_hand_check
from seedsight.records.lots import FEED_NAMES, Lot, Pass, read_lot
from seedsight.records.store import local_time, open_store

Answer = TypeVar("Answer")
FEEDS = {feed: name.capitalize() for feed, name in FEED_NAMES.items()}


class LotDialogs:
    """Each dialog reads the lot afresh when it opens, and calls `changed` once it has saved."""

    def __init__(self, store: Path, name: str, changed: Callable[[], Awaitable[None]]) -> None:
        self._store, self._name, self._changed = store, name, changed

    def hand_checks(self) -> None:
        lot, checks = self._with_store(lambda store: (lot := self._lot(store), read_hand_checks(store, lot)))
        with dialog(f"Hand checks of {lot.name}") as window:
            for check in checks:
                with box("record").props("role=listitem"):
                    ui.label(check.describe(lot.kinds)).classes("grow")
                    with box("line tight"):
                        button("Correct", "edit", partial(self._correct_check, window, lot, check), "quiet")
                        button("Remove", "delete", partial(self._remove_check, window, lot, check), "quiet")
            if running := [one for one in lot.passes if one.running]:
                notice(
                    f"Pass {running[0].number} is still running. Take the sample when it has ended.", "warn"
                )
                _buttons(window)
            else:
                self._new_check(window, lot, checks)

    def passes(self) -> None:
        lot, changes = self._with_store(lambda store: (lot := self._lot(store), read_changes(store, lot)))
        with dialog(f"Passes of {lot.name}") as window:
            for one in lot.passes:
                with box("record").props("role=listitem"):
                    with box("grow"):
                        ui.label(f"Pass {one.number}, {local_time(one.started_at)}").classes("strong")
                        ui.label(one.summary.capitalize())
                        for change in changes:
                            if change.pass_number == one.number:
                                hint(f"{local_time(change.changed_at)}: {change.description}")
                    if not one.running:
                        button("Correct", "edit", partial(self._correct_pass, window, lot, one), "quiet")
            _buttons(window)

    def sign_off(self) -> None:
        def sign(store: sqlite3.Connection) -> None:
            sign_off(store, lot, person=person.value or "", reason=reason.value or "")

        lot = self._with_store(self._lot)
        with dialog(f"Sign off {lot.name}") as window:
            for alarm in lot.alarms:
                notice(alarm, "bad")
            hint("Sign off only if you accept the clean bin as it is. The report will show your name.")
            person, reason = field("Your name"), field("Reason", example="I checked every kernel by hand")
            _buttons(window, partial(self._save, window, sign, "The alarm is signed off."))

    def _new_check(self, window: ui.dialog, lot: Lot, checks: list[HandCheck]) -> None:
        def add(store: sqlite3.Connection) -> None:
            checked, fluorescent = counts()
            check = HandCheck(checked, fluorescent, lot.name, sample=sample.value or "")
            if check.sample in {old.sample for old in checks_of(read_hand_checks(store, lot))}:
                raise InputError(f"Sample {check.sample} is stored already. Give a further one its own name.")
            if self._lot(store).find_pass(None).id != latest.id:
                raise InputError("The lot was sorted again while this form was open. Open it again.")
            add_hand_checks(store, [check])

        def checks_of(stored: list[HandCheck]) -> list[HandCheck]:
            return [old for old in stored if (old.pass_number, old.bin) == (latest.number, "clean")]

        latest = lot.find_pass(None)
        taken = {check.sample for check in checks_of(checks)}
        hint(
            "Add a sample from the clean bin after pass "
            f"{latest.number}{', checked under the lamp' * lot.kinds.by_glow}."
        )
        sample = field("Sample", next(name for name in map(str, count(1)) if name not in taken))
        counts = _count_fields(lot, None, None)
        _buttons(window, partial(self._save, window, add, "The hand check is in the lot's report."))

    def _correct_check(self, listing: ui.dialog, lot: Lot, check: HandCheck) -> None:
        def correct(store: sqlite3.Connection) -> None:
            checked, fluorescent = counts()
            add_hand_checks(store, [replace(check, checked=checked, fluorescent=fluorescent)], replace=True)

        listing.close()
        with dialog(f"Correct sample {check.sample}") as window:
            counts = _count_fields(lot, check.checked, check.fluorescent)
            _buttons(window, partial(self._save, window, correct, "The sample is corrected."))

    def _remove_check(self, listing: ui.dialog, lot: Lot, check: HandCheck) -> None:
        def remove(store: sqlite3.Connection) -> None:
            remove_hand_check(store, lot, check.sample, pass_number=check.pass_number, bin=check.bin)

        agreed = partial(self._save, listing, remove, "The sample is removed.")
        confirm("Remove this sample?", f"{check.describe(lot.kinds)}.", "Remove the sample", agreed)

    def _correct_pass(self, listing: ui.dialog, lot: Lot, one: Pass) -> None:
        def correct(store: sqlite3.Connection) -> None:
            correct_pass(store, lot, one.number, void=void.value, feed=feed.value, move_to=name.value or "")

        listing.close()
        with dialog(f"Correct pass {one.number}") as window:
            name, feed = field("Belongs to lot", lot.name), choice("Fed with", FEEDS, one.feed)
            void = ui.checkbox("Void: leave this pass out of the totals", value=bool(one.void))
            _buttons(window, partial(self._save, window, correct, "The pass is corrected."))

    def _lot(self, store: sqlite3.Connection) -> Lot:
        return read_lot(store, self._name)

    def _with_store(self, work: Callable[[sqlite3.Connection], Answer]) -> Answer:
        with open_store(self._store) as store:
            return work(store)

    async def _save(self, window: ui.dialog, change: Callable[[sqlite3.Connection], None], done: str) -> None:
        await run.io_bound(self._with_store, change)
        window.close()
        say(done)
        await self._changed()


def _count_fields(lot: Lot, checked: int | None, fluorescent: int | None) -> Callable[[], tuple[int, int]]:
    """Show the two fields, and return a function that reads them."""
    name = lot.kinds.reject
    fields = (
        number_field("Kernels checked", checked),
        number_field(f"{name[0].upper()}{name[1:]} among them", fluorescent),
    )

    def counts() -> tuple[int, int]:
        first, second = (one.value for one in fields)
        if first is None or second is None or first % 1 or second % 1:
            raise InputError("Give both counts as whole numbers.")
        return int(first), int(second)

    return counts


def _buttons(window: ui.dialog, save: Callable[[], object] | None = None) -> None:
    with box("line end"):
        button("Cancel" if save else "Close", None, window.close, "quiet")
        if save:
            button("Save", "check", save, "main")
