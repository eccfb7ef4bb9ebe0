"""Affine and B-spline maps of patient space, and how dense warps are read, chained and undone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lrsd.geometry.volume import Grid, Volume
from lrsd.geometry.warps import Warp

_FOLLOWING = 0.01


@dataclass(frozen=True)
class Affine:
    matrix: np.ndarray
    shift: np.ndarray

    @classmethod
    def between(cls, source: np.ndarray, target: np.ndarray) -> "Affine":
        """The map that brings `source` points closest to `target` points."""
        solution = np.linalg.lstsq(np.column_stack([source, np.ones(len(source))]), target)[0]
        return cls(solution[:3].T, solution[3])

    def apply(self, points: np.ndarray) -> np.ndarray:
        return points @ self.matrix.T + self.shift

    def undo(self, points: np.ndarray) -> np.ndarray:
        return (points - self.shift) @ np.linalg.inv(self.matrix).T

    def warp(self, grid: Grid) -> Warp:
        return Warp(self.apply(grid.points()), grid)


@dataclass(frozen=True)
class Spline:
    """A free-form deformation: cubic B-splines on a lattice of control points along the patient's axes."""

    offsets: np.ndarray
    """`[k, j, i, 3]`: how far each control point moves."""
    lattice: Grid

    @classmethod
    def still(cls, points: np.ndarray, spacing: float) -> "Spline":
        """The spline that moves nothing, on a lattice that covers `points`."""
        lattice = Grid.around(points, spacing, spacing)
        return cls(np.zeros((*lattice.shape, 3), np.float32), lattice)

    def apply(self, points: np.ndarray) -> np.ndarray:
        indices = self.lattice.indices(points).T
        moves = [
            ndimage.map_coordinates(axis, indices, order=3, mode="grid-constant", prefilter=False)
            for axis in np.moveaxis(self.offsets, -1, 0)
        ]
        return points + np.stack(moves, axis=-1)

    def warp(self, grid: Grid) -> Warp:
        """The same at every voxel of a grid along the patient's axes, an axis at a time."""
        moves = along_axes(lattice_weights(self.lattice, grid), np.moveaxis(self.offsets, -1, 0))
        return Warp(grid.points() + np.moveaxis(moves, 0, -1), grid)

    def on(self, lattice: Grid, grid: Grid) -> "Spline":
        """The spline on another lattice that comes closest to this one at the voxels of `grid`."""
        old, new = lattice_weights(self.lattice, grid), lattice_weights(lattice, grid)
        # Control points that hardly reach the grid follow their neighbours.
        steps = [_FOLLOWING * np.diff(np.eye(size), axis=0) for size in lattice.shape]
        fits = [np.linalg.solve(b.T @ b + d.T @ d, b.T @ a) for a, b, d in zip(old, new, steps, strict=True)]
        return Spline(np.moveaxis(along_axes(fits, np.moveaxis(self.offsets, -1, 0)), 0, -1), lattice)


def lattice_weights(lattice: Grid, grid: Grid) -> list[np.ndarray]:
    """For each array axis, the weights of the control points at the planes of a grid along the patient's axes."""
    first, last = lattice.indices(grid.corners[[0, -1]])
    return list(map(b_splines, map(np.linspace, first, last, grid.shape), lattice.shape))


def along_axes(matrices: Sequence[np.ndarray], fields: np.ndarray) -> np.ndarray:
    """`[n, k, j, i]` fields with one matrix applied along each of their last three axes."""
    along_k, along_j, along_i = matrices
    count, depth, height, width = fields.shape
    planes = along_j @ (fields.reshape(-1, width) @ along_i.T).reshape(-1, height, len(along_i))
    return (along_k @ planes.reshape(count, depth, -1)).reshape(count, *map(len, matrices))


def b_splines(positions: np.ndarray, count: int) -> np.ndarray:
    """`[positions, count]`: the weight of each control point of a row at these continuous indices."""
    distance = np.abs(positions[:, None] - np.arange(count))
    return (np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6


def chain(first: Warp, then: Warp) -> Warp:
    return Warp((first.points + _displacement(then)(first.points)).astype(np.float32), first.grid)


def carry_back(warp: Warp, points: np.ndarray) -> np.ndarray:
    """The points that `warp` takes to `points`. Where it folds, they are some of several."""
    sparse = (slice(None, None, 4),) * 3
    trend = Affine.between(warp.grid.points()[sparse].reshape(-1, 3), warp.points[sparse].reshape(-1, 3))
    displacement = _displacement(Warp(trend.undo(warp.points), warp.grid))
    found = wanted = trend.undo(points)
    for _ in range(12):
        # Half steps converge wherever the warp stretches less than fourfold.
        found = (found + wanted - displacement(found)) / 2
    return found


def _displacement(warp: Warp) -> Callable[[np.ndarray], np.ndarray]:
    """How far `warp` moves any points; beyond its grid, as far as at the edge."""
    axes = [Volume(axis, warp.grid) for axis in np.moveaxis(warp.points - warp.grid.points(), -1, 0)]
    return lambda points: np.stack([axis.at(points) for axis in axes], axis=-1)
