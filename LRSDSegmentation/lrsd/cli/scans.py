"""The commands for one scan and its result folder."""

import itertools
from pathlib import Path
from typing import Annotated, Literal

import typer

from lrsd.cli import options
from lrsd.cli.display import progress_bar, show_case
from lrsd.runtime.outputs import check_new_file
from lrsd.runtime.progress import part
from lrsd.settings import choose_settings

_SEGMENTING_SHARE = 0.75


def demo(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.  [default: lrsd-demo]")
    ] = None,
    organ: options.Organ = "liver",
    replace: options.Replace = False,
) -> None:
    """Make a synthetic patient with a tumour, and segment it."""
    if output is None:
        names = itertools.chain(["lrsd-demo"], (f"lrsd-demo-{number}" for number in itertools.count(2)))
        output = next(Path(name) for name in names if replace or not Path(name).exists())
    with progress_bar() as progress:
        from lrsd import api
        from lrsd.datasets.synthetic import synthetic_patient
        from lrsd.export.folder import PREVIEW, check_target
        from lrsd.geometry.metrics import compare
        from lrsd.io.reading import write_volume

        scan = output / "synthetic-scan.nii.gz"
        check_target(output, replace=replace)
        check_new_file(scan, replace=replace)
        progress("Making a synthetic patient", 0.0)
        patient = synthetic_patient(api.models_for(organ))
        case = api.segment(
            patient.scan, organ=organ, label="Synthetic patient", progress=part(progress, 0.2, _SEGMENTING_SHARE)
        )
        progress("Writing the result", _SEGMENTING_SHARE)
        api.write_result(case, output, replace=replace)
        write_volume(patient.scan, scan)
        scores = compare(case.mask(), patient.labels)
    show_case(case)
    typer.echo(f"Against the synthetic truth: Jaccard {scores.jaccard:.1f} %, surface distance {scores.asd:.1f} mm.")
    typer.echo(f"The scan and its result are in {output}. Open {output / PREVIEW} to see them.")


def segment(
    scan: Annotated[
        Path, typer.Argument(metavar="SCAN", help="A NIfTI, NRRD or MetaImage file, or a DICOM folder, zip or file.")
    ],
    output: options.OutputFolder,
    organ: options.Organ = "liver",
    method: options.Method = "lrsd",
    model: options.Model = None,
    preset: options.Preset = "default",
    changes: options.Changes = None,
    series: options.Series = None,
    voxel_size: options.VoxelSize = None,
    inside: Annotated[
        list[str] | None,
        typer.Option(metavar="X,Y,Z", help="A point in the organ, in LPS mm. For lungs, give right, then left."),
    ] = None,
    from_mask: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start from this outline: a label map, or a folder of them.")
    ] = None,
    segments: Annotated[
        list[str] | None,
        typer.Option("--segment", metavar="NAME[,NAME]", help="The mask's labels of the organ, by name or value."),
    ] = None,
    lesion_segments: options.LesionSegments = None,
    ignore_segments: options.IgnoreSegments = None,
    label: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What reports call the case.  [default: its name or code]")
    ] = None,
    keep_names: options.KeepNames = False,
    key: options.Key = None,
    replace: options.Replace = False,
) -> None:
    """Segment one scan into a result folder."""
    settings = choose_settings(preset, method, changes or ())
    points = [options.point_of(text) for text in inside] if inside else None
    with progress_bar() as progress:
        from lrsd import api
        from lrsd.export.folder import check_target
        from lrsd.io.voxel_size import parse_voxel_size

        check_target(output, replace=replace)
        case = api.segment(
            scan,
            organ=organ,
            model=model,
            settings=settings,
            inside=points,
            from_mask=from_mask,
            segment=segments or (),
            lesion_segments=lesion_segments or (),
            ignore_segments=ignore_segments or (),
            label=label,
            keep_names=keep_names,
            key=key,
            series=series,
            voxel_size=None if voxel_size is None else parse_voxel_size(voxel_size),
            progress=part(progress, 0.0, _SEGMENTING_SHARE),
        )
        progress("Writing the result", _SEGMENTING_SHARE)
        kept = api.write_result(case, output, replace=replace)
    show_case(case)
    typer.echo(f"The result is in {output}.")
    for path in kept:
        typer.echo(f"A file that was changed by hand is kept as {path.name}.")


def approve(
    folder: options.Result,
    status: Annotated[
        Literal["approved", "flagged", "unreviewed"], typer.Option(help="A later edit withdraws approval.")
    ] = "approved",
    reviewer: Annotated[str, typer.Option(metavar="NAME", help="Who reviewed it, for the report.")] = "",
    date: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="When, for the report; or today.")] = None,
) -> None:
    """Mark a result as approved, or as flagged."""
    from lrsd import api

    case = api.approve(folder, status, reviewer=reviewer, date=date)
    typer.echo(f"{case.label}: {case.status}.")
    if undecided := sum(organ.candidate_count for organ in case.measurements()):
        typer.echo(f"The lesion burden is not assessed: {undecided} candidate(s) are neither accepted nor rejected.")


def undo(folder: options.Result) -> None:
    """Take back a result's last edit, wherever it was made."""
    from lrsd import api

    case = api.undo(folder)
    show_case(case)
    typer.echo(f"Undone: {case.log.undone[0].action}. Status: {case.status}.")


def redo(folder: options.Result) -> None:
    """Make the edit again that was last undone."""
    from lrsd import api

    case = api.redo(folder)
    show_case(case)
    typer.echo(f"Redone: {case.log.done[-1].action}. Status: {case.status}.")
