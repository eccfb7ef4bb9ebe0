"""Adding a missed part, or removing a leak, with one click inside it.

The two are one problem: a U-Net says which voxels on the click's side of the border belong on the other, and the part
is their piece at the click. Removing asks for better odds, since lost organ is harder to notice than a leak that stays.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.special import expit

from lrsd.case.edits import Edit
from lrsd.errors import ResultError
from lrsd.geometry.regions import bounds, reframe, volume_ml, widened
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Triple, Volume
from lrsd.tools.border.body_wall import fat_or_bone
from lrsd.tools.border.clicks import value_at
from lrsd.tools.border.features import likeness
from lrsd.tools.border.predictors import part_logits
from lrsd.tools.border.refit import pieces_at
from lrsd.tools.border.view import HALF, Tissue, View, cube_at, magnification, median_hu, radius
from lrsd.tools.inputs import checked_point, point_text
from lrsd.tools.target import Target

if TYPE_CHECKING:
    from lrsd.case.case import Case

_REACHES_MM = (40.0, 65.0, 105.0)
"""How far a click looks, and how far if the part goes on past that."""
_CORE_LOGIT = {True: 0.0, False: 1.0}
"""What the middle of a part must have, to be added and to be removed."""
_EDGE_LOGIT = {True: -0.2, False: 0.3}
_EDGE_VOXELS = 3
_LIKENESS_LOGITS = 1.3
_LARGE_ML, _LARGE_LOGIT = 30.0, 2.0
"""A leak of more than that goes only as far as it has this logit."""
_LARGEST_LEAK = 0.45
"""As a share of the target."""
_MOST_OF_LESION_ML = 10.0
_ALIKE = 0.1
"""Tissue within this share of the window looks the same."""
_DISTINCT_HU = 15.0
_LINK_MM = 30.0
_BLOCK = np.ones((2, 2, 2), bool)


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
    if found := _part(target, place, adding=not inside):
        action = f"Remove a part of {target.name}" if inside else f"Add a part to {target.name}"
        voxels = _turned(target, *found, adding=not inside)
        if inside and lesion is None:
            voxels = _sparing_lesions(target, voxels, place)
        # Cleaning may drop the part itself, and leave only what lay between it and the target.
        if bool(value_at(new := target.cleaned(voxels), place)) != inside:
            return target.edit(action, {"point": place}, new)
    what = "leak" if inside else f"missed part that touches {target.name}"
    raise ResultError(
        f"No {what} has a border of its own at {point_text(place)}. Click nearer its middle, or drag, redraw or cut."
    )


def _part(target: Target, point: Triple, *, adding: bool) -> tuple[View, np.ndarray] | None:
    """The closest view that holds the whole part, and the part in it."""
    ct = target.case.ct
    level = median_hu(ct, target.region)
    tissue = Tissue.of_organ(target.fit.organ, level) if target.lesion is None else Tissue.of_lesion(level)
    for reach in _REACHES_MM:
        view = View.of(ct, target.region, tissue, cube_at(point, reach / magnification(target.region)))
        side, logits = (view.share > 0.5) != adding, part_logits(view, adding=adding)
        core = _core(side & (logits > _CORE_LOGIT[adding]))
        if not adding and core.sum() * view.grid.voxel_ml > _LARGE_ML:
            core = _core(side & (logits > _LARGE_LOGIT))
        if not core.any():
            return None if adding else _plain_leak(view, side)
        if adding and (fat_or_bone(view.hu, level)[core].mean() > 0.5 or _is_healthy(target, view, core, level)):
            return None
        if core[radius() > (0.9 if reach == _REACHES_MM[-1] else 0.75) * HALF].any():
            continue
        logits -= _EDGE_LOGIT[adding]
        part, alike = _to_its_edge(view, core, side, logits), _like_tissue(view, core, side)
        if alike.any() and expit(logits[alike]).mean() > 0.5:
            part |= alike
        if not adding and part.sum() * view.grid.voxel_ml > _LARGEST_LEAK * volume_ml(target.region):
            return None
        if _touches(part, ~side):
            return view, part
        if adding and (link := _link(view, part, side)).any():
            return view, part | link
    return None


def _is_healthy(target: Target, view: View, core: np.ndarray, level_hu: float) -> bool:
    """Whether a part to add to a lesion looks more like the organ, where the two differ."""
    if target.lesion is None:
        return False
    own, healthy = np.median(view.hu[core]), np.median(target.fit.healthy.at(view.grid.points(np.argwhere(core))))
    return bool(abs(healthy - level_hu) > _DISTINCT_HU and abs(own - healthy) < abs(own - level_hu))


def _core(likely: np.ndarray) -> np.ndarray:
    """The piece at the click. It is opened, since a rind along the border would lead everywhere."""
    return pieces_at(ndimage.binary_opening(likely, _BLOCK), radius() < 2.1)


def _to_its_edge(view: View, core: np.ndarray, side: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The U-Net's parts are rounded, so near their edge it counts whether a voxel looks like the core or the rest."""
    near = ndimage.binary_dilation(core, iterations=_EDGE_VOXELS, mask=side)
    rest = ndimage.binary_dilation(near) & side & (logits < 0)
    alike = likeness(view.contrast, (core * expit(logits)) ** 2, rest) if rest.any() else 0
    lead = smooth(Volume(logits + _LIKENESS_LOGITS * alike, view.grid), 0.5 * view.grid.spacing[0]).array
    return pieces_at(near & (lead > 0), core)


