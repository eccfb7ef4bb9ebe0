"""Logits of organ and of lesion for each voxel, and what the pipeline reads from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrsd.geometry import mesh
from lrsd.geometry.masks import largest_component
from lrsd.geometry.resampling import smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.shape.outline import Outline
from lrsd.shape.search import OUTLINE_POINTS

MAX_LOGIT = 8.0
"""Logits are clipped here."""


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """By way of tanh, which numpy computes several times faster than scipy does expit."""
    probability = np.tanh(logits / 2)
    probability += 1
    probability /= 2
    return probability


@dataclass(frozen=True)
class Prediction:
    organ: Volume
    """Logits of organ, lesions included. The grid ends where the scan does."""
    lesion: Volume
    """Logits of lesion, on the same grid."""
    level_hu: float
    """The level of the organ's healthy tissue in this scan."""

    @classmethod
    def of_shape(
        cls, landmarks: np.ndarray, scan: Grid, spacing: float, level_hu: float, *, logit: float
    ) -> "Prediction":
        """The prediction that the organ has this shape, with `logit` inside it."""
        low, high = scan.corners.min(axis=0), scan.corners.max(axis=0)
        reach = np.array([landmarks.min(axis=0) - 4 * spacing, landmarks.max(axis=0) + 4 * spacing])
        share = smooth(mesh.rasterise(landmarks, Grid.around(np.clip(reach, low, high), spacing)), 0.8 * spacing)
        organ = np.interp(share.array, (0, 0.5, 1), (-MAX_LOGIT, 0, logit)).astype(np.float32)
        return cls(share.with_array(organ), share.with_array(np.full_like(organ, -MAX_LOGIT / 2)), level_hu)

    @cached_property
    def probability(self) -> Volume:
        """Of organ."""
        return self.organ.with_array(sigmoid(self.organ.array))

    @cached_property
    def _likely_and_largest(self) -> tuple[np.ndarray, np.ndarray]:
        """Where organ is likely, and the largest component of that."""
        likely = self.organ.array >= min(0.0, self.organ.array.max() - 1)
        return likely, largest_component(likely)

    @cached_property
    def without_islands(self) -> Volume:
        """The probability of organ, set to zero in all likely components but the largest."""
        likely, largest = self._likely_and_largest
        return self.organ.with_array(self.probability.array * (largest == likely))

    @cached_property
    def points(self) -> np.ndarray:
        """Points spread through the largest component."""
        inside = np.flatnonzero(self._likely_and_largest[1])
        indices = np.unravel_index(inside[:: 1 + len(inside) // 20_000], self.organ.grid.shape)
        return self.organ.grid.points(np.stack(indices, axis=1))

    @cached_property
    def centre(self) -> np.ndarray:
        return self.points.mean(axis=0)

    @cached_property
    def volume_ml(self) -> float:
        """Of the largest component."""
        return float(np.sum(self.without_islands.array > 0.5)) * self.organ.grid.voxel_ml

    @cached_property
    def healthy(self) -> Volume:
        """The probability of healthy organ."""
        return self.organ.with_array(self.without_islands.array * sigmoid(-self.lesion.array))

    @cached_property
    def outline(self) -> Outline:
        return Outline.of(self.without_islands, OUTLINE_POINTS)


def healthy_level(image: np.ndarray, healthy: np.ndarray) -> float:
    """The median of `image` where the probability `healthy` is highest."""
    surest = healthy >= 0.8 * healthy.max()
    return float(np.median(image[surest]))
