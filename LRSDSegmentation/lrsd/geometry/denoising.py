"""Perona and Malik's anisotropic diffusion (section 4.3)."""

import numpy as np

from lrsd.geometry.volume import Volume

_TIME_STEP = 1 / 8
"""Stable in three dimensions up to 1/6."""


def denoise(image: Volume, iterations: int = 4) -> Volume:
    """Smooth noise and keep edges, on an isotropic grid. An edge is a step well above the image's usual one."""
    array = image.array.astype(np.float32)
    usual = float(np.diff(array).std()) if array.shape[-1] > 1 else 0.0
    for _ in range(iterations if usual else 0):
        change = np.zeros_like(array)
        for axis in range(3):
            along, gain = np.moveaxis(array, axis, 0), np.moveaxis(change, axis, 0)
            flow = along[1:] - along[:-1]
            flow *= np.exp(-np.square(flow / usual))
            gain[:-1] += flow
            gain[1:] -= flow
        array += _TIME_STEP * change
    return image.with_array(array)
