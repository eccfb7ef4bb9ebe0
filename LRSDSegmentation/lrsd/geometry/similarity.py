"""How alike two images are at a set of points, and how that changes as the points move in one of them."""

from typing import Literal

import numpy as np
from scipy import ndimage

from lrsd.geometry.volume import Volume

Metric = Literal["correlation", "information"]

_BINS = 32
_PARZEN_WINDOW = ndimage.gaussian_filter1d(np.eye(_BINS), 0.8, mode="reflect")
_TINY = 1e-9


class Similarity:
    """The similarity of `values` and a `moving` image, as a function of where that image is read."""

    def __init__(self, values: np.ndarray, moving: Volume, metric: Metric) -> None:
        self._array, self._grid = np.pad(_in_bins(moving.array), (0, 1), mode="edge"), moving.grid
        self._measure = (_Correlation if metric == "correlation" else _MutualInformation)(_in_bins(values))

    def __call__(self, points: np.ndarray) -> tuple[float, np.ndarray]:
        """The similarity with the moving image read at `[3, n]` points, and its gradient by those points."""
        origin, spacing = (np.array(each, np.float32)[:, None] for each in (self._grid.origin, self._grid.spacing))
        values, slopes = _interpolate(self._array, (points - origin) / spacing)
        similarity, by_value = self._measure(values)
        return similarity, slopes * by_value / spacing


class _Correlation:
    def __init__(self, fixed: np.ndarray) -> None:
        centred = fixed - fixed.mean()
        self._fixed = centred / (np.linalg.norm(centred) + _TINY)

    def __call__(self, moving: np.ndarray) -> tuple[float, np.ndarray]:
        centred = moving - moving.mean(dtype=float)
        length = np.linalg.norm(centred) + _TINY
        correlation = float(self._fixed @ centred / length)
        return correlation, ((self._fixed - correlation / length * centred) / length).astype(np.float32)


class _MutualInformation:
    """Studholme's normalised mutual information, (H(F) + H(M)) / H(F, M), from a smoothed joint histogram."""

    def __init__(self, fixed: np.ndarray) -> None:
        self._rows = _BINS * np.rint(fixed).astype(np.intp)

    def __call__(self, moving: np.ndarray) -> tuple[float, np.ndarray]:
        below = np.minimum(moving.astype(np.intp), _BINS - 2)
        cells = self._rows + below
        # Each sample is shared between two neighbouring bins, which makes the histogram differentiable.
        upper = np.bincount(cells, moving - below, _BINS**2)
        counts = np.bincount(cells, minlength=_BINS**2) - upper + np.roll(upper, 1)
        joint = counts.reshape(_BINS, _BINS) @ _PARZEN_WINDOW / len(moving) + _TINY
        of_fixed, of_moving = joint.sum(axis=1), joint.sum(axis=0)
        entropy = _entropy(joint)
        information = (_entropy(of_fixed) + _entropy(of_moving)) / entropy
        by_count = (information * np.log(joint) - np.log(of_moving)) @ _PARZEN_WINDOW.T / (entropy * len(moving))
        return information, np.diff(by_count.ravel()).astype(np.float32)[cells]


def _entropy(shares: np.ndarray) -> float:
    return float(-np.sum(shares * np.log(shares)))


def _in_bins(values: np.ndarray) -> np.ndarray:
    values = values.astype(np.float32)
    return (values - values.min()) * np.float32((_BINS - 1) / (np.ptp(values) + _TINY))


def _interpolate(padded: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Trilinear values and their slopes at `[(i, j, k), n]` indices, of an array whose last planes are repeated.

    Beyond the array its edge goes on. Both come from one reading of the eight corners, where
    `ndimage.map_coordinates` would need four passes.
    """
    _, rows, columns = padded.shape
    within = np.clip(indices, 0, np.array(padded.shape[::-1], np.float32)[:, None] - 2)
    floor = np.floor(within)
    x, y, z = within - floor
    i, j, k = floor.astype(np.intp)
    first, flat = (k * rows + j) * columns + i, padded.ravel()
    starts = (0, columns, rows * columns, (rows + 1) * columns)
    low, high = (np.stack([flat[start + step :].take(first) for start in starts]) for step in (0, 1))

    def between(pairs: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rise = pairs[1::2] - pairs[::2]
        return pairs[::2] + share * rise, rise

    along_x = high - low
    planes, along_y = between(low + x * along_x, y)
    values, along_z = between(planes, z)
    slopes = np.concatenate([between(between(along_x, y)[0], z)[0], between(along_y, z)[0], along_z])
    return values[0], slopes * (within == indices)
