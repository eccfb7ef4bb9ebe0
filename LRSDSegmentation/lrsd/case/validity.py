"""What must hold in a case beyond its types, so that a damaged state is refused as it is read."""

import math

import numpy as np

from lrsd.case.automatic import AutomaticResult
from lrsd.case.edits import Edits
from lrsd.geometry.mesh import LANDMARKS
from lrsd.geometry.regions import offset
from lrsd.geometry.volume import Grid, Volume
from lrsd.pipeline.fit import Fit

_MOST_VOXELS = 1 << 32
_FARTHEST_MM = 1e6


def check_state(basis: AutomaticResult, edits: Edits) -> None:
    """Raise a ValueError that names the first fault."""
    _check_grid(basis.scan_grid)
    _require(0 < len(basis.fits) < 256, "the number of organs")
    for fit in basis.fits:
        _check_fit(fit)
    _check_window(basis.ct, basis.scan_grid, "if")
    _check_window(basis.found, basis.ct.grid, "u")

    values = range(1, len(basis.fits) + 1)
    _require(0 <= edits.threshold_hu < math.inf, "the lesion threshold")
    _require({click.point for click in edits.clicks} == set(edits.points), "the list of border points")
    for click in edits.clicks:
        _require(click.value in values and bool(basis.ct.grid.contains(click.point)), "a border point")
        _check_window(click.added, basis.scan_grid, "b")
        _check_window(click.removed, basis.scan_grid, "b")
    for paint in edits.paint:
        _require(paint.value == 0 or paint.value in values, "a painted value")
        _check_window(paint.region, basis.scan_grid, "b")
    _require(len({lesion.id for lesion in edits.lesions}) == len(edits.lesions), "the numbering of lesions")
    for lesion in edits.lesions:
        _require(lesion.value in values and 0 < lesion.id < 1 << 16 and bool(lesion.region.array.any()), "a lesion")
        _check_window(lesion.region, basis.scan_grid, "b")


def _check_fit(fit: Fit) -> None:
    shapes = fit.landmarks.shape, fit.modes.shape[1:], (*fit.uncertainty.shape, 3)
    _require(all(shape == (LANDMARKS, 3) for shape in shapes), "the number of landmarks")
    _require(bool((np.abs(fit.landmarks) < _FARTHEST_MM).all()), "a landmark")
    _require(-math.inf < fit.organ.window[0] < fit.organ.window[1] < math.inf, "the organ's window")
    _require(all(0 <= channel < 256 for channel in fit.organ.colour), "the organ's colour")
    _require(all(map(math.isfinite, fit.seconds.values())), "a time")
    for volume in (fit.logits, fit.healthy, fit.lesion_logits):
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
