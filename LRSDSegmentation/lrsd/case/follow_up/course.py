"""A patient's results in the order of their scans, each compared with the one before."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import pairwise

from lrsd.case.case import Case
from lrsd.case.follow_up.comparison import Comparison, LesionChange, Pair
from lrsd.case.follow_up.response import Response, responses
from lrsd.case.targets import departures_from_recist, targets
from lrsd.errors import InputError


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Immutable. Its dates are numbered from 1, in Python as on the command line and in the files."""

    steps: tuple[Comparison, ...]
    reference: int = 1
    """The date whose targets are followed, and from whose sum a response counts."""
    dates: tuple[date, ...] = ()
    """Those of the scans, if the user has given them. A result holds none."""

    def __post_init__(self) -> None:
        count = len(self.steps) + 1
        if count < 2:
            raise InputError("A comparison needs at least two results, the earliest first.")
        if not 1 <= self.reference < count:
            raise InputError(f"The reference is a date before the last: from 1 to {count - 1}, not {self.reference}.")
        if self.dates and len(self.dates) != count:
            raise InputError(f"There are {count} results and {len(self.dates)} date(s). Give one for each, or none.")
        if list(self.dates) != sorted(self.dates):
            raise InputError("The dates are not in order. Give the results and their dates from the earliest on.")

    @classmethod
    def of(
        cls, cases: Sequence[Case], *, reference: int = 1, dates: Iterable[date] = (), same_patient: bool = False
    ) -> "FollowUp":
        steps = tuple(Comparison.of(*each, same_patient=same_patient) for each in pairwise(cases))
        return cls(steps, reference, tuple(dates))

    @property
    def cases(self) -> tuple[Case, ...]:
        return self.steps[0].earlier, *(step.later for step in self.steps)

    @property
    def pairs(self) -> tuple[Pair, ...]:
        """Between the last two dates."""
        return self.steps[-1].pairs

    @property
    def changes(self) -> tuple[LesionChange, ...]:
        """Between the last two dates."""
        return self.steps[-1].changes

    @cached_property
    def responses(self) -> dict[int, Response]:
        """By date, from the reference on."""
        start = self.reference - 1
        return dict(enumerate(responses(self.cases[start], self.steps[start:]), self.reference))

    @property
    def response(self) -> Response:
        """At the last date."""
        return self.responses[len(self.cases)]

    @property
    def smallest(self) -> int | None:
        """The first date with the smallest sum, the last date included. None without targets."""
        sums = [(each.sum_mm, number) for number, each in self.responses.items() if each.sum_mm is not None]
        return min(sums)[1] if sums else None

    @property
    def notes(self) -> list[str]:
        notes = departures_from_recist(targets(self.cases[self.reference - 1]))
        for number, response in self.responses.items():
            case = self.cases[number - 1]
            if others := [str(each.id) for each in targets(case) if each.id not in response.targets]:
                notes.append(
                    f"Lesion {', '.join(others)} of “{case.label}” is marked as a target, but is paired with no "
                    "target of the reference. It is not in the sum."
                )
        for step, response in zip(self.steps[self.reference - 1 :], self.responses.values(), strict=False):
            gone = [each.earlier[0].id for each in step.changes if each.kind == "gone" and not each.doubt]
            notes += [
                f"Target {number} of {step.names[0]} has no partner, and counts as 0 mm. Check its place."
                for number in gone
                if number in response.targets
            ]
        return list(dict.fromkeys([*(note for step in self.steps for note in step.notes), *notes]))

    def with_pairs(self, pairs: Iterable[tuple[int | None, int | None]], later: int | None = None) -> "FollowUp":
        """Set pairs by hand between date `later`, by default the last, and the one before."""
        later = len(self.cases) if later is None else later
        if not 2 <= later <= len(self.cases):
            raise InputError(f"Pairs end at a date from 2 to {len(self.cases)}, not at {later}.")
        steps = (step.with_pairs(pairs) if number == later else step for number, step in enumerate(self.steps, 2))
        return replace(self, steps=tuple(steps))
