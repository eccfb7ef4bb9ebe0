"""Cheapest paths through a volume."""

from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

_ROUNDS = 2
_FAR = 1e3


def cheapest_path(cost: np.ndarray, start: tuple[int, ...], goal: np.ndarray) -> np.ndarray:
    """`[n, 3]` voxels from `start` to the `goal`, where a step costs its length times `cost` at its end."""
    # A rim that costs too much to enter spares the checks at the array's sides.
    tolls, arrived = np.pad(cost, 1, constant_values=np.inf), np.pad(goal, 1).ravel()
    steps = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)])
    strides = np.array([tolls[0].size, tolls.shape[2], 1])
    leaving = np.isfinite(tolls).ravel() & ~arrived
    ends = (np.flatnonzero(leaving)[:, None] + steps @ strides).astype(np.int32)
    firsts = np.append(0, np.cumsum(leaving * len(steps))).astype(np.int32)
    weights = tolls.take(ends) * np.linalg.norm(steps, axis=1)
    graph = sparse.csr_array((weights.ravel(), ends.ravel(), firsts), (tolls.size,) * 2)
    total, before = dijkstra(graph, indices=np.add(start, 1) @ strides, return_predecessors=True)
    path = [np.flatnonzero(arrived)[total[arrived].argmin()]]
    while before[path[-1]] >= 0:
        path.append(before[path[-1]])
    return np.transpose(np.unravel_index(path[::-1], tolls.shape)) - 1


class Paths:
    """Cheapest paths along a grid's axes, where a step costs the change in `image` beyond `noise`, plus `stride`."""

    def __init__(self, image: np.ndarray, noise: float, stride: float) -> None:
        self._tolls = []
        for axis in range(3):
            turned = np.moveaxis(image, axis, 0)
            self._tolls.append(np.ascontiguousarray(np.maximum(np.abs(np.diff(turned, axis=0)) - noise, 0) + stride))

    def cost_from(self, seeds: np.ndarray) -> np.ndarray:
        """By sweeps to and fro, which find every path that has no more than five bends."""
        cost = np.where(seeds, np.float32(0), np.float32(_FAR))
        for axis in [0, 1, 2] * _ROUNDS:
            planes, tolls = np.ascontiguousarray(np.moveaxis(cost, axis, 0)), self._tolls[axis]
            for n, toll in enumerate(tolls):
                np.minimum(planes[n + 1], planes[n] + toll, out=planes[n + 1])
            for n in reversed(range(len(tolls))):
                np.minimum(planes[n], planes[n + 1] + tolls[n], out=planes[n])
            cost = np.moveaxis(planes, 0, axis)
        return np.ascontiguousarray(cost)
