"""The sparse lesion map: E of Eq. 4, with a weight on each voxel of the L1 term.

With the low-rank image A known, Eq. 4 leaves `E = shrink(D - A, threshold * weight)`. Any fixed weights keep the
problem convex. They are high on vessels and at the rim, and low where the lesion predictor leans towards lesion.
"""

from dataclasses import dataclass

import numpy as np

from lrsd.atlas.likelihood import Gaussian
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Volume
from lrsd.organs import Organ
from lrsd.solvers.shrinkage import shrink

_DENOISING_MM = 1.2
_VESSEL_MM = 6.0
"""What is thinner than this is taken for a vessel, a duct or a fissure."""
_RIM_MM = 2.5
REACH_MM = 3.2 * _RIM_MM + _VESSEL_MM
"""A voxel's weight depends on nothing that is further away, but for the noise."""
_USUAL_NOISE = 0.7
"""The spread of healthy tissue that the default threshold allows for, as a share of it."""
_LOGITS, _WEIGHTS = (-6.0, -3.0, 0.0, 2.0), (1.0, 0.9, 0.25, 0.06)
_BRIGHT_WEIGHT = 1.8
"""Most of what is bright and too thick for `_VESSEL_MM` is still a vessel."""


def default_threshold_hu(organ: Organ) -> float:
    """12 HU for a liver. A lung gets 104, since its air varies more from place to place."""
    return float(round((0.08 if organ.holds_air else 0.045) * (organ.window[1] - organ.window[0])))


@dataclass(frozen=True, eq=False)
class WeightedResidual:
    """All of Eq. 4 that does not depend on the threshold, so that a slider answers at once."""

    hu: Volume
    """D - A in HU: the denoised CT less the low-rank image."""
    weight: np.ndarray
    noise: float
    """The spread of healthy tissue, as a multiple of the usual one, and at least 1."""

    @classmethod
    def of(
        cls, ct: Volume, mask: Volume, low_rank: Volume, logits: Volume, organ: Organ, noise: float | None = None
    ) -> "WeightedResidual":
        """On the grid of `ct`, which has voxels of about 1.5 mm. `mask` is the organ, and `logits` are of lesion.

        For a part of the organ, give the whole organ's `noise`.
        """
        grid = ct.grid
        residual = ct.with_array(smooth(ct, _DENOISING_MM).array - resample(low_rank, grid).array)
        depth = smooth(resample(mask, grid, fill=0), np.maximum(_RIM_MM, 0.6 * np.array(grid.spacing))).array
        core = np.clip((depth - 0.8) / 0.18, 0, 1)
        counted = residual.array * core
        steps = (_VESSEL_MM / 2 / np.array(grid.spacing[::-1]) + 0.3).astype(int)
        thick = np.maximum(_opened(counted, steps) / _BRIGHT_WEIGHT, _opened(-counted, steps))
        likely = np.interp(resample(logits, grid, fill=_LOGITS[0]).array, _LOGITS, _WEIGHTS).astype(np.float32)
        if noise is None:
            plain = residual.array[::2, ::2, ::2][((core > 0.9) & (likely > _WEIGHTS[1]))[::2, ::2, ::2]]
            noise = max(Gaussian.commonest(plain).deviation / (_USUAL_NOISE * default_threshold_hu(organ)), 1)
        thick /= np.float32(noise)
        contrast = np.abs(residual.array) + np.float32(1e-3)
        # Where a lesion is likely, being thin or at the rim no longer counts against it.
        credited = np.maximum(thick, contrast * np.clip(1 - likely / _WEIGHTS[1], 1e-3, 1))
        return cls(residual, likely * contrast / credited, noise)

    def sparse(self, threshold_hu: float) -> Volume:
        """E in signed HU. Thick, plain tissue is in it once it differs from A by `threshold_hu`."""
        return self.hu.with_array(shrink(self.hu.array, np.float32(threshold_hu) * self.weight))


def _opened(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Grey opening by a box that reaches `steps` voxels each way. Shifted views are far quicker than scipy."""
    for extreme in (np.minimum, np.maximum):
        for axis in np.repeat(range(3), steps):
            before, values = np.moveaxis(values, axis, 0), values.copy()
            after = np.moveaxis(values, axis, 0)
            extreme(after[1:], before[:-1], out=after[1:])
            extreme(after[:-1], before[1:], out=after[:-1])
    return values
