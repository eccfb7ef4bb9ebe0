"""Border points as changes to a mask. Each keeps the voxels that it changed, so stored work is never computed anew."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from lrsd.case.edits import Click, Reshape
from lrsd.geometry.masks import cavities, main_components
from lrsd.geometry.regions import bounds, hull, nearest_voxel, overlap, reframe, stamp, tight, union
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Triple, Volume
from lrsd.pipeline.fit import Fit
from lrsd.pipeline.refinement import border_score
from lrsd.tools.border.neighbourhood import Neighbourhood
from lrsd.tools.border.pinning import border_faces, bridge, pin
from lrsd.tools.border.refit import Refit, beside, learned_logits, outgrows, reaching

_SEAM_MM = 6.0
_SAME_POINT_MM = 1.0


def is_met(click: Click, mask: Volume) -> bool:
    """Whether the border in `mask` passes through the click's point."""
    return len(border_faces(mask, click.point, click.value)) > 0


@dataclass(frozen=True)
class Corrector:
    """Works out clicks on one scan."""

    ct: Volume
    scan_grid: Grid
    fits: Sequence[Fit]
    locked: Volume
    """The voxels that the user has decided, which no click changes."""

    def sparing(self, reshapes: Sequence[Reshape], mask: Volume, point: Triple) -> "Corrector":
        """Locks the surface tools' work, but for that at the point or at the border nearest to it."""
        if not reshapes:
            return self
        reach = min(gap_mm(mask, value, point) for value in range(1, len(self.fits) + 1)) + _SEAM_MM
        regions = [union(self.scan_grid, [move.added, move.removed]) for move in reshapes]
        spared = [region for region in regions if _distance_mm(region, point, reach) > reach]
        return replace(self, locked=union(self.scan_grid, [self.locked, *spared]))

    def click(self, mask: Volume, point: Triple, earlier: Sequence[Click]) -> Click:
        """The change to `mask` that brings the nearest organ's border to `point`, and keeps it at `earlier` points."""
        gap, value = min((gap_mm(mask, value, point), value) for value in range(1, len(self.fits) + 1))
        ours = [click for click in earlier if click.value == value and is_met(click, mask)]
        held = [click.point for click in ours]
        met = len(border_faces(mask, point, value)) > 0
        nothing = Click(point, value, union(mask.grid, []), union(mask.grid, []))
        if met and any(math.dist(point, other) < _SAME_POINT_MM for other in held):
            return nothing

        fit, organ = self.fits[value - 1], mask.with_array(mask.array == value)
        for wide in (False, True):
            around = Neighbourhood.of(organ, self.ct, fit, point, held, gap, not value_at(organ, point), wide)
            own, *others = sides = [(side, learned_logits(side, held)) for side in around.sides()]
            if not any(outgrows(*side) for side in sides):
                break
        extras = [refit for side in (sides if met else others) if (refit := beside(*side, held))]
        if met and not extras:
            return nothing

        grid = hull(mask.grid, [mask.grid.cropped(bounds(organ.array)), around.grid], max(mask.grid.spacing))
        old, locked = reframe(organ, grid), reframe(self.locked, grid)
        for click in earlier:
            if click.value != value:
                stamp(locked, _pins(mask, [click.point], click.value), True)
        # A narrow way to the point can be lost between thick slices.
        for passage in (None, around.voxel_mm + np.abs(grid.steps).max(axis=0)[::-1] / 2):
            refits = extras if met and passage is None else [*extras, reaching(*own, held, passage)]
            score = self._score(refits, old, fit, point)
            pin(score, point)
            new = self._cleaned(old, score, locked, held)
            if len(border_faces(new, point)):
                break
        _meet(new, [point, *held], locked)
        added, removed = new.array & ~old.array, old.array & ~new.array
        return Click(point, value, tight(new.with_array(added)), tight(new.with_array(removed)))

    def _score(self, refits: Sequence[Refit], old: Volume, fit: Fit, point: Triple) -> Volume:
        """The refinement of refits. It fades into the old border, which stays as it is to the voxel."""
        lattice = refits[0].turning.grid
        seam = max(_SEAM_MM, 3 * lattice.spacing[0])
        extent = np.vstack([point, *(tight(refit.turning).grid.corners for refit in refits)])
        box = lattice.box(extent, seam + lattice.spacing[0])
        ct = reframe(self.ct, hull(self.ct.grid, [lattice.cropped(box)], max(old.grid.spacing)))
        was = reframe(old, ct.grid).array
        score = np.where(was, np.float32(1), np.float32(-1))
        for refit in refits:
            turning = refit.turning.cropped(box)
            away = ndimage.distance_transform_edt(~turning.array) * lattice.spacing[0]
            share = resample(turning.with_array(np.clip(2 - 2 * away / seam, 0, 1)), ct.grid, fill=0.0).array
            # Each refit only adds, or only removes.
            share *= was != refit.adding
            score += share * (border_score(refit.logits, ct, fit.organ).array - score)
        return ct.with_array(score)

    def _cleaned(self, old: Volume, score: Volume, locked: Volume, held: Sequence[Triple]) -> Volume:
        """The organ with the border of `score`, without what that cuts off, and with no cavity."""
        cut = old.with_array(old.array.copy())
        source, target = overlap(score.grid, cut.grid)
        cut.array[target] = score.array[source] > 0
        np.copyto(cut.array, old.array, where=locked.array | reframe(_pins(old, held), old.grid).array)
        new = main_components(cut, self.scan_grid, locked)
        # A piece that only an earlier point vouches for stays.
        if stranded := [point for point in held if not value_at(new, point) and gap_mm(new, 1, point) > _SEAM_MM]:
            new = main_components(cut, self.scan_grid, locked, reframe(_pins(old, stranded), old.grid))
        stamp(new, cavities(new), True)
        np.copyto(new.array, old.array, where=locked.array)
        return new


