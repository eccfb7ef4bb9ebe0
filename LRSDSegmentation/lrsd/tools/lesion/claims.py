"""Which organ, number and voxels a new outline gets. It takes nothing that the user has decided otherwise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from lrsd.case.edits import Edit, LesionOutline
from lrsd.case.lesions import SAME_LESION_SHARE, Lesion, unused_numbers
from lrsd.errors import ResultError
from lrsd.geometry.regions import hull, intersects, nearest_voxel, reframe, tight, union, values_in, without
from lrsd.geometry.volume import Triple, Volume
from lrsd.tools.lesion.prompts import Prompts

if TYPE_CHECKING:
    from lrsd.case.case import Case

FARTHEST_MM = 20.0
"""A mass farther than this from the organ's mask is some other organ's."""


def voxels_at(case: Case, points: Sequence[Triple]) -> Volume:
    grid = case.scan_grid
    return union(grid, (Volume(np.ones((1, 1, 1), bool), grid.cropped(nearest_voxel(grid, each))) for each in points))


def lesion_containing(case: Case, voxels: Volume) -> Lesion | None:
    """The listed lesion that has the most of these voxels, if any has one."""
    holders = [lesion for lesion in case.lesions() if intersects(lesion.region, voxels)]
    return max(holders, key=lambda lesion: values_in(lesion.region, voxels).sum(), default=None)


def nearest_organ(case: Case, voxels: Volume) -> int:
    """The value of the organ that holds the most of these voxels, or else lies nearest."""
    centre = voxels.grid.corners.mean(axis=0)
    closeness = [
        (values_in(organ, voxels).sum(), -np.linalg.norm(fit.landmarks - centre, axis=1).min())
        for fit, organ in zip(case.fits, case.organ_masks(), strict=True)
    ]
    return closeness.index(max(closeness)) + 1


def new_number(case: Case) -> int:
    return next(unused_numbers(case.automatic, case.lesions(), case.log))


def number_for(case: Case, region: Volume, listed: Lesion | None) -> int:
    """An outline has the listed lesion's number. If it is only a small part of a candidate, the rest keeps that."""
    if listed is None:
        return new_number(case)
    is_automatic = all(each.id != listed.id for each in case.corrections.lesions)
    is_part = values_in(region, listed.region).sum() < SAME_LESION_SHARE * listed.region.array.sum()
    return new_number(case) if is_automatic and is_part else listed.id


def claimed(case: Case, region: Volume, marked: Volume, value: int, number: int) -> Volume:
    """The part of an outline that lesion `number` may have, with the voxels that the user `marked` as lesion.

    Other organs and accepted lesions keep their voxels. What was rejected, excluded or erased stays so unless marked.
    """
    region = union(case.scan_grid, [region, marked])
    mask = reframe(case.mask(), region.grid)
    kept = [mask.with_array((mask.array != 0) & (mask.array != value))]
    for other in case.corrections.lesions:
        if other.id != number and (other.decision == "accepted" or not intersects(other.region, marked)):
            kept.append(other.region)
    kept += [each.region for each in case.corrections.exclusions if not intersects(each.region, marked)]
    painted_out = [paint.region for paint in case.corrections.paint if not paint.value]
    for erased in (*painted_out, *(move.removed for move in case.corrections.reshapes)):
        if intersects(erased, region) and not intersects(erased, marked):
            kept.append(mask.with_array(reframe(erased, mask.grid).array & (mask.array == 0)))
    for each in kept:
        if intersects(each, region):
            region = without(region, each)
    return tight(region)


def check_at_organ(case: Case, region: Volume, value: int) -> None:
    organ = case.organ_masks()[value - 1]
    if intersects(region, organ):
        return
    near = reframe(organ, hull(case.scan_grid, [region.grid], FARTHEST_MM))
    ours, theirs = (
        each.grid.points(np.argwhere(each.array ^ ndimage.binary_erosion(each.array))) for each in (region, near)
    )
    if not np.isfinite(KDTree(theirs).query(ours, distance_upper_bound=FARTHEST_MM)[0]).any():
        raise ResultError(
            f"What lies there is outside the organ, and more than {FARTHEST_MM:.0f} mm from it. If the organ's mask "
            "has missed a part, correct its border first. Typed points are LPS millimetres, and Slicer shows RAS."
        )


def accepting(case: Case, action: str, lesion: LesionOutline, prompts: Prompts | None = None) -> Edit:
    """The edit that gives a lesion this outline. It records the prompts, so that they hold through later clicks."""
    # Logged before they vanish into it, so that their numbers are never given to others.
    swallowed = [
        LesionOutline(each.id, each.value, each.decision, each.region)
        for each in case.lesions()
        if each.id != lesion.id
        and intersects(each.region, lesion.region)
        and values_in(lesion.region, each.region).sum() == each.region.array.sum()
    ]
    given = {name: points for name, points in asdict(prompts or Prompts()).items() if points}
    return Edit(action, {"lesion": lesion.id, **given}, (*swallowed, lesion))
