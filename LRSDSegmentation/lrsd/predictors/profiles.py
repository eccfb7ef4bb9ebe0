"""The paper's appearance model: normalised gradient profiles along each landmark's normal (section 3.4)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import softmax

from lrsd.atlas.likelihood import Gaussian
from lrsd.geometry.denoising import denoise
from lrsd.geometry.example import Example
from lrsd.geometry.mesh import diffuse, icosphere, normals
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume
from lrsd.organs import Organ
from lrsd.predictors.predictor import Guides, Subject
from lrsd.solvers.statistics import patient_shares

_PYRAMID_MM = (4.5, 2.2, 1.5)
_FINEST = 0.6
"""No level's voxels are under this share of the training scans'."""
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
_COST_OF_A_STEP = 0.02
_POOLING = 1.8
"""Rounds of smoothing over the surface, for each millimetre of a step."""
_TEMPERATURE = 0.1
"""The difference in cost that makes a position e times less likely."""
_TISSUE_WEIGHT = 0.7
_TISSUE_SAMPLES = 3
_COST_OF_FAT = 0.15
_PARTIAL_VOLUME = 0.15
"""Eq. 6 is widened by this share of the window, since a border voxel is part organ and part surroundings."""
_SHRINKAGE = 0.04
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
        """The expected position for each landmark. Unlike the likeliest, it may lie between two samples."""
        offsets = softmax(self.logits, axis=1) @ self.offsets_mm
        return self.landmarks + offsets[:, None] * normals(self.landmarks)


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
        lines = _lines(image, guides.landmarks, self.step_mm, _POSITIONS)
        whitened = (_profiles(lines) - self.means[:, None]) @ self._whitening_by_landmark
        costs = np.log1p(np.square(whitened).sum(axis=2)) - _TISSUE_WEIGHT * _tissue_ends(lines, subject.organ.window)
        costs += _COST_OF_FAT * _fat_within(lines, subject.organ)
        steps = np.arange(-_POSITIONS, _POSITIONS + 1)
        # Neighbours pool their costs, as one profile alone is easily misled.
        costs = diffuse(costs, round(_POOLING * self.step_mm)) + _COST_OF_A_STEP * np.abs(steps)
        return NormalLogits(guides.landmarks, self.step_mm * steps, -costs / _TEMPERATURE)

    @cached_property
    def _whitening_by_landmark(self) -> np.ndarray:
        return self.whitening.astype(np.float32)[_patches()]


def pyramid_mm(resolution: float) -> list[float]:
    """The voxel size at each level, for training scans with voxels of `resolution` mm."""
    return [max(spacing, _FINEST * resolution) for spacing in _PYRAMID_MM]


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
    image = denoise(resample(example.image, grid))
    return _profiles(_lines(image, example.landmarks, _STEP_VOXELS * spacing, 0))[:, 0]


def _lines(image: Volume, landmarks: np.ndarray, step_mm: float, positions: int) -> np.ndarray:
    """The HU along each normal, from the inside out, far enough for a profile at `positions` on either side."""
    reach = _SAMPLES + positions
    along = step_mm * (np.arange(-reach, reach + 2) - 0.5)
    return image.at(landmarks[:, None] + along[:, None] * normals(landmarks)[:, None])


def _profiles(lines: np.ndarray) -> np.ndarray:
    """`[2562, positions, 19]`: the normalised gradient profile about each position."""
    windows = sliding_window_view(np.diff(lines), _LENGTH, axis=1)
    return windows / (np.abs(windows).sum(axis=2, keepdims=True) + _FLAT_HU)


def _tissue_ends(lines: np.ndarray, window: tuple[float, float]) -> np.ndarray:
    """`[2562, positions]`, from -1 to 1: how far the likelihood of Eq. 6 falls across each position.

    A normalised profile cannot tell the organ's own edge from a neighbour's edge of the same form.
    """
    tissue = Gaussian.of(lines[::4, : _SAMPLES + 1]).widened(_PARTIAL_VOLUME * np.ptp(window))
    unused = _SAMPLES + 1 - _TISSUE_SAMPLES
    likeness = sliding_window_view(tissue.likeness(lines[:, unused:-unused]), _TISSUE_SAMPLES, axis=1).mean(axis=2)
    return likeness[:, :-_TISSUE_SAMPLES] - likeness[:, _TISSUE_SAMPLES:]


def _fat_within(lines: np.ndarray, organ: Organ) -> np.ndarray:
    """`[2562, positions]`: how many samples inside each position are far darker than a solid organ or its lesions.

    In even fat all positions match alike, so nothing else would draw a surface back that has strayed there.
    """
    darkest_hu = -np.inf if organ.holds_air else (organ.window[0] + organ.healthy_hu[0]) / 2
    return np.cumsum(lines[:, _SAMPLES : -_SAMPLES - 1] < darkest_hu, axis=1)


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
