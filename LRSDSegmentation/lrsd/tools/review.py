"""Approving, flagging and renaming a case."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, get_args

from lrsd.case.edits import Change, Edit, Label, Review, Status
from lrsd.case.log import EditLog
from lrsd.errors import ResultError
from lrsd.tools.inputs import check_choice

if TYPE_CHECKING:
    from lrsd.case.case import Case


def set_status(case: Case, status: Status) -> Edit:
    check_choice("status", status, get_args(Status))
    if status == "approved" and not can_be_approved(case):
        raise ResultError("The mask is empty, so there is nothing to approve. Undo the erasing, or flag the result.")
    return Edit(f"Mark as {status}", {}, () if status == case.status else (Review(status),))


def rename(case: Case, label: str) -> Edit:
    return Edit("Rename", {}, () if label == case.label else (Label(label),))


def can_be_approved(case: Case) -> bool:
    return any(organ.array.any() for organ in case.organ_masks())


def joint_status(statuses: Iterable[Status]) -> Status:
    """A case's status from those of its organs' segments."""
    found = set(statuses)
    return "flagged" if "flagged" in found else "approved" if found == {"approved"} else "unreviewed"


def without_approvals(log: EditLog) -> EditLog:
    """For a log that goes on another automatic result. Neither undo nor redo may then bring an approval back."""
    done: list[Edit] = []
    flagged = False
    for edit in log.done:
        changes: tuple[Change, ...] = tuple(change for change in edit.changes if not isinstance(change, Review))
        for review in (change for change in edit.changes if isinstance(change, Review)):
            if flagged != (review.status == "flagged"):
                flagged = not flagged
                changes += (Review("flagged" if flagged else "unreviewed"),)
        if changes:
            done.append(replace(edit, changes=changes))
    return replace(log, done=tuple(done), undone=())
