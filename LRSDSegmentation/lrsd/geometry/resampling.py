"""Moving values between grids, and smoothing them.

Between grids whose axes are parallel both are three matrix products, which BLAS does several times faster than
a general resampler or filter.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from lrsd.geometry.regions import hull, tight
from lrsd.geometry.volume import Grid, Volume, triple

Window = tuple[float, float]

_SLAB_VOXELS = 1 << 17
_BAND_ROWS = 32
_PARALLEL_WITHIN_VOXELS = 0.02


def resample(volume: Volume, grid: Grid, *, window: Window | None = None, fill: float | None = None) -> Volume:
    """`volume` on `grid` as float32: interpolated linearly, and smoothed first where `grid` is the coarser.

    Values are clipped to `window` before they are mixed. Beyond the volume lies `fill`, or else its edge goes on.
    """
    step = grid.steps @ np.linalg.inv(volume.grid.steps)
    axes = np.abs(step).argmax(axis=1)
    drift = np.abs(step) * np.array(grid.shape)[:, None]
    drift[range(3), axes] = 0
    if len(set(axes)) < 3 or drift.max() > _PARALLEL_WITHIN_VOXELS:
        return _resample_oblique(volume, grid, window, fill)

    start = volume.grid.indices(grid.origin)
    positions = [start[axis] + step[n, axis] * np.arange(grid.shape[n]) for n, axis in enumerate(axes)]
    source = volume.array.transpose(axes)
    weights = [_weights(positions[n], source.shape[n], _anti_aliasing(step[n, axis])) for n, axis in enumerate(axes)]
    array = _mix(source, weights, window)
    if fill is not None:
        for n, along in enumerate(positions):
            np.moveaxis(array, n, 0)[(along < -0.5) | (along > source.shape[n] - 0.5)] = fill
    return Volume(array, grid)


def coarsened(volume: Volume, spacing: float, window: Window | None = None) -> Volume:
    """`volume` along its own axes, with no side of a voxel under `spacing`."""
    old = np.array(volume.grid.spacing[::-1])
    new = np.where(old < 0.95 * spacing, spacing, old)
    extent = (np.array(volume.grid.shape) - 1) * old
    shape = np.round(extent / new).astype(int) + 1
    # Centred, so that the voxels are the same whichever way the file's axes run.
    origin = volume.grid.points((extent - (shape - 1) * new) / 2 / old)
    grid = replace(volume.grid, shape=tuple(shape.tolist()), spacing=triple(new[::-1]), origin=triple(origin))
    return resample(volume, grid, window=window)


def smooth(volume: Volume, sigma_mm: ArrayLike) -> Volume:
    """A Gaussian blur, as float32. `sigma_mm` is one figure, or one for each of the grid's `(i, j, k)` axes."""
    sigmas = (np.asarray(sigma_mm) / np.array(volume.grid.spacing))[::-1]
    weights = [_blur_weights(size, sigma) for size, sigma in zip(volume.grid.shape, sigmas, strict=True)]
    return volume.with_array(_mix(volume.array, weights, None))


def region_above(values: Volume, level: float, lattice: Grid) -> Volume:
    """The voxels of `lattice` at which `values` exceed `level`, as a boolean volume cropped to them."""
    near = resample(values, hull(lattice, [values.grid]), fill=level - 1)
    return tight(near.with_array(near.array > level))


def _anti_aliasing(step: float) -> float:
    """The sigma, in source voxels, that widens them to the size of voxels `step` times as large."""
    return (max(step**2 - 1, 0) / 8) ** 0.5


def _weights(positions: np.ndarray, size: int, sigma: float) -> np.ndarray:
    """The matrix that blurs `size` samples by `sigma` and reads them at `positions`."""
    positions = np.clip(positions, 0, size - 1)
    below = positions.astype(int)
    taps = np.arange(-int(3.2 * sigma), int(3.2 * sigma) + 1)
    kernel = np.exp(-0.5 * np.square(taps / max(sigma, 1e-3)))
    weights = np.zeros(len(positions) * size)
    for centre, share in ((below, 1 - (positions - below)), (below + 1, positions - below)):
        cells = size * np.arange(len(positions))[:, None] + np.clip(centre[:, None] + taps, 0, size - 1)
        weights += np.bincount(cells.ravel(), np.outer(share, kernel / kernel.sum()).ravel(), len(weights))
    return weights.reshape(-1, size).astype(np.float32)


@lru_cache(maxsize=16)
def _blur_weights(size: int, sigma: float) -> np.ndarray:
    return _weights(np.arange(size), size, sigma)


def _mix(array: np.ndarray, weights: list[np.ndarray], window: Window | None) -> np.ndarray:
    """Apply one matrix along each axis, reading only what they use, a slab at a time."""
    box = tuple(map(_used_columns, weights))
    array = array[box]
    along_k, along_j, along_i = (_bands(matrix[:, part]) for matrix, part in zip(weights, box, strict=True))
    shape = tuple(map(len, weights))
    planes = np.empty((len(array), *shape[1:]), np.float32)
    thickness = max(1, _SLAB_VOXELS // array[0].size)
    for first in range(0, len(array), thickness):
        slab = np.ascontiguousarray(array[first : first + thickness], np.float32)
        lines = (slab if window is None else np.clip(slab, *window)).reshape(-1, slab.shape[2])
        mixed = np.empty((len(lines), shape[2]), np.float32)
        for rows, columns, band in along_i:
            np.matmul(lines[:, columns], band.T, out=mixed[:, rows])
        mixed = mixed.reshape(*slab.shape[:2], -1)
        for rows, columns, band in along_j:
            np.matmul(band, mixed[:, columns], out=planes[first : first + thickness, rows])
    result = np.empty(shape, np.float32)
    for rows, columns, band in along_k:
        np.matmul(band, planes.reshape(len(planes), -1)[columns], out=result.reshape(shape[0], -1)[rows])
    return result


def _used_columns(matrix: np.ndarray) -> slice:
    used = np.flatnonzero(matrix.any(axis=0))
    return slice(used[0], used[-1] + 1)


def _bands(matrix: np.ndarray) -> list[tuple[slice, slice, np.ndarray]]:
    """A banded matrix as dense blocks, so that the cost grows with the volume and not with its length as well."""
    rows = [slice(first, first + _BAND_ROWS) for first in range(0, len(matrix), _BAND_ROWS)]
    columns = [_used_columns(matrix[part]) for part in rows]
    return [(*block, np.ascontiguousarray(matrix[block])) for block in zip(rows, columns, strict=True)]


def _resample_oblique(volume: Volume, grid: Grid, window: Window | None, fill: float | None) -> Volume:
    """Coarsen along the volume's own axes, then let ITK turn it."""
    coarsest = max(*volume.grid.spacing, *grid.spacing)
    near = volume.cropped(volume.grid.box(grid.corners, 2 * coarsest))
    turned = sitk.Resample(
        coarsened(near, 0.75 * min(grid.spacing), window).to_sitk(),
        grid.shape[::-1],
        sitk.Transform(),
        sitk.sitkLinear,
        grid.origin,
        grid.spacing,
        grid.direction,
        fill or 0.0,
        sitk.sitkFloat32,
        fill is None,
    )
    return Volume(sitk.GetArrayFromImage(turned), grid)
