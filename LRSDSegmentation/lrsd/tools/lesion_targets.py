"""Choosing the target lesions, whose diameters are summed and followed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lrsd.case.edits import Edit, LesionTarget
from lrsd.errors import ResultError
from lrsd.tools.lesion_decision import decide

if TYPE_CHECKING:
    from lrsd.case.case import Case


def mark_targets(case: Case, lesion_ids: Sequence[int], *, is_target: bool = True) -> Edit:
    """Make these lesions targets, which accepts a candidate, or take the mark off them."""
    changed = [each for each in map(case.lesion, dict.fromkeys(lesion_ids)) if each.is_target != is_target]
    if rejected := [each.id for each in changed if each.decision == "rejected"]:
        raise ResultError(f"Lesion {rejected[0]} is rejected. Accept it before you make it a target.")
    numbers = [each.id for each in changed]
    changes = (*decide(case, numbers, "accepted").changes, *(LesionTarget(number, is_target) for number in numbers))
    return Edit(f"{'Mark' if is_target else 'Unmark'} target lesion {', '.join(map(str, numbers))}", {}, changes)
