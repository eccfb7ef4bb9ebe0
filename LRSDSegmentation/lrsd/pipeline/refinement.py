"""Refine: from the end of the search to one solid organ, and from its logits to a border on the scan's own voxels."""

from dataclasses import replace

import numpy as np

from lrsd.atlas.likelihood import Gaussian
from lrsd.geometry import mesh
from lrsd.geometry.masks import fill_holes, main_components
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Volume
from lrsd.organs import Organ
from lrsd.pipeline.run import Border, Estimate, Run
from lrsd.predictors.prediction import MAX_LOGIT, Prediction, sigmoid

_SMOOTHING_MM = 1.4
"""Voxels are predicted one by one, which leaves spikes where the logits are near zero."""
_BIAS = 0.25
"""Added to the last logits. In cross-validation the classifiers left out a little more than they took in."""
_MASS_BIAS = 3.0
_SEEN_VOXELS = 0.9
"""The blur, in voxels of the working grid, at which the classifiers have seen the image."""
_FAINT_SHARE = 0.1
"""A contrast under this share of the window is too faint to move the border."""
_PARTIAL_VOLUME = 0.04
"""Eq. 6 is widened by this share of the window."""
_GROWTH = 12.0
"""The logits that a voxel beside the shape gains at most by Eq. 6."""
_NEAR_SHARE = 0.15
"""The gain fades where less of a voxel's neighbourhood than this is in the shape: from about 4 mm outside it."""
_LOGIT_UNIT = MAX_LOGIT / 2


def by_cascade(run: Run, estimate: Estimate) -> Border:
    """The border is the one that the cascade's last stage predicts."""
    predicted = run.predict(run.model.cascade.refinement, run.guides(estimate))
    whole = _with_masses(predicted) if run.model.organ.holds_air else predicted
    return Border(solid(whole, estimate.landmarks), predicted, follows_prediction=True)


def _with_masses(predicted: Prediction) -> Prediction:
    """Where a mass meets the mediastinum or the chest wall there is no edge, and leaving it out is the worse error."""
    gain = np.float32(_MASS_BIAS) * sigmoid(smooth(predicted.lesion, 3.0).array)
    return replace(predicted, organ=predicted.organ.with_array(predicted.organ.array + gain))


def to_shape(run: Run, estimate: Estimate) -> Border:
    """The border is the surface through the landmarks."""
    landmarks, predicted, spacing = estimate.landmarks, estimate.prediction, run.model.cascade.refinement.stage.spacing
    organ = Prediction.of_shape(landmarks, run.grid, spacing, predicted.level_hu, logit=MAX_LOGIT).organ
    drawn = Prediction(cleaned(organ, landmarks), resample(predicted.lesion, organ.grid), predicted.level_hu)
    return Border(drawn, predicted, follows_prediction=False)


def by_likelihood(run: Run, estimate: Estimate) -> Border:
    """The surface through the landmarks, grown by about a millimetre of tissue that Eq. 6 calls organ.

    Triangles cut across edges and curves. Where the surroundings look like the organ too, the shape stands.
    """
    border = to_shape(run, estimate)
    logits = border.solid.organ
    image, inside = resample(run.subject.windowed, logits.grid), logits.array > 0
    if not inside.any():
        return border

    def blurred(values: np.ndarray, sigma_mm: float) -> np.ndarray:
        return smooth(logits.with_array(values), sigma_mm).array

    tissue = Gaussian.of(image.array[inside][::20]).widened(_PARTIAL_VOLUME * np.ptp(run.model.organ.window))
    likeness = tissue.likeness(blurred(image.array, 1.0))
    alike_around = blurred(likeness * ~inside, 6.0) / (blurred(~inside, 6.0) + 1e-3)
    near = np.minimum(blurred(inside, 4.0) / _NEAR_SHARE, 1)
    grown = logits.array + _GROWTH * near * blurred(likeness, 1.5) * np.square(1 - alike_around)
    organ = cleaned(logits.with_array(np.minimum(grown, MAX_LOGIT)), estimate.landmarks)
    return replace(border, solid=replace(border.solid, organ=organ))


def solid(predicted: Prediction, landmarks: np.ndarray) -> Prediction:
    """A classifier's prediction as one smooth organ without holes."""
    logits = smooth(predicted.organ, _SMOOTHING_MM)
    return replace(predicted, organ=cleaned(logits.with_array(logits.array + _BIAS), landmarks))


def cleaned(logits: Volume, landmarks: np.ndarray) -> Volume:
    """The logits, with their sign changed in islands and in holes."""
    mask, shape = logits.with_array(logits.array > 0), mesh.rasterise(landmarks, logits.grid)
    kept = fill_holes(main_components(mask, mask.grid, shape=shape).array)
    return logits.with_array(np.where(kept == mask.array, logits.array, np.where(kept, 2, -2).astype(np.float32)))


def border_score(logits: Volume, scan: Volume, organ: Organ) -> Volume:
    """A float32 score on the grid of `scan`, which may be any crop: positive inside, and smooth across the border.

    This is a guided filter. Near the border, the logits follow intensity with some local slope. The detail that the
    working grid was too coarse to hold is added at that slope, so the border moves only where the scan shows an edge.
    """
    spacing = logits.grid.spacing[0]
    near = logits.cropped(logits.grid.box(scan.grid.corners, 4 * spacing))
    side = near.with_array(np.tanh(near.array / np.float32(_LOGIT_UNIT)))
    seen = smooth(resample(scan, near.grid, window=organ.window), _SEEN_VOXELS * spacing)

    def around(values: np.ndarray) -> np.ndarray:
        return smooth(near.with_array(values), 1.2 * spacing).array

    level = around(seen.array)
    covariance = around(side.array * seen.array) - around(side.array) * level
    variance = around(np.square(seen.array)) - np.square(level)
    slope = covariance / (variance + np.float32(_FAINT_SHARE * np.ptp(organ.window)) ** 2)
    slope *= np.minimum(2.5 * (1 - np.square(side.array)), 1)

    score = resample(seen, scan.grid).array
    np.subtract(np.clip(scan.array, int(organ.window[0]), int(organ.window[1])), score, out=score)
    score *= resample(near.with_array(slope), scan.grid).array
    score += resample(side, scan.grid, fill=-1.0).array
    score *= _LOGIT_UNIT
    return scan.with_array(score)
