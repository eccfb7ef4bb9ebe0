"""The sum of the target lesions at each date, against RECIST 1.1's thresholds.

Eisenhauer et al., Eur J Cancer 45:228 (2009). The targets are those of the reference date, followed through the pairs:
the parts of a split target are summed, and a merged one counts whole and once.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from lrsd.case.case import Case
from lrsd.case.follow_up.comparison import Comparison, percent_change
from lrsd.case.lesions import Lesion
from lrsd.case.targets import target_sum_mm, targets
from lrsd.geometry.volume import Triple

Category = Literal[
    "reference", "complete response", "partial response", "stable disease", "progressive disease", "not assessed"
]

RESPONSE_PERCENT = -30.0
PROGRESSION_PERCENT, PROGRESSION_MM = 20.0, 5.0
_SAME_PLACE_MM = 10.0


@dataclass(frozen=True)
class Response:
    """At one date. The sums are rounded to 0.1 mm, so that the category follows from the figures as shown."""

    category: Category
    reason: str
    targets: tuple[int, ...]
    """Their numbers at this date."""
    sum_mm: float | None
    """None without targets, or while one cannot be accounted for."""
    reference_mm: float | None = None
    smallest_mm: float | None = None
    """The smallest sum before this date, from the reference on."""
    new_lesions: tuple[int, ...] = ()
    """Those that have appeared since the reference."""

    @property
    def from_reference_percent(self) -> float | None:
        return None if self.sum_mm is None else percent_change(self.reference_mm or 0, self.sum_mm)

    @property
    def from_smallest_percent(self) -> float | None:
        return None if self.sum_mm is None else percent_change(self.smallest_mm or 0, self.sum_mm)


@dataclass(frozen=True)
class _Trace:
    """Where a lesion was that is gone."""

    place: Triple
    radius_mm: float
    was_target: bool


def progression_from_mm(smallest_mm: float) -> float:
    return round(max(smallest_mm * (1 + PROGRESSION_PERCENT / 100), smallest_mm + PROGRESSION_MM), 6)


def response_from_mm(reference_mm: float) -> float:
    return round(reference_mm * (1 + RESPONSE_PERCENT / 100), 6)


def responses(reference: Case, steps: Sequence[Comparison]) -> Iterator[Response]:
    """That of the reference, then one for the later date of each step."""
    followed = {lesion.id for lesion in targets(reference)}
    first = smallest = None if (total := target_sum_mm(reference)) is None else round(total, 1)
    response = Response("reference", "", tuple(sorted(followed)), first)
    yield response
    new: set[int] = set()
    unsure: dict[int, str] = {}
    traces: list[_Trace] = []
    lost = ""
    for step in steps:
        lost = lost or _lost_target(step, followed)
        traces = [replace(each, place=step.to_later(each.place)) for each in traces]
        gone = [_trace(step, each.earlier[0], followed) for each in step.changes if each.kind == "gone"]
        followed, new = _heirs(step, followed), _heirs(step, new)
        unsure = {heir: doubt for number, doubt in unsure.items() for heir in _heirs(step, {number})}
        for change in (each for each in step.changes if each.kind == "new"):
            (lesion,) = change.later
            # A lesion that comes back is measured as before. Only after a complete response is it progression.
            back = None if change.chosen else next((each for each in traces if _is_at(each, lesion)), None)
            if back is not None:
                traces.remove(back)
                followed |= {lesion.id} if back.was_target else set()
            if change.doubt:
                unsure[lesion.id] = change.doubt
            elif back is None or response.category == "complete response":
                new.add(lesion.id)
        traces += gone
        measured = round(sum(step.later.lesion(number).diameter_mm for number in followed), 1)
        doubts = [f"Lesion {number} may be new, but {doubt}." for number, doubt in unsure.items()]
        category, reason = _category(step, measured, first, smallest, new, [lost, *doubts] if lost else doubts)
        total = None if lost or first is None else measured
        response = Response(category, reason, tuple(sorted(followed)), total, first, smallest, tuple(sorted(new)))
        yield response
        if total is not None and smallest is not None:
            smallest = min(smallest, total)


def _category(
    step: Comparison, sum_mm: float, reference: float | None, smallest: float | None, new: set[int], doubts: list[str]
) -> tuple[Category, str]:
    if new:
        return "progressive disease", f"New since the reference: lesion {', '.join(map(str, sorted(new)))}."
    if reference is None or smallest is None:
        return "not assessed", "The reference has no target lesion. Mark its targets."
    if sum_mm >= progression_from_mm(smallest):
        return "progressive disease", "The sum is at least 20 % and 5 mm over the smallest."
    if doubts:
        return "not assessed", " ".join(doubts)
    if not any(change.later for change in step.changes):
        if step.undecided[1] or any(change.doubt for change in step.changes):
            return "not assessed", "No accepted lesion is left, but candidates are undecided or one may not be gone."
        return "complete response", "No accepted lesion is left. Check the place of each that is gone."
    unless = " That holds only if no undecided candidate is a new lesion." if step.undecided[1] else ""
    if sum_mm <= response_from_mm(reference):
        return "partial response", f"The sum is at least 30 % under the reference's.{unless}"
    return "stable disease", f"The sum has crossed neither threshold.{unless}"


def _lost_target(step: Comparison, followed: set[int]) -> str:
    """Why a target cannot be accounted for, if one cannot. It must not count as 0 mm."""
    changes = {lesion.id: change for change in step.changes for lesion in change.earlier}
    for number in sorted(followed):
        if doubt := changes[number].doubt if number in changes else "its organ is not in the next result":
            return f"Target {number} of {step.names[0]} has no partner, and {doubt}."
    return ""


def _heirs(step: Comparison, numbers: set[int]) -> set[int]:
    return {pair.later for pair in step.pairs if pair.earlier in numbers and pair.later is not None}


def _trace(step: Comparison, lesion: Lesion, followed: set[int]) -> _Trace:
    return _Trace(step.to_later(lesion.centre), lesion.diameter_mm / 2, lesion.id in followed)


def _is_at(trace: _Trace, lesion: Lesion) -> bool:
    return math.dist(trace.place, lesion.centre) < _SAME_PLACE_MM + max(trace.radius_mm, lesion.diameter_mm / 2) / 2
