"""The `lrsd` command. Each command imports the engine itself, so that help comes at once."""

import io
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from lrsd import __version__
from lrsd.cli import cohorts, correcting, couinaud, exporting, follow_up, lesions, measuring, models, scans
from lrsd.errors import LrsdError

# Without Rich's markup and tracebacks, users' text stays text and no variable that holds a header is ever shown.
app = typer.Typer(
    name="lrsd", no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
for command in (
    *(scans.demo, scans.segment, correcting.correct, scans.approve, scans.undo, scans.redo),
    lesions.lesion,
    *(correcting.mesh, exporting.dicom_seg, exporting.rtstruct),
    couinaud.couinaud,
    follow_up.compare,
    *(cohorts.batch, cohorts.summarise),
    *(models.train, measuring.evaluate, models.card, models.population_copy),
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"lrsd {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    _version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Segment diseased livers and lungs in CT, tumours included. For research only; not a medical device."""


def run(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 1 after a refusal, and with 2 after a mistake in its form."""
    try:
        app(arguments, prog_name="lrsd")
    except LrsdError as refusal:
        message = str(refusal)
    except MemoryError:
        message = "The memory ran out. Close other programs, or use fewer workers."
    except OSError as error:
        message = f"A file could not be read or written: {error}. Check the path, the permissions and the free space."
    typer.echo(f"Error: {message}", err=True)
    sys.exit(1)


def main() -> None:
    # A cluster's time limit then ends a run as tidily as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    run()
