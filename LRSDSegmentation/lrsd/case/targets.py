"""A case's target lesions and their sum, with RECIST 1.1's rules for choosing them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lrsd.case.lesions import Lesion
from lrsd.geometry.calipers import axial_axis, joins_pieces

if TYPE_CHECKING:
    from lrsd.case.case import Case

_MOST_TARGETS = 2
"""In one organ. The two lungs count as one."""
_MEASURABLE_MM = 10.0


def targets(case: Case) -> tuple[Lesion, ...]:
    return tuple(lesion for lesion in case.lesions() if lesion.is_target)


def target_sum_mm(case: Case) -> float | None:
    """The sum of the targets' longest diameters. None if there is no target."""
    return sum(lesion.diameter_mm for lesion in chosen) if (chosen := targets(case)) else None


def target_lines(case: Case) -> list[str]:
    """The sum as a sentence, then each way in which the choice departs from RECIST 1.1. Nothing without a target."""
    if not (chosen := targets(case)):
        return []
    terms = " + ".join(f"lesion {lesion.id} ({lesion.diameter_mm:.1f} mm)" for lesion in chosen)
    return [f"Sum of the targets: {target_sum_mm(case):.1f} mm, from {terms}.", *departures_from_recist(chosen)]


def departures_from_recist(chosen: Sequence[Lesion]) -> list[str]:
    """For targets at a baseline. They are told and not refused, since a protocol may have rules of its own."""
    lines = []
    if len(chosen) > _MOST_TARGETS:
        lines.append(f"RECIST 1.1 takes at most {_MOST_TARGETS} targets in an organ, and {len(chosen)} are marked.")
    for lesion in chosen:
        grid = lesion.region.grid
        least = max(_MEASURABLE_MM, 2 * grid.spacing[::-1][axial_axis(grid)])
        if round(lesion.diameter_mm, 1) < round(least, 1):
            lines.append(f"Lesion {lesion.id} is under the {least:.0f} mm that RECIST 1.1 asks of a baseline target.")
        if not lesion.calipers.long.moved and joins_pieces(lesion.region, lesion.calipers.long):
            lines.append(
                f"The diameter of lesion {lesion.id} crosses other tissue, between parts that lie apart in its slice. "
                "Split the lesion, move its calipers, or choose another target."
            )
    return lines
