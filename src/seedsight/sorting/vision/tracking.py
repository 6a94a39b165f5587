"""Following kernels in belt coordinates.

A kernel's place is the belt's travel minus its x, so it stays the same while the kernel lies still on
the belt, whatever the belt does. Kernels that come later have greater places.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from seedsight.sorting.vision.odometer import Motion
from seedsight.sorting.vision.sightings import Sighting, Strip

MATCH_LENGTHS = 1.2
"""How far a kernel may roll between two stations and still be known."""
REPEAT_LENGTHS = 0.35


@dataclass(slots=True)
class Track:
    place_px: float
    y: float
    first_place_px: float
    front_px: float
    back_px: float
    """The least and greatest place of the object, when last seen."""
    picture: np.ndarray
    sightings: dict[int, Sighting] = field(default_factory=dict)
    """By station."""
    coasted_px: float = 0.0
    """The odometer's coasted travel when last seen."""
    centre_time_s: float | None = None
    has_neighbour: bool = False
    # The rest sums up the sightings. It is asked for so often that `see` keeps it ready.
    lanes: range = range(0)
    glow: float = 0.0
    """The brightest sighting counts, whichever way the kernel has turned or the lamp has gone."""
    brightness: float = 0.0
    length_px: float = 0.0
    recognised: bool = False
    shared: bool = False
    cut: bool = False

    def see(self, station: int, sighting: Sighting) -> None:
        """A station's second sighting takes the place of its first."""
        self.sightings[station] = sighting
        first, *others = self.sightings.values()
        (low, high), self.glow, self.brightness = first.lanes, first.glow, first.brightness
        self.length_px, self.recognised, self.shared, self.cut = (
            first.length_px,
            first.recognised,
            first.shared,
            first.cut,
        )
        for seen in others:
            low, high = min(low, seen.lanes[0]), max(high, seen.lanes[1])
            self.glow, self.brightness = max(self.glow, seen.glow), max(self.brightness, seen.brightness)
            self.length_px = min(self.length_px, seen.length_px)
            self.recognised |= seen.recognised
            self.shared |= seen.shared
            self.cut |= seen.cut
        self.lanes = range(low, high + 1)

    @property
    def width_px(self) -> float:
        return sum(s.width_px for s in self.sightings.values()) / len(self.sightings)

    @property
    def drift_px(self) -> float:
        return self.place_px - self.first_place_px


class Sighted(NamedTuple):
    track: Track
    sighting: Sighting
    first: bool


class Tracker:
    def __init__(self, kernel_px: float, alone_px: float, centre_x: float) -> None:
        self.tracks: list[Track] = []
        self._kernel_px, self._alone_px, self._centre_x = kernel_px, alone_px, centre_x

    def add(self, sightings: Sequence[Sighting], strip: Strip, station: int, motion: Motion) -> list[Sighted]:
        """Give each sighting to the nearest track that this station has not seen, or to a new one."""
        travel_px, sighted = motion.travel_px, []
        paired, near = self._pair(sightings, station, travel_px)
        for number, sighting in enumerate(sightings):
            place_px, track = travel_px - sighting.x, paired.get(number)
            if track is None and station > 0 and sighting.shared and number in near:
                continue  # the first station's detector has already counted this cluster
            if track is None:
                track = Track(place_px, sighting.y, place_px, 0, 0, strip.crop(sighting))
                self.tracks.append(track)
            sighted.append(Sighted(track, sighting, first=not track.sightings))
            track.see(station, sighting)
            track.place_px, track.y, track.coasted_px = place_px, sighting.y, motion.coasted_px
            track.front_px, track.back_px = travel_px - sighting.right, travel_px - sighting.left
        return sighted

    def _pair(
        self, sightings: Sequence[Sighting], station: int, travel_px: float
    ) -> tuple[dict[int, Track], set[int]]:
        """The track of each sighting that has one, and the sightings that lie near any track."""
        found = np.array([complex(travel_px - s.x, s.y) for s in sightings])
        reach_px, places = MATCH_LENGTHS * self._kernel_px, found.real.tolist() or [0]
        low, high = min(places) - reach_px, max(places) + reach_px
        tracks = [track for track in self.tracks if low < track.place_px < high]
        offsets = found[:, None] - np.array([complex(t.place_px, t.y) for t in tracks])
        squares = (offsets.real**2 + offsets.imag**2) / self._kernel_px**2
        rows, columns = np.nonzero(squares < MATCH_LENGTHS**2)
        paired: dict[int, Track] = {}
        taken = set()
        for square, row, column in sorted(
            zip(squares[rows, columns].tolist(), rows.tolist(), columns.tolist(), strict=True)
        ):
            track = tracks[column]
            # A station's strips overlap a little, so it can see one kernel twice in the same place.
            free = station not in track.sightings or square < REPEAT_LENGTHS**2
            if free and row not in paired and column not in taken:
                paired[row] = track
                taken.add(column)
        return paired, set(rows.tolist())

    def finish(self, before_px: float, motion: Motion) -> list[Track]:
        """Hand over, in belt order, the tracks at places that no station will see again."""
        centre_px = motion.travel_px - self._centre_x
        done = []
        for track in self.tracks:
            if track.centre_time_s is None and track.place_px <= max(centre_px, before_px):
                track.centre_time_s = motion.time_at(track.place_px + self._centre_x)
            if track.place_px < before_px:
                done.append(track)
        if done:
            self._mark_neighbours([t for t in self.tracks if t.place_px < before_px + self._alone_px])
            self.tracks = [track for track in self.tracks if track.place_px >= before_px]
        return sorted(done, key=lambda track: track.place_px)

    def _mark_neighbours(self, tracks: list[Track]) -> None:
        latest: dict[int, Track] = {}
        for track in sorted(tracks, key=lambda track: track.place_px):
            for lane in track.lanes:
                before, latest[lane] = latest.get(lane), track
                if before and track.place_px - before.place_px < self._alone_px:
                    before.has_neighbour = track.has_neighbour = True
