"""Two results of one patient, and what became of each lesion between them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lrsd.case.case import Case
from lrsd.case.follow_up.identity import Likeness, surroundings_correlation
from lrsd.case.follow_up.pairing import Blob, Link, expected_error_mm, lesion_at_the_place_of, pair_lesions
from lrsd.case.lesions import Lesion
from lrsd.errors import OtherPatientError, ResultError
from lrsd.geometry.alignment import Alignment, Outline, align
from lrsd.geometry.regions import volume_ml
from lrsd.geometry.volume import Triple, triple
from lrsd.tools.lesion_decision import rejected_by_size

Kind = Literal["paired", "new", "gone", "merged", "split", "regrouped"]

_FEWEST_OUTLINE_POINTS = 30


class Pair(NamedTuple):
    """Lesion numbers. `earlier` is None for a new lesion, and `later` for one that is gone."""

    earlier: int | None
    later: int | None


@dataclass(frozen=True)
class ChosenPair:
    """A pair that the user has set. Where its lesions lay tells whether their numbers still mean them."""

    earlier: int | None
    later: int | None
    earlier_lps: Triple | None
    later_lps: Triple | None


@dataclass(frozen=True, eq=False)
class LesionChange:
    """Lesions that pairs join: usually one of each date."""

    earlier: tuple[Lesion, ...]
    later: tuple[Lesion, ...]
    chosen: bool = False
    """The user has set it."""
    doubt: str = ""
    """Why a lesion that seems new or gone may not be."""

    @property
    def kind(self) -> Kind:
        if not self.earlier or not self.later:
            return "gone" if self.earlier else "new"
        if len(self.earlier) > 1:
            return "regrouped" if len(self.later) > 1 else "merged"
        return "split" if len(self.later) > 1 else "paired"

    @property
    def diameters_mm(self) -> tuple[float, float]:
        """At each date, summed over the parts."""
        return sum(each.diameter_mm for each in self.earlier), sum(each.diameter_mm for each in self.later)

    @property
    def volumes_ml(self) -> tuple[float, float]:
        return sum(each.volume_ml for each in self.earlier), sum(each.volume_ml for each in self.later)


@dataclass(frozen=True, eq=False)
class OrganMatch:
    """One organ in both results."""

    values: tuple[int, int]
    """In the earlier mask and in the later."""
    outlines: tuple[Outline, Outline]
    alignment: Alignment
    likeness: Likeness

    @property
    def error_mm(self) -> float:
        return expected_error_mm(self.likeness.misfit_mm)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Only accepted lesions are paired. It is immutable, and changes neither case."""

    earlier: Case
    later: Case
    organs: tuple[OrganMatch, ...]
    chosen: tuple[ChosenPair, ...] = ()
    """All that the user has set, also those that no longer fit the lesions."""

    @classmethod
    def of(cls, earlier: Case, later: Case, *, same_patient: bool = False) -> "Comparison":
        """Raises an `OtherPatientError` for anatomy that is plainly not one patient's, unless `same_patient`."""
        names = [[fit.organ.name for fit in case.fits] for case in (earlier, later)]
        values = [(value, names[1].index(name) + 1) for value, name in enumerate(names[0], 1) if name in names[1]]
        if not values:
            raise ResultError(
                f"“{earlier.label}” is a result for the {_titles(earlier)}, and “{later.label}” for the "
                f"{_titles(later)}. Choose two results of the same organ."
            )
        comparison = cls(earlier, later, tuple(_matched(earlier, later, each) for each in values))
        if comparison.likeness.is_another_patient and not same_patient:
            raise OtherPatientError(
                f"“{earlier.label}” and “{later.label}” do not look like one patient: {comparison._unlikeness()}. "
                "Check that you chose the right results, and that their outlines are right."
            )
        return comparison

    @property
    def names(self) -> tuple[str, str]:
        """The two results as a sentence calls them. Scans of two dates often have one file name, and so one label."""
        earlier, later = (f"“{case.label}”" for case in self._cases)
        return (earlier, later) if earlier != later else (f"{earlier} (the earlier)", f"{later} (the later)")

    @property
    def likeness(self) -> Likeness:
        """The mean of the organs'."""
        each = [(organ.likeness.misfit_mm, organ.likeness.correlation) for organ in self.organs]
        return Likeness(*np.mean(each, axis=0).tolist())

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        """Each accepted lesion is in at least one. Those of a merge or a split share a number."""
        links = [Pair(each.earlier, each.later) for each in self.fitting_choices if each.earlier and each.later]
        links += [Pair(*link) for found, _ in self._paired for link in found]
        gone, new = (self._accepted(side).keys() - {link[side] for link in links} for side in (0, 1))
        pairs = sorted({*links, *(Pair(number, None) for number in gone)}, key=lambda pair: (pair[0], pair[1] or 0))
        return *pairs, *(Pair(None, number) for number in sorted(new))

    @cached_property
    def changes(self) -> tuple[LesionChange, ...]:
        """In the order of `pairs`."""
        changes = []
        for group in _joined(self.pairs):
            numbers = [sorted({pair[side] or 0 for pair in group} - {0}) for side in (0, 1)]
            old, new = (tuple(map(case.lesion, each)) for case, each in zip(self._cases, numbers, strict=True))
            chosen = bool(self._named(0).intersection(numbers[0]) or self._named(1).intersection(numbers[1]))
            doubt = "" if chosen or (old and new) else self._doubt(int(not old), (old or new)[0])
            changes.append(LesionChange(old, new, chosen, doubt))
        return tuple(changes)

    @cached_property
    def fitting_choices(self) -> tuple[ChosenPair, ...]:
        return tuple(
            each
            for each in self.chosen
            if self._is_still(0, each.earlier, each.earlier_lps) and self._is_still(1, each.later, each.later_lps)
        )

    @property
    def undecided(self) -> tuple[int, int]:
        """How many candidates each result still has."""
        earlier, later = (sum(each.decision == "candidate" for each in self._lesions(side)) for side in (0, 1))
        return earlier, later

    @property
    def notes(self) -> list[str]:
        """What limits the comparison, as sentences."""
        notes = []
        if self.likeness.shapes_differ or self.likeness.surroundings_differ:
            notes.append(f"Check that both results are one patient's, and check each pair: {self._unlikeness()}.")
        if self.earlier.fingerprint == self.later.fingerprint:
            notes.append("Both results are of the same scan.")
        for side, (case, name, count) in enumerate(zip(self._cases, self.names, self.undecided, strict=True)):
            if count:
                notes.append(f"{name} has {count} undecided candidate(s). Only accepted lesions are paired.")
            if case.verdict.level != "good" and case.status != "approved":
                notes.append(f"The outline of {name} is doubtful, and not yet approved.")
            compared = {organ.values[side] for organ in self.organs}
            left_out = [fit.organ.title.lower() for value, fit in enumerate(case.fits, 1) if value not in compared]
            notes += [f"Only {name} has the {title}, so that is left out." for title in left_out]
        if lost := len(self.chosen) - len(self.fitting_choices):
            notes.append(f"{lost} pair(s) that you set are not used: a lesion of each is no longer accepted there.")
        return notes

    def with_pairs(self, pairs: Iterable[tuple[int | None, int | None]]) -> "Comparison":
        """Set pairs by hand. A lesion that they name has these pairs alone; the others are paired anew.

        >>> comparison.with_pairs([(1, 4), (2, 4), (3, None)])  # 1 and 2 have merged, 3 is gone  # doctest: +SKIP
        """
        given = list(dict.fromkeys(Pair(*pair) for pair in pairs))
        for pair in given:
            self._check(pair, given)
        old, new = ({pair[side] for pair in given} - {None} for side in (0, 1))
        kept = [each for each in self.chosen if each.earlier not in old and each.later not in new]
        added = [ChosenPair(*pair, self._place(0, pair.earlier), self._place(1, pair.later)) for pair in given]
        return replace(self, chosen=(*kept, *added))

    def with_cases(self, earlier: Case, later: Case) -> "Comparison":
        """After edits to the two results. The organs are aligned again only if an outline has changed."""
        cases = earlier, later
        if all(old is new for old, new in zip(self._cases, cases, strict=True)):
            return self
        if all(
            old.automatic is new.automatic and _volumes(old) == _volumes(new)
            for old, new in zip(self._cases, cases, strict=True)
        ):
            return replace(self, earlier=earlier, later=later)
        return replace(Comparison.of(earlier, later, same_patient=True), chosen=self.chosen)

    def to_later(self, point: ArrayLike) -> Triple:
        """Where a point of the earlier scan, in or near the organ, lies in the later."""
        return triple(self._nearest_alignment(0, point).to_later(point))

    def to_earlier(self, point: ArrayLike) -> Triple:
        return triple(self._nearest_alignment(1, point).to_earlier(point))

    @property
    def _cases(self) -> tuple[Case, Case]:
        return self.earlier, self.later

    @cached_property
    def _paired(self) -> list[tuple[list[Link], Alignment]]:
        """For each organ, the pairs of the lesions that the user has not named."""
        found = []
        for organ in self.organs:
            old, new = (
                {
                    number: Blob.of(lesion.region)
                    for number, lesion in self._accepted(side).items()
                    if lesion.value == organ.values[side] and number not in self._named(side)
                }
                for side in (0, 1)
            )
            found.append(pair_lesions(old, new, organ.alignment, organ.error_mm))
        return found

    def _lesions(self, side: int) -> list[Lesion]:
        """`side` is 0 for the earlier result and 1 for the later, here and below."""
        values = {organ.values[side] for organ in self.organs}
        return [lesion for lesion in self._cases[side].lesions() if lesion.value in values]

    def _accepted(self, side: int) -> dict[int, Lesion]:
        return {lesion.id: lesion for lesion in self._lesions(side) if lesion.decision == "accepted"}

    def _named(self, side: int) -> set[int | None]:
        return {(each.earlier, each.later)[side] for each in self.fitting_choices} - {None}

    def _place(self, side: int, number: int | None) -> Triple | None:
        return None if number is None else self._cases[side].lesion(number).centre

    def _is_still(self, side: int, number: int | None, place: Triple | None) -> bool:
        if number is None or place is None:
            return number is None
        lesion = self._accepted(side).get(number)
        return lesion is not None and math.dist(lesion.centre, place) <= lesion.diameter_mm / 2 + 5

    def _check(self, pair: Pair, given: Sequence[Pair]) -> None:
        if pair == (None, None):
            raise ResultError("A pair names a lesion of at least one date.")
        for side, number in enumerate(pair):
            if number is None:
                continue
            name = self.names[side]
            if number not in self._accepted(side):
                raise ResultError(f"{name} has no accepted lesion {number!r} to pair. Accept it first.")
            if None in pair and any(other[side] == number and other != pair for other in given):
                raise ResultError(f"Lesion {number} of {name} is given both with a partner and without one.")

    def _nearest_alignment(self, side: int, point: ArrayLike) -> Alignment:
        return self._paired[np.argmin([organ.outlines[side].tree.query(point)[0] for organ in self.organs])][1]

    @cached_property
    def _candidates(self) -> list[dict[int, Blob]]:
        """Those that may yet be lesions. One that crosses a size limit between two dates is neither new nor gone."""
        return [
            {
                lesion.id: Blob.of(lesion.region)
                for lesion in self._lesions(side)
                if lesion.decision == "candidate" or lesion.id in small
            }
            for side, small in enumerate(map(rejected_by_size, self._cases))
        ]

    def _doubt(self, side: int, lesion: Lesion) -> str:
        """For a lesion without a partner. Calling it new or gone would decide the response."""
        index = [organ.values[side] for organ in self.organs].index(lesion.value)
        alignment, other = self._paired[index][1], self._cases[1 - side]
        carry, blob = alignment.to_earlier if side else alignment.to_later, Blob.of(lesion.region)
        if not other.scan_grid.contains(carry(blob.centre)):
            return f"its place lies beyond the scan of {self.names[1 - side]}"
        number = lesion_at_the_place_of(blob, carry, self._candidates[1 - side], self.organs[index].error_mm)
        if number is None:
            return ""
        state = "is undecided" if other.lesion(number).decision == "candidate" else "was rejected for its size alone"
        return f"candidate {number} of {self.names[1 - side]} lies at its place and {state}"

    def _unlikeness(self) -> str:
        likeness = self.likeness
        signs = {
            f"the organ's shapes lie {likeness.misfit_mm:.1f} mm apart on average": likeness.shapes_differ,
            f"the anatomy around the organ differs (correlation {likeness.correlation:.2f})": (
                likeness.surroundings_differ
            ),
        }
        return ", and ".join(text for text, present in signs.items() if present)


