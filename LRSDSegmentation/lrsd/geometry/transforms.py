"""Affine and B-spline maps of patient space, and how dense warps are read, chained and undone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lrsd.geometry.volume import Grid, Volume
from lrsd.geometry.warps import Warp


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

    def apply(self, points: np.ndarray) -> np.ndarray:
        indices = self.lattice.indices(points).T
        moves = [
            ndimage.map_coordinates(axis, indices, order=3, mode="grid-constant", prefilter=False)
            for axis in np.moveaxis(self.offsets, -1, 0)
        ]
        return points + np.stack(moves, axis=-1)

    def warp(self, grid: Grid) -> Warp:
        """The same at every voxel of a grid along the patient's axes, an axis at a time."""
        first, last = self.lattice.indices(grid.corners[[0, -1]])
        moves = self.offsets
        for axis in range(3):
            positions = np.linspace(first[axis], last[axis], grid.shape[axis])
            basis = b_splines(positions, self.lattice.shape[axis])
            moves = np.moveaxis(np.tensordot(basis, moves, (1, axis)), 0, axis)
        return Warp(grid.points() + moves, grid)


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
