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
_EDGE_MM = 2.5
_LINK_MM = 30.0
_BALL_MM = 30.0
_BUMP_WIDTH = 5.0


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
    ways = [(view, way) for way in (_View.like_tissue, _View.bump) for view in views]
    for view, way in ways:
        if (part := view.attached(way(view))) is not None:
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
    def image(self) -> np.ndarray:
        """The CT less the target's own level, in widths of the organ's window. It is NaN beyond the stored CT."""
        ct, (low, high) = self.target.case.ct, self.target.fit.organ.window
        hu = smooth(resample(ct, self.grid, window=(low, high)), 1.5).array
        stored = resample(ct.with_array(np.broadcast_to(np.uint8(1), ct.grid.shape)), self.grid, fill=0.0).array > 0
        own = np.clip(np.median(values_in(ct, self.target.region)[::17]), low, high)
        return np.where(stored, (hu - own) / (high - low), np.nan)

    @cached_property
    def alike(self) -> np.ndarray:
        """What looks like the tissue at the click, on its side."""
        at_click = self.side & (squared_distances(self.grid, self.point) <= max(4.0, self.grid.spacing[0]) ** 2)
        at_click[_CLICK] = True
        level = np.nanmedian(self.image[at_click])
        if not self.adding and abs(level) < _DISTINCT:
            return self.side
        limit = _ALIKE if self.adding else np.abs(self.image)
        return fill_holes(self.side & (np.abs(self.image - level) < limit)) & self.side

    def like_tissue(self) -> np.ndarray | None:
        """The blob of like tissue at the click."""
        return self._blob(self.alike, np.inf)

    def bump(self) -> np.ndarray | None:
        """The like tissue at the click that a large ball, rolling on the click's side of the border, cannot reach."""
        depth = ndimage.distance_transform_edt(self.side)
        ball = min(_BALL_MM / self.grid.spacing[0], 0.7 * depth.max())
        # An organ's thin lobes and edges are out of the ball's reach too, and would lead far from the click.
        return self._blob(self.alike & (ndimage.distance_transform_edt(depth <= ball) > ball + 0.5), _BUMP_WIDTH)

    def _blob(self, tissue: np.ndarray, widest: float) -> np.ndarray | None:
        """The tissue at the click, parted from the rest at the thinnest neck that frees it.

        It reaches no further from the click than `widest` times its depth there.
        """
        depth = ndimage.distance_transform_edt(tissue)
        distance = np.sqrt(squared_distances(self.grid, self.point)) / self.grid.spacing[0]
        heart = np.unravel_index(np.argmax(depth * (distance <= depth[_CLICK] + 1.5)), depth.shape)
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
            if self._fits(part, 0) and distance[part].max() <= widest * depth[heart]:
                return part
        return None

    def attached(self, part: np.ndarray | None) -> np.ndarray | None:
        """The part, if it holds the click and borders on the target. Missed tissue like the target's may link them."""
        if part is None or not (grown := ndimage.binary_dilation(part, iterations=2))[_CLICK]:
            return None
        if not self.adding or np.any(grown & ~self.side):
            return part
        healthy, steps = np.abs(self.image) < _ALIKE, int(_LINK_MM / self.grid.spacing[0])
        from_part, from_target = (
            ndimage.binary_dilation(each, iterations=steps, mask=healthy) for each in (grown, ~self.side)
        )
        if not np.any(from_part & ~self.side):
            return None
        return part | (from_part & from_target & self.side)

    def turned(self, part: np.ndarray) -> Volume:
        """The target's own voxels around the part, once that has changed sides."""
        box = widened(bounds(part), 5, part.shape)
        part, side, grid = part[box], self.side[box], self.grid.cropped(box)
        if self.adding and (steps := int(_EDGE_MM / grid.spacing[0])):
            # Like tissue ends short of a strong edge, whose middle is at half the contrast.
            unlike = np.nan_to_num(np.abs(self.image[box] - np.nanmedian(self.image[box][part])), nan=1.0)
            within_edge = side & (unlike < ndimage.maximum_filter(unlike, 5) / 2) & (unlike > _ALIKE)
            part = ndimage.binary_dilation(part, iterations=steps, mask=within_edge)
        # The rind that a leak would leave, and the seam between a missed part and the target, go with it.
        rest = ndimage.binary_opening(np.pad(side & ~part, 2, "edge"), np.ones((3, 3, 3)))[2:-2, 2:-2, 2:-2]
        part = part | (side & ~rest & ndimage.binary_dilation(part, iterations=3))
        going, staying = (smooth(Volume(each, grid), 0.8 * grid.spacing[0]).array for each in (part, side & ~part))
        window = self.target.window(grid.corners, 0.0)
        window.array[resample(Volume(going - staying - 0.02, grid), window.grid, fill=-1.0).array > 0] = self.adding
        return self.target.cleaned(window)

    def _fits(self, part: np.ndarray, margin: float) -> bool:
        ends_within = all(margin < along.start and along.stop + margin <= 2 * _HALF for along in bounds(part))
        share = np.count_nonzero(part) * self.grid.voxel_ml / volume_ml(self.target.region)
        return bool(ends_within and (self.adding or share < _LARGEST_LEAK))
