"""What the shape model expects of the surface around a border point."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from lrsd.geometry.volume import Triple

_MODES = 20
_FREE_MM = 3.0
"""The standard deviation of the smooth deformation that is allowed beside the modes."""


class ShapeFit(Protocol):
    """Landmarks with the shape model's modes: a result's `Fit`, or a shape during the search."""

    @property
    def landmarks(self) -> np.ndarray: ...

    @property
    def modes(self) -> np.ndarray: ...


def landmarks_through(fit: ShapeFit, points: Sequence[Triple], reach: float) -> np.ndarray:
    """The likeliest landmarks whose surface meets `points`.

    This is the posterior mean of a Gaussian process whose covariance is that of the model's modes, faded out over
    `reach` mm so that distant parts stay put.
    """
    landmarks, modes = fit.landmarks.astype(float), fit.modes[:_MODES].astype(float)
    for _ in range(2):
        nearest = np.linalg.norm(landmarks - np.array(points)[:, None], axis=-1).argmin(axis=1)
        apart = np.square(fit.landmarks[:, None] - fit.landmarks[nearest]).sum(axis=-1) / reach**2
        covariance = np.einsum("mia,mjb->iajb", modes, modes[:, nearest], optimize=True)
        covariance *= np.exp(-apart / 2)[:, None, :, None]
        covariance += np.einsum("ij,ab->iajb", _FREE_MM**2 * np.exp(-2 * apart), np.eye(3))
        among = covariance[nearest].reshape(3 * len(nearest), -1)
        pull = np.linalg.solve(among + np.eye(len(among)), (points - landmarks[nearest]).ravel())
        landmarks = landmarks + covariance.reshape(len(landmarks), 3, -1) @ pull
    return landmarks
