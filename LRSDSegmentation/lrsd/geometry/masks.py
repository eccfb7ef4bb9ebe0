"""Thresholds and clean-up of boolean arrays."""

import numpy as np
from scipy import ndimage


def largest_component(mask: np.ndarray) -> np.ndarray:
    """The largest part whose voxels touch by faces; an empty mask stays empty."""
    parts, count = ndimage.label(mask)
    return parts > 0 if count < 2 else parts == np.bincount(parts[parts > 0]).argmax()


def fill_holes(mask: np.ndarray) -> np.ndarray:
    """Add all that is cut off from the array's edge. Labelling does this many times faster than a flood fill."""
    background = ndimage.label(np.pad(np.logical_not(mask), 1, constant_values=True))[0]
    return (background != background.flat[0])[(slice(1, -1),) * mask.ndim]


def clean(mask: np.ndarray) -> np.ndarray:
    """Both papers' clean-up: opening, the largest part, closing and no holes. The array's edge wears nothing away."""
    padded = np.pad(mask, 2, mode="edge")
    closed = ndimage.binary_closing(largest_component(ndimage.binary_opening(padded)))
    return fill_holes(closed[(slice(2, -2),) * mask.ndim])


def otsu(values: np.ndarray) -> float:
    """The threshold that leaves the most variance between the values above it and the rest."""
    counts, edges = np.histogram(values, 256)
    sums = np.cumsum(counts * (edges[:-1] + edges[1:]) / 2)
    below = np.cumsum(counts, dtype=float)
    between = np.square(sums[-1] * below - sums * below[-1]) / np.maximum(below * (below[-1] - below), 1)
    # An empty stretch of the histogram is a tie, and its middle is the safest cut.
    return float(edges[1:][between >= between.max() * (1 - 1e-12)].mean())
