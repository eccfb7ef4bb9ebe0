"""Redrawing a stretch of the contour in one slice. The neighbouring slices follow."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import KDTree

from lrsd.case.edits import Edit, Input
from lrsd.errors import ResultError
from lrsd.geometry.curves import best_normal, densified, frame_of
from lrsd.geometry.masks import offcuts
from lrsd.geometry.regions import bounds, widened
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume, triple
from lrsd.tools.inputs import checked_curve, checked_direction, checked_length, checked_point
from lrsd.tools.target import Target, falloff

if TYPE_CHECKING:
    from lrsd.case.case import Case

_ALONG_AXIS = np.cos(np.radians(1))
_OFF_PLANE_MM = 2.0
_JOIN_MM = 15.0
"""An end of the curve is joined to the contour from this far."""
_REACH_PER_WIDTH = 0.7
_LEAST_REACH_MM, _MOST_REACH_MM = 6.0, 40.0
_FADE_MM = 10.0
"""Other slices change up to this far to the side of what changed in the drawn one."""


def redraw_contour(
    case: Case,
    points: ArrayLike,
    reach_mm: float | None = None,
    *,
    normal: ArrayLike | None = None,
    lesion: int | None = None,
) -> Edit:
    """Make a curve, which begins and ends at the contour, the border in its slice.

    Slices up to `reach_mm` away follow, less and less; by default about as far as the change is wide. `normal` is the
    slice's, and is needed only for a straight line that is not in an axial slice.
    """
    curve = checked_curve(points, 2)
    target = Target.near(case, np.mean([checked_point(case, end) for end in curve[[0, -1]]], axis=0), lesion)
    lattice = _slice_lattice(case.scan_grid, curve, None if normal is None else checked_direction(normal))
    extent = lattice.indices(np.vstack([curve, target.region.grid.corners]))[:, 1:]
    low, high = np.floor(extent.min(axis=0)).astype(int) - 3, np.ceil(extent.max(axis=0)).astype(int) + 4
    plane = lattice.cropped((slice(0, 1), *map(slice, low.tolist(), high.tolist())))
    pixel = np.array(plane.spacing[1::-1])
    old = resample(target.region, plane, fill=0.0).array[0] > 0.5
    if not old.any():
        raise ResultError(f"This slice shows no contour of {target.name}. Draw in one that does, or drag the surface.")
    new = _redrawn(old, plane.indices(curve)[:, 1:], pixel)

    action = f"Redraw the contour of {target.name}"
    if np.array_equal(old, new):
        return Edit(action, {}, ())
    changed = np.argwhere(old != new) * pixel
    width = float(np.linalg.norm(np.ptp(changed, axis=0)))
    default = float(np.clip(_REACH_PER_WIDTH * width, _LEAST_REACH_MM, _MOST_REACH_MM))
    reach_mm = default if reach_mm is None else checked_length("reach", reach_mm)
    before, after = _followed(target, plane, old, new, reach_mm)

    window = target.window(after.grid.corners, 0.0)
    near = resample(after.with_array(after.array != before), window.grid, fill=0.0).array > 0.01
    window.array[near] = resample(after, window.grid).array[near] > 0.5
    inputs: dict[str, Input] = {"points": tuple(map(triple, curve)), "reach_mm": reach_mm}
    return target.edit(action, inputs, target.cleaned(window))


def _slice_lattice(scan: Grid, curve: np.ndarray, normal: np.ndarray | None) -> Grid:
    """A lattice whose slice 0 holds the curve: the scan's own voxels, unless the slice is oblique to them."""
    spacing = np.array(scan.spacing[::-1])
    axes = scan.steps / spacing[:, None]
    if normal is None:
        flat = axes[np.ptp(curve @ axes.T, axis=0) <= np.minimum(spacing, _OFF_PLANE_MM) / 2]
        normal = flat[np.abs(flat[:, 2]).argmax()] if len(flat) else best_normal(curve)
    centre, axis = curve.mean(axis=0), int(np.abs(axes @ normal).argmax())
    if np.abs((curve - centre) @ normal).max() > max(_OFF_PLANE_MM, np.abs(scan.steps @ normal).max() / 2):
        raise ResultError("The curve does not lie in one slice. Draw it again, without scrolling.")
    if abs(axes[axis] @ normal) < _ALONG_AXIS:
        return Grid((1, 1, 1), triple(max(spacing.min(), 1.0)), triple(centre), tuple(frame_of(normal).T.ravel()))
    order = [*(other for other in (2, 1, 0) if other != axis), axis]
    origin = scan.points(np.round(scan.indices(centre)))
    return Grid((1, 1, 1), triple(spacing[order]), triple(origin), tuple(axes[order].T.ravel()))


