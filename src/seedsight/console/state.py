"""Everything that the pages share, and that outlives them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from seedsight.console.count.table import SharedCounts
from seedsight.console.intake import Intake, Place
from seedsight.console.models import seed_counter, tray_inspector
from seedsight.console.samples import prepare_rig, sample_photo
from seedsight.console.sort.rigs import Rigs
from seedsight.console.teach.crops import Crops
from seedsight.console.teach.trainings import Trainings
from seedsight.console.trays.jobs import LineSource, SeedingLine
from seedsight.console.trays.state import Trays
from seedsight.console.web.access import Access
from seedsight.console.workers import Workers
from seedsight.console.workspace import Workspace
from seedsight.counting.counter import SeedCounter
from seedsight.operation.line import SIMULATED_LINE


class Console:
    def __init__(
        self, workspace: Workspace, workers: Workers, access: Access, demo: bool, line: LineSource
    ) -> None:
        self.workspace, self.access, self.demo = workspace, access, demo
        self.rigs, self.trays = Rigs(workspace, workers), Trays(workspace)
        address = line.address or (SIMULATED_LINE if demo else str(workspace.line))
        self.line = SeedingLine(workspace, workers, self.trays, replace(line, address=address))
        self.counts, self.crops, self.trainings = (
            SharedCounts(workspace),
            Crops(workspace),
            Trainings(workers),
        )
        self.intakes: dict[Place, Intake] = defaultdict(Intake)
        self._sample_seeds = count(1)
        for crop in self.crops.all.values():
            if unmarked := crop.unmarked():
                self.intakes[crop.number].start(len(unmarked), partial(crop.add, []))
        if demo:
            prepare_rig(workspace, self.rigs)

    def add_photos(self, place: Place, photos: list[Path], simulated: bool = False) -> None:
        """Return at once. The model that is chosen now judges them, also if they must wait their turn."""
        if isinstance(place, int):
            self.intakes[place].start(len(photos), partial(self.crops.find(place).add, photos))
            return
        model = self.crops.model_for("count" if place == "count" else "tray")
        drop = self.trays.new_drop() if place == "tray" else None
        counter = self.chosen_counter() if place == "count" else None

        def work() -> list[str]:
            if drop:
                return self.trays.add(drop, photos, tray_inspector(model), simulated=simulated)
            if not counter:
                return self.trays.add_later(photos, tray_inspector(model))
            self.counts.add(photos, counter())
            return []  # The table lists those that failed.

        self.intakes[place].start(len(photos), work)

    def chosen_counter(self) -> Callable[[], SeedCounter]:
        """Return what loads the Count page's model, with its crop's name and the kinds in the order typed."""
        model, crop = self.crops.model_for("count"), self.crops.all.get(self.crops.chosen("count"))
        if not (model and crop):
            return partial(seed_counter, None)
        name, kinds = f"{crop.record.name}, model {crop.model_number}", crop.record.class_order
        return lambda: replace(seed_counter(model), name=name, class_order=kinds)

    def sample(self, place: Place) -> Path:
        job = self.crops.find(place).record.job if isinstance(place, int) else place
        assert job != "emergence"
        return sample_photo(self.workspace, job, next(self._sample_seeds))

    def finish(self) -> None:
        """Wait for the photos that have arrived."""
        for intake in self.intakes.values():
            intake.finish()
