"""Points that stay in the views as markups, which the user places, drags and deletes."""

import numpy as np
import slicer

from lrsd.geometry.volume import Triple, triple
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.scene.geometry import flipped
from LRSDSegmentationLib.scene.nodes import inScene, removeNode, setParent
from LRSDSegmentationLib.session import Session
from LRSDSegmentationLib.tools import placing
from LRSDSegmentationLib.tools.pointMenu import PointMenu
from LRSDSegmentationLib.tools.sketch import POINT, addHandles
from LRSDSegmentationLib.tools.tool import Reporter, Tool


class PointsTool(Tool):
    """The node only shows `points`, so it goes back to them after a change that is refused."""

    nodeName: str

    def __init__(self, session: Session, reporter: Reporter) -> None:
        super().__init__(session, reporter)
        self._node: slicer.vtkMRMLMarkupsFiducialNode = None
        self._shown: tuple[Triple, ...] = ()
        self._dragging = False
        self._observer = slicer.util.VTKObservationMixin()
        self._later = Later(self._report)
        self._menu = PointMenu()

    @property
    def points(self) -> tuple[Triple, ...]:
        raise NotImplementedError

    def change(self, points: tuple[Triple, ...], placed: tuple[Triple, ...]) -> None:
        """Take the user's `points`, of which those that were just `placed` are the last."""
        raise NotImplementedError

    @property
    def inHand(self) -> bool:
        return placing.isPlacing(self._node)

    def takeUp(self) -> None:
        placing.startPlacing(self._node, many=True)

    def putDown(self) -> None:
        placing.stopPlacing(self._node)

    def refresh(self) -> None:
        if not inScene(self._node):
            self._create()
        setParent(self._node, self.parent)
        points = self.points
        if points == self._shown or self._dragging:
            return
        self._shown, wasInHand = points, self.inHand
        # While placing, the node also holds the point under the mouse, which is Slicer's to remove.
        self.putDown()
        slicer.util.updateMarkupsControlPointsFromArray(self._node, np.array([flipped(point) for point in points]))
        if wasInHand:
            self.takeUp()

    def leave(self) -> None:
        self._observer.removeObservers()
        self._later.cancel()
        self.putDown()
        removeNode(self._node)
        self._node, self._shown, self._dragging = None, (), False

    def _create(self) -> None:
        self.leave()
        node = self._node = addHandles(POINT, self.nodeName, None)
        self._menu.offerOn(node)
        for event in (node.PointPositionDefinedEvent, node.PointModifiedEvent, node.PointRemovedEvent):
            self._observer.addObserver(node, event, self._later.request)
        self._observer.addObserver(node, node.PointStartInteractionEvent, self._onGrab)
        self._observer.addObserver(node, node.PointEndInteractionEvent, self._onRelease)

    def _onGrab(self, _caller: object, _event: str) -> None:
        self._dragging = True

    def _onRelease(self, _caller: object, _event: str) -> None:
        self._dragging = False
        self._later.request()

    def _report(self) -> None:
        node = self._node
        if self._dragging or not inScene(node):
            return
        points = tuple(
            triple(flipped(node.GetNthControlPointPosition(index)))
            for index in range(node.GetNumberOfControlPoints())
            if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
        )
        if points != self._shown:
            placed, self._shown = points[len(self._shown) :], points
            self.attempt(lambda: self.change(points, placed))
