import multiprocessing
import os
from operator import methodcaller
from types import SimpleNamespace

import pytest

from seedsight.console.sort.jobs import CalibrationView
from seedsight.console.sort.rigs import Rigs
from seedsight.console.workers import Workers
from seedsight.console.workspace import open_workspace
from seedsight.errors import InputError
from seedsight.operation.new_rig import new_rig
from seedsight.sorting.rig_file import write_rig


@pytest.fixture
def workers():
    """Not entered, since that would lower the priority of the tests themselves."""
    workers = Workers()
    yield workers
    workers.__exit__()


def test_a_rig_or_its_camera_cannot_be_started_twice(tmp_path, workers):
    with open_workspace(tmp_path) as workspace:
        for name in ("a", "copy"):
            write_rig(workspace.rigs / f"{name}.toml", new_rig("basler-emulator:"))
        rigs = Rigs(workspace, workers)
        rigs.start_calibration("a", belt={"lanes": 3})
        for name, cause in (("a", "already being calibrated"), ("copy", "with the same camera")):
            with pytest.raises(InputError, match=cause):
                rigs.start_gate_test(name)
        with pytest.raises(InputError, match="no rig called"):
            rigs.start_gate_test("../rigs/a")


def test_no_job_drops_a_calibration_that_is_not_saved(tmp_path, workers):
    with open_workspace(tmp_path) as workspace:
        write_rig(workspace.rigs / "a.toml", new_rig(simulated=True))
        rigs = Rigs(workspace, workers)
        rigs.jobs["a"] = SimpleNamespace(running=False, view=CalibrationView(rigs.read("a"), result=object()))
        with pytest.raises(InputError, match="not saved"):
            rigs.start_gate_test("a")


def test_a_system_error_is_shown_without_its_number(tmp_path):
    with open_workspace(tmp_path) as workspace, pytest.raises(OSError) as raised:
        (workspace.rigs / "a.toml").read_text()
    assert workspace.shorten(raised.value) == "a.toml: No such file or directory"


def test_training_gives_way_once_a_run_starts(workers):
    wait_for_stop = methodcaller("next_order", 300)
    workers.start(wait_for_stop, None, "background")
    (training,) = multiprocessing.active_children()
    assert os.sched_getscheduler(training.pid) == os.SCHED_OTHER
    workers.start(wait_for_stop, None, "urgent")
    policies = {job.pid: os.sched_getscheduler(job.pid) for job in multiprocessing.active_children()}
    assert policies.pop(training.pid) == os.SCHED_IDLE
    assert list(policies.values()) == [os.SCHED_OTHER]
    training.kill()