def percent_change(before: float, after: float) -> float | None:
    return 100 * (after / before - 1) if before else None


def _matched(earlier: Case, later: Case, values: tuple[int, int]) -> OrganMatch:
    old, new = (_outline(case, value) for case, value in zip((earlier, later), values, strict=True))
    alignment, misfit_mm = align(old, new)
    correlation = surroundings_correlation(earlier.ct, later.ct, old, alignment)
    return OrganMatch(values, (old, new), alignment, Likeness(misfit_mm, correlation))


def _outline(case: Case, value: int) -> Outline:
    fit = case.fits[value - 1]
    outline = Outline.of(case.organ_masks()[value - 1], case.scan_grid, fit.landmarks)
    if len(outline.points) < _FEWEST_OUTLINE_POINTS:
        raise ResultError(f"Too little is left of the {fit.organ.title.lower()} in “{case.label}”. Undo the erasing.")
    return outline


def _joined(pairs: Sequence[Pair]) -> list[list[Pair]]:
    """The groups of pairs that shared lesions connect."""
    groups: list[list[Pair]] = []
    for pair in pairs:
        touching = [
            group
            for group in groups
            if any(pair[side] and pair[side] == other[side] for other in group for side in (0, 1))
        ]
        if not touching:
            groups.append([pair])
            continue
        touching[0] += [pair, *(other for group in touching[1:] for other in group)]
        groups = [group for group in groups if group not in touching[1:]]
    return groups


def _volumes(case: Case) -> list[float]:
    return [volume_ml(organ) for organ in case.organ_masks()]


def _titles(case: Case) -> str:
    return " and ".join(fit.organ.title.lower() for fit in case.fits)
