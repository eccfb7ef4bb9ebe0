"""What the user has chosen to work on: an organ, a segment of their own, or lesions."""

from collections.abc import Callable, Iterable

from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.lesions import Lesion
from lrsd.case.structures import Structure, lesion_structure
from lrsd.errors import ResultError


class Selection:
    """It follows the case through every edit. With nothing chosen, or once that has gone, it is the first organ."""

    def __init__(self, case: Callable[[], Case]) -> None:
        self.isDragged = False
        """The drag tool draws the chosen structure for now."""
        self._case = case
        self._numbers: tuple[int, ...] = ()
        self._structureId = ""

    def chooseLesions(self, numbers: Iterable[int]) -> None:
        self._numbers = tuple(numbers)

    def choose(self, structure: Structure) -> None:
        if structure.kind == "lesion":
            self._numbers = (structure.number,)
        else:
            self._numbers, self._structureId = (), structure.id

    @property
    def lesions(self) -> list[Lesion]:
        listed = {lesion.id: lesion for lesion in self._case().lesions()}
        return [listed[number] for number in self._numbers if number in listed]

    def oneLesion(self) -> Lesion:
        """For a tool that needs exactly one."""
        if len(lesions := self.lesions) != 1:
            raise ResultError(_("Select one lesion in the list first."))
        return lesions[0]

    @property
    def structure(self) -> Structure:
        """The one that is chosen. A candidate is given as the lesion that it would be."""
        case = self._case()
        if self.lesions:
            lesion = self.oneLesion()
            return lesion_structure(lesion.id, lesion.region, case.fits[lesion.value - 1].organ)
        structures = case.structures()
        return next((each for each in structures if each.id == self._structureId), structures[0])


def lesionTitle(lesion: Lesion) -> str:
    titles = {
        "candidate": _("Candidate {number}"),
        "accepted": _("Lesion {number}"),
        "rejected": _("Rejected {number}"),
    }
    return titles[lesion.decision].format(number=lesion.id)
