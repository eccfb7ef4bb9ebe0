"""A voxel size that a header has lost. Saving a bare array as an image leaves 1 mm voxels and no origin."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from lrsd.errors import InputError, VoxelSizeError
from lrsd.geometry.volume import Grid, Triple, triple

VoxelSize = Sequence[float]
"""In millimetres, along the file's first, second and third axis."""

HOW_TO_GIVE_IT = "Or give the size in mm with --voxel-size X,Y,Z (voxel_size in Python); 1,1,1 confirms 1 mm."

_SCANNER_MATRICES = (512, 768, 1024)


def has_lost_voxel_size(grid: Grid) -> bool:
    """Resampling to 1 mm changes the size of the slices or keeps an origin, so it does not look like this."""
    has_scanner_slices = any(grid.shape.count(size) >= 2 for size in _SCANNER_MATRICES)
    return has_scanner_slices and has_no_origin(grid) and has_unit_voxels(grid)


def has_no_origin(grid: Grid) -> bool:
    """Reorienting an image moves its zero to another corner, and MATLAB counts from 1."""
    return bool(np.abs(grid.corners).max(axis=1).min() <= 1.001)


def has_unit_voxels(grid: Grid, unit: float = 1.0) -> bool:
    return np.allclose(grid.spacing, unit, rtol=1e-4)


def check_voxel_size(grid: Grid) -> None:
    if has_lost_voxel_size(grid):
        side = sorted(grid.shape)[1]
        raise VoxelSizeError(
            f"The header seems to have lost its voxel size: it gives a spacing of 1 x 1 x 1 mm and no origin for a "
            f"scanner's {side} x {side} slices, so every measurement would be wrong. Export the image again with its "
            "geometry."
        )


def valid_voxel_size(sizes: VoxelSize | Sequence[str]) -> Triple:
    with suppress(TypeError, ValueError):
        numbers = np.array(sizes, float)
        if numbers.shape == (3,) and (np.isfinite(numbers) & (numbers > 0)).all():
            return triple(numbers)
    raise InputError("A voxel size is three positive numbers of millimetres, such as 0.7,0.7,2.5.")


def parse_voxel_size(text: str) -> Triple:
    """From "0.7,0.7,2.5" or "0.7 x 0.7 x 2.5"."""
    return valid_voxel_size(text.lower().replace("x", " ").replace(",", " ").split())
