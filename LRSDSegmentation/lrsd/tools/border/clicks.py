"""Border points as changes to a mask. Each keeps the voxels that it changed, so stored work is never computed anew."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import ndimage

from lrsd.case.edits import Click, Reshape
from lrsd.geometry.masks import cavities, main_components
from lrsd.geometry.regions import bounds, hull, nearest_voxel, overlap, reframe, squared_distances, stamp, tight, union
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Triple, Volume
from lrsd.pipeline.fit import Fit
from lrsd.pipeline.refinement import border_score
from lrsd.tools.border.pinning import border_faces, bridge, pin
from lrsd.tools.border.predictors import point_logits
from lrsd.tools.border.refit import Refit, beside, cautious_logits, outgrows, reaching
from lrsd.tools.border.strays import STRAY_MM, may_split, without_strays
from lrsd.tools.border.view import Tissue, View, cube_at, median_hu, point_reach_mm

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
    extent: Grid
    """The part of the scan that a click may change. A mask need only hold the organs, with a margin."""
    fits: Sequence[Fit]
    first_mask: Volume
    """It gives each organ's level, so that no click depends on distant edits."""
    locked: Volume
    """The voxels that the user has decided, which no click changes."""
    masses: Sequence[Volume]
    """Large candidates, of which a click removes no more than it must."""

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

        tissue = Tissue.of_organ(self.fits[value - 1].organ, median_hu(self.ct, self.first_mask, value))
        for wide in (False, True):
            cube = cube_at(point, point_reach_mm(gap, wide=wide))
            organ = _organ(mask, value, hull(self.extent, [cube], 2 * cube.spacing[0]))
            view = View.of(self.ct, organ, tissue, cube)
            predicted = point_logits(view, gap, adding=not value_at(organ, point))
            own, *others = sides = [
                (side, cautious_logits(side, logits, ours, self.masses)) for side, logits in predicted
            ]
            if not any(outgrows(*side) for side in sides):
                break
        extras = [refit for side in (sides if met else others) if (refit := beside(*side, held))]
        if met and not extras:
            return nothing

        score = self._score(extras if met else [*extras, reaching(*own, held)], mask, value, point)
        pin(score, point)
        others_pins = [_pins(mask, [click.point], click.value) for click in earlier if click.value != value]
        corrector = replace(self, locked=union(self.scan_grid, [self.locked, *others_pins]))
        old, new = corrector._changed(mask, value, score, point, held)
        added, removed = new.array & ~old.array, old.array & ~new.array
        return Click(point, value, tight(new.with_array(added)), tight(new.with_array(removed)))

    def _score(self, refits: Sequence[Refit], mask: Volume, value: int, point: Triple) -> Volume:
        """The refinement of refits. It fades into the old border, which stays as it is to the voxel."""
        lattice = refits[0].turning.grid
        seam = max(_SEAM_MM, 3 * lattice.spacing[0])
        extent = np.vstack(
            [point, *(each for refit in refits for each in (tight(refit.turning).grid.corners, refit.thread))]
        )
        box = lattice.box(extent, seam + lattice.spacing[0])
        ct = reframe(self.ct, hull(self.ct.grid, [lattice.cropped(box)], max(mask.grid.spacing)))
        was = _organ(mask, value, ct.grid).array
        score = np.where(was, np.float32(1), np.float32(-1))
        for refit in refits:
            turning = refit.turning.cropped(box)
            away = ndimage.distance_transform_edt(~turning.array) * lattice.spacing[0]
            share = resample(turning.with_array(np.clip(2 - 2 * away / seam, 0, 1)), ct.grid, fill=0.0).array
            # Each refit only adds, or only removes.
            share *= was != refit.adding
            score += share * (border_score(refit.logits, ct, self.fits[value - 1].organ).array - score)
            thread = _voxels_along(ct.grid, refit.thread)
            score[thread] = np.maximum(score[thread], 0.5) if refit.adding else np.minimum(score[thread], -0.5)
        return ct.with_array(score)

    def _changed(
        self, mask: Volume, value: int, score: Volume, point: Triple, held: Sequence[Triple]
    ) -> tuple[Volume, Volume]:
        """A window of the organ, before and after it takes the border of `score`."""
        old = _organ(mask, value, hull(self.extent, [score.grid], STRAY_MM))
        new = old.with_array(old.array.copy())
        source, target = overlap(score.grid, new.grid)
        new.array[target] = score.array[source] > 0
        kept = reframe(union(self.scan_grid, [self.locked, _pins(mask, held, value)]), old.grid).array
        np.copyto(new.array, old.array, where=kept)
        if may_split(old.array, without_strays(old.array, new.array, ~kept, old.grid), old.grid):
            near, old = new, _organ(mask, value, hull(self.extent, [mask.grid.cropped(bounds(mask.array)), new.grid]))
            new = old.with_array(old.array.copy())
            new.array[overlap(near.grid, new.grid)[1]] = near.array
            new = self._in_one_piece(old, new, held)
        else:
            held = [other for other in held if score.grid.contains(other)]
        _meet(new, [point, *held], reframe(self.locked, new.grid))
        return old, new

    def _in_one_piece(self, old: Volume, cut: Volume, held: Sequence[Triple]) -> Volume:
        """The whole organ without what has been cut off, and with no cavity."""
        locked = reframe(self.locked, old.grid)
        new = main_components(cut, self.scan_grid, locked)
        # A piece that only an earlier point vouches for stays.
        if stranded := [point for point in held if not value_at(new, point) and gap_mm(new, 1, point) > _SEAM_MM]:
            new = main_components(cut, self.scan_grid, locked, reframe(_pins(old, stranded), old.grid))
        stamp(new, cavities(new), True)
        np.copyto(new.array, old.array, where=locked.array)
        return new


def _organ(mask: Volume, value: int, grid: Grid) -> Volume:
    return Volume(reframe(mask, grid).array == value, grid)


def _voxels_along(grid: Grid, places: np.ndarray) -> tuple[np.ndarray, ...]:
    """The index of a chain of voxels through `places`, each of which shares a face with the next."""
    chain = [np.zeros((0, 3))]
    for start, end in pairwise(grid.indices(places)):
        voxels = np.round(np.linspace(start, end, int(np.abs(end - start).max()) + 2))
        chain += [np.where(np.arange(3) < moved, voxels[1:], voxels[:-1]) for moved in range(4)]
    return tuple(np.clip(np.vstack(chain), 0, np.subtract(grid.shape, 1)).astype(int).T)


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
    return int(mask.array[nearest_voxel(mask.grid, point)].item()) if mask.grid.contains(point) else 0


def gap_mm(mask: Volume, value: int, point: Triple) -> float:
    """Millimetres from the point to the nearest voxel on the other side of the organ's border."""
    inside = value_at(mask, point) == value
    for reach in (7.0, 15.0, 30.0, 50.0, 80.0):
        near = mask.cropped(mask.grid.box(np.array([point]), reach))
        across = (near.array == value) != inside
        gap = math.sqrt(squared_distances(near.grid, point).min(initial=np.inf, where=across))
        if gap <= reach:
            return gap
    return reach
