"""Adding a lesion with one click inside it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lrsd.case.edits import Edit, LesionOutline
from lrsd.case.lesions import grown_from, unused_numbers
from lrsd.errors import ResultError
from lrsd.geometry.regions import intersects, nearest_voxel, union, values_in, without
from lrsd.geometry.volume import Volume
from lrsd.tools.inputs import checked_point
from lrsd.tools.lesion_decision import decide

if TYPE_CHECKING:
    from lrsd.case.case import Case


def add_lesion_at(case: Case, point: ArrayLike) -> Edit:
    """Accept the lesion that is listed at the point, or else a new one that is grown from it."""
    place = checked_point(case, point)
    voxel = Volume(np.ones((1, 1, 1), bool), case.ct.grid.cropped(nearest_voxel(case.ct.grid, place)))
    for lesion in case.lesions():
        if intersects(lesion.region, voxel):
            return decide(case, [lesion.id], "accepted")
    value = int(values_in(case.mask(), voxel)[0])
    if not value:
        raise ResultError("That point is outside the organ. Correct the border to take the lesion in, then add it.")
    grown = grown_from(place, case.organ_masks()[value - 1], case.residuals[value - 1].hu)
    region = union(case.scan_grid, [voxel, grown])
    for decided in case.corrections.lesions:
        region = without(region, decided.region)
    number = next(unused_numbers(case.lesions(), case.log))
    return Edit(f"Add lesion {number}", {"point": place}, (LesionOutline(number, value, "accepted", region),))
