"""What must hold in a case beyond its types, so that a damaged state or a faulty tool's edit is refused at once.

Each check raises a ValueError that names the first fault.
"""

import math

import numpy as np

from lrsd.case.automatic import AutomaticResult
from lrsd.case.couinaud.plan import LiverPlan
from lrsd.case.edits import (
    BorderPoints,
    Edit,
    LesionCalipers,
    LesionExclusion,
    LesionOutline,
    Paint,
    Reshape,
    Threshold,
)
from lrsd.case.liver_segments import is_liver
from lrsd.case.log import EditLog
from lrsd.case.structures import Structure, lesion_number
from lrsd.geometry.mesh import LANDMARKS
from lrsd.geometry.regions import offset
from lrsd.geometry.volume import Grid, Triple, Volume
from lrsd.pipeline.fit import Fit

_MOST_VOXELS = 1 << 32
_FARTHEST_MM = 1e6


def check_automatic(automatic: AutomaticResult) -> None:
    _check_grid(automatic.scan_grid)
    _require(0 < len(automatic.fits) < 256, "the number of organs")
    for fit in automatic.fits:
        _check_fit(fit)
    _check_window(automatic.ct, automatic.scan_grid, "if")
    _check_window(automatic.mask, automatic.ct.grid, "u")


def check_log(log: EditLog, automatic: AutomaticResult) -> None:
    for edit in (*log.done, *log.undone):
        check_edit(edit, automatic)
    clicked: set[Triple] = set()
    for change in log.changes:
        if isinstance(change, BorderPoints):
            _require(set(change.points) <= clicked | {click.point for click in change.clicks}, "a list of points")
            clicked = set(change.points)


def check_edit(edit: Edit, automatic: AutomaticResult) -> None:
    values, lattice = range(1, len(automatic.fits) + 1), automatic.scan_grid
    for change in edit.changes:
        match change:
            case Paint(value, region):
                _require(value == 0 or value in values, "a painted value")
                _check_window(region, lattice, "b")
            case Reshape(value, added, removed):
                _require(value in values, "a reshaped organ")
                _check_window(added, lattice, "b")
                _check_window(removed, lattice, "b")
            case BorderPoints(clicks=clicks):
                for click in clicks:
                    _require(click.value in values and bool(automatic.ct.grid.contains(click.point)), "a border point")
                    _check_window(click.added, lattice, "b")
                    _check_window(click.removed, lattice, "b")
            case LesionOutline(number, value, region=region):
                _require(value in values and 0 < number < 1 << 16 and bool(region.array.any()), "a lesion")
                _check_window(region, lattice, "b")
            case LesionExclusion(region):
                _check_window(region, lattice, "b")
            case LesionCalipers(calipers=calipers) if calipers is not None:
                _require(
                    all(0 < each.length_mm < _FARTHEST_MM for each in (calipers.long, calipers.short)), "a caliper"
                )
            case LiverPlan():
                _require(change.is_valid and any(is_liver(fit.organ) for fit in automatic.fits), "the liver's plan")
            case Structure():
                taken = lesion_number(change.id) or change.id in (fit.organ.name for fit in automatic.fits)
                _require(change.kind == "segment" and not taken, "an added structure's id or kind")
                _require(all(0 <= channel < 256 for channel in change.colour), "a structure's colour")
                _check_window(change.region, lattice, "b")
            case Threshold(hu):
                _require(0 <= hu < math.inf, "the lesion threshold")


def _check_fit(fit: Fit) -> None:
    shapes = fit.landmarks.shape, fit.modes.shape[1:], (*fit.uncertainty.shape, 3)
    _require(all(shape == (LANDMARKS, 3) for shape in shapes), "the number of landmarks")
    _require(bool((np.abs(fit.landmarks) < _FARTHEST_MM).all()), "a landmark")
    _require(-math.inf < fit.organ.window[0] < fit.organ.window[1] < math.inf, "the organ's window")
    _require(all(0 <= channel < 256 for channel in fit.organ.colour), "the organ's colour")
    _require(all(map(math.isfinite, fit.seconds.values())), "a time")
    _require(all(0 <= each.confidence <= 1 for each in fit.candidates), "a candidate's confidence")
    for volume in (fit.logits, fit.healthy, fit.lesion_logits, *(each.score for each in fit.candidates)):
        _check_grid(volume.grid)


def _check_grid(grid: Grid) -> None:
    _require(len(grid.shape) == 3 and min(grid.shape) > 0 and math.prod(grid.shape) < _MOST_VOXELS, "a grid's size")
    _require(all(1e-3 < step < 1e3 for step in grid.spacing), "a grid's spacing")
    _require(all(abs(coordinate) < _FARTHEST_MM for coordinate in grid.origin), "a grid's origin")
    _require(len(grid.direction) == 9 and all(abs(cosine) < 1.1 for cosine in grid.direction), "a grid's direction")
    _require(abs(np.linalg.det(np.reshape(grid.direction, (3, 3)))) > 0.1, "a grid's direction")


def _check_window(volume: Volume, lattice: Grid, kinds: str) -> None:
    _check_grid(volume.grid)
    start = offset(volume.grid, lattice)
    within = start is not None and (start >= 0).all() and (start + volume.grid.shape <= lattice.shape).all()
    _require(bool(within) and volume.array.dtype.kind in kinds, "a part of the scan")


def _require(condition: bool, subject: str) -> None:
    if not condition:
        raise ValueError(f"{subject} is not valid")
