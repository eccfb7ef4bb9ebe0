"""The organ's intensities (Eq. 6)."""

from dataclasses import dataclass

import numpy as np

_SMALLEST_DEVIATION_HU = 4.0
_MIDDLE_THIRD = 0.8615
"""Its width in a Gaussian, in standard deviations."""
_CUT_AT_TWO = 0.8796
"""The standard deviation of a unit Gaussian without its tails beyond 2."""


@dataclass(frozen=True)
class Gaussian:
    """A Gaussian of HU."""

    mean: float
    deviation: float

    @classmethod
    def commonest(cls, values: np.ndarray) -> "Gaussian":
        """From the narrowest range that holds a third of the values, which even a huge tumour does not move."""
        if values.size < 3:
            return cls(float(values.mean()) if values.size else 0.0, _SMALLEST_DEVIATION_HU)
        ordered, third = np.sort(values, axis=None), values.size // 3
        low = int((ordered[third:] - ordered[:-third]).argmin())
        deviation = float(ordered[low + third] - ordered[low]) / _MIDDLE_THIRD
        mean = float(ordered[low + third // 2])
        # The more lesion there is, the more that range overstates the spread; the values near the peak do not.
        for _ in range(2):
            peak = ordered[np.abs(ordered - mean) <= 2 * deviation]
            deviation = min(deviation, float(peak.std()) / _CUT_AT_TWO)
        return cls(mean, max(deviation, _SMALLEST_DEVIATION_HU))

    @classmethod
    def of(cls, values: np.ndarray) -> "Gaussian":
        """By EM, with a flat second class that takes the lesions and vessels.

        The Gaussian may not grow wider than it starts, or it would come to hold a large tumour too.
        """
        tissue = start = cls.commonest(values)
        flat, share = 1 / (float(np.ptp(values)) + 6 * tissue.deviation), 0.8
        for _ in range(5):
            healthy = share * tissue.likelihood(values)
            healthy /= healthy + (1 - share) * flat
            share, mean = min(float(healthy.mean()), 0.999), float(np.average(values, weights=healthy))
            deviation = float(np.average(np.square(values - mean), weights=healthy)) ** 0.5
            tissue = cls(mean, min(max(deviation, _SMALLEST_DEVIATION_HU), start.deviation))
        return tissue

    def widened(self, deviation: float) -> "Gaussian":
        """With a further, independent spread."""
        return Gaussian(self.mean, float(np.hypot(self.deviation, deviation)))

    def likeness(self, values: np.ndarray) -> np.ndarray:
        """The likelihood as a share of its peak."""
        return np.exp(-0.5 * np.square((values - self.mean) / self.deviation))

    def likelihood(self, values: np.ndarray) -> np.ndarray:
        return self.likeness(values) / (self.deviation * (2 * np.pi) ** 0.5)
