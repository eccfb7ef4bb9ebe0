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


@dataclass(frozen=True)
class LevelProfiles:
    step_mm: float
    means: np.ndarray
    """`[2562, 19]`."""
    whitening: np.ndarray
    """`[162, 19, 19]`: turns a profile's difference from the mean into a vector of Mahalanobis length.

    Twenty scans cannot give a covariance of 19 samples, so the landmarks of a patch share one.
    """


@dataclass(frozen=True)
class Profiles:
    levels: tuple[LevelProfiles, ...]


def train_profiles(examples: Iterable[Example], spacings: Sequence[float]) -> Profiles:
    """One model for each level of the pyramid, whose voxel sizes are `spacings`."""
    patients, profiles = [], []
    for example in examples:
        patients.append(example.patient)
        profiles.append([_of_example(example, spacing) for spacing in spacings])
    shares = patient_shares(patients)
    by_level = zip(spacings, np.swapaxes(profiles, 0, 1), strict=True)
    return Profiles(tuple(_summary(_STEP_VOXELS * spacing, samples, shares) for spacing, samples in by_level))


def profile_targets(profiles: Profiles, image: Volume, landmarks: np.ndarray, level: int) -> np.ndarray:
    """For each landmark, the place along its normal where the denoised `image` best matches its profile."""
    model = profiles.levels[level]
    candidates = _profiles(image, landmarks, model.step_mm, _POSITIONS)
    costs = np.square((candidates - model.means[:, None]) @ model.whitening[_patches()].astype(np.float32)).sum(axis=2)
    # Neighbours pool their evidence, as one profile alone is easily misled.
    steps = np.arange(-_POSITIONS, _POSITIONS + 1)
    best = (diffuse(np.log1p(costs), 5) + _COST_OF_A_STEP * np.abs(steps)).argmin(axis=1)
    return landmarks + model.step_mm * steps[best, None] * normals(landmarks)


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


def _summary(step_mm: float, samples: np.ndarray, shares: np.ndarray) -> LevelProfiles:
    means = diffuse(np.tensordot(shares, samples, 1), 1)
    deviations = (samples - means) * np.sqrt(shares)[:, None, None]
    scatter = diffuse(np.einsum("kna,knb->nab", deviations, deviations).reshape(len(means), -1), 4)
    covariances = np.array([scatter[_patches() == patch].mean(axis=0) for patch in range(_PATCHES)])
    variances, vectors = np.linalg.eigh(covariances.reshape(-1, _LENGTH, _LENGTH))
    variances += _SHRINKAGE * variances.mean(axis=1, keepdims=True) + 1e-6
    whitening = vectors / np.sqrt(variances)[:, None]
    return LevelProfiles(step_mm, means.astype(np.float16), whitening.astype(np.float16))


@cache
def _patches() -> np.ndarray:
    """For each landmark, the nearest of the icosphere's first vertices. The nudge settles ties alike everywhere."""
    sphere = icosphere()[0]
    return ((sphere + np.array([1, 2.3, 3.7]) * 1e-4) @ sphere[:_PATCHES].T).argmax(axis=1)
