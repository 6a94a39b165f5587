"""Picks one frame for each tray that passes a camera, however the belt stops, jerks or backs up.

A tray is known again by its soil and by its place on the belt. The grid search is the costly step, so it
runs only when the picture has changed and a new tray could be in view.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from seedsight.errors import InputError, SeedsightError
from seedsight.media.frames import Frame
from seedsight.trays.grid import GridError, NoTrayError
from seedsight.trays.grid_search import find_grid
from seedsight.trays.layout import Layout
from seedsight.trays.line.belt import STILL_SHARE, BareBelt, BeltMotion, changed_pixels
from seedsight.trays.line.sighting import TraySighting, frame_size_px

LOOK_EVERY_S = 0.5
LOOK_EVERY_VIEW_SHARE = 0.015
LOOKS_WHILE_WHOLE = 5
QUIET_TRAY_SHARE = 0.85
BLIND_AFTER_S = 1.0
"""A longer gap between frames, as when the camera was lost, leaves the belt's travel unknown."""
BESIDE_CELLS = 0.8
WITH_RIM = 1.3
TRAY_SIZED = 0.4
"""The share of a tray's length from which a thing on the belt is reported."""
NO_CELLS_SEEN = "no cells could be seen; it may be covered, in glare or in the dark"


@dataclass(frozen=True)
class Passed:
    """A tray that went by and could not be inspected."""

    frame: Frame
    reason: str


def passing_trays(frames: Iterable[Frame], layout: Layout | None = None) -> Iterator[TraySighting | Passed]:
    """Yield each tray once. One that is cut by the start or the end of the frames is left out."""
    watch = None
    try:
        for frame in frames:
            watch = watch or _Watch(frame, layout)
            yield from watch.see(frame)
    except SeedsightError:  # The tray in view still counts when the camera or the video fails.
        yield from watch.release_held() if watch else ()
        raise
    if watch:
        yield from watch.finish()


@dataclass(eq=False)
class _PassingTray:
    last: TraySighting
    held: TraySighting | None
    """Its best view so far, or None once that has been handed on."""
    rested: bool = False

    def is_seen_in(self, sighting: TraySighting, seen_last_time: bool) -> bool:
        in_place = self.last.covers(sighting.centre_px - sighting.travel_px)
        if in_place and seen_last_time and sighting.grid.layout != self.last.grid.layout:
            return True  # The search has slipped, as under a hand.
        # Someone who walks past is measured as belt travel, so a tray that has not moved overrules it.
        if self.rested and sighting.lay_here_in(self.last.frame):
            return True
        nearby = (np.abs(sighting.centre_px - self.last.centre_px) < self.last.size_px / 4).all()
        return bool(in_place or (seen_last_time and nearby)) and sighting.has_soil_of(self.last)

    def note(self, sighting: TraySighting) -> None:
        if self.held and _quality(sighting) > _quality(self.held):
            self.held = sighting
        if _quality(sighting)[0] >= _quality(self.last)[0]:
            moved_px = np.abs(sighting.centre_px - self.last.centre_px).max()
            self.last, self.rested = sighting, bool(moved_px < 0.1 * sighting.grid.cell_px)


@dataclass(frozen=True, eq=False)
class _Unclaimed:
    """A point of the belt that carries something which has not been inspected."""

    point_px: np.ndarray
    bare_looks: int
    """How often the middle had been seen bare by then. A higher count means another thing."""
    reason: str
    after: _PassingTray | None
    """The tray that was last identified before it."""

    @property
    def is_hidden_tray(self) -> bool:
        """Such a thing is measured in one picture, since its travel cannot be followed."""
        return self.reason == NO_CELLS_SEEN

    def lies_on(self, tray: _PassingTray) -> bool:
        return tray.last.covers(self.point_px, grown=WITH_RIM if self.is_hidden_tray else 1.0)


