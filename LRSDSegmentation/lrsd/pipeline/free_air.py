"""Free air in the pleura, which the classifiers take for lung.

Emphysema is as dark. But it lies among vessels and walls and fades into the lung beside it, while free air lies
around all that has markings, and ends in a step.
"""

import numpy as np
from scipy import ndimage

from lrsd.geometry.masks import components, largest_component
from lrsd.geometry.regions import bounds, volume_ml
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume

_SPACING_MM = 2.5
_AIR_HU = -960.0
"""Halfway between air in the body and the darkest hundredth of a healthy lung."""
_STEP_HU = 25.0
"""How much denser the lung beside a pocket is: halfway between emphysema's 2 HU at most, and free air's 51 at least."""
_BALL_MM = 25.0
"""Air that a ball of this radius cannot reach from outside the lung's markings belongs to the lung."""
_LEAST_ML = 25.0


def free_air(scan: Volume, lung: Volume) -> Volume:
    """The free air within the mask `lung`, on a grid of its own. `scan` is in HU."""
    grid = Grid.around(lung.grid.cropped(bounds(lung.array)).corners, _SPACING_MM, _BALL_MM + 2 * _SPACING_MM)
    inside = resample(lung, grid, fill=0).array > 0.5
    image = smooth(resample(scan, grid, window=(-1100, -700)), 1.2).array
    air, found = inside & (image < _AIR_HU), Volume(np.zeros(grid.shape, bool), grid)
    if volume_ml(found.with_array(air)) < _LEAST_ML:
        return found
    # Without its rim, which is part wall and would enclose the air.
    marked = largest_component(ndimage.binary_erosion(inside, iterations=2) & ~air)
    reach = _BALL_MM / _SPACING_MM
    closed = ndimage.distance_transform_edt(ndimage.distance_transform_edt(~marked) <= reach) > reach
    pockets = components(air & ~closed)
    for number in np.flatnonzero(np.bincount(pockets[pockets > 0]) * grid.voxel_ml >= _LEAST_ML):
        pocket = pockets == number
        beside = closed & ndimage.binary_dilation(pocket, iterations=4) & ~ndimage.binary_dilation(pocket)
        step = np.percentile(image[beside], 25) - np.median(image[pocket]) if beside.any() else np.inf
        if step > _STEP_HU:
            found.array[pocket] = True
    return found
