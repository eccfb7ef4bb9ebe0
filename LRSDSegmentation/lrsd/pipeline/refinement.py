"""The fine finish: from evidence on the working grid to a border on the scan's own voxels."""

import numpy as np

from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Volume
from lrsd.organs import Organ
from lrsd.predictors.prediction import MAX_LOGIT

_SEEN_VOXELS = 0.9
"""The blur, in voxels of the working grid, at which the classifiers have seen the image."""
_FAINT_SHARE = 0.1
"""A contrast under this share of the window is too faint to move the border."""
_ODDS_UNIT = MAX_LOGIT / 2


def border_score(evidence: Volume, scan: Volume, organ: Organ) -> Volume:
    """A float32 score on the grid of `scan`, which may be any crop: positive inside, and smooth across the border.

    This is a guided filter. Near the border, evidence follows intensity with some local slope. The detail that the
    working grid was too coarse to hold is added at that slope, so the border moves only where the scan shows an edge.
    """
    spacing = evidence.grid.spacing[0]
    near = evidence.cropped(evidence.grid.box(scan.grid.corners, 4 * spacing))
    side = near.with_array(np.tanh(near.array / np.float32(_ODDS_UNIT)))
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
    score *= _ODDS_UNIT
    return scan.with_array(score)
