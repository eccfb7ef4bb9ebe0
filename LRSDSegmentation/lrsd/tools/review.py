"""Approving, flagging and renaming a case."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, get_args

from lrsd.case.edits import Change, Edit, Label, Review, Status
from lrsd.case.log import EditLog
from lrsd.errors import ResultError
from lrsd.tools.inputs import check_choice

if TYPE_CHECKING:
    from lrsd.case.case import Case

_LONGEST_NAME = 200


def set_status(case: Case, status: Status, reviewer: str = "", date: datetime.date | str | None = None) -> Edit:
    """The reviewer and the date stand in the report for as long as the status does."""
    check_choice("status", status, get_args(Status))
    if status == "approved" and not can_be_approved(case):
        raise ResultError("The mask is empty, so there is nothing to approve. Undo the erasing, or flag the result.")
    review = Review(status, _checked_name(reviewer), _checked_date(date))
    is_signed = bool(review.reviewer or review.date)
    if is_signed and status == "unreviewed":
        raise ResultError("A reviewer and a date belong to an approved or a flagged result. Choose one of those.")
    is_same = review == case.corrections.review or (status == case.status and not is_signed)
    return Edit(f"Mark as {status}", {}, () if is_same else (review,))


def _checked_name(reviewer: str) -> str:
    name = " ".join(reviewer.split())
    if len(name) > _LONGEST_NAME:
        raise ResultError(f"A reviewer's name has at most {_LONGEST_NAME} letters. Shorten it.")
    return name


def _checked_date(date: datetime.date | str | None) -> str:
    text = f"{date:%Y-%m-%d}" if isinstance(date, datetime.date) else (date or "").strip()
    try:
        return text and str(datetime.date.today() if text.lower() == "today" else datetime.date.fromisoformat(text))
    except ValueError:
        raise ResultError(f"“{text}” is no date. Give it as YYYY-MM-DD, or as “today”.") from None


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