def _redrawn(old: np.ndarray, curve: np.ndarray, pixel: np.ndarray) -> np.ndarray:
    """The slice, with what the curve cuts off either side of the contour given to the other. `curve` is in pixels."""
    line = densified(curve, 0.4)
    line = densified(_joined(old, _joined(old, line, pixel)[::-1], pixel), 0.4)
    wall = np.zeros_like(old)
    wall[tuple(np.round(line).astype(int).T)] = True
    rimless = np.pad(np.ones(np.subtract(old.shape, 2), bool), 1)
    # The background that reaches the slice's rim stays, even where it is the lesser part.
    outside, _ = ndimage.label(~old & ~wall)
    open_before, _ = ndimage.label(~old)
    enclosed = (open_before == open_before[0, 0]) & (outside > 0) & (outside != outside[0, 0])
    in_holes = offcuts(~old, outside > 0, rimless) & (open_before != open_before[0, 0])
    new = (old & ~offcuts(old, old & ~wall)) | enclosed | in_holes
    if np.array_equal(new, old):
        return old

    # The curve's own pixels go by the side of it that their centres are on.
    near = np.argwhere(ndimage.binary_dilation(wall))
    nearest = KDTree(line).query(near)[1]
    offset, tangent = near - line[nearest], np.gradient(line, axis=0)[nearest]
    left = offset[:, 0] * tangent[:, 1] > offset[:, 1] * tangent[:, 0]
    on_wall = wall[tuple(near.T)]
    inside_is_left = np.mean(left[~on_wall] == new[tuple(near[~on_wall].T)]) > 0.5
    bordering = ndimage.binary_dilation(new != old, np.ones((3, 3)))[tuple(near.T)] & on_wall
    new[tuple(near[bordering].T)] = left[bordering] == inside_is_left
    return new


def _joined(old: np.ndarray, line: np.ndarray, pixel: np.ndarray) -> np.ndarray:
    """The line, carried on across the contour at its end, unless it ends in a tail that overshoots the contour."""
    if np.linalg.norm((line[0] - line[-1]) * pixel) < pixel.max():
        return np.vstack([line, line[:1]])
    sides = old[tuple(np.round(line).astype(int).T)]
    across = np.argwhere((old != sides[-1]) & ndimage.binary_dilation(old == sides[-1]))
    gaps = np.linalg.norm((across - line[-1]) * pixel, axis=1)
    crossings = np.flatnonzero(np.diff(sides))
    if len(crossings) > 1 and gaps.min() > np.linalg.norm((line[-1] - line[crossings[-1]]) * pixel) / 2:
        return line
    if gaps.min() > _JOIN_MM:
        raise ResultError(
            f"An end of the curve lies {gaps.min():.0f} mm from the contour. Begin and end it on the contour."
        )
    return np.vstack([line, across[gaps.argmin()]])


def _followed(
    target: Target, plane: Grid, old: np.ndarray, new: np.ndarray, reach_mm: float
) -> tuple[np.ndarray, Volume]:
    """The slices around the drawn one, before and after they follow it.

    Each contour moves as the drawn one did, times a falloff, but never past the drawn one. So a slice that was right
    is not made wrong.
    """
    pixel, thickness = plane.spacing[1::-1], plane.spacing[2]
    box = tuple(part for part in widened(bounds((old != new)[None]), int(_FADE_MM / min(pixel)) + 2, plane.shape)[1:])
    old, new = old[box], new[box]
    count = int(reach_mm / thickness)
    grid = plane.cropped((slice(-count, count + 1), *box))
    before = resample(target.region, grid, fill=0.0).array > 0.5
    after = before.copy()
    fade = falloff(np.square(ndimage.distance_transform_edt(old == new, pixel) / _FADE_MM))
    shares = falloff(np.square(np.arange(-count, count + 1) * thickness / reach_mm))
    for side in (True, False):
        if not np.any((new == side) & (old != side)):
            continue
        move = fade * (_signed_depth(new == side, pixel) - _signed_depth(old == side, pixel)) * (new == side)
        for was, now, share in zip(before, after, shares, strict=True):
            if (was == side).any():
                gap = ndimage.distance_transform_edt(was != side, pixel) - min(pixel) / 2
                now[(was != side) & (gap < share * move)] = side
    after[count] = new
    return before, Volume(after, grid)


def _signed_depth(region: np.ndarray, pixel: tuple[float, ...]) -> np.ndarray:
    """Millimetres to a slice's contour, positive inside."""
    inside, outside = (ndimage.distance_transform_edt(side, pixel) - min(pixel) / 2 for side in (region, ~region))
    return np.where(region, inside, -outside)
