"""Specks and holes that a change to a mask would leave."""

import numpy as np

from lrsd.geometry.masks import offcuts
from lrsd.geometry.regions import bounds, widened
from lrsd.geometry.volume import Box, Grid

STRAY_MM = 12.0
"""They are sought this far around the change."""


def without_strays(old: np.ndarray, new: np.ndarray, free: np.ndarray, grid: Grid) -> np.ndarray:
    """`new`, changed in place, without the specks and holes that it has made among the `free` voxels."""
    box = _around_change(old, new, grid)
    # What reaches the box's side may be joined to the rest beyond it.
    enclosed = np.pad(free[box][1:-1, 1:-1, 1:-1], 1) if min(old[box].shape) > 2 else np.zeros_like(free[box])
    new[box] &= ~offcuts(old[box], new[box], enclosed)
    new[box] |= offcuts(~old[box], ~new[box], enclosed)
    return new


def may_split(old: np.ndarray, new: np.ndarray, grid: Grid) -> bool:
    """Whether a change parts the mask or its background nearby. If not, it parts neither anywhere."""
    box = _around_change(old, new, grid)
    return bool(offcuts(old[box], new[box]).any() or offcuts(~old[box], ~new[box]).any())


def _around_change(old: np.ndarray, new: np.ndarray, grid: Grid) -> Box:
    return widened(bounds(new != old), int(STRAY_MM / min(grid.spacing)), old.shape)
