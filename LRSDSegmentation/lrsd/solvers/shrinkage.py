"""The proximal operators of the l1 and nuclear norms."""

import numpy as np


def shrink(values: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    """Soft thresholding, Eq. A.8."""
    return values - np.clip(values, -threshold, threshold)


def shrink_singular_values(samples: np.ndarray, threshold: float) -> np.ndarray:
    """Singular value thresholding, Eq. A.6, by way of the small Gram matrix of a few long rows."""
    squares, vectors = np.linalg.eigh((samples @ samples.T).astype(np.float64))
    kept = squares > threshold**2
    vectors = vectors[:, kept]
    filtered = (vectors * (1 - threshold / np.sqrt(squares[kept]))) @ vectors.T
    return filtered.astype(samples.dtype) @ samples
