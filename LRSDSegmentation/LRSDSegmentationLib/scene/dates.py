"""A patient's dates in the scene. Each result refers to the one before it, and holds the pairs that were set."""

import json
from collections.abc import Callable
from itertools import pairwise

import slicer
from slicer.i18n import tr as _

from lrsd.case.follow_up.comparison import Comparison
from lrsd.case.follow_up.course import FollowUp
from lrsd.errors import ResultError
from lrsd.export.follow_up.folder import stored_choices, with_stored_choices
from LRSDSegmentationLib.scene.result import Result

_EARLIER = "LRSD.Earlier"
"""The role in which a result refers to that of the date before."""
_PAIRS, _IS_REFERENCE = "LRSD.Pairs", "LRSD.IsReference"


class Dates:
    """All that the user chooses is saved with the scene. The comparisons are worked out again, and kept here."""

    def __init__(self, resultIn: Callable[[slicer.vtkMRMLNode | None], Result | None]) -> None:
        self._resultIn = resultIn
        self._steps: dict[tuple[Result, Result], Comparison] = {}
        self._followUp: FollowUp | None = None

    def upTo(self, last: Result) -> list[Result]:
        """The earliest first."""
        results = [last]
        while (earlier := self._resultIn(results[0].node.GetNodeReference(_EARLIER))) and earlier not in results:
            results.insert(0, earlier)
        return results

    def link(self, earlier: Result | None, later: Result, *, samePatient: bool = False) -> None:
        """Raises an `OtherPatientError` for two patients' results, unless `samePatient`."""
        if earlier is not None:
            if later in self.upTo(earlier):
                raise ResultError(_("That result is this one, or follows it. Choose the result of an earlier scan."))
            step = Comparison.of(earlier.case, later.case, same_patient=samePatient)
            self._steps[earlier, later] = _withStoredPairs(step, later)
        later.node.SetNodeReferenceID(_EARLIER, None if earlier is None else earlier.node.GetID())

    def followUp(self, last: Result) -> FollowUp | None:
        """The same object for as long as nothing changes. None for a result with no date before it."""
        results = self.upTo(last)
        self._steps = {pair: self._step(*pair) for pair in pairwise(results)}
        steps, old = tuple(self._steps.values()), self._followUp
        marked = [number for number, each in enumerate(results[:-1], 1) if each.node.GetAttribute(_IS_REFERENCE)]
        reference = max(marked, default=1)
        if old is None or (old.steps, old.reference) != (steps, reference):
            self._followUp = FollowUp(steps, reference) if steps else None
        return self._followUp

    def setReference(self, last: Result, number: int) -> None:
        for each, result in enumerate(self.upTo(last), 1):
            result.node.SetAttribute(_IS_REFERENCE, "yes" if each == number else None)

    def changePairs(self, last: Result, change: Callable[[Comparison], Comparison]) -> None:
        """Those between `last` and the date before it."""
        earlier = self.upTo(last)[-2]
        step = self._steps[earlier, last] = change(self._step(earlier, last))
        last.node.SetAttribute(_PAIRS, json.dumps(stored_choices(step)))

    def forget(self) -> None:
        """Let go of the cases, which are large."""
        self._steps, self._followUp = {}, None

    def _step(self, earlier: Result, later: Result) -> Comparison:
        if (known := self._steps.get((earlier, later))) is not None:
            return known.with_cases(earlier.case, later.case)
        # They were checked as the user linked them.
        return _withStoredPairs(Comparison.of(earlier.case, later.case, same_patient=True), later)


def _withStoredPairs(step: Comparison, later: Result) -> Comparison:
    text = later.node.GetAttribute(_PAIRS)
    try:
        return with_stored_choices(step, [json.loads(text)] if text else [])
    except (ValueError, TypeError, LookupError) as error:
        later.node.SetAttribute(_PAIRS, None)
        raise ResultError(_("The pairs that this scene stored are damaged. Set them again.")) from error
