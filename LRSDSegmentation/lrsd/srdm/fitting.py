"""Segmentation by a regularised registration of the atlas (section 3.2 of the SRDM paper)."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from lrsd.atlas.model import surroundings
from lrsd.geometry.optimisation import Samples, fit_spline
from lrsd.geometry.registration import BLUR, SAMPLES_PER_CELL
from lrsd.geometry.resampling import smooth
from lrsd.geometry.similarity import Similarity
from lrsd.geometry.transforms import Affine, Spline, carry_back
from lrsd.geometry.volume import Grid, Volume
from lrsd.settings import Settings
from lrsd.srdm.controls import Controls
from lrsd.srdm.model import DeformationModel
from lrsd.srdm.priors import PRIORS, Prior

_VOXEL_MM = 2.0
_MARGIN_MM = 60.0
"""Around the mean shape, for a long lobe and what surrounds it."""
_REACH_MM = 20.0
"""How far from the organ's border the images are compared, at most. A finer lattice looks as far as its spacing."""
_SAMPLES = 40_000
_ITERATIONS = 10
_PATCHES = 162
"""An icosphere's first vertices are those of its coarser subdivisions, so these are spread evenly."""
_EMPHASIS = 1.5
"""The atlas's organ gains this much of its contrast again, so that no neighbour shares its bins."""


@dataclass(frozen=True)
class Round:
    """One free-form registration, Eq. 1, from where the last one ended."""

    spacing: float
    """Millimetres between control points."""
    stiffness: float
    regional: bool = False
    """Whether the images are compared in patches along the border. That is more exact, but sees less far."""
    regularised: bool = True
    """Whether a prior acts first. The first round has nothing to regularise, and the last keeps the detail found."""


ROUNDS = (
    Round(80.0, 8.0, regularised=False),
    Round(80.0, 2.0),
    *[Round(40.0, 2.0)] * 2,
    Round(40.0, 2.0, regional=True),
    *[Round(20.0, 1.0, regional=True)] * 2,
    Round(10.0, 1.0, regional=True, regularised=False),
)


def srdm_grid(landmarks: np.ndarray, scan: Grid) -> Grid:
    """The grid on which the atlas meets a scan whose organ is about at `landmarks`. It ends where the scan does."""
    reach = np.array([landmarks.min(axis=0) - _MARGIN_MM, landmarks.max(axis=0) + _MARGIN_MM])
    return Grid.around(np.clip(reach, scan.corners.min(axis=0), scan.corners.max(axis=0)), _VOXEL_MM)


def fit_srdm(model: DeformationModel, image: Volume, landmarks: np.ndarray, settings: Settings) -> np.ndarray:
    """The atlas's landmarks, carried to a windowed image in which they start at `landmarks`."""
    registration, (between, last) = AtlasRegistration(model), PRIORS[settings.deformation_prior]
    for plan in ROUNDS:
        landmarks = registration.improved(image, landmarks, plan, between if plan.regularised else None)
    return landmarks if last is None else registration.regularised(landmarks, last)


class AtlasRegistration:
    """The steps of registering a model's atlas to a scan. A deformation is known by where it takes the landmarks."""

    def __init__(self, model: DeformationModel) -> None:
        self._landmarks, self._repository = model.landmarks, model.deformations()
        self._controls, self._patches = Controls(model.landmarks), KDTree(model.landmarks[:_PATCHES])
        image, self._label = model.atlas.volumes(model.grid, 0)
        around = surroundings(self._label, _REACH_MM) * (1 - self._label.array)
        contrast = model.level_hu - np.average(image.array, weights=around)
        self._template = model.atlas.volumes(model.grid, _EMPHASIS * contrast)[0]

    def regularised(self, landmarks: np.ndarray, prior: Prior) -> np.ndarray:
        affine, spline = self._deformation(landmarks, prior)
        return affine.apply(spline.apply(self._landmarks))

    def improved(self, image: Volume, landmarks: np.ndarray, plan: Round, prior: Prior | None) -> np.ndarray:
        """The landmarks after one more round, which starts from their deformation as `prior` regularises it."""
        affine, spline = self._deformation(landmarks, prior)
        samples = Samples.of(self._region(plan), _SAMPLES, plan.spacing / SAMPLES_PER_CELL)
        points = affine.apply((samples.points + samples.moves(spline)).T)
        seen = image.grid.contains(points)
        samples = samples.where(seen)
        patches = self._patches.query(samples.points.T)[1] if plan.regional else None
        # The atlas is what moves: its border is then drawn outwards by organ beyond it, where the scan has no edge.
        template = smooth(self._template, BLUR * plan.spacing)
        similarity = Similarity(image.at(points[seen]), template, "information", patches)
        step = fit_spline(Spline.still(self._landmarks, plan.spacing), samples, similarity, plan.stiffness, _ITERATIONS)
        return affine.apply(spline.apply(carry_back(step.warp(samples.grid), self._landmarks)))

    def _region(self, plan: Round) -> Volume:
        """The organ and its surroundings or, for a regional round, what lies within reach of its border."""
        label, reach = self._label, min(plan.spacing, _REACH_MM)
        region = surroundings(label, reach)
        if plan.regional:
            region &= surroundings(label.with_array(1 - label.array), reach)
        return label.with_array(region)

    def _deformation(self, landmarks: np.ndarray, prior: Prior | None) -> tuple[Affine, Spline]:
        affine, offsets = self._controls.fit(landmarks)
        return affine, self._controls.spline(offsets if prior is None else prior(offsets, self._repository))
