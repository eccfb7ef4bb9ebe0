"""Cutting a leak off, with a plane or with a closed curve."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.interpolate import RBFInterpolator

from lrsd.case.edits import Edit, Input
from lrsd.errors import ResultError
from lrsd.geometry.curves import best_normal, densified, filled_loop, frame_of
from lrsd.geometry.masks import components, offcuts
from lrsd.geometry.regions import bounds, hull, reframe, squared_distances, stamp, tight, volume_ml, widened
from lrsd.geometry.volume import Volume, triple
from lrsd.tools.inputs import checked_curve, checked_direction, checked_length, checked_point
from lrsd.tools.target import Target, heights

if TYPE_CHECKING:
    from lrsd.case.case import Case

_ON_SURFACE_MM = 3.0
"""A curve whose points lie this close to the surface, or within half a slice, was drawn on it."""
_BEYOND_CURVE_MM = 5.0
"""A curve on the surface cuts this far past itself, since its straight sides run within a round neck."""
_PIXEL_MM = 0.5
_MEMBRANE_MM = 2.0
_MEMBRANE_POINTS = 60


def cut_by_plane(
    case: Case, point: ArrayLike, normal: ArrayLike, *, keep: ArrayLike | None = None, lesion: int | None = None
) -> Edit:
    """Cut along a plane. The smaller side goes, or the one without the point `keep`.

    Only the piece nearest to `point` is removed, so the plane may pass through other parts as well.
    """
    place, direction = checked_point(case, point), checked_direction(normal)
    target = Target.near(case, place, lesion)
    region = target.region
    beyond = region.with_array(region.array & (heights(region.grid, place, direction) > 0))
    if volume_ml(beyond) in (0, volume_ml(region)):
        raise ResultError(f"The plane does not pass through {target.name}. Move it to the base of the leak.")
    inputs: dict[str, Input] = {"point": place, "normal": triple(direction)}
    other_side = 2 * volume_ml(beyond) > volume_ml(region)
    if keep is not None:
        inputs["keep"] = kept = checked_point(case, keep)
        other_side = np.subtract(kept, place) @ direction > 0
    side = tight(beyond.with_array(beyond.array ^ region.array) if other_side else beyond)
    pieces = components(side.array)
    nearest = pieces[side.array][squared_distances(side.grid, place)[side.array].argmin()]
    new = target.window(side.grid.corners, 0.0)
    stamp(new, side.with_array(pieces == nearest), False)
    return _edit(target, "with a plane", inputs, target.cleaned(new))


def cut_by_curve(
    case: Case,
    points: ArrayLike,
    *,
    direction: ArrayLike | None = None,
    depth_mm: float | None = None,
    lesion: int | None = None,
) -> Edit:
    """Cut with a closed curve, and drop what that cuts off.

    - A curve on the surface, round a leak's neck, cuts along the membrane that it spans.
    - Any other, such as one round a leak in a slice, removes what it encloses for `depth_mm` on both sides of its
      plane. By default that is half the curve's width.
    - With a `direction` of view it works like scissors, and by default goes right through.
    """
    curve = checked_curve(points, 3)
    target = Target.near(case, curve.mean(axis=0), lesion)
    frame = frame_of(best_normal(curve) if direction is None else checked_direction(direction))
    inputs: dict[str, Input] = {"points": tuple(map(triple, curve)), "direction": triple(frame[2])}
    flat = (curve - curve.mean(axis=0)) @ frame[:2].T
    if np.linalg.svd(flat, compute_uv=False)[1] < _PIXEL_MM:
        raise ResultError("The curve encloses nothing: its points lie on one line. Draw it round the leak.")
    if direction is None and depth_mm is None and _lies_on(target, curve):
        return _edit(target, "with a curve", inputs, _cut_at_neck(target, curve, frame))
    if depth_mm is not None:
        inputs["depth_mm"] = depth_mm = checked_length("depth", depth_mm)
    elif direction is None:
        inputs["depth_mm"] = depth_mm = float(np.linalg.norm(flat, axis=1).max())
    return _edit(target, "with a curve", inputs, _cut_out(target, curve, frame, depth_mm))


def _lies_on(target: Target, curve: np.ndarray) -> bool:
    within = max(_ON_SURFACE_MM, max(target.region.grid.spacing) / 2)
    return all(target.distances(point).min() < within for point in curve[:: len(curve) // 12 + 1])


def _cut_out(target: Target, curve: np.ndarray, frame: np.ndarray, depth_mm: float | None) -> Volume:
    region, centre = target.region, curve.mean(axis=0)
    ends = (region.grid.corners - centre) @ frame[2] if depth_mm is None else np.array([-depth_mm, depth_mm])
    flat = curve - np.outer((curve - centre) @ frame[2], frame[2])
    near = region.cropped(region.grid.box(np.vstack([flat + end * frame[2] for end in (ends.min(), ends.max())])))
    blade = _enclosed(near, curve, frame, 0.0)
    if depth_mm is not None:
        blade &= np.abs(heights(near.grid, centre, frame[2])) <= max(depth_mm, _thickness(region, frame[2]) / 2)
    if not blade.any():
        raise ResultError(f"The curve encloses nothing of {target.name}. Draw it round the leak.")
    return _parted(target, tight(near.with_array(blade)))[0]


def _cut_at_neck(target: Target, curve: np.ndarray, frame: np.ndarray) -> Volume:
    near, centre = target.window(curve, _BEYOND_CURVE_MM), curve.mean(axis=0)
    inside = _enclosed(near, curve, frame, _BEYOND_CURVE_MM)
    loop = np.vstack([curve, curve[:1]])
    rim = (
        densified(loop, np.linalg.norm(np.diff(loop, axis=0), axis=1).sum() / _MEMBRANE_POINTS)[1:] - centre
    ) @ frame.T
    places = (near.grid.points(np.argwhere(inside)) - centre) @ frame.T
    # A thin-plate spline, worked out once for each cell of a coarse lattice.
    low = rim[:, :2].min(axis=0) - 2 * _BEYOND_CURVE_MM
    size = (np.ptp(rim[:, :2], axis=0) + 4 * _BEYOND_CURVE_MM) // _MEMBRANE_MM + 2
    cells = np.moveaxis(np.indices(size.astype(int)), 0, -1)
    spline = RBFInterpolator(rim[:, :2], rim[:, 2], smoothing=1.0)
    membrane = spline(low + _MEMBRANE_MM * cells.reshape(-1, 2)).reshape(cells.shape[:2])
    above = places[:, 2] - ndimage.map_coordinates(membrane, ((places[:, :2] - low) / _MEMBRANE_MM).T, order=1)

    blade = near.with_array(inside.copy())
    blade.array[inside] = cutting = np.abs(above) <= _thickness(near, frame[2])
    new, dropped = _parted(target, blade)
    if not dropped.array.any():
        raise ResultError(
            f"The curve cuts nothing off {target.name}. Draw it all the way round the leak's neck, or clear of the "
            "surface round the leak itself."
        )
    # The blade is two voxels thick. Its half on the side that stays is given back.
    touching = ndimage.binary_dilation(reframe(dropped, near.grid).array)[inside] & cutting
    blade.array[inside] = cutting & (above * above[touching].sum() <= 0)
    stamp(new, blade, True)
    return target.cleaned(new)


def _enclosed(region: Volume, curve: np.ndarray, frame: np.ndarray, margin_mm: float) -> np.ndarray:
    """The region's voxels that lie within the curve or its margin, as seen along the frame's last row."""
    corner = (curve @ frame.T).min(axis=0) - margin_mm - 2 * _PIXEL_MM
    loop = ((curve @ frame.T - corner) / _PIXEL_MM)[:, :2]
    picture = filled_loop(loop, tuple((loop.max(axis=0) + margin_mm / _PIXEL_MM + 4).astype(int)))
    if margin_mm:
        picture = ndimage.distance_transform_edt(~picture) * _PIXEL_MM <= margin_mm
    pixels = [heights(region.grid, corner @ frame, row)[region.array] / _PIXEL_MM + 0.5 for row in frame[:2]]
    rows, columns = (each.clip(0, size - 1).astype(np.int32) for each, size in zip(pixels, picture.shape, strict=True))
    enclosed = np.zeros_like(region.array)
    enclosed[region.array] = picture[rows, columns]
    return enclosed


def _thickness(region: Volume, direction: np.ndarray) -> float:
    """That of the thinnest slab across this direction which no two neighbouring voxels can straddle."""
    return float(np.abs(region.grid.steps @ direction).max())


def _parted(target: Target, blade: Volume) -> tuple[Volume, Volume]:
    """The target without the blade's voxels and what they cut off; and the latter."""
    region = target.region
    around = target.window(blade.grid.corners, 0.0).grid
    # Labelling the whole organ is needed only where the cut parts something nearby.
    for grid in (around, hull(target.case.scan_grid, [around, region.grid])):
        old = reframe(region, grid)
        new = old.with_array(old.array.copy())
        stamp(new, blade, False)
        dropped = offcuts(old.array, new.array)
        box = widened(bounds(dropped), 1, grid.shape)
        if not dropped.any() or all(
            part.start > 0 and part.stop < size for part, size in zip(box, grid.shape, strict=True)
        ):
            break
    return new.with_array(new.array & ~dropped), new.with_array(dropped)


def _edit(target: Target, how: str, inputs: dict[str, Input], new: Volume) -> Edit:
    edit = target.edit(f"Cut {target.name} {how}", inputs, new)
    if not edit.changes:
        raise ResultError("All that this would cut off is an accepted lesion. Correct or reject that lesion first.")
    return edit
