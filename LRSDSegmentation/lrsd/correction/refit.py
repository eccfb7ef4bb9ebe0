"""What one click means for its neighbourhood."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from lrsd.fit import CERTAIN, Fit
from lrsd.imaging.resampling import resample
from lrsd.imaging.volume import Grid, Triple, Volume


def refit(
    organ: Volume, ct: Volume, fit: Fit, point: Triple, earlier: Sequence[Triple], gap: float
) -> tuple[Volume, Volume]:
    """The evidence around `point` before and after the click, which lies `gap` mm from the border of `organ`."""
    width = 8 + gap
    grid = Grid.around(np.array([point]), 2.0, 2.5 * width)
    inside = resample(organ, grid).array > 0.5
    depth = np.where(
        inside, ndimage.distance_transform_edt(inside) - 0.5, 0.5 - ndimage.distance_transform_edt(~inside)
    )
    before = Volume((depth * 2).astype(np.float32), grid)
    weight = np.maximum(np.exp(-0.5 * np.square(grid.points() - point).sum(axis=-1) / width**2) - 0.05, 0) / 0.95
    after = before.array - before.at(np.array(point)) * weight
    return before, Volume(np.clip(after, -CERTAIN, CERTAIN).astype(np.float32), grid)
