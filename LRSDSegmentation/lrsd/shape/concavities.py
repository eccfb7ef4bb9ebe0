"""The concavities that masses leave in a lung's mask when they are left out of it.

In a training label, such a concavity would set a classifier against every real tumour. In a result, it makes the
verdict doubtful.
"""

import numpy as np
from scipy import ndimage

from lrsd.geometry import mesh
from lrsd.geometry.masks import components
from lrsd.geometry.resampling import resample
from lrsd.geometry.transforms import Affine
from lrsd.geometry.volume import Grid, Volume

DENSE_HU = -300.0
_SPACING_MM = 5.0
_BALL_MM = 40.0
"""A concavity is where a ball of this radius cannot reach from outside."""
_USUAL_VOXEL = 0.6
_LEAST_ML = 2.0


def usual_organ(mean_shape: np.ndarray, shapes: np.ndarray) -> Volume:
    """The share of `shapes` that hold each place, once they are stretched onto the mean shape."""
    grid = Grid.around(mean_shape, _SPACING_MM, 20)
    masks = [mesh.rasterise(Affine.between(shape, mean_shape).apply(shape), grid).array for shape in shapes]
    return Volume(np.array(masks, np.float32).mean(axis=0), grid)


def find_concavities(
    scan: Volume, mask: Volume, landmarks: np.ndarray, mean_shape: np.ndarray, usual: Volume, *, least_share: float
) -> Volume:
    """Thick concavities and holes in `mask` that are full of tissue, where `least_share` of patients have organ.

    That share passes over most of the grooves that the aorta, the heart and the hilum make in every lung.
    """
    grid = Grid.around(landmarks, _SPACING_MM, _BALL_MM + 2 * _SPACING_MM)
    organ = resample(mask, grid, fill=0).array > 0.5
    reach = _BALL_MM / _SPACING_MM
    hollow = (ndimage.distance_transform_edt(ndimage.distance_transform_edt(~organ) <= reach) > reach) & ~organ
    share = np.zeros(grid.shape, np.float32)
    share[hollow] = usual.at(Affine.between(landmarks, mean_shape).apply(grid.points(np.argwhere(hollow))))
    dense = resample(scan, grid).array > DENSE_HU
    parts = components(ndimage.binary_opening(dense & (share > _USUAL_VOXEL)))
    sizes = np.bincount(parts.ravel())
    kept = (sizes * grid.voxel_ml >= _LEAST_ML) & (np.bincount(parts.ravel(), share.ravel()) > least_share * sizes)
    kept[0] = False
    return Volume(ndimage.binary_dilation(kept[parts], iterations=2, mask=hollow), grid)