def _like_tissue(view: View, seed: np.ndarray, side: np.ndarray) -> np.ndarray:
    """All that looks like the seed, if the image shows its edge all round."""
    unlike = np.abs(view.contrast - np.median(view.contrast[seed]))
    piece = pieces_at(ndimage.binary_opening(side & (unlike < _ALIKE), _BLOCK), seed)
    # Like tissue ends short of a strong edge, whose middle is at half the contrast.
    piece = ndimage.binary_dilation(piece, mask=side & (unlike < ndimage.maximum_filter(unlike, 3) / 2))
    return piece & ~piece[radius() > 0.9 * HALF].any()


def _plain_leak(view: View, side: np.ndarray) -> tuple[View, np.ndarray] | None:
    """A small, clearly different piece at the border. The U-Net may take it for a lesion, but the user knows better."""
    piece = _like_tissue(view, radius() < 1.1, side)
    if not 0 < piece.sum() * view.grid.voxel_ml <= _LARGE_ML or abs(np.median(view.contrast[piece])) < 2 * _ALIKE:
        return None
    return (view, piece) if _touches(piece, ~side) else None


def _touches(part: np.ndarray, other: np.ndarray) -> bool:
    return bool(np.any(ndimage.binary_dilation(part, iterations=2) & other))


def _link(view: View, part: np.ndarray, side: np.ndarray) -> np.ndarray:
    """The missed tissue, like the target's own, that joins a part to the target."""
    healthy, steps = np.abs(view.contrast) < _ALIKE, int(_LINK_MM / view.grid.spacing[0])
    from_part, from_target = (
        ndimage.binary_dilation(each, iterations=steps, mask=healthy)
        for each in (ndimage.binary_dilation(part, iterations=2), ~side)
    )
    return from_part & from_target & side & np.any(from_part & ~side)


def _sparing_lesions(target: Target, new: Volume, point: Triple) -> Volume:
    """A tumour beside a leak may look just like it. So a candidate stays, but for a small piece of one at the click."""
    old = reframe(target.region, new.grid).array
    for lesion in target.case.lesions():
        if lesion.decision == "rejected":
            continue
        taken = new.with_array(old & ~new.array & reframe(lesion.region, new.grid).array)
        if not value_at(lesion.region, point):
            new.array[taken.array] = True
        elif volume_ml(taken) > _MOST_OF_LESION_ML:
            raise ResultError(
                f"That would take {volume_ml(taken):.0f} ml of lesion {lesion.id} out of {target.name}. If it is no "
                "lesion, reject it first. If only this part is none, remove it from that lesion first."
            )
    return new


def _turned(target: Target, view: View, part: np.ndarray, *, adding: bool) -> Volume:
    """The target's own voxels around the part, once that has changed sides."""
    box = widened(bounds(part), 5, part.shape)
    part, side, grid = part[box], (view.share[box] > 0.5) != adding, view.grid.cropped(box)
    # The rind that a leak would leave, and the seam between a missed part and the target, go with it.
    rest = ndimage.binary_opening(np.pad(side & ~part, 2, "edge"), np.ones((3, 3, 3)))[2:-2, 2:-2, 2:-2]
    part = part | (side & ~rest & ndimage.binary_dilation(part, iterations=2))
    going, staying = (smooth(Volume(each, grid), 0.8 * grid.spacing[0]).array for each in (part, side & ~part))
    window = target.window(grid.corners, 0.0)
    window.array[resample(Volume(going - staying - 0.02, grid), window.grid, fill=-1.0).array > 0] = adding
    return window
