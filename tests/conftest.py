import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# The workers fill the cores already. Training then also takes the same steps on every computer.
os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="passive")

SLOWEST = ("console/", "training/", "test_docs.py", "trays/test_workflow_model.py", "sorting/", "trays/")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Hand out whole files, slow ones first so the workers end together. The console's share a server."""

    def file_of(item):
        return item.path.relative_to(Path(__file__).parent).as_posix()

    for item in items:
        item.add_marker(pytest.mark.xdist_group(re.sub(r"^console/.*", "console", file_of(item))))
    items.sort(key=lambda item: [not file_of(item).startswith(start) for start in SLOWEST])


@pytest.fixture(scope="session")
def shared():
    """The folder of real photos, which is not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run the command line as a user would, and return the finished process."""

    def run(*arguments, cwd=None):
        command = [sys.executable, "-m", "seedsight", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
        assert not re.search(r"src/seedsight/\S+: \w*Warning: ", done.stderr), done.stderr
        return done

    return run
