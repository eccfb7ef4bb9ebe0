"""How alike two images are at a set of points, and how that changes as the points move in one of them."""

from typing import Literal

import numpy as np
from scipy import ndimage

from lrsd.geometry.volume import Volume

Metric = Literal["correlation", "information"]

_BINS = 32
_PATCH_BINS = (24, 12)
"""For the fixed and the moving image. A patch has only a few hundred points to fill them."""
_PATCH_SHARE = 0.8
"""The rest goes to the whole region's information, which knows the organ's tissue where a patch has yet to reach it."""
_PARZEN_BINS = 0.8
_TINY = 1e-9


class Similarity:
    """The similarity of `values` and a `moving` image, as a function of where that image is read.

    With `patches`, a number for each value, mutual information is regional: each patch has its own joint histogram.
    """

    def __init__(self, values: np.ndarray, moving: Volume, metric: Metric, patches: np.ndarray | None = None) -> None:
        rows, columns = (_BINS, _BINS) if patches is None else _PATCH_BINS
        self._array, self._grid = np.pad(_in_bins(moving.array, columns), (0, 1), mode="edge"), moving.grid
        self._measure = (
            _Correlation(_in_bins(values, rows))
            if metric == "correlation"
            else _MutualInformation(_in_bins(values, rows), 0 if patches is None else patches, rows, columns)
        )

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
    def __init__(self, fixed: np.ndarray, patches: np.ndarray | int, rows: int, columns: int) -> None:
        self._shape = (int(np.max(patches)) + 1, rows, columns)
        self._rows = columns * (rows * patches + np.rint(fixed).astype(np.intp))
        self._window = ndimage.gaussian_filter1d(np.eye(columns), _PARZEN_BINS, mode="reflect")

    def __call__(self, moving: np.ndarray) -> tuple[float, np.ndarray]:
        below, size = np.minimum(moving.astype(np.intp), len(self._window) - 2), int(np.prod(self._shape))
        cells = self._rows + below
        # Each point is shared between two neighbouring bins, which makes the histogram differentiable.
        upper = np.bincount(cells, moving - below, size)
        counts = np.bincount(cells, minlength=size) - upper + np.roll(upper, 1)
        joint = (counts.reshape(-1, len(self._window)) @ self._window).reshape(self._shape) / len(moving) + _TINY
        information, by_share = _normalised_information(joint)
        if len(joint) > 1:
            overall, overall_by_share = _normalised_information(joint.sum(axis=0, keepdims=True))
            information += (1 - _PATCH_SHARE) * (overall - information)
            by_share += (1 - _PATCH_SHARE) * (overall_by_share - by_share)
        by_count = by_share.reshape(-1, len(self._window)) @ self._window.T / len(moving)
        return information, np.diff(by_count.ravel()).astype(np.float32)[cells]


def _normalised_information(joint: np.ndarray) -> tuple[float, np.ndarray]:
    """Studholme's (H(F) + H(M)) / H(F, M), each entropy given the patch, of `[patch, F, M]` shares; and its slope."""
    given = joint / joint.sum(axis=(1, 2), keepdims=True)
    of_both, of_fixed, of_moving = (-np.log(given.sum(axis=axis, keepdims=True)) for axis in ((), 2, 1))
    entropy = np.sum(joint * of_both)
    information = float(np.sum(joint * (of_fixed + of_moving)) / entropy)
    return information, (of_moving - information * of_both) / entropy


def _in_bins(values: np.ndarray, count: int) -> np.ndarray:
    values = values.astype(np.float32)
    return (values - values.min()) * np.float32((count - 1) / (np.ptp(values) + _TINY))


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
