"""Correct: what to work on, the tools, undo, and the uncertainty on the surface."""

import math
from collections.abc import Callable

from slicer.i18n import tr as _

from lrsd.case.structures import Structure
from lrsd.geometry.volume import Triple
from LRSDSegmentationLib.panel.colourBar import showColourBar
from LRSDSegmentationLib.panel.keys import Keys
from LRSDSegmentationLib.panel.section import EditingSection, Ui, showText
from LRSDSegmentationLib.panel.toolButtons import ToolRow, fillMenu
from LRSDSegmentationLib.scene import views
from LRSDSegmentationLib.scene.geometry import toWorld
from LRSDSegmentationLib.scene.overlays import Ring, UncertaintySurface
from LRSDSegmentationLib.scene.selection import lesionTitle
from LRSDSegmentationLib.session import Session
from LRSDSegmentationLib.tools import registry

_SAME_SPOT_MM = 15.0


class CorrectSection(EditingSection):
    def __init__(self, ui: Ui, session: Session, keys: Keys) -> None:
        super().__init__(ui, session, ui.correctMessage)
        self._uncertainty, self._ring = UncertaintySurface(), Ring(_("Doubtful spot"), (1.0, 0.2, 0.9))
        self._visited: list[Triple] = []
        self._offered: list[tuple[str, Structure | int | None]] = []
        """The entries of Work on: a title, and a structure or a lesion's number."""
        self._tools = ToolRow(self, registry.ROW, ui.toolRow, ui.radiusRow)
        inMenu = [kind(session, self) for kind in registry.STRUCTURE_MENU]
        fillMenu(ui.structureMenuButton, inMenu, lambda tool: self.attempt(tool.takeUp))
        ui.targetChoice.connect("activated(int)", lambda index: self.attempt(lambda: self._workOn(index)))
        self.onClick(ui.undoButton, lambda: self.result.undo())
        self.onClick(ui.redoButton, lambda: self.result.redo())
        self.onClick(ui.uncertaintyBox, session.notify)
        self.onClick(ui.doubtfulSpotButton, self._nextSpot)
        showColourBar(ui.uncertaintyBar, UncertaintySurface.stops, UncertaintySurface.colours, "{value:.0f}")
        keys.add("Z", ui.undoButton.click)
        keys.add("Y", ui.redoButton.click)
        keys.add("Esc", lambda: self.attempt(self._tools.putDown), lambda: self._tools.inHand is not None)

    def attempt(self, action: Callable[[], object]) -> None:
        result = self.session.result
        before = None if result is None else result.case
        super().attempt(action)
        if result is not None and result.case is not before:
            self._ring.clear()

    def refresh(self) -> None:
        super().refresh()
        ui, result = self.ui, self.session.result
        ui.correctSection.enabled = result is not None
        if result is not None:
            self._tools.refresh()
            log = result.case.log
            ui.undoButton.enabled, ui.redoButton.enabled = bool(log.done), bool(log.undone)
            ui.undoButton.toolTip = _("Undo (Z): {action}").format(action=log.done[-1].action) if log.done else ""
            ui.redoButton.toolTip = _("Redo (Y): {action}").format(action=log.undone[0].action) if log.undone else ""
            if ui.uncertaintyBox.checked:
                self._uncertainty.show(result.case, result.parent, result.node)
            else:
                self._uncertainty.clear()
        ui.uncertaintyBar.visible = result is not None and ui.uncertaintyBox.checked
        self._showTargets()
        self._showHelp()

    def leave(self) -> None:
        self._tools.leave()
        self._uncertainty.clear()
        self._ring.clear()
        self._visited.clear()

    def _showTargets(self) -> None:
        offered: list[tuple[str, Structure | int | None]] = []
        current = -1
        if (result := self.session.result) is not None:
            chosen = [lesion.id for lesion in result.selection.lesions]
            structures = [each for each in result.case.structures() if each.kind != "lesion"]
            offered += [(each.name, each) for each in structures]
            if not chosen:
                current = [each.id for each in structures].index(result.selection.structure.id)
            for lesion in result.case.lesions():
                if chosen == [lesion.id]:
                    current = len(offered)
                if chosen == [lesion.id] or lesion.decision != "rejected":
                    offered.append((lesionTitle(lesion), lesion.id))
            if len(chosen) > 1:
                current = len(offered)
                offered.append((_("{count} lesions").format(count=len(chosen)), None))
        choice, titles = self.ui.targetChoice, [title for title, _target in offered]
        if titles != [title for title, _target in self._offered]:
            choice.clear()
            choice.addItems(titles)
        self._offered, choice.currentIndex = offered, current

    def _showHelp(self) -> None:
        ui, inHand = self.ui, self._tools.inHand
        hint = _("Choose a tool. Esc puts it down.") if inHand is None else inHand.help
        title, target = self._offered[ui.targetChoice.currentIndex] if self._offered else ("", None)
        # With an organ chosen, a tool corrects whichever lung it is used on.
        isOrgan = isinstance(target, Structure) and target.kind == "organ"
        showText(ui.toolHelp, hint.format(target=_("the organ") if isOrgan else title))

    def _workOn(self, index: int) -> None:
        _title, target = self._offered[index]
        self._ring.clear()
        if isinstance(target, Structure):
            self.result.selection.choose(target)
        elif target is not None:
            self.result.goToLesions([target])

    def _nextSpot(self) -> None:
        # The spots are on the organ's border, and so will be the click that follows.
        self.result.selection.choose(self.result.case.structures()[0])
        spots = [spot.point for spot in self.result.case.doubtful_spots()]
        if not spots:
            self._ring.clear()
            self.say(_("No part of the border stands out as doubtful."))
            return
        # A correction moves the other spots a little, so those already seen are known by their place.
        fresh = [spot for spot in spots if all(math.dist(spot, seen) > _SAME_SPOT_MM for seen in self._visited)]
        if not fresh:
            self._visited.clear()
            fresh = spots
        self._visited.append(fresh[0])
        views.jumpTo(toWorld(fresh[0], self.result.parent))
        self._ring.show(fresh[0], self.result.parent)
        message = _("Spot {number} of {count} is in the ring. Is the border right there?")
        self.say(message.format(number=spots.index(fresh[0]) + 1, count=len(spots)))
