"""Border points as changes to a mask. Each keeps the voxels that it changed, so stored work is never computed anew."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lrsd.correction.pinning import border_faces, bridge, pin
from lrsd.correction.refit import refit
from lrsd.correction.specks import body, cavities
from lrsd.finish import border_score
from lrsd.fit import Fit
from lrsd.imaging.regions import bounds, hull, reframe, stamp, tight, union
from lrsd.imaging.resampling import resample
from lrsd.imaging.volume import Grid, Triple, Volume

_SEAM_MM = 6.0


@dataclass(frozen=True, eq=False)
class Click:
    point: Triple
    value: int
    """The organ's value in the mask."""
    added: Volume
    removed: Volume

    def apply(self, mask: Volume) -> None:
        stamp(mask, self.removed, 0)
        stamp(mask, self.added, self.value)

    def is_met(self, mask: Volume) -> bool:
        return len(border_faces(mask, self.point, self.value)) > 0


@dataclass(frozen=True)
class Corrector:
    """Works out clicks on one scan."""

    ct: Volume
    scan_grid: Grid
    fits: Sequence[Fit]
    locked: Volume
    """The voxels that the user has decided, which no click changes."""

    def click(self, mask: Volume, point: Triple, earlier: Sequence[Click]) -> Click:
        """The change to `mask` that brings the nearest organ's border to `point`, and keeps it at `earlier` points."""
        values = range(1, len(self.fits) + 1)
        for value in values:
            if len(border_faces(mask, point, value)):
                nothing = union(mask.grid, [])
                return Click(point, value, nothing, nothing)
        gap, value = min((_gap(mask, value, point), value) for value in values)
        fit = self.fits[value - 1]
        organ = mask.holding(mask.array == value)
        held = [click.point for click in earlier if click.value == value]
        before, after = refit(organ, self.ct, fit, point, held, gap)
        changed = after.holding((before.array > 0) != (after.array > 0))
        stamp_point = np.round(after.grid.indices(point)).astype(int)
        changed.array[tuple(stamp_point)] = True

        near = hull(self.ct.grid, [changed.grid.cropped(bounds(changed.array))], _SEAM_MM + max(mask.grid.spacing))
        score = border_score(after, reframe(self.ct, near), fit.organ)
        # The new border fades into the old one, which stays as it is to the voxel.
        away = ndimage.distance_transform_edt(~changed.array) * after.grid.spacing[0]
        share = resample(after.holding(np.clip(1.5 - 1.5 * away / _SEAM_MM, 0, 1)), near, fill=0.0).array
        was = reframe(organ, near).array
        score = score.holding(share * np.clip(score.array, -4, 4) + (1 - share) * np.where(was, 1, -1))
        pin(score, point)

        grid = hull(mask.grid, [mask.grid.cropped(bounds(organ.array)), near], max(mask.grid.spacing))
        old = reframe(organ, grid)
        fixed = self._fixed(mask, grid, earlier)
        new = old.holding(old.array.copy())
        stamp(new, score.holding(score.array > 0), True)
        stamp(new, score.holding(score.array <= 0), False)
        new = self._tidy(old, new, fixed)
        if not len(border_faces(new, point)):
            bridge(new, point, fixed.holding(~fixed.array))
        added, removed = new.array & ~old.array, old.array & ~new.array
        return Click(point, value, tight(new.holding(added)), tight(new.holding(removed)))

    def _fixed(self, mask: Volume, grid: Grid, earlier: Sequence[Click]) -> Volume:
        fixed = reframe(self.locked, grid)
        for click in earlier:
            voxels = border_faces(mask, click.point, click.value).reshape(-1, 3)
            places = mask.grid.points(voxels)
            fixed.array[tuple(np.round(grid.indices(places[grid.contains(places)])).astype(int).T)] = True
        return fixed

    def _tidy(self, old: Volume, new: Volume, fixed: Volume) -> Volume:
        """Put fixed voxels back, drop what the click has cut off, and fill what it has enclosed."""
        np.copyto(new.array, old.array, where=fixed.array)
        new = body(new, self.scan_grid, fixed)
        stamp(new, cavities(new), True)
        np.copyto(new.array, old.array, where=fixed.array)
        return new


def _gap(mask: Volume, value: int, point: Triple) -> float:
    """Millimetres from the point to the nearest voxel on the other side of the organ's border."""
    voxel = np.clip(np.round(mask.grid.indices(point)).astype(int), 0, np.subtract(mask.grid.shape, 1))
    inside = mask.array[tuple(voxel)] == value
    for reach in (5.0, 10.0, 20.0, 40.0, 80.0):
        near = mask.cropped(mask.grid.box(np.array([point]), reach))
        across = near.grid.points(np.argwhere((near.array == value) != inside))
        gap = float(np.linalg.norm(across - point, axis=1).min(initial=np.inf))
        if gap <= reach:
            return gap
    return reach
