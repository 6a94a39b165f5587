"""The errors that seedsight raises on purpose."""

import sys
from importlib.util import find_spec


class SeedsightError(Exception):
    """A failure whose message tells the user the cause in one line.

    `hint` names the option or command that helps. Only the command line shows it, since the console has none.
    """

    def __init__(self, *message: object, hint: str = "") -> None:
        super().__init__(*message)
        self.hint = hint


class InputError(SeedsightError):
    """A file or setting cannot be used."""


class HardwareError(SeedsightError):
    """A camera, gate or machine failed or cannot be reached."""


def describe_error(error: Exception) -> str:
    """The cause as a user should read it, without the system's error numbers."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    expected = isinstance(error, SeedsightError | OSError)
    return str(error) if expected else f"unexpected {type(error).__name__}: {error}"


def require_extra(extra: str, *modules: str) -> None:
    """Stop with the install command unless the modules of an optional extra are present."""
    for module in modules:
        if find_spec(module) is None:
            # This Python's pip keeps the seedsight that it has, from any source, and adds only the extra.
            python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
            command = f'{python} -m pip install "seedsight[{extra}]"'
            raise SeedsightError(f"{module} is not installed. Run: {command}")


def require_training() -> None:
    require_extra("train", "torch", "torchvision", "torch_pruning")
