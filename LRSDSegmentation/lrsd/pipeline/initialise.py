"""Initialise: the first shape and the patient's atlas (Algorithm 3), for an organ that has been located.

`placed` is a first shape that the user has moved, or None.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lrsd.atlas.fitting import PatientAtlas, first_mask, fit_atlas
from lrsd.atlas.model import SPACING_MM
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume
from lrsd.pipeline.fit import MARGIN_MM
from lrsd.pipeline.run import Estimate, Located, Run
from lrsd.predictors.predictor import Subject
from lrsd.shape.outline import Outline
from lrsd.shape.search import OUTLINE_POINTS, first_shape, fit_closest_points, posed_mean
from lrsd.srdm.fitting import fit_srdm, srdm_grid

AtlasImage = Callable[[Subject, Grid], Volume]
"""Gives the image that the atlas is fitted to: `plain` or `Subject.denoised`."""


def plain(subject: Subject, grid: Grid) -> Volume:
    return resample(subject.windowed, grid)


@dataclass(frozen=True)
class ByShapeModel:
    """Fit the shape model's modes to the located organ. The atlas follows that shape."""

    image: AtlasImage

    def __call__(self, run: Run, located: Located, placed: np.ndarray | None) -> Estimate:
        coarse = located.coarse
        landmarks = first_shape(run.model.shapes, coarse.outline, coarse.centre, run.grid) if placed is None else placed
        if run.settings.atlas == "none":
            return Estimate.initial(landmarks, located, None)
        following = replace(run, settings=replace(run.settings, registration="landmarks"))
        return Estimate.initial(landmarks, located, _fit_atlas(following, self.image, landmarks, located))


@dataclass(frozen=True)
class ByAtlas:
    """The 2017 paper's way: register the atlas, and fit the shape to the mask of Eq. 7."""

    image: AtlasImage

    def __call__(self, run: Run, located: Located, placed: np.ndarray | None) -> Estimate:
        if placed is not None:
            return ByShapeModel(self.image)(run, located, placed)
        shapes = run.model.shapes
        atlas = _fit_atlas(run, self.image, posed_mean(shapes, located.coarse.points, run.grid), located)
        outline = Outline.of(first_mask(atlas), OUTLINE_POINTS)
        return Estimate.initial(fit_closest_points(shapes, atlas.landmarks, outline, run.grid), located, atlas)


def by_srdm(run: Run, located: Located, placed: np.ndarray | None) -> Estimate:
    """The 2015 paper's way: a registration that SRDM regularises. Its shape is final."""
    start = run.model.shapes.mean + located.coarse.centre if placed is None else placed
    image = run.subject.denoised(srdm_grid(start, run.grid))
    landmarks = fit_srdm(run.model.srdm, image, start, run.settings)
    return Estimate.initial(landmarks, located, None)


def atlas_grid(points: np.ndarray) -> Grid:
    """The grid on which an atlas meets a scan whose organ spans `points`."""
    return Grid.around(points, SPACING_MM, MARGIN_MM)


def _fit_atlas(run: Run, image: AtlasImage, landmarks: np.ndarray, located: Located) -> PatientAtlas:
    seen = image(run.subject, atlas_grid(landmarks))
    return fit_atlas(run.model.atlas, seen, landmarks, run.settings, level_hu=located.coarse.level_hu)
