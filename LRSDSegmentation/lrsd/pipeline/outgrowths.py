"""Masses that reach beyond the border: the organ takes in those that are plainly its own, and the verdict names all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lrsd.geometry.masks import fill_holes
from lrsd.geometry.regions import covering
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Volume
from lrsd.lesions.candidates import Candidate
from lrsd.pipeline.check import Checked
from lrsd.pipeline.run import Run
from lrsd.predictors.prediction import MAX_LOGIT

_OWN_SHARE = 0.4
"""A mass with less of itself in the organ may well be a neighbour's, so the user decides."""
_LARGE_ML = 10.0


def as_found(_run: Run, organ: Volume, _candidates: Sequence[Candidate]) -> Volume:
    return organ


def with_own_masses(run: Run, organ: Volume, candidates: Sequence[Candidate]) -> Volume:
    """The logits of organ, raised in the sure candidates that lie largely within it."""
    rule = run.model.candidate_rule
    sure = (each for each in candidates if each.confidence > rule.trusted_confidence)
    # A candidate's outline is generous. Where it passes the border by a rind alone, only what is likely counts.
    own = [
        each.score.with_array(each.score.array + np.float32(0 if each.beyond_border else rule.border_logit))
        for each in sure
        if _OWN_SHARE <= _inside(each, organ).mean() < 1
    ]
    if not own:
        return organ
    grown = resample(organ, covering(organ.grid, [score.grid for score in own]))
    for score in own:
        near = grown.cropped(grown.grid.box(score.grid.corners, 0))
        np.maximum(near.array, resample(score, near.grid, fill=-MAX_LOGIT).array, out=near.array)
    grown.array[fill_holes(grown.array > 0) & (grown.array <= 0)] = 2
    return grown


def warned(
    run: Run, checked: Checked, organ: Volume, candidates: Sequence[Candidate], landmarks: np.ndarray
) -> Checked:
    """A large mass beyond the search's border makes a result doubtful, and the surface there uncertain."""
    beyond = (each for each in candidates if each.beyond_border)
    large = [each.score for each in beyond if np.sum(~_inside(each, organ)) * each.score.grid.voxel_ml >= _LARGE_ML]
    if not large:
        return checked
    name = run.model.organ.title.lower()
    reason = f"A mass seems to bulge or hang from the {name}. Check that candidate, and the border around it."
    verdict = replace(checked.verdict, level="doubtful", reasons=(*checked.verdict.reasons, reason))
    near = np.any([score.grid.contains(landmarks) & (score.at(landmarks) > -MAX_LOGIT / 2) for score in large], axis=0)
    return Checked(verdict, np.maximum(checked.uncertainty, near))


def _inside(candidate: Candidate, organ: Volume) -> np.ndarray:
    """For each of a candidate's voxels, whether it is in the organ."""
    return resample(organ, candidate.score.grid, fill=-MAX_LOGIT).array[candidate.score.array > 0] > 0
