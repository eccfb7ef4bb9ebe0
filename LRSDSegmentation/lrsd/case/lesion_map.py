"""The sparse lesion map on the scan's voxels."""

from collections.abc import Sequence

import numpy as np

from lrsd.geometry.regions import bounds, coarser_grid, hull, overlap, reframe
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Volume
from lrsd.lesions.sparse import WeightedResidual
from lrsd.pipeline.fit import Fit

_VOXEL_MM = 1.5
_MARGIN_MM = 8.0
_SLICES_AT_ONCE = 64


def weighted_residual(ct: Volume, organ: Volume, fit: Fit) -> WeightedResidual:
    """Eq. 4 within the boolean `organ`, as the user has left it."""
    grid = coarser_grid(hull(ct.grid, [organ.grid], _MARGIN_MM), _VOXEL_MM)
    return WeightedResidual.of(resample(ct, grid), organ, fit.healthy, fit.lesion_logits, fit.organ)


def draw_map(ct: Volume, organs: Sequence[Volume], parts: Sequence[WeightedResidual], threshold_hu: float) -> Volume:
    """E as int16 HU on the grid of `ct`, and zero outside the organs."""
    canvas = ct.with_array(np.zeros(ct.grid.shape, np.int16))
    for whole, part in zip(organs, parts, strict=True):
        sparse = part.sparse(threshold_hu)
        np.clip(sparse.array, -30000, 30000, out=sparse.array)
        marked = sparse.grid.cropped(bounds(sparse.array))
        organ = reframe(whole, hull(whole.grid, [marked], max(marked.spacing)))
        depth, *in_plane = organ.grid.shape
        for first in range(0, depth, _SLICES_AT_ONCE):
            slab = organ.cropped((slice(first, min(first + _SLICES_AT_ONCE, depth)), *(slice(0, n) for n in in_plane)))
            values = np.rint(resample(sparse, slab.grid, fill=0.0).array)
            source, target = overlap(slab.grid, canvas.grid)
            np.copyto(canvas.array[target], values[source], where=slab.array[source], casting="unsafe")
    return canvas
