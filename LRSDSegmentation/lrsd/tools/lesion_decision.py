"""Accepting and rejecting lesions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, get_args

from lrsd.case.edits import Decision, Edit, LesionOutline, LesionRemoval
from lrsd.case.lesions import Lesion
from lrsd.errors import ResultError
from lrsd.geometry.regions import same_region
from lrsd.tools.inputs import check_choice

if TYPE_CHECKING:
    from lrsd.case.case import Case

_VERBS = {"accepted": "Accept", "rejected": "Reject", "candidate": "Reopen"}


def decide(case: Case, lesion_ids: Sequence[int], decision: Decision) -> Edit:
    """A decision fixes a lesion's number and voxels. "candidate" takes it back, and keeps an outline of the user's."""
    check_choice("decision", decision, get_args(Decision))
    changes = tuple(_change(case, each, decision) for each in map(case.lesion, lesion_ids) if each.decision != decision)
    inputs = {"lesion": lesion_ids[0]} if len(lesion_ids) == 1 else {}
    return Edit(f"{_VERBS[decision]} lesion {', '.join(map(str, lesion_ids))}", inputs, changes)


def accept_from_diameter(case: Case, least_mm: float) -> Edit:
    """Accept the candidates of this longest axial diameter and over, and reject the rest. Earlier decisions stand."""
    if not 0 <= least_mm < math.inf:
        raise ResultError(f"The least diameter must be 0 mm or more, not {least_mm}.")
    # Rounded as tables show it, so that 10.00 mm is never under 10.
    changes = tuple(
        _change(case, each, "accepted" if round(each.diameter_mm, 2) >= least_mm else "rejected")
        for each in case.lesions()
        if each.decision == "candidate"
    )
    return Edit(f"Accept candidates from {least_mm:g} mm", {"least_mm": float(least_mm)}, changes)


def rejected_by_size(case: Case) -> set[int]:
    """The lesions that `accept_from_diameter` has rejected. The user has not said that they are no lesions."""
    by_size = {
        change.id: "least_mm" in edit.inputs
        for edit in case.log.done
        for change in edit.changes
        if isinstance(change, LesionOutline)
    }
    return {each.id for each in case.corrections.lesions if each.decision == "rejected" and by_size[each.id]}


def _change(case: Case, lesion: Lesion, decision: Decision) -> LesionOutline | LesionRemoval:
    found = (each for each in case.automatic.candidates if each.id == lesion.id)
    if decision == "candidate" and any(same_region(each.region, lesion.region) for each in found):
        return LesionRemoval(lesion.id)
    return LesionOutline(lesion.id, lesion.value, decision, lesion.region)
