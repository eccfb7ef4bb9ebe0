"""Locate: find the organ in the whole scan, with the first two stages of the cascade."""

from dataclasses import replace

import numpy as np

from lrsd.geometry.masks import components
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Triple, Volume
from lrsd.pipeline.check import require_found
from lrsd.pipeline.run import Located, Run
from lrsd.predictors.prediction import MAX_LOGIT, Prediction, healthy_level
from lrsd.predictors.predictor import Guides

_PLACED_WITHIN_MM, _PLACED_PASSES = 15.0, 4
_CLICK_SURE_MM = 18.0
_CLICK_REACH_MM = 130.0


def in_scan(run: Run, inside: Triple | None = None) -> Located:
    """`inside` is a point that the user has put in the organ."""
    return around(run, roughly(run, inside))


def roughly(run: Run, inside: Triple | None = None) -> Prediction:
    """The first stage alone."""
    rough = run.predict(run.model.cascade.locate, Guides())
    if inside is not None:
        rough = _with_own_level(run, _near_click(rough, inside))
    return require_found(rough, run.model)


def around(run: Run, rough: Prediction) -> Located:
    """The second stage, about the border that the first predicted."""
    return Located(rough, require_found(run.predict(run.model.cascade.coarse, Guides(rough)), run.model))


def at_shape(run: Run, landmarks: np.ndarray) -> Located:
    """Locate the organ around a shape that the user has placed."""
    placed = Prediction.of_shape(landmarks, run.grid, run.model.cascade.coarse.stage.spacing, 0.0, logit=MAX_LOGIT)
    # The stage would trust a sharp guide, and a hand is not that exact. So it starts from a vague one.
    share = np.clip(smooth(placed.probability, _PLACED_WITHIN_MM).array, 1e-3, 0.85)
    coarse = replace(_with_own_level(run, placed), organ=placed.organ.with_array(np.log(share / (1 - share))))
    for _ in range(_PLACED_PASSES):
        coarse = around(run, coarse).coarse
    return Located(coarse, coarse)


def _near_click(prediction: Prediction, point: Triple) -> Prediction:
    """The prediction with organ at `point`, and none in any other component."""
    grid = prediction.organ.grid
    distance = np.linalg.norm(grid.points() - point, axis=-1).astype(np.float32)
    logits = np.maximum(prediction.organ.array, 3 * (_CLICK_SURE_MM + grid.spacing[0] - distance) / _CLICK_SURE_MM)
    parts = components(logits > 0)
    elsewhere = (parts > 0) & (parts != parts.flat[distance.argmin()])
    logits = np.where(elsewhere | ((distance > _CLICK_REACH_MM) & (parts == 0)), -MAX_LOGIT, logits)
    return replace(prediction, organ=Volume(logits, grid))


def _with_own_level(run: Run, prediction: Prediction) -> Prediction:
    """A prediction that the user has moved, with the level of the tissue that is there."""
    image = resample(run.subject.windowed, prediction.organ.grid)
    return replace(prediction, level_hu=healthy_level(image.array, prediction.healthy.array))
