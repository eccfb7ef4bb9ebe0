"""Small volumes that are windows on one lattice, such as a lesion or a brush stroke on a scan's voxels."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from operator import gt

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from lrsd.geometry.volume import Box, Grid, Triple, Volume, triple

_ALIGNED_WITHIN_VOXELS = 0.05


def offset(window: Grid, lattice: Grid) -> np.ndarray | None:
    """The index in `lattice` of the first voxel of `window`, or None if their voxels do not coincide."""
    start = np.round(lattice.indices(window.origin))
    expected = start + np.vstack([np.zeros(3), np.diag(window.shape)])
    found = lattice.indices(window.points(expected - start))
    return start.astype(int) if np.abs(found - expected).max() < _ALIGNED_WITHIN_VOXELS else None


def overlap(window: Grid, lattice: Grid) -> tuple[Box, Box]:
    """The voxels that two windows share, as slices of the first and of the second."""
    start = offset(window, lattice)
    if start is None:
        raise ValueError("the grids are not on one lattice")
    low = np.maximum(start, 0)
    high = np.maximum(np.minimum(start + window.shape, lattice.shape), low)
    return tuple(map(slice, low - start, high - start)), tuple(map(slice, low, high))


def reframe(volume: Volume, grid: Grid) -> Volume:
    """A copy of the values on another grid, with zeros beyond them. Between lattices, the nearest voxel counts."""
    if offset(volume.grid, grid) is None:
        turned = sitk.Resample(
            volume.to_sitk(),
            grid.shape[::-1],
            sitk.Transform(),
            sitk.sitkNearestNeighbor,
            grid.origin,
            grid.spacing,
            grid.direction,
        )
        return Volume(sitk.GetArrayFromImage(turned).astype(volume.array.dtype, copy=False), grid)
    array = np.zeros(grid.shape, volume.array.dtype)
    source, target = overlap(volume.grid, grid)
    array[target] = volume.array[source]
    return Volume(array, grid)


def stamp(canvas: Volume, region: Volume, value: int) -> None:
    """Set the voxels of a boolean `region` in `canvas`, in place."""
    source, target = overlap(region.grid, canvas.grid)
    np.copyto(canvas.array[target], value, where=region.array[source], casting="unsafe")


def values_in(volume: Volume, region: Volume) -> np.ndarray:
    """The values of `volume` at those voxels of a boolean `region` that it holds."""
    source, target = overlap(region.grid, volume.grid)
    return volume.array[target][region.array[source]]


def intersects(region: Volume, other: Volume) -> bool:
    """Whether two boolean regions share a voxel."""
    (low, high), (other_low, other_high) = _reach(region.grid), _reach(other.grid)
    # Most pairs lie far apart, and this tells so a hundred times as fast.
    if any(map(gt, low, other_high)) or any(map(gt, other_low, high)):
        return False
    return bool(values_in(other, region).any())


@lru_cache(maxsize=4096)
def _reach(grid: Grid) -> tuple[Triple, Triple]:
    corners, slack = grid.corners, min(grid.spacing) / 2
    return triple(corners.min(axis=0) - slack), triple(corners.max(axis=0) + slack)


def same_region(one: Volume, other: Volume) -> bool:
    """For regions that are cropped to their voxels."""
    if one is other:
        return True
    start = offset(one.grid, other.grid)
    return np.array_equal(one.array, other.array) and (not one.array.any() or (start is not None and not start.any()))


def differing(one: Volume, other: Volume) -> Grid | None:
    """The box around the voxels in which two boolean regions differ, if there are any."""
    if one is other:
        return None
    either = reframe(one, covering(one.grid, [other.grid]))
    either.array[overlap(other.grid, either.grid)[1]] ^= other.array
    box = bounds(either.array)
    return either.grid.cropped(box) if either.array[box].any() else None


def on_lattice(volume: Volume, lattice: Grid) -> Volume:
    """The non-zero part of a volume, on the voxels of `lattice`."""
    part = volume.cropped(bounds(volume.array))
    return tight(reframe(part, hull(lattice, [part.grid], max(part.grid.spacing))))


def without(region: Volume, other: Volume) -> Volume:
    return tight(region.with_array(region.array & ~reframe(other, region.grid).array))


def bounds(array: np.ndarray) -> Box:
    """The smallest box around the non-zero values; the first voxel if there are none."""
    planes = np.flatnonzero(array.any(axis=(1, 2)))
    if not len(planes):
        return (slice(0, 1),) * 3
    shadow = np.asarray(array[planes[0] : planes[-1] + 1].any(axis=0))
    found = planes, np.flatnonzero(shadow.any(axis=1)), np.flatnonzero(shadow.any(axis=0))
    return tuple(slice(int(along[0]), int(along[-1]) + 1) for along in found)


def tight(volume: Volume) -> Volume:
    """A copy of the part that is not zero."""
    part = volume.cropped(bounds(volume.array))
    return part.with_array(part.array.copy())


def hull(lattice: Grid, windows: Iterable[Grid], margin: float = 0.0) -> Grid:
    """The part of `lattice` that covers all `windows` and `margin` mm more."""
    return lattice.cropped(lattice.box(np.vstack([window.corners for window in windows]), margin))


def covering(lattice: Grid, windows: Iterable[Grid]) -> Grid:
    """`lattice`, continued as far as is needed to cover all `windows` too."""
    indices = lattice.indices(np.vstack([lattice.corners, *(window.corners for window in windows)]))
    low, high = np.floor(indices.min(axis=0) + 1e-3).astype(int), np.ceil(indices.max(axis=0) - 1e-3).astype(int)
    return lattice.cropped(tuple(map(slice, low.tolist(), (high + 1).tolist())))


def union(lattice: Grid, regions: Iterable[Volume]) -> Volume:
    filled = [region for region in regions if region.array.any()]
    grid = hull(lattice, [region.grid for region in filled]) if filled else replace(lattice, shape=(1, 1, 1))
    canvas = Volume(np.zeros(grid.shape, bool), grid)
    for region in filled:
        stamp(canvas, region, True)
    return canvas


def nearest_voxel(grid: Grid, point: Triple) -> Box:
    voxel = np.clip(np.round(grid.indices(point)).astype(int), 0, np.subtract(grid.shape, 1))
    return tuple(slice(index, index + 1) for index in voxel.tolist())


def squared_distances(grid: Grid, point: ArrayLike) -> np.ndarray:
    """From every voxel of a grid, in mm², without an array of their positions."""
    offsets = zip(np.indices(grid.shape, sparse=True), grid.indices(point), grid.spacing[::-1], strict=True)
    k, j, i = (np.square((index - centre) * step).astype(np.float32) for index, centre, step in offsets)
    return k + j + i


def coarser_grid(grid: Grid, spacing_mm: float) -> Grid:
    """A grid over the same space and along the same axes, with no step shorter than `spacing_mm`."""
    spacing = np.maximum(grid.spacing, spacing_mm)
    shape = np.ceil((np.array(grid.shape) - 1) * (grid.spacing / spacing)[::-1] - 1e-6).astype(int) + 1
    return replace(grid, shape=tuple(shape.tolist()), spacing=triple(spacing))


def volume_ml(region: Volume) -> float:
    return int(np.count_nonzero(region.array)) * region.grid.voxel_ml


def widened(box: Box, voxels: int, shape: tuple[int, ...]) -> Box:
    """A box with a margin, as far as an array of `shape` goes."""
    return tuple(
        slice(max(part.start - voxels, 0), min(part.stop + voxels, size)) for part, size in zip(box, shape, strict=True)
    )
