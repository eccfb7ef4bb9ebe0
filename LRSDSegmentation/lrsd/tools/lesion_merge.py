"""Making one lesion of several."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from lrsd.case.edits import Edit, LesionOutline
from lrsd.errors import ResultError
from lrsd.geometry.regions import union
from lrsd.tools.lesion import claims

if TYPE_CHECKING:
    from lrsd.case.case import Case


def merge_lesions(case: Case, lesion_ids: Iterable[int]) -> Edit:
    """Accept their voxels as one lesion. It has the lowest of their numbers, and the others are not used again."""
    lesions = [case.lesion(number) for number in sorted(set(lesion_ids))]
    if len(lesions) < 2:
        raise ResultError("Choose two or more lesions to merge.")
    numbers, first = ", ".join(str(each.id) for each in lesions), lesions[0]
    if any(each.value != first.value for each in lesions):
        raise ResultError(f"Lesions {numbers} lie in different organs, so they cannot be merged.")
    region = union(case.scan_grid, [each.region for each in lesions])
    return claims.accepting(case, f"Merge lesions {numbers}", LesionOutline(first.id, first.value, "accepted", region))
