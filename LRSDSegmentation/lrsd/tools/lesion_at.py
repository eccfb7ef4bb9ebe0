"""Outlining a lesion from one click inside it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lrsd.case.edits import Edit, LesionOutline
from lrsd.errors import ResultError
from lrsd.geometry.regions import values_in
from lrsd.geometry.volume import Triple
from lrsd.tools.inputs import checked_point, point_text
from lrsd.tools.lesion import claims
from lrsd.tools.lesion.outlining import outline
from lrsd.tools.lesion.prompts import Prompts
from lrsd.tools.lesion_decision import decide

if TYPE_CHECKING:
    from lrsd.case.case import Case

_LEAST_TISSUE_HU = -40.0


def add_lesion_at(case: Case, point: ArrayLike) -> Edit:
    """Outline and accept the lesion at a point. It may lie beyond the organ's mask, which then grows to hold it.

    A candidate there keeps its number. A lesion whose outline the user has already fixed is accepted as it is.
    """
    place = checked_point(case, point)
    voxel = claims.voxels_at(case, [place])
    listed = claims.lesion_holding(case, voxel)
    if listed and any(each.id == listed.id for each in case.corrections.lesions):
        return decide(case, [listed.id], "accepted")
    if not listed and not values_in(case.mask(), voxel).any():
        _check_tissue(case, place)
    number, value = (
        (listed.id, listed.value) if listed else (claims.new_number(case), claims.nearest_organ(case, voxel))
    )
    prompts = Prompts(inside=(place,))
    region = claims.claimed(case, outline(case, value, prompts), voxel, value, number)
    if not listed:
        claims.check_at_organ(case, region, value)
    return claims.accepting(case, f"Add lesion {number}", LesionOutline(number, value, "accepted", region), prompts)


def _check_tissue(case: Case, place: Triple) -> None:
    if np.median(case.ct.array[case.ct.grid.box(np.array([place]), 2.0)]) < _LEAST_TISSUE_HU:
        raise ResultError(
            f"The point {point_text(place)} lies in fat or air outside the organ. Click in the solid part of the "
            "lesion, or draw its diameter. Typed points are LPS millimetres, and Slicer shows RAS."
        )
