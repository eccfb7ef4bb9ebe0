"""The paper's appearance model: normalised gradient profiles along each landmark's normal (section 3.4)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lrsd.geometry.denoising import denoise
from lrsd.geometry.example import Example
from lrsd.geometry.mesh import diffuse, icosphere, normals
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume
from lrsd.predictors.predictor import Guides, Subject
from lrsd.solvers.statistics import patient_shares

_SAMPLES = 9
"""On either side of the landmark: Table 3's k'."""
_POSITIONS = 6
"""Searched on either side: Table 3's n_s."""
_LENGTH = 2 * _SAMPLES + 1
_PATCHES = 162
_STEP_VOXELS = 2 / 3
"""Our pyramid is coarser than the paper's, and profiles of whole voxels would reach into other organs."""
_FLAT_HU = 1.0
"""Added to a profile's total change. More would make even tissue a cheap match, and draw the surface inwards."""
_COST_OF_A_STEP = 0.04
_SHRINKAGE = 0.1
_MARGIN_MM = 50.0


@dataclass(frozen=True)
class NormalLogits:
    """Logits of the border's position along each landmark's normal."""

    landmarks: np.ndarray
    offsets_mm: np.ndarray
    logits: np.ndarray
    """`[landmarks, offsets]`."""

    @property
    def targets(self) -> np.ndarray:
        """The likeliest position for each landmark."""
        return self.landmarks + self.offsets_mm[self.logits.argmax(axis=1), None] * normals(self.landmarks)


@dataclass(frozen=True)
class Profiles:
    """The profiles at one level of the pyramid."""

    step_mm: float
    means: np.ndarray
    """`[2562, 19]`."""
    whitening: np.ndarray
    """`[162, 19, 19]`: turns a profile's difference from the mean into a vector of Mahalanobis length.

    Twenty scans cannot give a covariance of 19 samples, so the landmarks of a patch share one.
    """

    def predict(self, subject: Subject, guides: Guides) -> NormalLogits:
        """How well the denoised scan matches each landmark's profile, at each position along its normal."""
        assert guides.previous is not None and guides.landmarks is not None
        image = subject.denoised(Grid.around(guides.previous.points, self.step_mm / _STEP_VOXELS, _MARGIN_MM))
        candidates = _profiles(image, guides.landmarks, self.step_mm, _POSITIONS)
        whitened = (candidates - self.means[:, None]) @ self.whitening[_patches()].astype(np.float32)
        steps = np.arange(-_POSITIONS, _POSITIONS + 1)
        # Neighbours pool their costs, as one profile alone is easily misled.
        costs = diffuse(np.log1p(np.square(whitened).sum(axis=2)), 5) + _COST_OF_A_STEP * np.abs(steps)
        return NormalLogits(guides.landmarks, self.step_mm * steps, -costs)


def train_profiles(examples: Iterable[Example], spacings: Sequence[float]) -> tuple[Profiles, ...]:
    """One model for each level of the pyramid, whose voxel sizes are `spacings`."""
    patients, profiles = [], []
    for example in examples:
        patients.append(example.patient)
        profiles.append([_of_example(example, spacing) for spacing in spacings])
    shares = patient_shares(patients)
    by_level = zip(spacings, np.swapaxes(profiles, 0, 1), strict=True)
    return tuple(_summary(_STEP_VOXELS * spacing, samples, shares) for spacing, samples in by_level)


def _of_example(example: Example, spacing: float) -> np.ndarray:
    grid = Grid.around(example.landmarks, spacing, _SAMPLES * spacing)
    return _profiles(denoise(resample(example.image, grid)), example.landmarks, _STEP_VOXELS * spacing, 0)[:, 0]


def _profiles(image: Volume, landmarks: np.ndarray, step_mm: float, positions: int) -> np.ndarray:
    """`[2562, 2 positions + 1, 19]`: the normalised profile about each position along each normal."""
    reach = _SAMPLES + positions
    along = step_mm * (np.arange(-reach, reach + 2) - 0.5)
    gradients = np.diff(image.at(landmarks[:, None] + along[:, None] * normals(landmarks)[:, None]))
    windows = sliding_window_view(gradients, _LENGTH, axis=1)
    return windows / (np.abs(windows).sum(axis=2, keepdims=True) + _FLAT_HU)


def _summary(step_mm: float, samples: np.ndarray, shares: np.ndarray) -> Profiles:
    means = diffuse(np.tensordot(shares, samples, 1), 1)
    deviations = (samples - means) * np.sqrt(shares)[:, None, None]
    scatter = diffuse(np.einsum("kna,knb->nab", deviations, deviations).reshape(len(means), -1), 4)
    covariances = np.array([scatter[_patches() == patch].mean(axis=0) for patch in range(_PATCHES)])
    variances, vectors = np.linalg.eigh(covariances.reshape(-1, _LENGTH, _LENGTH))
    variances += _SHRINKAGE * variances.mean(axis=1, keepdims=True) + 1e-6
    whitening = vectors / np.sqrt(variances)[:, None]
    return Profiles(step_mm, means.astype(np.float16), whitening.astype(np.float16))


@cache
def _patches() -> np.ndarray:
    """For each landmark, the nearest of the icosphere's first vertices. The nudge breaks ties alike everywhere."""
    sphere = icosphere()[0]
    return ((sphere + np.array([1, 2.3, 3.7]) * 1e-4) @ sphere[:_PATCHES].T).argmax(axis=1)
