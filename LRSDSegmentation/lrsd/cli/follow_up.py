"""The command that compares one patient's results over time."""

import re
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from lrsd.cli import options
from lrsd.cli.display import progress_bar, show_table

_PAIR = re.compile(r"(?:([0-9]+)|none|):(?:([0-9]+)|none|)(?:@([0-9]+))?")


def compare(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="EARLIER LATER [...]", help="Two or more result folders, the earliest first."),
    ],
    output: options.OutputFolder,
    pair: Annotated[
        list[str] | None,
        typer.Option(
            metavar="N:N",
            help="Pair an earlier lesion with a later; 3:none is gone, none:5 is new. With more dates, 3:5@2 is a pair "
            "that ends at date 2. Repeatable.",
        ),
    ] = None,
    forget_pairs: Annotated[
        bool, typer.Option("--forget-pairs", help="With --replace, drop the pairs that were set before.")
    ] = False,
    reference: Annotated[int, typer.Option(metavar="N", help="The date whose targets and sum are the baseline.")] = 1,
    date: Annotated[
        list[datetime] | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Each scan's date, for the plot; repeatable."),
    ] = None,
    same_patient: Annotated[
        bool, typer.Option("--same-patient", "--force", help="Compare results whose anatomy looks like two patients'.")
    ] = False,
    replace: options.Replace = False,
) -> None:
    """Pair the accepted lesions of one patient's results, and follow the targets' sum by RECIST 1.1's thresholds."""
    if len(folders) < 2:
        raise typer.BadParameter("Give at least two result folders, the earliest first.")
    pairs = _pairs_by_date(pair or [], len(folders))
    with progress_bar() as progress:
        from lrsd import api
        from lrsd.export.follow_up import folder, tables

        folder.check_target(output, replace=replace)
        progress("Pairing the lesions", 0.1)
        dates = [each.date() for each in date or ()]
        follow_up = api.compare(*folders, reference=reference, dates=dates, same_patient=same_patient)
        if not forget_pairs:
            follow_up = folder.with_saved_pairs(follow_up, output)
        for later, given in pairs.items():
            follow_up = follow_up.with_pairs(given, later)
        progress("Writing the comparison", 0.6)
        folder.write_comparison(follow_up, output, replace=replace)
    for number, step in enumerate(follow_up.steps, 1):
        typer.echo(f"From date {tables.date_name(follow_up, number)} to {tables.date_name(follow_up, number + 1)}")
        if step.changes:
            show_table(tables.changes_table(step))
        else:
            typer.echo("Neither has an accepted lesion.")
    show_table(tables.sums_table(follow_up))
    for line in (*tables.response_lines(follow_up), *tables.caution_lines(follow_up), tables.SCOPE):
        typer.echo(line)
    typer.echo(f"The comparison is in {output}. Open {output / folder.PAGE} to check the pairs.")


def _pairs_by_date(texts: list[str], last: int) -> dict[int, list[tuple[int | None, int | None]]]:
    pairs = defaultdict(list)
    for text in texts:
        if (found := _PAIR.fullmatch(text)) is None:
            raise typer.BadParameter(f"“{text}” is no pair. Give EARLIER:LATER, such as 3:5, 3:none or none:5.")
        earlier, later, date = (None if part is None else int(part) for part in found.groups())
        pairs[last if date is None else date].append((earlier, later))
    return pairs
