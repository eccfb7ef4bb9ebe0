"""What the outlining network sees: a cube of the scan, scaled to the lesion, and what the user has said about it.

A change here changes what the stored network means.
"""

from dataclasses import dataclass

import numpy as np

from lrsd.geometry.volume import Grid, Triple, Volume, triple
from lrsd.lesions.channels import seen_window
from lrsd.organs import Organ

SIDE = 32
"""Voxels along the cube's edge."""
FINEST_MM = 1.1


@dataclass(frozen=True)
class Prompts:
    inside: tuple[Triple, ...] = ()
    outside: tuple[Triple, ...] = ()
    diameter: tuple[Triple, ...] = ()
    """The two ends of a line across the lesion, if one was drawn."""


def spacing_for(extent_mm: float) -> float:
    """The voxel size at which a lesion of this extent fills half of the cube's edge; a large one, two thirds."""
    return max(extent_mm / float(np.interp(extent_mm, (30, 120), (17, 21))), FINEST_MM)


def cube_at(centre: np.ndarray, spacing: float) -> Grid:
    return Grid((SIDE,) * 3, triple(spacing), triple(centre - spacing * (SIDE - 1) / 2))


def channels(
    image: Volume, mask: np.ndarray, level_hu: float, organ: Organ, prompts: Prompts, previous: np.ndarray | None
) -> np.ndarray:
    """`[k, j, i, 10]` for a cube. `mask` is the organ's, and `previous` the outline that clicks are to correct."""
    grid = image.grid
    hu = np.clip(image.array, *np.array(seen_window(organ, level_hu), np.float32))
    inside, outside = _marks(grid, prompts.inside), _marks(grid, prompts.outside)
    line, ball = _diameter_marks(grid, prompts.diameter)
    known = np.maximum(inside, line) ** 3 if previous is None else previous
    lesion_hu = float(np.average(hu, weights=known + 1e-9))
    contrast = lesion_hu - level_hu
    layers = (
        (hu - level_hu) * float(4 / np.ptp(organ.window)),
        np.tanh((hu - 20) / 90),
        # Positive towards healthy tissue, however faint the lesion is and whether it is dark or bright.
        np.tanh((lesion_hu - hu) / float(np.copysign(0.6 * abs(contrast) + 15, contrast))),
        mask,
        2 * inside,
        2 * outside,
        line,
        ball,
        0 if previous is None else 2 * previous - 1,
        np.log(grid.spacing[0] / 1.5),
    )
    stacked = np.empty((len(layers), *grid.shape), np.float32)
    for plane, layer in zip(stacked, layers, strict=True):
        plane[...] = layer
    return np.moveaxis(stacked, 0, -1)


def _offsets(grid: Grid, point: Triple) -> tuple[np.ndarray, ...]:
    """Each voxel's offset from a point, in voxels: one broadcastable array for each axis."""
    ranges = [np.arange(size) - at for size, at in zip(grid.shape, grid.indices(point), strict=True)]
    return tuple(along.astype(np.float32) for along in np.ix_(*ranges))


def _marks(grid: Grid, points: tuple[Triple, ...]) -> np.ndarray:
    marks = np.zeros(grid.shape, np.float32)
    for point in points:
        k, j, i = _offsets(grid, point)
        np.maximum(marks, np.exp(-np.sqrt(k * k + j * j + i * i) / 2), out=marks)
    return marks


def _diameter_marks(grid: Grid, ends: tuple[Triple, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Nearness to the line, and depth in the ball that has it as a diameter."""
    if not ends:
        return np.zeros(grid.shape, np.float32), np.zeros(grid.shape, np.float32)
    k, j, i = _offsets(grid, triple(np.mean(ends, axis=0)))
    half = (grid.indices(ends[1]) - grid.indices(ends[0])).astype(np.float32) / 2
    radius = float(np.linalg.norm(half)) + 1e-6
    squared = k * k + j * j + i * i
    along = np.abs(k * half[0] + j * half[1] + i * half[2]) / radius
    off_line = np.sqrt(np.maximum(squared - along**2, 0) + np.maximum(along - radius, 0) ** 2)
    return np.exp(-off_line / 1.2), np.maximum(2 - 2 * np.sqrt(squared) / radius, -1)
