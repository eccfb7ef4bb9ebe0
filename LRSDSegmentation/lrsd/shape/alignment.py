"""Pose: what is left out of a shape before it is compared with others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lrsd.geometry.transforms import Affine


@dataclass(frozen=True)
class Pose:
    """A similarity transform."""

    rotation: np.ndarray
    scale: float
    shift: np.ndarray

    def apply(self, points: np.ndarray) -> np.ndarray:
        return self.scale * points @ self.rotation.T + self.shift

    def undo(self, points: np.ndarray) -> np.ndarray:
        return (points - self.shift) @ self.rotation / self.scale


def similarity(source: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> Pose:
    """The pose that brings `source` closest to `target` in weighted least squares; never a reflection."""
    share = np.full(len(source), 1 / len(source)) if weights is None else weights / weights.sum()
    source_centre, target_centre = share @ source, share @ target
    centred = source - source_centre
    left, strengths, right = np.linalg.svd((target - target_centre).T @ (centred * share[:, None]))
    signs = np.array([1, 1, np.sign(np.linalg.det(left @ right))])
    rotation = (left * signs) @ right
    scale = float(strengths @ signs / (share @ np.square(centred).sum(axis=1)))
    return Pose(rotation, scale, target_centre - scale * rotation @ source_centre)


def matching_moments(source: np.ndarray, target: np.ndarray) -> Affine:
    """The map that gives `source` the centre and second moments of `target`, with no more rotation than that takes."""

    def power(matrix: np.ndarray, exponent: float) -> np.ndarray:
        values, vectors = np.linalg.eigh(matrix)
        return (vectors * np.maximum(values, 1e-6) ** exponent) @ vectors.T

    own, wanted = np.cov(source.T), np.cov(target.T)
    stretch = power(own, -0.5) @ power(power(own, 0.5) @ wanted @ power(own, 0.5), 0.5) @ power(own, -0.5)
    return Affine(stretch, target.mean(axis=0) - stretch @ source.mean(axis=0))


def align_shapes(shapes: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shapes in one pose, and their mean: centred, of the usual size, and lying as patients lie."""
    centred = np.array([shape - shape.mean(axis=0) for shape in shapes])
    mean = centred.mean(axis=0)
    size = np.linalg.norm(centred, axis=(1, 2)).mean()
    for _ in range(3):
        mean *= size / np.linalg.norm(mean)
        aligned = np.array([similarity(mean, shape).undo(shape) for shape in centred])
        mean = aligned.mean(axis=0)
    return aligned, mean
