"""A planned liver resection: whole segments, what lies in front of a free plane, or both."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from lrsd.case.couinaud.anatomy import NUMERALS, RESECTIONS, SEGMENTS
from lrsd.case.edits import Edit
from lrsd.errors import ResultError
from lrsd.tools.couinaud import checked_plane, plan_edit, segments_of
from lrsd.tools.inputs import check_choice

if TYPE_CHECKING:
    from lrsd.case.case import Case


def resect(case: Case, segments: Iterable[int] | str) -> Edit:
    """Remove these segments, or those of one of the standard `RESECTIONS`, in place of the earlier choice."""
    plan = segments_of(case).plan
    if isinstance(segments, str):
        check_choice("standard resection", segments, tuple(RESECTIONS))
        segments = RESECTIONS[segments]
    chosen = set(segments)
    if unknown := chosen - set(SEGMENTS):
        raise ResultError(f"The segments are numbered from 1 to 8, so there is no segment {unknown.pop()!r}.")
    if chosen == set(SEGMENTS):
        raise ResultError("That would remove the whole liver. Leave at least one segment.")
    numbers = tuple(number for number in SEGMENTS if number in chosen)
    action = f"Resect {', '.join(NUMERALS[number] for number in numbers) or 'no segment'}"
    return plan_edit(case, action, replace(plan, resected=numbers))


def place_cut(case: Case, point: ArrayLike, normal: ArrayLike) -> Edit:
    """Also remove all on the side of a free plane that its normal points to."""
    plan, cut = segments_of(case).plan, checked_plane(case, point, normal)
    return plan_edit(case, "Place the resection plane", replace(plan, cut=cut))


def remove_cut(case: Case) -> Edit:
    return plan_edit(case, "Remove the resection plane", replace(segments_of(case).plan, cut=None))
