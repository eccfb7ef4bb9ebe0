"""Planes, and the voxels on either side of one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lrsd.geometry.volume import Grid, Triple, triple

_ON_THE_PLANE_MM = 1e-5
"""Voxels this close are behind it, so that rounding never decides the side of a whole slice."""


@dataclass(frozen=True)
class Plane:
    point: Triple
    normal: Triple
    """Of length 1. It points to the front."""

    @classmethod
    def of(cls, point: ArrayLike, direction: ArrayLike) -> "Plane":
        return cls(triple(point), triple(np.divide(direction, np.linalg.norm(np.asarray(direction)))))

    def flipped(self) -> "Plane":
        return Plane(self.point, triple(np.negative(self.normal)))

    def distances(self, points: ArrayLike) -> np.ndarray:
        """In mm, and positive in front."""
        return np.subtract(points, self.point) @ np.array(self.normal)

    def in_front(self, grid: Grid) -> np.ndarray:
        """The voxels in front of the plane. No array of all their positions is made."""
        k, j, i = (np.arange(size) * step for size, step in zip(grid.shape, grid.steps @ self.normal, strict=True))
        return (k[:, None] + j + self.distances(grid.origin))[:, :, None] > _ON_THE_PLANE_MM - i
