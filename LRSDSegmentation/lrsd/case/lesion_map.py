"""The sparse lesion map on the scan's voxels.

A voxel's weight depends on the organ's border only nearby, so an edit is worked out around what it has changed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lrsd.case.automatic import AutomaticResult
from lrsd.geometry.regions import bounds, coarser_grid, covering, differing, hull, overlap, reframe, tight
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume
from lrsd.lesions.sparse import REACH_MM, WeightedResidual
from lrsd.pipeline.fit import Fit

_VOXEL_MM = 1.5
_MARGIN_MM = 8.0
_SLICES_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class OrganResidual:
    """Eq. 4 within the boolean `organ`. Its lattice and its noise are those of the automatic result."""

    ct: Volume
    fit: Fit
    organ: Volume
    weighted: WeightedResidual

    @classmethod
    def of(cls, automatic: AutomaticResult, value: int) -> "OrganResidual":
        ct, fit, mask = automatic.ct, automatic.fits[value - 1], automatic.mask
        organ = tight(mask.with_array(mask.array == value))
        grid = coarser_grid(hull(ct.grid, [organ.grid], _MARGIN_MM), _VOXEL_MM)
        return cls(
            ct, fit, organ, WeightedResidual.of(resample(ct, grid), organ, fit.healthy, fit.lesion_logits, fit.organ)
        )

    def following(self, organ: Volume) -> "OrganResidual":
        """The same for the organ as the user has left it."""
        if (changed := differing(self.organ, organ)) is None:
            return replace(self, organ=organ)
        fit, old = self.fit, self.weighted
        lattice = covering(old.hu.grid, [self.ct.grid])
        inner = hull(lattice, [changed], self._reach_mm)
        ct = resample(self.ct, hull(lattice, [inner], self._reach_mm))
        patch = WeightedResidual.of(ct, organ, fit.healthy, fit.lesion_logits, fit.organ, old.noise)
        grid = covering(old.hu.grid, [inner])
        hu, weight = (reframe(old.hu.with_array(array), grid) for array in (old.hu.array, old.weight))
        source, target = overlap(inner, ct.grid)[1], overlap(inner, grid)[1]
        hu.array[target], weight.array[target] = patch.hu.array[source], patch.weight[source]
        return replace(self, organ=organ, weighted=replace(old, hu=hu, weight=weight.array))

    def draw(self, canvas: Volume, threshold_hu: float) -> None:
        """Put E into the organ's voxels of an int16 `canvas`, which holds zeros there."""
        whole = self.weighted
        box = whole.hu.grid.box(canvas.grid.corners, max(whole.hu.grid.spacing))
        sparse = replace(whole, hu=whole.hu.cropped(box), weight=whole.weight[box]).sparse(threshold_hu)
        np.clip(sparse.array, -30000, 30000, out=sparse.array)
        marked = sparse.grid.cropped(bounds(sparse.array))
        organ = reframe(self.organ, hull(canvas.grid, [marked], max(marked.spacing)))
        depth, *in_plane = organ.grid.shape
        for first in range(0, depth, _SLICES_AT_ONCE):
            slab = organ.cropped((slice(first, min(first + _SLICES_AT_ONCE, depth)), *(slice(0, n) for n in in_plane)))
            values = np.rint(resample(sparse, slab.grid, fill=0.0).array)
            source, target = overlap(slab.grid, canvas.grid)
            np.copyto(canvas.array[target], values[source], where=slab.array[source], casting="unsafe")

    def differing(self, other: "OrganResidual") -> Grid | None:
        """The box beyond which the two maps are the same."""
        changed = differing(self.organ, other.organ)
        return changed and hull(self.ct.grid, [changed], self._reach_mm)

    @property
    def _reach_mm(self) -> float:
        return REACH_MM + 2 * max(self.weighted.hu.grid.spacing)


def draw_map(grid: Grid, residuals: Sequence[OrganResidual], threshold_hu: float) -> Volume:
    """E as int16 HU on a window of the scan's voxels, and zero outside the organs."""
    canvas = Volume(np.zeros(grid.shape, np.int16), grid)
    for residual in residuals:
        residual.draw(canvas, threshold_hu)
    return canvas


def redraw_map(
    canvas: Volume, drawn: Sequence[OrganResidual], residuals: Sequence[OrganResidual], threshold_hu: float
) -> bool:
    """Bring a map of `drawn` to `residuals` of the same automatic result, in place. Says whether they differ."""
    boxes = list(filter(None, map(OrganResidual.differing, drawn, residuals)))
    for box in boxes:
        canvas.array[overlap(box, canvas.grid)[1]] = draw_map(box, residuals, threshold_hu).array
    return bool(boxes)