def _distance_mm(region: Volume, point: Triple, reach_mm: float) -> float:
    """To the region's nearest voxel, if that is within reach."""
    near = region.cropped(region.grid.box(np.array([point]), reach_mm))
    return float(np.linalg.norm(near.grid.points(np.argwhere(near.array)) - point, axis=1).min(initial=np.inf))


def _pins(mask: Volume, points: Sequence[Triple], value: int = 1) -> Volume:
    """The voxels on both sides of the border at points."""
    voxels = [voxel for point in points for voxel in border_faces(mask, point, value).reshape(-1, 3).tolist()]
    cells = [mask.grid.cropped(tuple(slice(index, index + 1) for index in voxel)) for voxel in voxels]
    return union(mask.grid, [Volume(np.ones(cell.shape, bool), cell) for cell in cells])


def _meet(organ: Volume, points: Sequence[Triple], locked: Volume) -> None:
    """Bridge to the points that are still not met, such as one that a later point has buried."""
    free = ~locked.array
    for point in sorted(points, key=lambda point: not len(border_faces(organ, point))):
        if not len(border_faces(organ, point)):
            bridge(organ, point, free, gap_mm(organ, 1, point))
        free[tuple(border_faces(organ, point).reshape(-1, 3).T)] = False


def value_at(mask: Volume, point: Triple) -> int:
    return int(mask.array[nearest_voxel(mask.grid, point)].item())


def gap_mm(mask: Volume, value: int, point: Triple) -> float:
    """Millimetres from the point to the nearest voxel on the other side of the organ's border."""
    inside = value_at(mask, point) == value
    for reach in (5.0, 10.0, 20.0, 40.0, 80.0):
        near = mask.cropped(mask.grid.box(np.array([point]), reach))
        across = near.grid.points(np.argwhere((near.array == value) != inside))
        gap = float(np.linalg.norm(across - point, axis=1).min(initial=np.inf))
        if gap <= reach:
            return gap
    return reach
