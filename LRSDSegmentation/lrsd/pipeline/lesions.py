"""Find lesions: the low-rank image, the logits of lesion and the candidates, once the border is known.

Any earlier, and a misfit of the surface would light up the rim.
"""

from dataclasses import dataclass, replace

import numpy as np

from lrsd.atlas.matching import healthy_image
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.lesions.candidates import Candidate, CandidateRule, find_candidates
from lrsd.pipeline.initialise import atlas_grid
from lrsd.pipeline.refinement import cleaned
from lrsd.pipeline.run import Border, Estimate, Run
from lrsd.predictors.prediction import MAX_LOGIT, Prediction, healthy_level
from lrsd.predictors.predictor import Guides
from lrsd.predictors.stages import LESIONS

_BELOW_SEED = 0.1


@dataclass(frozen=True)
class Lesions:
    healthy: Volume
    """A of Eq. 4, in the scan's own HU."""
    logits: Volume
    candidates: tuple[Candidate, ...]
    organ: Volume
    """The logits of organ, which a lesion predictor may have revised."""


def in_organ(run: Run, border: Border, estimate: Estimate) -> Lesions:
    organ, landmarks = border.solid, estimate.landmarks
    healthy = low_rank_image(run, organ, landmarks)
    given = replace(guides(run, organ, landmarks, healthy), gross_error=estimate.sparse)
    predicted = run.predict(run.model.lesions, given)
    is_revised = border.follows_prediction and run.model.lesions.revises_border
    logits, outline = predicted.lesion, cleaned(predicted.organ, landmarks) if is_revised else organ.organ
    inside = resample(outline, logits.grid, fill=-MAX_LOGIT).array > 0
    if run.model.organ.holds_air:
        logits = _with_solid_tissue(logits, organ.lesion, inside, run.model.candidate_rule)
    as_scanned = _unwindowed(run, organ, healthy)
    candidates = find_candidates(logits, inside, run.subject, as_scanned, run.model.candidate_rule)
    return Lesions(as_scanned, logits.with_array(logits.array.astype(np.float16)), candidates, outline)


def _with_solid_tissue(logits: Volume, cascade: Volume, inside: np.ndarray, rule: CandidateRule) -> Volume:
    """The logits, raised so that a candidate grows over all that the `cascade` took into a lung as a mass.

    The network sees too little to tell a central mass from the mediastinum. They stay too low to seed a candidate.
    """
    support = np.minimum(resample(cascade, logits.grid).array + rule.border_logit, rule.seed_logit - _BELOW_SEED)
    return logits.with_array(np.where(inside, np.maximum(logits.array, support), logits.array))


def low_rank_image(run: Run, organ: Prediction, landmarks: np.ndarray) -> Volume:
    """A of Eq. 4 for the windowed scan: the HU that each voxel would have as healthy organ."""
    image = resample(run.subject.windowed, atlas_grid(organ.points))
    weights = resample(organ.healthy, image.grid, fill=0)
    return healthy_image(run.model.atlas, image, landmarks, level_hu=organ.level_hu, weights=weights)


def guides(run: Run, organ: Prediction, landmarks: np.ndarray, healthy: Volume) -> Guides:
    """What the lesion predictor is given: the organ, its shape, and the scan less the low-rank image."""
    seen = resample(run.subject.windowed, Grid.around(organ.points, LESIONS.at(run.model.resolution).spacing, 10))
    sparse = seen.with_array(smooth(seen, 2.0).array - resample(healthy, seen.grid).array)
    return Guides(organ, landmarks, run.model.shapes.mean, sparse=sparse)


def _unwindowed(run: Run, organ: Prediction, healthy: Volume) -> Volume:
    """The lesion map is of the scan as given, in which a bright organ may lie above the window."""
    clipped = resample(run.subject.scan, healthy.grid).array - resample(run.subject.windowed, healthy.grid).array
    weights = resample(organ.healthy, healthy.grid, fill=0).array
    return healthy.with_array(healthy.array + healthy_level(clipped, weights))
