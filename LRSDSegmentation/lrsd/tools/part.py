"""Adding a missed part, or removing a leak, with one click inside it.

The two are one problem. The part lies on the click's side of the border, looks like the tissue at the click, and ends
at an edge in the image or at a neck. Where it has neither, it is the bump or the bite in the surface.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from lrsd.case.edits import Edit
from lrsd.errors import ResultError
from lrsd.geometry.masks import fill_holes
from lrsd.geometry.regions import bounds, values_in, volume_ml, widened
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Triple, Volume, triple
from lrsd.tools.inputs import checked_point, point_text
from lrsd.tools.target import Target, squared_distances

if TYPE_CHECKING:
    from lrsd.case.case import Case

_HALF = 28
_CLICK = (_HALF,) * 3
_REACHES_MM = (45.0, 100.0)
"""How far a click looks, and how far if the part goes on past that."""
_ALIKE = 0.1
"""Tissue within this share of the organ's window looks the same."""
_DISTINCT = 0.05
"""A leak that differs by this share of the window from its target can be told from it."""
_NECK = 0.8
"""A neck is at most this share of the part's width."""
_THREAD = 0.3
"""What hangs on by less than this share of it is no part of it."""
_LARGEST_LEAK = 0.45
"""As a share of the target."""
_BALL_MM = 30.0


def toggle_part(case: Case, point: ArrayLike, *, lesion: int | None = None) -> Edit:
    """Remove the part at a point inside the target, or add the one at a point outside it."""
    return _turn(case, point, lesion, None)


def add_part(case: Case, point: ArrayLike, *, lesion: int | None = None) -> Edit:
    """Add the missed part that the point lies in."""
    return _turn(case, point, lesion, True)


def remove_part(case: Case, point: ArrayLike, *, lesion: int | None = None) -> Edit:
    """Remove the leak that the point lies in."""
    return _turn(case, point, lesion, False)


def _turn(case: Case, point: ArrayLike, lesion: int | None, adding: bool | None) -> Edit:
    place = checked_point(case, point)
    target = Target.near(case, place, lesion)
    inside = bool(target.region.grid.contains(place) and target.region.at(place) > 0.5)
    if adding == inside:
        where = "already part of {}. Click inside the missed part" if adding else "not in {}. Click inside the leak"
        raise ResultError(f"The point {point_text(place)} is {where.format(target.name)}.")
    size_mm = 10 * volume_ml(target.region) ** (1 / 3)
    views = [_View(target, place, not inside, min(reach, reach * size_mm / 30)) for reach in _REACHES_MM]
    ways = [(view, way) for way in (_View.behind_neck, _View.bump) for view in views]
    for view, way in ways:
        if (part := way(view)) is not None and view.is_plausible(part):
            action = f"Remove a part of {target.name}" if inside else f"Add a part to {target.name}"
            if (edit := target.edit(action, {"point": place}, view.turned(part))).changes:
                return edit
    what = "leak" if inside else f"missed part that touches {target.name}"
    raise ResultError(
        f"No {what} has a border of its own at {point_text(place)}. Click nearer its middle, or drag, redraw or cut."
    )


