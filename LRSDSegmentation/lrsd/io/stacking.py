"""Putting slices that are tilted, unevenly spaced or partly missing on a regular, rectangular grid."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import ndimage

from lrsd.errors import InputError
from lrsd.geometry.volume import Grid, Volume, triple
from lrsd.io.hounsfield import AIR
from lrsd.io.limits import MAX_GAP_MM, check_shape

Gap = tuple[float, float]
"""A stretch that no slice covers, from and to so many millimetres along the grid's slice axis."""

_ROUNDING = 5e-3
"""The cosine up to which two axes count as perpendicular: a tilt of 0.3 degrees, less than any gantry's step."""
_MISPLACED = 0.15
"""The share of a voxel by which rounding in a header may move a slice."""


def grid_of(shape: tuple[int, ...], steps: np.ndarray, origin: np.ndarray) -> Grid:
    """The grid whose array axes move by the rows of `steps`."""
    spacing = np.linalg.norm(steps, axis=1)
    if not (np.isfinite(steps).all() and np.isfinite(origin).all()) or (
        abs(np.linalg.det(steps)) <= 0.1 * spacing.prod()
    ):
        raise InputError("The image's header gives no valid spacing, direction or origin. Export it again.")
    direction = (steps / spacing[:, None])[::-1].T
    return Grid(tuple(shape), triple(spacing[::-1]), triple(origin), tuple(direction.ravel().tolist()))


def is_sheared(steps: np.ndarray) -> bool:
    axes = steps / np.linalg.norm(steps, axis=1, keepdims=True)
    return bool(np.abs(axes @ axes.T - np.eye(len(axes))).max() > _ROUNDING)


def squared(grid: Grid) -> Grid:
    """The grid with rounding taken out of its direction cosines, which ITK would refuse."""
    direction = np.reshape(grid.direction, (3, 3))
    if np.abs(direction @ direction.T - np.eye(3)).max() < 1e-6:
        return grid
    left, _, right = np.linalg.svd(direction)
    return replace(grid, direction=tuple((left @ right).ravel().tolist()))


def unsheared(volume: Volume, *, fill: int = AIR, order: int = 1) -> tuple[Volume, tuple[str, ...]]:
    """The volume on a rectangular grid, and a note if that took resampling."""
    steps = volume.grid.steps
    if not is_sheared(steps):
        return Volume(volume.array, squared(volume.grid)), ()
    for axis in range(3):
        in_plane = np.delete(steps, axis, axis=0)
        if not is_sheared(in_plane):
            planes = np.moveaxis(volume.array, axis, 0)
            positions = volume.grid.origin + np.arange(len(planes))[:, None] * steps[axis]
            if steps[axis] @ slice_normal(in_plane) < 0:
                planes, positions = planes[::-1], positions[::-1]
            return stack(planes, positions, in_plane, fill=fill, order=order)[:2]
    raise InputError("The image's axes are skewed in every plane. Resample it on a rectangular grid.")


def slice_normal(in_plane: np.ndarray) -> np.ndarray:
    """The unit normal of slices whose rows and columns follow each other by the rows of `in_plane`."""
    normal = np.cross(in_plane[1], in_plane[0])
    return normal / np.linalg.norm(normal)


def stack(
    planes: np.ndarray, positions: np.ndarray, in_plane: np.ndarray, *, fill: int = AIR, order: int = 1
) -> tuple[Volume, tuple[str, ...], tuple[Gap, ...]]:
    """Slices, sorted along their normal and with their first pixels at `positions`, as a volume; notes; its gaps."""
    normal = slice_normal(in_plane)
    shifts_and_depths = (positions - positions[0]) @ np.linalg.inv(np.vstack([in_plane, normal]))
    shifts, depths = shifts_and_depths[:, :2], shifts_and_depths[:, 2]
    even = np.linspace(0, depths[-1], len(depths))
    is_even = np.abs(depths - even).max() <= _MISPLACED * even[1]
    is_upright = np.abs(shifts).max() <= 2 * _MISPLACED
    if is_upright:
        shifts = np.zeros_like(shifts)
    count = len(planes) if is_even else round(depths[-1] / _finest_distance(np.diff(depths))) + 1
    low = np.floor(shifts.min(axis=0) + 1e-3)
    size = planes.shape[1:] + np.ceil(shifts.max(axis=0) - low - 1e-3).astype(int)
    shape = (count, *size.tolist())
    check_shape(shape)
    steps = np.vstack([normal * depths[-1] / (count - 1), in_plane])
    grid = squared(grid_of(shape, steps, positions[0] + low @ in_plane))
    if is_even and is_upright:
        return Volume(planes, grid), (), ()

    sources = np.arange(count) if is_even else np.interp(np.linspace(0, depths[-1], count), depths, range(len(depths)))
    array = _interpolated(planes, shifts - low, sources, shape, fill, order)
    gaps = () if is_even else _gaps(depths)
    causes = [] if is_upright else ["The slices are tilted or shifted against each other."]
    if gaps:
        longest = max(end - start for start, end in gaps)
        causes.append(f"Slices are missing: {len(gaps)} gap(s), the longest of {longest:.1f} mm, were interpolated.")
    elif not is_even:
        causes.append("The distance between slices changes along the scan.")
    sizes, spacings = " x ".join(map(str, shape[::-1])), " x ".join(f"{step:.3g}" for step in grid.spacing)
    named = f"The scan was resampled on a regular grid of {sizes} voxels of {spacings} mm."
    return Volume(array, grid), (*causes, named), gaps


def _finest_distance(distances: np.ndarray) -> float:
    """The shortest slice distance that a good part of the scan keeps."""
    short = np.quantile(distances, 0.2, method="higher")
    return float(distances[np.abs(distances - short) <= 0.2 * short].mean())


def _gaps(depths: np.ndarray) -> tuple[Gap, ...]:
    """A gap is a distance well over those on both sides of it; a lasting change of distance is none."""
    distances, gaps = np.diff(depths), []
    for n, distance in enumerate(distances):
        sides = (distances[max(0, n - 4) : n], distances[n + 1 : n + 5])
        usual = min(max(side.min() for side in sides if len(side) > 1), MAX_GAP_MM)
        if distance > 1.5 * usual:
            gaps.append((float(depths[n] + usual / 2), float(depths[n + 1] - usual / 2)))
    return tuple(gaps)


def _interpolated(
    planes: np.ndarray, shifts: np.ndarray, sources: np.ndarray, shape: tuple[int, ...], fill: int, order: int
) -> np.ndarray:
    """Slice k is read at the fractional index `sources[k]` of `planes`, each moved by its shift in pixels."""

    @lru_cache(maxsize=2)
    def moved(n: int) -> np.ndarray:
        if shape[1:] == planes.shape[1:]:
            return planes[n].astype(np.float32)
        plane = planes[n].astype(np.float32)
        return ndimage.affine_transform(plane, np.eye(2), -shifts[n], shape[1:], order=order, cval=fill)

    array = np.empty(shape, planes.dtype)
    for k, source in enumerate(sources):
        below = min(int(source), len(planes) - 2)
        share = np.float32(source - below)
        array[k] = np.rint((1 - share) * moved(below) + share * moved(below + 1))
    return array
