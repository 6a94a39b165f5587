"""Everything that the pages share, and that outlives them."""

from itertools import count
from pathlib import Path

from seedsight.console.access import Access
from seedsight.console.counts import CountTable
from seedsight.console.crops import Crops
from seedsight.console.lessons import Lessons
from seedsight.console.rigs import Rigs
from seedsight.console.samples import prepare_rig, sample_photo
from seedsight.console.tray_jobs import SeedingLine
from seedsight.console.trays import Trays
from seedsight.console.workers import Workers
from seedsight.console.workspace import Workspace
from seedsight.operation.line_source import SIMULATED_LINE


class Console:
    def __init__(
        self, workspace: Workspace, workers: Workers, access: Access, demo: bool, line: str | None
    ) -> None:
        self.workspace, self.access, self.demo = workspace, access, demo
        self.rigs, self.trays = Rigs(workspace, workers), Trays(workspace)
        source = line or (SIMULATED_LINE if demo else str(workspace.line))
        self.line = SeedingLine(workspace, workers, self.trays, source)
        self.counts, self.crops, self.lessons = CountTable(workspace), Crops(workspace), Lessons(workers)
        self._sample_seeds = count(1)
        if demo:
            prepare_rig(workspace, self.rigs)

    def sample(self, job: str) -> Path:
        return sample_photo(self.workspace, job, next(self._sample_seeds))
