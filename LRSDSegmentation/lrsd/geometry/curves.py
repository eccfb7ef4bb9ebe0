"""Curves that a user has drawn, and the planes that they lie in."""

import numpy as np


def densified(curve: np.ndarray, step: float) -> np.ndarray:
    """Evenly spaced points along a polyline, at most `step` apart."""
    way = np.append(0, np.cumsum(np.linalg.norm(np.diff(curve, axis=0), axis=1)))
    stops = np.linspace(0, way[-1], int(way[-1] / step) + 2)
    return np.column_stack([np.interp(stops, way, coordinate) for coordinate in curve.T])


def best_normal(points: np.ndarray) -> np.ndarray:
    """That of the plane which lies nearest to the points."""
    centred = points - points.mean(axis=0)
    return np.linalg.eigh(centred.T @ centred)[1][:, 0]


def frame_of(normal: np.ndarray) -> np.ndarray:
    """Three orthonormal rows, of which the last is the unit `normal`."""
    first = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    first /= np.linalg.norm(first)
    return np.array([first, np.cross(normal, first), normal])


def filled_loop(loop: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels that a closed polygon winds around. Its corners are `(row, column)` within the array."""
    start, end = loop, np.roll(loop, -1, axis=0)
    rows = np.arange(shape[0])[:, None]
    row, side = np.nonzero((start[:, 0] <= rows) != (end[:, 0] <= rows))
    rise, run = (end - start)[side].T
    column = np.ceil(start[side, 1] + (row - start[side, 0]) * run / rise).astype(int)
    crossings = np.zeros(shape, np.int32)
    np.add.at(crossings, (row, column), np.sign(rise).astype(int))
    return np.cumsum(crossings, axis=1) != 0
