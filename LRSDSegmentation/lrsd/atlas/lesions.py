"""Eq. 4 on images: what is lesion, and what the tissue would look like without it."""

import numpy as np

from lrsd.atlas.likelihood import Gaussian
from lrsd.solvers.shrinkage import shrink
from lrsd.solvers.spcp import decompose, default_weights

_DEVIATIONS = 2.0
"""Dense variation reaches this many standard deviations."""


def noise_level(residuals: np.ndarray, label: np.ndarray) -> np.ndarray:
    """For each voxel, the HU by which healthy patients may differ from the atlas.

    Table 3 assumes 1 everywhere. But an organ varies little, and its surroundings vary by more than a lesion does.
    """
    within = _DEVIATIONS * Gaussian.commonest(residuals[..., label > 0.9]).deviation
    beyond = residuals[..., label < 0.5]
    around = max(_DEVIATIONS * float(np.sqrt(np.square(beyond).mean())) if beyond.size else 0.0, within)
    return around + (within - around) * label


def without_lesions(low_rank: np.ndarray, residual: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The low-rank image and the dense detail. Detail fades out under a gross error, which hides it."""
    sparse = shrink(residual, noise)
    return low_rank + (residual - sparse) * np.maximum(1 - np.abs(sparse) / noise, 0)


def correct_images(images: np.ndarray, label: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
    """Lesion-corrected copies of these `rows` of aligned `[n, voxels]` images, by Algorithm 1."""
    centre = np.median(images, axis=0)
    deviations = images - centre
    noise = noise_level(deviations[rows], label)
    deviations /= noise
    low_rank = decompose(deviations, *default_weights(images.shape), tolerance=3e-3).low_rank[rows] * noise + centre
    return without_lesions(low_rank, images[rows] - low_rank, noise)
