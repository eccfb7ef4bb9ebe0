"""A follow-up in words and ready tables, which the command, the panel and the page share."""

from collections.abc import Sequence
from operator import itemgetter

from lrsd.case.follow_up.comparison import Comparison, LesionChange, percent_change
from lrsd.case.follow_up.course import FollowUp
from lrsd.case.lesions import Lesion
from lrsd.runtime.tables import Table

SCOPE = (
    "RECIST 1.1 takes two targets an organ. Response: the sum is 30 % under the reference's. Progression: it is 20 % "
    "and 5 mm over the smallest, or any lesion is new. This covers the compared organ alone, not the patient, and "
    "leaves the growth of other lesions for you to judge."
)


def changes_table(step: Comparison, *, narrow: bool = False) -> Table:
    """A row for each of `step.changes`. A narrow one has only the per cent of the volumes."""
    rows = [
        (
            numbers(change.earlier),
            numbers(change.later),
            change_text(change),
            _growth(*change.diameters_mm),
            _percent(percent_change(*change.volumes_ml), 0) if narrow else _growth(*change.volumes_ml),
        )
        for change in step.changes
    ]
    return Table(("Earlier", "Later", "Change", "Diameter, mm", "Volume" if narrow else "Volume, ml"), rows)


def change_text(change: LesionChange) -> str:
    return change.kind + ("?" if change.doubt else ", by you" if change.chosen else "")


def doubt_lines(step: Comparison) -> list[str]:
    return [
        f"Lesion {numbers(each.earlier or each.later)} of {step.names[not each.earlier]} "
        f"may not be {each.kind}: {each.doubt}."
        for each in step.changes
        if each.doubt
    ]


def sums_table(follow_up: FollowUp, *, narrow: bool = False) -> Table:
    """A row for each date from the reference on. A narrow one has only the change from the reference."""
    rows = [
        (
            str(number) if narrow else date_name(follow_up, number),
            ", ".join(map(str, response.targets)),
            "" if response.sum_mm is None else f"{response.sum_mm:.1f}",
            _percent(response.from_reference_percent),
            _percent(response.from_smallest_percent),
            response.category + (", smallest" if number == follow_up.smallest else ""),
        )
        for number, response in follow_up.responses.items()
    ]
    if narrow:
        return Table(("Date", "Sum, mm", "Change", "In this organ"), [itemgetter(0, 2, 3, 5)(row) for row in rows])
    return Table(("Date", "Targets", "Sum, mm", "From reference", "From smallest", "In this organ"), rows)


def response_lines(follow_up: FollowUp) -> list[str]:
    """The response at the last date, and its figures."""
    response = follow_up.response
    lines = [f"In this organ: {response.category}. {response.reason}"]
    if response.sum_mm is None or response.smallest_mm is None:
        return lines
    lines.append(
        f"Sum of the targets: {response.sum_mm:.1f} mm, {_percent(response.from_reference_percent)} from the "
        f"reference's {response.reference_mm:.1f} mm."
    )
    if response.smallest_mm != response.reference_mm:
        change = f"{response.sum_mm - response.smallest_mm:+.1f} mm", _percent(response.from_smallest_percent)
        lines.append(f"From the smallest sum before, {response.smallest_mm:.1f} mm: {', '.join(filter(None, change))}.")
    return lines


def caution_lines(follow_up: FollowUp) -> list[str]:
    return [*follow_up.notes, *(line for step in follow_up.steps for line in doubt_lines(step))]


def date_name(follow_up: FollowUp, number: int) -> str:
    name = follow_up.dates[number - 1].isoformat() if follow_up.dates else follow_up.cases[number - 1].label
    return f"{number}: {name}"


def numbers(lesions: Sequence[Lesion]) -> str:
    return " + ".join(str(lesion.id) for lesion in lesions)


def _growth(before: float, after: float) -> str:
    if not before or not after:
        return f"{before or after:.1f}"
    return f"{before:.1f} to {after:.1f} ({_percent(percent_change(before, after), 0)})"


def _percent(change: float | None, decimals: int = 1) -> str:
    return "" if change is None else f"{change:+z.{decimals}f} %"
