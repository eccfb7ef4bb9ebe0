"""The options that several commands share."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from lrsd.settings import Method as MethodName

LINE = "X,Y,Z:X,Y,Z"
CURVE = "X,Y,Z:X,Y,Z:..."

Dataset = Annotated[
    Path,
    typer.Argument(
        metavar="DATASET", help="A Decathlon or nnU-Net folder, a CSV of pairs, or a folder of approved results."
    ),
]
Result = Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.")]
OutputFolder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")]
OutputFile = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite earlier output.")]

Organ = Annotated[
    str, typer.Option("--organ", metavar="ORGAN", help="liver, right-lung, left-lung, lungs, or an own model's organ.")
]
Model = Annotated[Path | None, typer.Option(metavar="FILE", help="A model file, in place of the bundled one.")]
Method = Annotated[MethodName, typer.Option(help="The shape and atlas method of 2017, or the deformation one of 2015.")]
Preset = Annotated[
    Literal["default", "paper"], typer.Option(help="paper takes the 2017 paper's settings, and needs a full model.")
]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change one setting, such as shape_prior=pca.")
]
Series = Annotated[int | None, typer.Option(metavar="N", help="Which DICOM series, where there are several.")]
VoxelSize = Annotated[
    str | None, typer.Option(metavar="X,Y,Z", help="The voxel size in mm, for a scan whose header has lost it.")
]
KeepNames = Annotated[
    bool, typer.Option("--keep-names", help="Call DICOM scans by their folders' names, not by codes.")
]
Key = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a CSV from each case's code to its scan.")]

Labels = Annotated[
    list[int] | None, typer.Option("--label", metavar="V", help="The organ's value in the label maps; repeatable.")
]
LesionLabels = Annotated[
    list[int] | None, typer.Option("--lesion-label", metavar="V", help="The value of its lesions; repeatable.")
]
Segment = Annotated[str | None, typer.Option(metavar="NAME[,NAME]", help="The organ's segments, by name.")]
LesionSegments = Annotated[
    list[str] | None,
    typer.Option("--lesion-segment", metavar="NAME", help="A label that is lesion, such as HCC; repeatable."),
]
IgnoreSegments = Annotated[
    list[str] | None,
    typer.Option("--ignore-segment", metavar="NAME", help="A label at the organ that is no lesion; repeatable."),
]
Effort = Annotated[float, typer.Option(metavar="SHARE", help="Below 1, a quicker and rougher model.")]
LesionNetwork = Annotated[
    bool, typer.Option("--lesion-network", help="Also train the U-Nets that find lesions. It needs torch.")
]
PopulationOnly = Annotated[
    bool, typer.Option("--population-only", help="Keep statistics only, and no patient's image or shape.")
]

Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Work on the Dask cluster at this address.")]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Local processes.  [default: one for each core, at most 4]")
]


def point_of(text: str) -> tuple[float, float, float]:
    try:
        x, y, z = map(float, text.split(","))
    except ValueError:
        x = y = z = math.nan
    if not all(map(math.isfinite, (x, y, z))):
        raise typer.BadParameter(f"“{text}” is no point. Give X,Y,Z in LPS mm, such as -71.5,12,140.")
    return x, y, z


def curve_of(text: str) -> tuple[tuple[float, float, float], ...]:
    return tuple(map(point_of, text.split(":")))


def line_of(text: str) -> tuple[tuple[float, float, float], ...]:
    if text.count(":") != 1:
        raise typer.BadParameter(f"“{text}” is no line. Give its two ends as {LINE} in LPS mm.")
    return curve_of(text)
