"""Accepting and rejecting lesions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, get_args

from lrsd.case.edits import Decision, Edit, LesionOutline, LesionRemoval
from lrsd.tools.inputs import check_choice

if TYPE_CHECKING:
    from lrsd.case.case import Case

_VERBS = {"accepted": "Accept", "rejected": "Reject", "candidate": "Reopen"}


def decide(case: Case, lesion_ids: Sequence[int], decision: Decision) -> Edit:
    """A decision fixes a lesion's number and voxels. "candidate" takes the decision back."""
    check_choice("decision", decision, get_args(Decision))
    changes = tuple(
        LesionRemoval(each.id) if decision == "candidate" else LesionOutline(each.id, each.value, decision, each.region)
        for each in map(case.lesion, lesion_ids)
        if each.decision != decision
    )
    return Edit(f"{_VERBS[decision]} lesion {', '.join(map(str, lesion_ids))}", {}, changes)
