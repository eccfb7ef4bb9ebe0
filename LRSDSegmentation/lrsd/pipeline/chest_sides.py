"""Whether a chest is mirrored, by anatomy that has a side.

The orientation classifier averages over a whole chest, nearly all of which is symmetric. Its logit for left and right
is therefore so faint that one large tumour turns it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lrsd.geometry.volume import Volume

Range = tuple[float, float]


@dataclass(frozen=True)
class _Sign:
    """A box that is denser on one side of the spine than on the other. Its ranges are shares of the lung's extent."""

    outward: Range
    """From the spine."""
    backward: Range
    upward: Range
    window: Range
    usual_hu: float
    """By how much the left side is denser in the usual chest."""


_HEART = _Sign((0.2, 0.55), (0.08, 0.45), (0.2, 0.48), (-700.0, -100.0), 250.0)
_AORTA = _Sign((0.08, 0.3), (0.5, 0.72), (0.2, 0.78), (-700.0, -100.0), 150.0)
_LIVER = _Sign((0.5, 0.88), (0.15, 0.6), (-0.18, 0.02), (-100.0, 40.0), -45.0)
_SPINE = ((0.62, 0.85), (0.2, 0.8))
"""Backward and upward."""
_BONE_HU = (100.0, 300.0)
_STEP_MM = 4.0
_SAMPLES = 12


def side_signs(scan: Volume, lung: np.ndarray) -> np.ndarray:
    """For the heart, the aorta and the liver: -1 on the usual side, up to 1 on the other, and 0 beyond the scan.

    `lung` is points that span one lung.
    """
    low, extent = lung.min(axis=0), np.ptp(lung, axis=0)

    def box(xs: np.ndarray, backward: Range, upward: Range) -> np.ndarray:
        ys, zs = (low[n] + extent[n] * np.linspace(*span, _SAMPLES) for n, span in ((1, backward), (2, upward)))
        return np.stack(np.meshgrid(xs, ys, zs, indexing="ij"), axis=-1)

    across = np.arange(low[0] - extent[0] / 2, low[0] + 1.5 * extent[0], _STEP_MM)
    strip = box(across, *_SPINE)
    bone = np.mean(np.interp(scan.at(strip), _BONE_HU, (0, 1)) * scan.grid.contains(strip), axis=(1, 2))
    spine = across[ndimage.gaussian_filter1d(bone, 14 / _STEP_MM).argmax()]
    half_width = np.abs(lung[:, 0] - spine).max()

    def measured(sign: _Sign) -> float:
        outward = half_width * np.linspace(*sign.outward, _SAMPLES)
        left, right = (box(spine + side * outward, sign.backward, sign.upward) for side in (1, -1))
        denser = np.clip(scan.at(left), *sign.window) - np.clip(scan.at(right), *sign.window)
        return -float(np.mean(denser * scan.grid.contains(left) * scan.grid.contains(right))) / sign.usual_hu

    return np.clip([measured(sign) for sign in (_HEART, _AORTA, _LIVER)], -1, 1)
