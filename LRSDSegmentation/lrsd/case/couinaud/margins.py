"""What a resection does to a lesion, and how far the cut passes from it."""

from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from lrsd.geometry.volume import Grid, Volume

Fate = Literal["removed", "cut", "stays"]


class Transection:
    """The surface between the resected liver and the rest. The liver's own surface is no part of it."""

    def __init__(self, liver: Volume, resected: Volume) -> None:
        """Both are on one grid."""
        faces = _faces_between(resected.array, liver.array & ~resected.array, liver.grid)
        self._tree = KDTree(faces, leafsize=64, compact_nodes=False) if len(faces) else None

    def margin(self, lesion: Volume, removed: np.ndarray) -> tuple[Fate, float | None]:
        """`removed` marks the voxels of the lesion's grid that lie on the resected side."""
        sides = removed[lesion.array]
        if not sides.any():
            return "stays", None
        if not sides.all():
            return "cut", 0.0
        if self._tree is None:
            return "removed", None
        padded = np.pad(lesion.array, 1)
        surface = _faces_between(padded, ~padded, lesion.grid) - lesion.grid.steps.sum(axis=0)
        # A few points bound the search, which is slow for those far from the cut.
        bound = self._tree.query(surface[:: len(surface) // 50 + 1])[0].min()
        return "removed", float(min(bound, self._tree.query(surface, distance_upper_bound=bound)[0].min()))


def _faces_between(one: np.ndarray, other: np.ndarray, grid: Grid) -> np.ndarray:
    """The middle of each face that a voxel of `one` shares with a voxel of `other`."""
    indices = []
    for axis, step in enumerate(np.eye(3)):
        low, high = ((slice(None),) * axis + (part,) for part in (slice(-1), slice(1, None)))
        shared = (one[low] & other[high]) | (one[high] & other[low])
        indices.append(np.transpose(np.unravel_index(np.flatnonzero(shared), shared.shape)) + step / 2)
    return grid.points(np.vstack(indices))