class _Watch:
    def __init__(self, first: Frame, layout: Layout | None) -> None:
        self._layout = self._usual_layout = layout
        self._size_px = frame_size_px(first)
        self._belt = BeltMotion(first.pixels)
        self._trays: deque[_PassingTray] = deque(maxlen=6)
        self._in_view: _PassingTray | None = None
        self._bare = BareBelt()
        self._unclaimed: list[_Unclaimed] = []
        self._bare_looks = 0
        self._last_identified: _PassingTray | None = None
        self._frame_s, self._was_blind = first.time_s, False
        self._reason = "no tray was found"
        self._any_passed = False
        self._found: TraySighting | None = None
        """What the last search found, whole or not."""
        self._looked_s = -np.inf
        self._looked_travel_px = self._belt.travel_px
        self._looked_view = -self._belt.view - 1

    def see(self, frame: Frame) -> Iterator[TraySighting | Passed]:
        if (frame_size_px(frame) != self._size_px).any():
            raise InputError(f"the picture changed its size at frame {frame.number}")
        self._belt.update(frame.pixels)
        self._was_blind |= frame.time_s - self._frame_s > BLIND_AFTER_S
        self._frame_s = frame.time_s
        overdue = frame.time_s - self._looked_s >= LOOK_EVERY_S
        if overdue and changed_pixels(self._belt.view, self._looked_view).mean() < STILL_SHARE:
            if self._in_view:
                self._in_view.rested = True
                yield from self._release(self._in_view)
        elif overdue or self._belt.jumped or self._new_tray_possible():
            yield from self._look(frame)
            yield from self._report_unclaimed(frame)

    def release_held(self) -> Iterator[TraySighting]:
        return self._release(self._in_view)

    def finish(self) -> Iterator[TraySighting]:
        yield from self.release_held()
        if not self._trays and not self._any_passed:
            raise GridError(f"no whole tray was seen: {self._reason}")

    def _new_tray_possible(self) -> bool:
        axis, travel_px = self._belt.axis or 0, self._belt.travel_px
        view_px, moved_px = self._size_px[axis], abs(travel_px - self._looked_travel_px)[axis]
        if moved_px < LOOK_EVERY_VIEW_SHARE * view_px:
            return False
        if not self._trays or self._trays[-1].held:
            return bool(moved_px >= self._cautious_stride_px(axis))
        newest = self._trays[-1].last
        tray_px = newest.size_px[axis]
        room_px = max(view_px - tray_px, 0)
        off_centre_px = abs((newest.centre_px + travel_px - newest.travel_px)[axis] - view_px / 2)
        # The next tray lies a tray's length behind, and is whole within half the room of the middle.
        next_in_reach = off_centre_px + room_px / 2 > QUIET_TRAY_SHARE * tray_px
        return bool(next_in_reach and moved_px >= min(room_px, tray_px) / LOOKS_WHILE_WHOLE)

    def _cautious_stride_px(self, axis: int) -> float:
        """Travel between looks at a tray of unknown length, which once whole is so until its front leaves."""
        if self._found is None:
            return 0
        view_px, forward = self._size_px[axis], self._belt.travel_px[axis] > self._looked_travel_px[axis]
        places_px = self._found.grid.outline[:, axis]
        ahead_px = view_px - places_px.max() if forward else places_px.min()
        # A tray that is never whole is noted from when it reaches the middle, so that moment is not passed.
        to_middle_px = ahead_px - view_px / 2
        return float(min(ahead_px / LOOKS_WHILE_WHOLE, to_middle_px if to_middle_px > 0 else np.inf))

    def _look(self, frame: Frame) -> Iterator[TraySighting]:
        self._looked_s, self._looked_view = frame.time_s, self._belt.view
        self._looked_travel_px = self._belt.travel_px
        sighting = self._search(frame)
        earlier, self._in_view = self._in_view, self._identify(sighting) if sighting else None
        self._last_identified = self._in_view or self._last_identified
        if earlier is not self._in_view:
            yield from self._release(earlier)
        # An arm over a tray can leave a smaller grid that looks whole, so a new layout waits for more looks.
        if sighting and sighting.is_clear(self._belt.axis) and sighting.grid.layout == self._usual_layout:
            yield from self._release(self._in_view)

    def _search(self, frame: Frame) -> TraySighting | None:
        """A usable view of a tray. Anything else in the middle of the frame is noted as unclaimed."""
        axis, middle_px, found, reason = self._belt.axis, self._size_px / 2 - self._belt.travel_px, None, None
        try:
            found = TraySighting(frame, find_grid(frame.pixels, self._layout), self._belt.travel_px)
        except NoTrayError:
            pass
        except GridError as error:
            reason = str(error)
        self._found, usable = found, found is not None and found.is_usable(axis)
        if found and found.covers(middle_px):
            reason = None if usable else "it was never whole in the frame"
        elif reason is None:
            covered_px = self._bare.covered_px(frame.pixels, axis or 0)
            self._bare_looks += covered_px == 0
            reason = NO_CELLS_SEEN if 2 * covered_px > TRAY_SIZED * self._tray_px() else None
        if reason:
            self._reason = reason
            # One that the start of the frames has cut is left out.
            moved_on = (np.abs(self._belt.travel_px) > self._size_px / 2).any()
            if moved_on or (reason == NO_CELLS_SEEN and self._bare_looks):
                self._unclaimed.append(_Unclaimed(middle_px, self._bare_looks, reason, self._last_identified))
        return found if usable else None

    def _tray_px(self) -> float:
        """A tray's length along the belt, or the view's until one has been seen."""
        return float((self._trays[-1].last.size_px if self._trays else self._size_px)[self._belt.axis or 0])

    def _identify(self, sighting: TraySighting) -> _PassingTray:
        was_blind, self._was_blind = self._was_blind, False
        for tray in reversed(self._trays):
            if tray.is_seen_in(sighting, tray is self._in_view) or (
                was_blind and sighting.has_soil_of(tray.last)
            ):
                if tray is self._last_identified and sighting.lay_here_in(tray.last.frame):
                    # It was only hidden for a while, as by someone who walked past.
                    self._unclaimed = [thing for thing in self._unclaimed if thing.after is not tray]
                tray.note(sighting)
                return tray
        axis = self._belt.axis or 0
        reach_px = sighting.size_px[axis] / 2 + BESIDE_CELLS * sighting.grid.cell_px
        self._bare.learn_beside(sighting.frame.pixels, axis, sighting.centre_px[axis] + [-reach_px, reach_px])
        self._trays.append(_PassingTray(sighting, sighting))
        return self._trays[-1]

    def _release(self, tray: _PassingTray | None) -> Iterator[TraySighting]:
        if tray and tray.held:
            held, tray.held = tray.held, None
            self._usual_layout = held.grid.layout
            yield held

    def _may_only_hide_a_tray(self, thing: _Unclaimed) -> bool:
        """Someone who walks past a resting tray looks like another tray, until the first shows again."""
        tray = self._last_identified
        return bool(tray and tray.rested and thing.after is tray and thing.bare_looks == self._bare_looks)

    def _report_unclaimed(self, frame: Frame) -> Iterator[Passed]:
        axis, tray_px = self._belt.axis or 0, self._tray_px()
        things = [thing for thing in self._unclaimed if not any(map(thing.lies_on, self._trays))]
        middle_px = self._size_px / 2 - self._belt.travel_px
        while things:
            first = things[0]
            if self._may_only_hide_a_tray(first):
                break
            far_px = abs(first.point_px - middle_px)[axis]
            bare_since = first.is_hidden_tray and self._bare_looks > first.bare_looks
            if not (bare_since or far_px > max(0.75 * self._size_px[axis], tray_px)):
                break
            parts = [
                thing
                for thing in things
                if thing.bare_looks == first.bare_looks
                and abs(thing.point_px - first.point_px)[axis] <= tray_px
            ]
            length_px = np.ptp([thing.point_px[axis] for thing in parts])
            if length_px > TRAY_SIZED * tray_px or any(thing.is_hidden_tray for thing in parts):
                self._any_passed = True
                yield Passed(frame, f"a tray passed without being inspected: {parts[len(parts) // 2].reason}")
                things = [thing for thing in things if thing not in parts]
            else:  # Only the gap between two trays.
                things = things[1:]
        self._unclaimed = things[-1000:]


def _quality(sighting: TraySighting) -> tuple[int, float]:
    return sighting.grid.rows * sighting.grid.columns, -float(np.hypot(*sighting.off_centre_px))