@dataclass(frozen=True, eq=False)
class _View:
    """The surroundings of the click, on a small grid. Lengths are in its voxels."""

    target: Target
    point: Triple
    adding: bool
    reach_mm: float

    @cached_property
    def grid(self) -> Grid:
        return Grid((2 * _HALF + 1,) * 3, triple(self.reach_mm / _HALF), triple(np.subtract(self.point, self.reach_mm)))

    @cached_property
    def side(self) -> np.ndarray:
        """The click's side of the border."""
        return (resample(self.target.region, self.grid, fill=0.0).array > 0.5) != self.adding

    @cached_property
    def alike(self) -> np.ndarray:
        """What looks like the tissue at the click, on its side."""
        ct, (low, high) = self.target.case.ct, self.target.fit.organ.window
        hu = resample(ct, self.grid, window=(low, high))
        within_ct = resample(ct.with_array(np.broadcast_to(np.uint8(1), ct.grid.shape)), self.grid, fill=0.0).array > 0
        calm = smooth(hu, 1.5).array
        at_click = self.side & (squared_distances(self.grid, self.point) <= max(4.0, self.grid.spacing[0]) ** 2)
        level = np.median(calm[at_click]) if at_click.any() else calm[_CLICK]
        if self.adding:
            return fill_holes(self.side & within_ct & (np.abs(calm - level) < _ALIKE * (high - low))) & self.side
        own = np.clip(np.median(values_in(ct, self.target.region)[::17]), low, high)
        if abs(level - own) < _DISTINCT * (high - low):
            return self.side
        return fill_holes(self.side & (np.abs(calm - level) < np.abs(calm - own))) & self.side

    def behind_neck(self) -> np.ndarray | None:
        """The blob of like tissue at the click, parted from the rest at the thinnest neck that frees it."""
        depth = ndimage.distance_transform_edt(self.alike)
        around = squared_distances(self.grid, self.point) <= ((depth[_CLICK] + 1.5) * self.grid.spacing[0]) ** 2
        heart = np.unravel_index(np.argmax(depth * around), depth.shape)
        for neck in (1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.5, 8.0, 10.0, 12.0):
            if depth[heart] <= neck:
                break
            if neck < _THREAD * depth[heart]:
                continue
            cores, _ = ndimage.label(depth > neck)
            core = cores == cores[heart]
            if neck > _NECK * depth[core].max() or not self._fits(core, neck):
                continue
            box = widened(bounds(core), int(neck) + 3, core.shape)
            away, nearest = ndimage.distance_transform_edt(cores[box] == 0, return_indices=True)
            part = np.zeros_like(core)
            part[box] = self.alike[box] & core[box][tuple(nearest)] & (away <= 1.3 * neck + 1)
            if self._fits(part, 0):
                return part
        return None

    def bump(self) -> np.ndarray | None:
        """The like tissue at the click that a large ball, rolling on the click's side of the border, cannot reach."""
        depth = ndimage.distance_transform_edt(self.side)
        ball = min(_BALL_MM / self.grid.spacing[0], 0.7 * depth.max())
        left = self.alike & (ndimage.distance_transform_edt(depth <= ball) > ball + 1)
        # An organ's sharp edges are out of the ball's reach too, and would lead far from the click.
        pieces, _ = ndimage.label(ndimage.binary_opening(left))
        if not pieces[_CLICK]:
            return None
        return ndimage.binary_dilation(pieces == pieces[_CLICK], iterations=2, mask=self.alike)

    def is_plausible(self, part: np.ndarray) -> bool:
        """Whether it ends within the view, holds the click, and if it is to be added, touches the target."""
        grown = ndimage.binary_dilation(part, iterations=2)
        return bool(self._fits(part, 0) and grown[_CLICK] and (not self.adding or np.any(grown & ~self.side)))

    def turned(self, part: np.ndarray) -> Volume:
        """The target's own voxels around the part, once that has changed sides."""
        box = widened(bounds(part), 5, part.shape)
        part, side, grid = part[box], self.side[box], self.grid.cropped(box)
        # The rind that a leak would leave, and the seam between a missed part and the target, go with it.
        rest = ndimage.binary_opening(np.pad(side & ~part, 2, "edge"), np.ones((3, 3, 3)))[2:-2, 2:-2, 2:-2]
        part = part | (side & ~rest & ndimage.binary_dilation(part, iterations=3))
        going, staying = (smooth(Volume(each, grid), 0.8 * grid.spacing[0]).array for each in (part, side & ~part))
        window = self.target.window(grid.corners, 0.0)
        window.array[resample(Volume(going - staying - 0.02, grid), window.grid, fill=-1.0).array > 0] = self.adding
        return self.target.tidied(window)

    def _fits(self, part: np.ndarray, margin: float) -> bool:
        ends_within = all(margin < along.start and along.stop + margin <= 2 * _HALF for along in bounds(part))
        share = np.count_nonzero(part) * self.grid.voxel_ml / volume_ml(self.target.region)
        return bool(ends_within and (self.adding or share < _LARGEST_LEAK))
