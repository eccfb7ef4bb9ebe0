"""Checks of what users give to tools. Each refusal names the cause and what to do."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from lrsd.errors import MisplacedPointError, ResultError
from lrsd.geometry.regions import offset, on_lattice
from lrsd.geometry.volume import Grid, Triple, Volume, triple
from lrsd.pipeline.fit import CROP_MARGIN_MM

if TYPE_CHECKING:
    from lrsd.case.case import Case

_FARTHEST_MM = 1e6
_WIDEST_CURVE_MM = 1000.0
_LONGEST_MM = 200.0


def point_in_scan(scan_grid: Grid, point: ArrayLike) -> Triple:
    place = np.asarray(point, float)
    if place.shape != (3,) or not np.isfinite(place).all():
        raise ResultError(f"A point is three finite numbers, X, Y and Z in LPS millimetres, not {point!r}.")
    if not scan_grid.contains(place):
        raise misplaced(triple(place), "outside the scan")
    return triple(place)


def checked_point(case: Case, point: ArrayLike) -> Triple:
    """A point within the stored CT."""
    place = point_in_scan(case.scan_grid, point)
    if not case.ct.grid.contains(place):
        raise misplaced(place, f"more than {CROP_MARGIN_MM:.0f} mm from the organ")
    return place


def checked_curve(points: ArrayLike, least: int) -> np.ndarray:
    """`[n, 3]` points, none the same as the one before. A curve may stray beyond the scan."""
    try:
        curve = np.asarray(points, float)
    except (TypeError, ValueError):
        curve = np.zeros(0)
    if curve.ndim != 2 or curve.shape[1] != 3 or not (np.abs(curve) < _FARTHEST_MM).all():
        raise ResultError("A curve is a list of points, each three finite numbers: X, Y and Z in LPS millimetres.")
    curve = curve[np.linalg.norm(np.diff(curve, axis=0, prepend=np.inf), axis=1) > 1e-3]
    if len(curve) < least:
        raise ResultError(f"This curve needs at least {least} different points, and has {len(curve)}.")
    if np.ptp(curve, axis=0).max() > _WIDEST_CURVE_MM:
        raise ResultError(f"The curve is more than {_WIDEST_CURVE_MM:.0f} mm across. Check its points.")
    return curve


def checked_direction(direction: ArrayLike) -> np.ndarray:
    """As a unit vector."""
    vector = np.asarray(direction, float)
    if vector.shape != (3,) or not 0 < np.linalg.norm(vector) < np.inf:
        raise ResultError(f"A direction is three finite numbers that are not all 0, not {direction!r}.")
    return vector / np.linalg.norm(vector)


def checked_length(name: str, mm: float) -> float:
    if not 1 <= mm <= _LONGEST_MM:
        raise ResultError(f"The {name} must be from 1 to {_LONGEST_MM:.0f} mm, not {mm:g}.")
    return float(mm)


def misplaced(point: Triple, where: str) -> ResultError:
    return MisplacedPointError(point_text(point), where)


def point_text(point: Triple) -> str:
    return "({:.1f}, {:.1f}, {:.1f})".format(*point)


def checked_labels(case: Case, labels: Volume | sitk.Image) -> Volume:
    """The non-zero part of a label map, on the scan's voxels."""
    if isinstance(labels, sitk.Image):
        if labels.GetDimension() != 3 or labels.GetNumberOfComponentsPerPixel() != 1:
            raise ResultError("A mask is a 3-D image with one value a voxel. Give one volume, or one layer.")
        labels = Volume.of(labels)
    if not isinstance(labels, Volume):
        raise ResultError(
            f"A mask is a SimpleITK image or one of a case's volumes, not a {type(labels).__name__}. For an array on "
            "the scan's grid, give case.on_scan_grid(case.mask()).with_array(array)."
        )
    placed = on_lattice(labels, case.scan_grid)
    # An image made from a bare array lies at the origin, where it may well overlap the scan.
    is_bare = (
        labels.grid == Grid(labels.grid.shape, (1, 1, 1), (0, 0, 0)) and offset(labels.grid, case.scan_grid) is None
    )
    if is_bare or (labels.array.any() and not placed.array.any()):
        raise ResultError("The mask does not lie where the scan does. Give it the scan's origin, spacing and axes.")
    return placed


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ResultError(f"A {name} is one of {', '.join(choices)}, not {value!r}.")
