"""Search: one iteration of Algorithm 4. A predictor gives each landmark a target, and LRSD-SM refines the shape.

`done` is the number of iterations that are over at this `level`.
"""

from dataclasses import replace

import numpy as np

from lrsd.pipeline.check import require_found
from lrsd.pipeline.run import Estimate, Run
from lrsd.shape.search import iterate, outline_targets

_NEAR_MM, _MOST_APPROACHES = 4.0, 6


def by_cascade(run: Run, estimate: Estimate, level: int, done: int) -> Estimate:
    """The targets lie on the border that this level's voxel classifier predicts."""
    if (level, done) == (0, 0):
        estimate = _near_outline(run, estimate)
    # The first level has the furthest to go, so it predicts again from where the shape has got to.
    if done == 0 or (level == 0 and done == run.settings.iterations // 2):
        prediction = run.predict(run.model.cascade.levels[level], run.guides(estimate))
        estimate = replace(estimate, prediction=require_found(prediction, run.model))
    return by_outline(run, estimate, level, done)


def _near_outline(run: Run, estimate: Estimate) -> Estimate:
    """The classifiers trust the shape. One that a hand has put well aside first goes to the organ located there."""
    for _ in range(_MOST_APPROACHES):
        targets = outline_targets(estimate.prediction.outline, estimate.landmarks)
        if np.linalg.norm(targets - estimate.landmarks, axis=1).mean() < _NEAR_MM:
            break
        estimate = _moved(run, estimate, targets, 0)
    return estimate


def by_outline(run: Run, estimate: Estimate, level: int, _done: int) -> Estimate:
    """The targets lie on the border of the latest prediction."""
    return _moved(run, estimate, outline_targets(estimate.prediction.outline, estimate.landmarks), level)


def by_profiles(run: Run, estimate: Estimate, level: int, done: int) -> Estimate:
    """The targets lie where the normalised gradient profiles match best (section 3.4)."""
    return _moved(run, estimate, run.predict(run.model.profiles[level], run.guides(estimate)).targets, level)


def _moved(run: Run, estimate: Estimate, targets: np.ndarray, level: int) -> Estimate:
    shape = iterate(run.model.shapes, estimate.landmarks, targets, level, run.grid, run.settings)
    return replace(estimate, landmarks=shape.landmarks, sparse=shape.sparse)
