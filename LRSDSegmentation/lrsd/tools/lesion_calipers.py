"""Moving a lesion's calipers by hand. They hold until its outline changes, and are then measured anew."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lrsd.case.edits import Edit, LesionCalipers
from lrsd.case.lesions import Lesion
from lrsd.errors import ResultError
from lrsd.geometry.calipers import Caliper, Calipers, axial_axis, short_axis
from lrsd.geometry.volume import Grid, triple
from lrsd.tools.lesion_decision import decide

if TYPE_CHECKING:
    from lrsd.case.case import Case

_SHORTEST_MM = 1.0
_REACH_MM = 15.0
"""How far beyond the outline an end may lie. Any farther, and it is the outline that needs mending."""
_MOST_SKEW_DEGREES = 30.0


def move_calipers(case: Case, lesion_id: int, long: ArrayLike | None = None, short: ArrayLike | None = None) -> Edit:
    """Place the longest diameter, the short axis or both, each by its two LPS ends. A candidate is accepted too.

    A short axis that is not given is measured across the long one, unless the user has placed one that still fits.
    """
    lesion = case.lesion(lesion_id)
    if lesion.decision == "rejected":
        raise ResultError(f"Lesion {lesion.id} is rejected. Accept it before you measure it.")
    grid, old = lesion.region.grid, lesion.calipers
    along = old.long if long is None else _checked(lesion, long)
    across = old.short if short is None else _checked(lesion, short)
    if short is None and not (across.moved and _crosses(across, along, grid)):
        across = short_axis(lesion.region, along)
    elif not _crosses(across, along, grid):
        raise ResultError(
            f"The short axis must lie in the slice of the longest diameter, and within {_MOST_SKEW_DEGREES:.0f}° of a "
            "right angle to it."
        )
    elif across.length_mm > along.length_mm + _SHORTEST_MM:
        raise ResultError(
            f"The short axis would be {across.length_mm:.1f} mm, and the longest diameter only {along.length_mm:.1f}. "
            "The sum of the targets takes the longest diameter, so place that one along the longer line."
        )
    new = Calipers(along, across)
    changes = () if new == old else (*decide(case, [lesion.id], "accepted").changes, LesionCalipers(lesion.id, new))
    inputs = {"long": (along.start, along.end), "short": (across.start, across.end)}
    return Edit(f"Move the calipers of lesion {lesion.id}", inputs, changes)


def reset_calipers(case: Case, lesion_id: int) -> Edit:
    """Measure the lesion from its outline again."""
    changes = (LesionCalipers(lesion_id, None),) if case.lesion(lesion_id).calipers.moved else ()
    return Edit(f"Reset the calipers of lesion {lesion_id}", {}, changes)


def _checked(lesion: Lesion, line: ArrayLike) -> Caliper:
    """The line, in the middle of its slice."""
    ends, grid = np.asarray(line, float), lesion.region.grid
    if ends.shape != (2, 3) or not np.isfinite(ends).all():
        raise ResultError(f"A caliper is two points, each X, Y and Z in LPS millimetres, not {line!r}.")
    indices, axis = grid.indices(ends), axial_axis(grid)
    if np.ptp(indices[:, axis]) >= 0.999:
        raise ResultError("A caliper's ends must lie in one axial slice. Move them in the axial view.")
    indices[:, axis] = plane = round(float(indices[:, axis].mean()))
    ends = grid.points(indices)
    caliper = Caliper(triple(ends[0]), triple(ends[1]), moved=True)
    if caliper.length_mm < _SHORTEST_MM:
        raise ResultError(f"A caliper's ends must be at least {_SHORTEST_MM:.0f} mm apart.")
    voxels = np.argwhere(lesion.region.array.take(plane, axis)) if 0 <= plane < grid.shape[axis] else np.empty((0, 2))
    section = grid.points(np.insert(voxels, axis, plane, axis=1))
    if any(np.linalg.norm(section - end, axis=1).min(initial=np.inf) > _REACH_MM for end in ends):
        raise ResultError(
            f"A caliper must lie in a slice of lesion {lesion.id}, and end within {_REACH_MM:.0f} mm of its outline. "
            "If the lesion is larger, correct the outline first. Typed points are LPS millimetres."
        )
    return caliper


def _crosses(short: Caliper, long: Caliper, grid: Grid) -> bool:
    planes = grid.indices([short.middle, long.middle])[:, axial_axis(grid)]
    cosine = np.subtract(short.end, short.start) @ np.subtract(long.end, long.start) / short.length_mm / long.length_mm
    return bool(np.ptp(planes) < 0.5 and abs(cosine) <= np.sin(np.radians(_MOST_SKEW_DEGREES)))
