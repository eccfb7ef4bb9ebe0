"""A training case as the methods see it."""

from dataclasses import dataclass

import numpy as np

from lrsd.geometry.volume import Volume


@dataclass(frozen=True)
class Example:
    name: str
    patient: str
    image: Volume
    """Windowed HU, on a grid along the patient's axes."""
    mask: Volume
    """The share of each voxel that is organ, on the same grid."""
    landmarks: np.ndarray
