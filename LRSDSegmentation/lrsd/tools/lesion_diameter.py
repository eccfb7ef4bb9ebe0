"""Outlining a lesion from a line across it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lrsd.case.edits import Edit, LesionOutline
from lrsd.case.lesions import Lesion
from lrsd.errors import ResultError
from lrsd.geometry.regions import intersects, values_in
from lrsd.geometry.volume import Triple, Volume, triple
from lrsd.tools.inputs import checked_point
from lrsd.tools.lesion import claims
from lrsd.tools.lesion.outlining import outline_across
from lrsd.tools.lesion.prompts import Prompts

if TYPE_CHECKING:
    from lrsd.case.case import Case

_SHORTEST_MM, _LONGEST_MM = 2.0, 300.0


def add_lesion_across(case: Case, start: ArrayLike, end: ArrayLike) -> Edit:
    """Outline and accept the lesion whose longest diameter, in any one slice, runs from `start` to `end`.

    A listed lesion that the line crosses keeps its number, and gets the new outline.
    """
    ends = checked_point(case, start), checked_point(case, end)
    if not _SHORTEST_MM <= (length := math.dist(*ends)) <= _LONGEST_MM:
        raise ResultError(
            f"That line is {length:.1f} mm long, and a diameter has {_SHORTEST_MM:.0f} to {_LONGEST_MM:.0f} mm. "
            "Draw it from one edge of the lesion to the other."
        )
    # The ends may touch a neighbour.
    middle = [triple(point) for point in np.linspace(*ends, 21)[3:-3]]
    line = claims.voxels_at(case, middle)
    listed = _lesion_meant(case, line, ends)
    value = listed.value if listed else claims.nearest_organ(case, line)
    region = outline_across(case, value, ends)
    number = claims.number_for(case, region, listed)
    # The longest diameter of a bent lesion leaves it on the way.
    marked = claims.voxels_at(case, [point for point in middle if region.at(point) > 0.5] or middle)
    region = claims.claimed(case, region, marked, value, number)
    if not listed:
        claims.check_at_organ(case, region, value)
    action = f"Outline lesion {number} from a diameter"
    return claims.accepting(case, action, LesionOutline(number, value, "accepted", region), Prompts(diameter=ends))


def _lesion_meant(case: Case, line: Volume, ends: tuple[Triple, Triple]) -> Lesion | None:
    """The lesion that the line runs through, and not a neighbour that it grazes. An accepted one comes first."""
    middle, radius = np.mean(ends, axis=0), math.dist(*ends) / 2
    shares = {
        each: values_in(each.region, line).sum() / line.array.sum()
        for each in case.lesions()
        if intersects(each.region, line)
    }
    crossed = [each for each, share in shares.items() if share > 0.5 or math.dist(each.centre, middle) < radius]
    return max(crossed, key=lambda each: (each.decision == "accepted", shares[each]), default=None)
