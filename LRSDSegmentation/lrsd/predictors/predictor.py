"""The predictor seam: an image and its guides give logits."""

from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import numpy as np

from lrsd.geometry.denoising import denoise
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume
from lrsd.organs import Organ
from lrsd.predictors.prediction import Prediction

Logits_co = TypeVar("Logits_co", covariant=True)


@dataclass(frozen=True, eq=False)
class Subject:
    """The images of one scan that a predictor may read."""

    organ: Organ
    scan: Volume
    """HU on the scan's own voxels."""
    windowed: Volume
    """Clipped to the organ's window, and no finer than the model's training scans."""
    _denoised: dict[Grid, Volume] = field(default_factory=dict, init=False, repr=False)

    def denoised(self, grid: Grid) -> Volume:
        """The windowed scan on `grid`, after the anisotropic diffusion of section 4.3."""
        if grid not in self._denoised:
            self._denoised[grid] = denoise(resample(self.windowed, grid))
        return self._denoised[grid]


@dataclass(frozen=True)
class Guides:
    """What the pipeline knows so far. The first stage has no guides, and the second only `previous`."""

    previous: Prediction | None = None
    landmarks: np.ndarray | None = None
    """The current shape."""
    mean_shape: np.ndarray | None = None
    """The same landmarks in the shape model's mean."""
    prior: Volume | None = None
    """The patient's probabilistic atlas, Eq. 5."""
    sparse: Volume | None = None
    """E of Eq. 4 in HU: how far each voxel is from the low-rank image."""
    gross_error: np.ndarray | None = None
    """E of LRSD-SM: the millimetres that the shape prior last took out at each landmark."""


class Predictor(Protocol[Logits_co]):
    """A trained part of a model. Most give a `Prediction`, which has logits for voxels."""

    def predict(self, subject: Subject, guides: Guides) -> Logits_co: ...
