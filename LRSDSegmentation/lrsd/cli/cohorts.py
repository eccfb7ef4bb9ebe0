"""The commands for a folder of scans."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lrsd.cli import options
from lrsd.cli.display import progress_bar
from lrsd.settings import choose_settings

if TYPE_CHECKING:
    from lrsd.export.batch_folder.listing import Entry

SOME_REFUSED = 3


def batch(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Scan files and DICOM series, at any depth.")],
    output: options.OutputFolder,
    organ: options.Organ = "liver",
    method: options.Method = "lrsd",
    model: options.Model = None,
    preset: options.Preset = "default",
    changes: options.Changes = None,
    voxel_size: options.VoxelSize = None,
    keep_names: options.KeepNames = False,
    key: options.Key = None,
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
) -> None:
    """Segment every scan in a folder. Run it again to resume."""
    from lrsd.runtime.executors import open_executor

    settings = choose_settings(preset, method, changes or ())
    with progress_bar() as progress, open_executor(scheduler, workers) as executor:
        from lrsd.batch.running import segment_folder
        from lrsd.io.naming import is_code
        from lrsd.io.voxel_size import parse_voxel_size

        entries = segment_folder(
            folder,
            output,
            organ=organ,
            model=model,
            settings=settings,
            voxel_size=None if voxel_size is None else parse_voxel_size(voxel_size),
            keep_names=keep_names,
            key=key,
            executor=executor,
            progress=progress,
        )
    _show(entries, output)
    if key is not None:
        typer.echo(f"The key is in {key}. It names the scans' folders: guard it as you guard the scans.")
    elif any(is_code(entry.label) for entry in entries):
        typer.echo("DICOM scans go by codes. To see which is which, run the same command with --key FILE.")
    if any(entry.verdict == "refused" for entry in entries):
        raise typer.Exit(SOME_REFUSED)


def summarise(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A batch's output folder.")]) -> None:
    """Bring a batch's CSV and contact sheet up to date."""
    from lrsd.export.batch_folder import sheet

    _show(sheet.summarise(folder), folder)


def _show(entries: "list[Entry]", folder: Path) -> None:
    from lrsd.export.batch_folder.ledger import SHEET, TABLE
    from lrsd.export.batch_folder.sheet import tally

    for entry in entries:
        if entry.reasons and entry.status != "approved":
            typer.echo(f"{entry.label}: {entry.verdict}. {' '.join(entry.reasons)}")
    typer.echo(f"{tally(entries)} See {folder / SHEET} and {folder / TABLE}.")
