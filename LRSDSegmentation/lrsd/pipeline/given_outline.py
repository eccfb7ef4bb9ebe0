"""The parts that stand in for the cascade when the user gives the organ's outline.

The shape model is fitted to that outline, so that the landmarks correspond to those of any other result.
"""

from dataclasses import dataclass, replace

import numpy as np

from lrsd.geometry import mesh
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.pipeline import search
from lrsd.pipeline.check import Checked, Findings, orientation_reasons
from lrsd.pipeline.fit import Verdict
from lrsd.pipeline.methods import Parts
from lrsd.pipeline.run import Border, Estimate, Located, Run
from lrsd.predictors.prediction import MAX_LOGIT, Prediction, healthy_level
from lrsd.shape.search import first_shape

_USUAL_DIFFERENCE = 0.35
"""The locating stages see a blurred image, so they differ this much from a right outline beside it."""


def parts_for(organ: Volume, lesions: Volume) -> Parts:
    """Both are boolean, and `organ` holds its lesions."""
    return Parts(initialise=_FromMask(organ, lesions), search=search.by_outline, refine=_as_given, check=_check)


@dataclass(frozen=True)
class _FromMask:
    organ: Volume
    lesions: Volume

    def __call__(self, run: Run, located: Located, _placed: np.ndarray | None) -> Estimate:
        given = self._prediction(run, located.coarse)
        landmarks = first_shape(run.model.shapes, given.outline, given.centre, run.grid)
        return replace(Estimate.initial(landmarks, located, None), prediction=given)

    def _prediction(self, run: Run, coarse: Prediction) -> Prediction:
        spacing = run.model.cascade.refinement.stage.spacing
        corners, scan = self.organ.grid.corners * run.scale, run.grid.corners
        reach = np.array([corners.min(axis=0) - 4 * spacing, corners.max(axis=0) + 4 * spacing])
        grid = Grid.around(np.clip(reach, scan.min(axis=0), scan.max(axis=0)), spacing)

        def logits(region: Volume) -> np.ndarray:
            share = smooth(resample(region.scaled(run.scale), grid, fill=0.0), 0.8 * spacing).array
            return np.float32(MAX_LOGIT) * (2 * share - 1)

        # The mask may leave its lesions unlabelled, and they must not count as healthy tissue.
        lesion = np.maximum(logits(self.lesions), resample(coarse.lesion, grid, fill=-MAX_LOGIT).array)
        given = Prediction(Volume(logits(self.organ), grid), Volume(lesion, grid), coarse.level_hu)
        return replace(given, level_hu=healthy_level(resample(run.subject.windowed, grid).array, given.healthy.array))


def _as_given(_run: Run, estimate: Estimate) -> Border:
    return Border(estimate.prediction, estimate.located.coarse, follows_prediction=False)


def _check(run: Run, estimate: Estimate, border: Border) -> Checked:
    """The border is uncertain where the organ was located otherwise."""
    findings, given = Findings(run, estimate, border), border.solid.probability
    located = resample(border.predicted.without_islands, given.grid, fill=0.0)
    difference = smooth(given.with_array(np.abs(given.array - located.array)), 5.0).at(estimate.landmarks)
    uncertainty = np.clip(mesh.diffuse(difference / _USUAL_DIFFERENCE - 0.7, 1), 0, 1).astype(np.float32)
    reasons = tuple(orientation_reasons(findings))
    return Checked(Verdict("doubtful" if reasons else "good", reasons, findings.incomplete), uncertainty)
