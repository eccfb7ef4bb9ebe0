"""Outlining a lesion from one click inside it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lrsd.case.edits import Edit, LesionOutline
from lrsd.errors import ResultError
from lrsd.geometry.regions import reframe, values_in, volume_ml
from lrsd.geometry.volume import Triple, Volume
from lrsd.tools.inputs import checked_point, point_text
from lrsd.tools.lesion import claims
from lrsd.tools.lesion.outlining import added_mass, ball_at, outline_at
from lrsd.tools.lesion.prompts import Prompts
from lrsd.tools.lesion_decision import decide

if TYPE_CHECKING:
    from lrsd.case.case import Case

_LEAST_TISSUE_HU = -40.0
_LARGE_ML, _BALL_MM = 4.0, 4.0
_FAINT_SHARE = 0.04
"""Of the organ's window: 10 HU in a liver."""


def add_lesion_at(case: Case, point: ArrayLike) -> Edit:
    """Outline and accept the lesion at a point. It may lie beyond the organ's mask, which then grows to hold it.

    A candidate there keeps its number. A lesion whose outline the user has already fixed is accepted as it is.
    """
    place = checked_point(case, point)
    voxel = claims.voxels_at(case, [place])
    listed = claims.lesion_containing(case, voxel)
    if listed and any(each.id == listed.id for each in case.corrections.lesions):
        return decide(case, [listed.id], "accepted")
    if not listed and not values_in(case.mask(), voxel).any():
        _check_tissue(case, place)
    value = listed.value if listed else claims.nearest_organ(case, voxel)
    region, remark = outline_at(case, value, place, listed.region if listed else None), ""
    is_healthy = _is_healthy_tissue(case, region, value)
    if (mass := added_mass(case, value, place, 0.0 if is_healthy else volume_ml(region))) is not None:
        region = mass
    elif is_healthy:
        if listed:
            return decide(case, [listed.id], "accepted")
        region, remark = ball_at(case, place, _BALL_MM), " as a small ball, since nothing stands out there"
    number = claims.number_for(case, region, listed)
    region = claims.claimed(case, region, voxel, value, number)
    if not listed:
        claims.check_at_organ(case, region, value)
    lesion = LesionOutline(number, value, "accepted", region)
    return claims.accepting(case, f"Add lesion {number}{remark}", lesion, Prompts((place,)))


def _is_healthy_tissue(case: Case, region: Volume, value: int) -> bool:
    """Whether an outline is a large piece of plain organ. The network takes every click to be in a lesion."""
    if volume_ml(region) < _LARGE_ML:
        return False
    fit, within = case.fits[value - 1], region.array & reframe(case.organ_masks()[value - 1], region.grid).array
    if within.sum() < 0.75 * region.array.sum():
        return False
    voxels = np.argwhere(within)
    points = region.grid.points(voxels[:: len(voxels) // 5000 + 1])
    return bool(abs(np.median(case.ct.at(points) - fit.healthy.at(points))) < _FAINT_SHARE * np.ptp(fit.organ.window))


def _check_tissue(case: Case, place: Triple) -> None:
    if np.median(case.ct.array[case.ct.grid.box(np.array([place]), 2.0)]) < _LEAST_TISSUE_HU:
        raise ResultError(
            f"The point {point_text(place)} lies in fat or air outside the organ. Click in the solid part of the "
            "lesion, or draw its diameter. Typed points are LPS millimetres, and Slicer shows RAS."
        )
