"""The border of a mask as oriented points, and how a surface is drawn to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from lrsd.geometry.resampling import smooth
from lrsd.geometry.volume import Volume

_FACING_MM = 9.0
"""What a turn of one radian costs in a match, so that the two sides of a thin lobe are not mixed up."""


@dataclass(frozen=True)
class Outline:
    points: np.ndarray
    normals: np.ndarray

    @classmethod
    def of(cls, mask: Volume, most: int) -> "Outline":
        """Up to `most` points where a soft mask crosses one half. A face cut by the grid's edge has none."""
        soft = smooth(mask, 0.7 * min(mask.grid.spacing))
        level = soft.array - 0.5
        crossings = []
        for step in np.eye(3, dtype=int):
            near = level[tuple(slice(size - move) for size, move in zip(level.shape, step, strict=True))]
            far = level[tuple(slice(move, None) for move in step)]
            crossed = (near > 0) != (far > 0)
            crossings.append(np.argwhere(crossed) + np.outer(near[crossed] / (near[crossed] - far[crossed]), step))
        indices = np.vstack(crossings)
        points = mask.grid.points(indices[np.random.default_rng(0).permutation(len(indices))[:most]])
        probes = np.eye(3) * min(mask.grid.spacing)
        slopes = soft.at(points[:, None] - probes) - soft.at(points[:, None] + probes)
        return cls(points, slopes / np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), 1e-9))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(np.hstack([self.points, _FACING_MM * self.normals]))

    def pull(self, vertices: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each vertex is drawn, and how hard.

        Matching both ways lets a lobe that the surface has not reached yet pull it there.
        """
        oriented = np.hstack([vertices, _FACING_MM * normals])
        nearest = self._tree.query(oriented, eps=0.3)[1]
        claimed = KDTree(oriented).query(self._tree.data, eps=0.3)[1]
        drawn = np.concatenate([np.arange(len(vertices)), claimed])
        matches = np.concatenate([nearest, np.arange(len(self.points))])
        strength = np.concatenate([np.ones(len(vertices)), np.full(len(claimed), len(vertices) / len(claimed))])
        gaps = self.points[matches] - vertices[drawn]
        across = np.sum(gaps * self.normals[matches], axis=1, keepdims=True) * self.normals[matches]
        # Within the points' own spacing, a gap along the border is only sampling noise.
        sliding = np.clip(np.linalg.norm(gaps - across, axis=1, keepdims=True) / 4 - 0.75, 0, 1)
        moves = (across + sliding * (gaps - across)) * strength[:, None]
        weights = np.bincount(drawn, strength)
        return vertices + np.stack([np.bincount(drawn, axis) for axis in moves.T], axis=1) / weights[:, None], weights
