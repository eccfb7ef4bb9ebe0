"""A region's longest axial diameter and its short axis, as a radiologist would draw them.

"Axial" means the slices of the region's own grid that lie closest to axial.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

from lrsd.geometry.volume import Grid, Triple, Volume, triple

_ANGLES = np.linspace(0, np.pi, 60, endpoint=False)


@dataclass(frozen=True)
class Caliper:
    """A measured line. Its ends are LPS millimetres."""

    start: Triple
    end: Triple
    moved: bool = False
    """Whether the user has placed it."""

    @property
    def length_mm(self) -> float:
        return math.dist(self.start, self.end)

    @property
    def middle(self) -> Triple:
        return triple(np.add(self.start, self.end) / 2)


@dataclass(frozen=True)
class Calipers:
    """Both lie in one axial slice."""

    long: Caliper
    short: Caliper
    """The longest line at a right angle to `long`."""

    @property
    def moved(self) -> bool:
        return self.long.moved or self.short.moved


def axial_axis(grid: Grid) -> int:
    """The array axis that runs most nearly from foot to head."""
    return int(np.abs(grid.steps[:, 2] / grid.spacing[::-1]).argmax())


def axial_calipers(region: Volume) -> Calipers:
    """For a boolean region with at least one voxel."""
    long = _longest(region)
    return Calipers(long, short_axis(region, long))


def longest_axial_diameter(region: Volume) -> float:
    return _longest(region).length_mm


def short_axis(region: Volume, long: Caliper) -> Caliper:
    """The longest line across `long`, whose slice must hold a part of the region."""
    grid, axis = region.grid, axial_axis(region.grid)
    plane = round(float(grid.indices(long.middle)[axis]))
    voxels = np.insert(np.argwhere(region.array.take(plane, axis)), axis, plane, axis=1)
    along = np.subtract(long.end, long.start) / long.length_mm
    across = np.cross(np.cross(*np.delete(grid.steps, axis, axis=0)), along)
    across /= np.linalg.norm(across)
    offsets, strip_mm = grid.points(voxels) - long.middle, _in_plane_spacing(grid).max()
    # Strips one voxel wide, at a right angle to the long axis. Of equally long ones, the most central counts.
    strips, strip_of = np.unique(np.floor(offsets @ along / strip_mm + 0.5001), return_inverse=True)
    low, high = np.full(len(strips), np.inf), np.full(len(strips), -np.inf)
    np.minimum.at(low, strip_of, offsets @ across)
    np.maximum.at(high, strip_of, offsets @ across)
    best = np.lexsort((np.abs(strips), np.round(low - high, 3)))[0]
    foot = long.middle + strips[best] * strip_mm * along
    return _to_the_outline(foot + low[best] * across, foot + high[best] * across, across, grid)


def joins_pieces(region: Volume, long: Caliper) -> bool:
    """Whether the region's own longest diameter ends in two parts of it that do not touch within that slice."""
    ends, axis = np.round(region.grid.indices([long.start, long.end])).astype(int), axial_axis(region.grid)
    pieces, _ = ndimage.label(region.array.take(ends[0, axis], axis), np.ones((3, 3)))
    first, last = pieces[*np.clip(np.delete(ends, axis, axis=1), 0, np.subtract(pieces.shape, 1)).T]
    return bool(first and last and first != last)


def _longest(region: Volume) -> Caliper:
    """The slice is the widest at 60 angles, and of equally wide ones the fullest."""
    grid, axis, spacing = region.grid, axial_axis(region.grid), _in_plane_spacing(region.grid)
    slices = np.moveaxis(region.array, axis, 0)
    plane, row = np.nonzero(slices.any(axis=2))
    rows = slices[plane, row]
    ends = np.stack([rows.argmax(axis=1), rows.shape[1] - 1 - rows[:, ::-1].argmax(axis=1)])
    along = (row * spacing[0])[:, None] * np.sin(_ANGLES) + (ends * spacing[1])[..., None] * np.cos(_ANGLES)
    starts = np.flatnonzero(np.diff(plane, prepend=-1))
    widths = np.maximum.reduceat(along.max(axis=0), starts) - np.minimum.reduceat(along.min(axis=0), starts)
    fullness = np.add.reduceat(ends[1] - ends[0] + 1, starts)
    widest = plane[starts[np.lexsort((fullness, np.round(widths.max(axis=1), 3)))[-1]]]
    here = plane == widest
    outline = np.column_stack([np.tile(row[here], 2), ends[:, here].ravel()])
    points = grid.points(np.insert(outline, axis, widest, axis=1))
    first, last = points[list(divmod(int(cdist(points, points).argmax()), len(points)))]
    direction = last - first if (last != first).any() else np.delete(grid.steps, axis, axis=0)[1]
    return _to_the_outline(first, last, direction / np.linalg.norm(direction), grid)


def _to_the_outline(first: np.ndarray, last: np.ndarray, direction: np.ndarray, grid: Grid) -> Caliper:
    """The outermost voxel centres lie a quarter of a voxel within the outline, on average."""
    margin = direction * _in_plane_spacing(grid).mean() / 4
    return Caliper(triple(first - margin), triple(last + margin))


def _in_plane_spacing(grid: Grid) -> np.ndarray:
    return np.delete(grid.spacing[::-1], axial_axis(grid))
