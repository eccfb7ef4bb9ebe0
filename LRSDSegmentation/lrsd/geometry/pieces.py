"""An organ is one solid piece, unless the scan's edge cuts it in two.

Pieces are found by ITK, which works on runs of voxels and so is quick on the large, plain masks of thin slices.
"""

import numpy as np
import SimpleITK as sitk

from lrsd.geometry.regions import offset, tight
from lrsd.geometry.volume import Grid, Volume

_SPECK_ML = 2.0


def pieces(region: np.ndarray) -> np.ndarray:
    """Number the parts whose voxels share faces."""
    image = sitk.GetImageFromArray(region.view(np.uint8))
    return sitk.GetArrayFromImage(sitk.ConnectedComponent(image))


def body(region: Volume, scan_grid: Grid, held: Volume | None = None, marked: Volume | None = None) -> Volume:
    """The largest piece, and those with a `held` voxel.

    A piece that is no speck also stays if it may join the rest beyond the scan's edge, or has a `marked` voxel.
    """
    numbers = pieces(region.array)
    count = int(numbers.max())
    if count < 2:
        return region
    sizes = np.sum([np.bincount(plane[plane > 0], minlength=count + 1) for plane in numbers], axis=0)
    keep = np.zeros(count + 1, bool)
    start = offset(region.grid, scan_grid)
    assert start is not None
    for axis in range(3):
        for end in (0, numbers.shape[axis] - 1):
            if start[axis] + end in (0, scan_grid.shape[axis] - 1):
                keep[numbers.take(end, axis)] = True
    if marked is not None:
        keep[numbers[marked.array]] = True
    keep &= sizes * region.grid.voxel_ml >= _SPECK_ML
    keep[sizes.argmax()] = True
    if held is not None:
        keep[numbers[held.array]] = True
    keep[0] = False
    return region.with_array(np.stack([keep[plane] for plane in numbers]))


def cavities(region: Volume) -> Volume:
    """The background that the region encloses."""
    numbers = pieces(np.pad(~region.array, 1, constant_values=True))
    # The padding comes first in memory, so the outside is number 1.
    return tight(region.with_array(numbers[1:-1, 1:-1, 1:-1] > 1))
