"""What the terminal shows. Results go to standard output, progress to standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from lrsd.runtime.progress import Progress

if TYPE_CHECKING:
    from lrsd.case.case import Case
    from lrsd.runtime.tables import Table

_LOG_EVERY_SECONDS = 30.0


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal; in a log file, a line now and then."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_terminal:
        yield _logger()
        return
    columns = bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
    with bars.Progress(
        *columns, bars.TextColumn("{task.description}", markup=False), console=console, transient=True
    ) as bar:
        task = bar.add_task("Starting", total=1.0)
        yield lambda doing, share: bar.update(task, description=doing, completed=share)


def _logger() -> Progress:
    last = time.monotonic()

    def log(doing: str, share: float) -> None:
        nonlocal last
        if time.monotonic() - last >= _LOG_EVERY_SECONDS:
            last = time.monotonic()
            typer.echo(f"{share:4.0%}  {doing}", err=True)

    return log


def show_table(table: "Table") -> None:
    """Whole, however narrow the terminal: a figure that is cut short reads as another."""
    from rich import box
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as Drawn

    from lrsd.runtime.tables import shown

    columns = (
        Column(heading, justify="left" if all(isinstance(row[n], str) for row in table.rows) else "right")
        for n, heading in enumerate(table.headings)
    )
    drawn = Drawn(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in table.rows:
        drawn.add_row(*map(shown, row))
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(drawn, "", sep="\n")


def show_case(case: "Case") -> None:
    from lrsd.case.parenchyma import parenchyma_lines
    from lrsd.case.targets import target_lines
    from lrsd.export.batch_folder.sheet import describe
    from lrsd.export.report import verdict_lines

    figures = *map(describe, case.measurements()), *parenchyma_lines(case), *target_lines(case)
    for line in (*figures, *verdict_lines(case), *case.notes):
        typer.echo(line)
