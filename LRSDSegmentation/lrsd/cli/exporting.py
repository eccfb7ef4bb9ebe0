"""The commands that write a result as one file for another program."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import lrsd
from lrsd.cli import options
from lrsd.cli.display import progress_bar
from lrsd.runtime.outputs import check_new_file

if TYPE_CHECKING:
    from lrsd.case.case import Case

Source = Annotated[Path, typer.Argument(metavar="SERIES", help="The DICOM folder, zip or file that was segmented.")]


def dicom_seg(
    folder: options.Result,
    source: Source,
    output: options.OutputFile,
    series: options.Series = None,
    replace: options.Replace = False,
) -> None:
    """Export a result as DICOM SEG. That holds the patient's name and ID, as an archive needs."""
    check_new_file(output, replace=replace)
    with progress_bar() as progress:
        progress("Writing DICOM SEG", 0.2)
        case = lrsd.read_result(folder)
        lrsd.export_dicom_seg(case, source, output, series=series)
    _say_what_is_left_out(case)
    typer.echo(f"The segmentation is in {output}. It carries the series' patient identifiers.")


def rtstruct(
    folder: options.Result,
    source: Source,
    output: options.OutputFile,
    series: options.Series = None,
    replace: options.Replace = False,
) -> None:
    """Export a result as a DICOM RT Structure Set. That holds the patient's name and ID, as a planning system needs."""
    check_new_file(output, replace=replace)
    with progress_bar() as progress:
        progress("Writing DICOM RTSTRUCT", 0.2)
        case = lrsd.read_result(folder)
        lrsd.export_rtstruct(case, source, output, series=series)
    _say_what_is_left_out(case)
    typer.echo(f"The structure set is in {output}. It carries the series' patient identifiers.")


def _say_what_is_left_out(case: "Case") -> None:
    if undecided := sum(lesion.decision == "candidate" for lesion in case.lesions()):
        typer.echo(f"{undecided} undecided candidate(s) are left out. Accept those that are lesions, and export again.")
