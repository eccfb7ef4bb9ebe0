"""Correct: border points, undo, the uncertainty on the surface, and the way to Segment Editor."""

import math

from slicer.i18n import tr as _

from lrsd.geometry.volume import Triple
from LRSDSegmentationLib.panel.section import Section, Ui, waitCursor
from LRSDSegmentationLib.scene import views
from LRSDSegmentationLib.scene.geometry import toWorld
from LRSDSegmentationLib.scene.overlays import Ring, UncertaintySurface
from LRSDSegmentationLib.session import Session
from LRSDSegmentationLib.tools import placing
from LRSDSegmentationLib.tools.borderPoints import BorderPoints
from LRSDSegmentationLib.tools.segmentEditor import openSegmentEditor

_SAME_SPOT_MM = 15.0


class CorrectSection(Section):
    def __init__(self, ui: Ui, session: Session) -> None:
        super().__init__(ui, session, ui.correctMessage)
        self._points = BorderPoints(lambda points: self.attempt(lambda: self._refit(points)))
        self._uncertainty, self._ring = UncertaintySurface(), Ring()
        self._visited: list[Triple] = []
        self.onClick(ui.pointsButton, self._togglePlacing)
        self.onClick(ui.undoButton, lambda: self.result.undo())
        self.onClick(ui.redoButton, lambda: self.result.redo())
        self.onClick(ui.doubtBox, session.notify)
        self.onClick(ui.doubtfulSpotButton, self._nextSpot)
        self.onClick(ui.editorButton, self._openEditor)

    def refresh(self) -> None:
        ui, result = self.ui, self.session.result
        ui.correctSection.enabled = result is not None
        if result is not None:
            self._points.show(result.case.points, result.parent)
            log = result.case.log
            ui.undoButton.enabled, ui.redoButton.enabled = bool(log.done), bool(log.undone)
            ui.undoButton.toolTip = _("Undo: {action}").format(action=log.done[-1].action) if log.done else ""
            ui.redoButton.toolTip = _("Redo: {action}").format(action=log.undone[0].action) if log.undone else ""
            if ui.doubtBox.checked:
                self._uncertainty.show(result.case, result.parent, result.node)
            else:
                self._uncertainty.clear()
        ui.pointsButton.checked = placing.isPlacing(self._points.node)

    def leave(self) -> None:
        self._points.clear()
        self._uncertainty.clear()
        self._ring.clear()
        self._visited.clear()

    def _togglePlacing(self) -> None:
        if placing.isPlacing(self._points.node):
            placing.stopPlacing(self._points.node)
        else:
            placing.startPlacing(self._points.node, many=True)
            self.say(_("Click on the true border wherever the outline is wrong. Right-click to stop."))

    def _refit(self, points: tuple[Triple, ...]) -> None:
        with waitCursor():
            self.result.edit(lambda case: case.with_points(points))
        self._ring.clear()

    def _nextSpot(self) -> None:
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

    def _openEditor(self) -> None:
        openSegmentEditor(self.result.node, self.result.ensureVolume(), self.result.organIds[0])
