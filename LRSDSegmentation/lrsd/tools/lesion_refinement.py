"""Refining a lesion's outline with clicks inside and outside it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lrsd.case.edits import Edit, LesionOutline
from lrsd.case.lesions import Lesion
from lrsd.errors import ResultError
from lrsd.geometry.regions import intersects, same_region, values_in, without
from lrsd.geometry.volume import Triple, triple
from lrsd.tools.inputs import checked_point, point_text
from lrsd.tools.lesion import claims
from lrsd.tools.lesion.outlining import corrected
from lrsd.tools.lesion.prompts import Prompts
from lrsd.tools.lesion_decision import decide

if TYPE_CHECKING:
    from lrsd.case.case import Case

_FARTHEST_MM = 100.0
_SAME_PLACE_MM = 1.5
_PROMPTS = ("inside", "outside", "diameter")
"""Their names among an edit's inputs."""


def refine_lesion(
    case: Case, lesion_id: int, inside: Iterable[ArrayLike] = (), outside: Iterable[ArrayLike] = ()
) -> Edit:
    """Accept a lesion with the missed parts at the points `inside`, and without the leaks at those `outside`.

    Earlier clicks on this lesion hold, but for one that a new click contradicts.
    """
    lesion = case.lesion(lesion_id)
    clicks = [(checked_point(case, point), True) for point in inside]
    clicks += [(checked_point(case, point), False) for point in outside]
    for point, is_inside in clicks:
        _check_click(case, lesion, point, is_inside)
        if any(other != is_inside and _same_place(case, point, each) for each, other in clicks):
            raise ResultError(f"The point {point_text(point)} is given as both inside and outside. Give it once.")
    region, prompts = lesion.region, _earlier_prompts(case, lesion_id)
    for point, is_inside in clicks:
        ins, outs = (
            tuple(each for each in points if not _same_place(case, point, each))
            for points in (prompts.inside, prompts.outside)
        )
        prompts = Prompts(ins + (point,) * is_inside, outs + (point,) * (not is_inside), prompts.diameter)
        if intersects(region, claims.voxels_at(case, [point])) == is_inside:
            continue
        region = corrected(case, lesion.value, prompts, region, point, is_drawn=_is_drawn(case, lesion_id))
        region = claims.claimed(case, region, claims.voxels_at(case, prompts.inside), lesion.value, lesion_id)
        region = without(region, claims.voxels_at(case, prompts.outside))
        if not region.array.any():
            raise ResultError(f"Nothing would be left of lesion {lesion_id}. If it is no lesion, reject it.")
    if same_region(region, lesion.region):
        return decide(case, [lesion_id], "accepted")
    outline = LesionOutline(lesion_id, lesion.value, "accepted", region)
    return claims.accepting(case, f"Refine lesion {lesion_id}", outline, prompts)


def _same_place(case: Case, point: Triple, other: Triple) -> bool:
    return math.dist(point, other) < _SAME_PLACE_MM or claims.voxels_at(case, [point, other]).array.size == 1


def _check_click(case: Case, lesion: Lesion, point: Triple, is_inside: bool) -> None:
    if math.dist(point, lesion.centre) > _FARTHEST_MM + lesion.diameter_mm / 2:
        raise ResultError(
            f"The point {point_text(point)} lies far from lesion {lesion.id}. Choose the lesion that is meant."
        )
    voxel = claims.voxels_at(case, [point])
    other = claims.lesion_containing(case, voxel)
    if is_inside and other and other.id != lesion.id and other.decision == "accepted":
        raise ResultError(f"The point {point_text(point)} lies in lesion {other.id}. If the two are one, merge them.")
    if is_inside and not np.isin(values_in(case.mask(), voxel), (0, lesion.value)).all():
        raise ResultError(
            f"The point {point_text(point)} lies in another organ than lesion {lesion.id}. Correct the border first."
        )


def _is_drawn(case: Case, lesion_id: int) -> bool:
    """Whether a tool other than the clicks and the diameter has ever shaped the lesion."""
    found = [each.region for each in case.automatic.candidates if each.id == lesion_id]
    for edit in case.log.done:
        for change in edit.changes:
            if isinstance(change, LesionOutline) and change.id == lesion_id:
                if edit.inputs.keys() & set(_PROMPTS):
                    found.append(change.region)
                elif not any(same_region(change.region, each) for each in found):
                    return True
    return False


def _earlier_prompts(case: Case, lesion_id: int) -> Prompts:
    """Those behind the lesion's present outline; none if another tool has changed it since."""
    region = case.lesion(lesion_id).region
    for edit in reversed(case.log.done):
        last = edit.changes[-1]
        if isinstance(last, LesionOutline) and last.id == lesion_id and same_region(last.region, region):
            given = [np.reshape(edit.inputs.get(name, ()), (-1, 3)) for name in _PROMPTS]
            if any(map(len, given)):
                return Prompts(*(tuple(map(triple, points)) for points in given))
    return Prompts()
