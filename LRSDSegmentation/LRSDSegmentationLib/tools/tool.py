"""What the panel's tools have in common. A new one is a file like `addLesion.py`, an icon, and a line of `registry`."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.edits import Edit
from lrsd.errors import ResultError
from LRSDSegmentationLib.scene.geometry import flipped
from LRSDSegmentationLib.scene.overlays import Parent
from LRSDSegmentationLib.scene.result import Result
from LRSDSegmentationLib.scene.selection import lesionTitle
from LRSDSegmentationLib.session import Session
from LRSDSegmentationLib.tools.pointer import Pointer, Sight
from LRSDSegmentationLib.tools.reach import Reach
from LRSDSegmentationLib.tools.sketch import POINT, Sketch

_BESIDE_LESION_MM = 20.0


class Reporter(Protocol):
    """The section that a tool is in."""

    def attempt(self, action: Callable[[], object]) -> None: ...

    def say(self, text: str, mood: str = "") -> None: ...


class Tool:
    """A tool that does not stay in hand does all its work in `takeUp`."""

    name: str
    """Of its icon in Resources/Icons, and of its button."""
    icon = ""
    """For a tool that shares another's."""
    title: str
    help = ""
    """One line, for while it is in hand. `{target}` stands for what it would correct."""
    details = ""
    """More, for its tooltip."""
    radiusMm: float | None = None
    """A tool that has one gets a slider for it."""

    def __init__(self, session: Session, reporter: Reporter) -> None:
        self.session, self.attempt, self.say = session, reporter.attempt, reporter.say

    @property
    def result(self) -> Result:
        assert self.session.result is not None
        return self.session.result

    @property
    def parent(self) -> Parent:
        """The transform of what it works on."""
        return self.result.parent

    @property
    def inHand(self) -> bool:
        return False

    @property
    def lesionId(self) -> int | None:
        """The lesion that a surface tool corrects, or None for the organ's border."""
        structure = self.result.selection.structure
        if structure.kind not in ("organ", "lesion"):
            raise ResultError(_("This tool corrects only organs and lesions. Choose one beside Work on."))
        return structure.number if structure.kind == "lesion" else None

    def lesionNear(self, points: ArrayLike) -> int | None:
        """As `lesionId`. A click far from the selected lesion was meant for something else, and is refused."""
        if (number := self.lesionId) is None:
            return None
        lesion = self.result.case.lesion(number)
        gap = cdist(np.reshape(points, (-1, 3)), self.result.meshes.ofLesion(lesion).vertices[::4]).min()
        if gap > max(_BESIDE_LESION_MM, lesion.diameter_mm / 2):
            message = _("{lesion} is selected, and that is {mm:.0f} mm from it. Choose what to correct beside Work on.")
            raise ResultError(message.format(lesion=lesionTitle(lesion), mm=gap))
        return number

    def takeUp(self) -> None:
        raise NotImplementedError

    def putDown(self) -> None:
        """Give the mouse back."""

    def refresh(self) -> None:
        """Draw for the present result, whether in hand or not."""

    def leave(self) -> None:
        """Take all that the tool has drawn out of the views."""
        self.putDown()

    def commit(self, tool: Callable[[Case], Edit]) -> None:
        """Add an engine tool's edit to the result, and select the lesion that it names."""

        def edited(case: Case) -> Case:
            edit = tool(case)
            if not edit.changes:
                raise ResultError(_("That would change nothing."))
            changed = case.with_edit(edit)
            if isinstance(number := edit.inputs.get("lesion"), int):
                self.result.selection.chooseLesions([number])
            return changed

        self.result.edit(edited)


class SketchTool(Tool):
    """Makes an edit of each shape that the user draws, until a right-click with nothing drawn."""

    shape = POINT
    needsLesion = False

    def __init__(self, session: Session, reporter: Reporter) -> None:
        super().__init__(session, reporter)
        self._sketch, self._pointer, self._reach = Sketch(self._onDrawn, self._onEnded), Pointer(), Reach()

    def edit(self, case: Case, points: np.ndarray) -> Edit:
        """`points` are the engine's: LPS, and for a curve closely spaced along it."""
        raise NotImplementedError

    @property
    def inHand(self) -> bool:
        return self._sketch.active

    @property
    def sight(self) -> Sight:
        """The user's line of sight at the last click."""
        if self._pointer.clicked is None:
            raise ResultError(_("Draw this with the mouse, in a slice or 3-D view."))
        return self._pointer.clicked

    def takeUp(self) -> None:
        if self.needsLesion:
            self.result.selection.oneLesion()
        self._sketch.start(self.result.parent, self.shape)

    def putDown(self) -> None:
        self._reach.clear()
        self._sketch.stop()
        self._pointer.stop()

    def refresh(self) -> None:
        if self.inHand:
            self._pointer.watch(self.result.parent)
            if self.radiusMm is not None:
                self._reach.follow(self._sketch.node, self.radiusMm)

    def _onDrawn(self, ras: np.ndarray) -> None:
        self._sketch.start(self.result.parent, self.shape)
        if len(ras):
            self.attempt(lambda: self.commit(lambda case: self.edit(case, flipped(ras))))

    def _onEnded(self) -> None:
        if not self.inHand:
            self.putDown()
        self.session.notify()
