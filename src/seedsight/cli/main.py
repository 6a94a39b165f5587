"""The `seedsight` command."""

import io
import os
import signal
import sys

import typer

from seedsight.cli.count import count
from seedsight.cli.demo import demo
from seedsight.cli.doctor import doctor
from seedsight.cli.models.compare import compare
from seedsight.cli.models.compress import compress
from seedsight.cli.models.evaluate import evaluate
from seedsight.cli.models.explain import explain
from seedsight.cli.models.train import train
from seedsight.cli.optics import optics
from seedsight.cli.report import report
from seedsight.cli.serve import serve
from seedsight.cli.sorter.agent import agent
from seedsight.cli.sorter.calibrate import calibrate
from seedsight.cli.sorter.commission import commission
from seedsight.cli.sorter.init import init
from seedsight.cli.sorter.jog import jog
from seedsight.cli.sorter.lot import lot
from seedsight.cli.sorter.pair import pair
from seedsight.cli.sorter.rate import rate
from seedsight.cli.sorter.sort import replay, sort
from seedsight.cli.trays.emergence import emergence
from seedsight.cli.trays.line import line
from seedsight.cli.trays.reseed import reseed
from seedsight.cli.trays.tray import tray
from seedsight.errors import SeedsightError, describe_error

app = typer.Typer(
    help="Sort kernels by glow or appearance, count seeds and find empty tray cells.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_PHOTO_COMMANDS = (count, tray, line)
_MODEL_COMMANDS = (train, evaluate, compare, explain)
_SORTER_COMMANDS = (init, calibrate, sort, replay, jog, rate, agent, pair, lot)
for command in (demo, serve, *_PHOTO_COMMANDS, *_MODEL_COMMANDS, *_SORTER_COMMANDS, report, doctor):
    app.command()(command)
_GROUPS = {
    "commission": commission,
    "reseed": reseed,
    "emergence": emergence,
    "optics": optics,
    "compress": compress,
}
for name, group in _GROUPS.items():
    app.add_typer(group, name=name, short_help=group.info.help)
# Without a short help of its own, a list of commands cuts each description off at the end of the line.
for listed in (one for group in (app, *_GROUPS.values()) for one in group.registered_commands):
    listed.short_help = (listed.callback.__doc__ or "").partition("\n\n")[0]


def main() -> None:
    # Photos are spread over the cores already, and NumPy's idle threads would spin on them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that a Windows code page lacks
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up, as on Ctrl-C
    try:
        app()
    except (SeedsightError, OSError) as error:
        hint = error.hint if isinstance(error, SeedsightError) else ""
        cause = describe_error(error)
        sys.exit(f"error: {cause.removesuffix('.')}. {hint}" if hint else f"error: {cause}")


def main_on_pi() -> None:
    """The command of the small install, which has no vision libraries."""
    try:
        main()
    except ModuleNotFoundError as error:
        sys.exit(
            f"error: {error.name} is not installed. This is the small install for the Pi, which runs only "
            "`seedsight agent` and `seedsight pair`. Run other commands on the host computer"
        )
