"""How much contrast lies between a voxel and some seeds."""

import numpy as np

_ROUNDS = 2
_FAR = 1e3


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
