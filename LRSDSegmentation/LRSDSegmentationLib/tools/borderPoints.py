"""A result's border points as markups, which the user places, drags and deletes."""

from collections.abc import Callable

import numpy as np
import slicer
from slicer.i18n import tr as _

from lrsd.geometry.volume import Triple, triple
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.scene.geometry import flipped
from LRSDSegmentationLib.scene.nodes import addScratchNode, inScene, removeNode, setParent
from LRSDSegmentationLib.tools import placing
from LRSDSegmentationLib.tools.pointMenu import PointMenu


class BorderPoints(slicer.util.VTKObservationMixin):
    """The case holds the points; this node only shows them. `changed` gets the whole list when the user lets go."""

    def __init__(self, changed: Callable[[tuple[Triple, ...]], None]) -> None:
        super().__init__()
        self.node: slicer.vtkMRMLMarkupsFiducialNode = None
        self._changed = changed
        self._shown: tuple[Triple, ...] = ()
        self._dragging = False
        self._later = Later(self._report)
        self._menu = PointMenu()

    def show(self, points: tuple[Triple, ...], parent: slicer.vtkMRMLTransformNode | None) -> None:
        if not inScene(self.node):
            self._create()
        setParent(self.node, parent)
        if points == self._shown or self._dragging:
            return
        self._shown, wasPlacing = points, placing.isPlacing(self.node)
        # While placing, the node also holds the point under the mouse, which is Slicer's to remove.
        placing.stopPlacing(self.node)
        slicer.util.updateMarkupsControlPointsFromArray(self.node, np.array([flipped(point) for point in points]))
        if wasPlacing:
            placing.startPlacing(self.node, many=True)

    def clear(self) -> None:
        self.removeObservers()
        self._later.cancel()
        placing.stopPlacing(self.node)
        removeNode(self.node)
        self.node, self._shown, self._dragging = None, (), False

    def _create(self) -> None:
        self.clear()
        node = self.node = addScratchNode("vtkMRMLMarkupsFiducialNode", _("Border points"))
        # Slicer makes a new markups node the one that clicks go to, even while the user is placing another's points.
        placing.stopPlacing(node)
        node.GetDisplayNode().SetPointLabelsVisibility(False)
        node.GetDisplayNode().SetSelectedColor(0.2, 1.0, 1.0)
        self._menu.offerOn(node)
        for event in (node.PointPositionDefinedEvent, node.PointModifiedEvent, node.PointRemovedEvent):
            self.addObserver(node, event, self._later.request)
        self.addObserver(node, node.PointStartInteractionEvent, self._onGrab)
        self.addObserver(node, node.PointEndInteractionEvent, self._onRelease)

    def _onGrab(self, _caller: object, _event: str) -> None:
        self._dragging = True

    def _onRelease(self, _caller: object, _event: str) -> None:
        self._dragging = False
        self._later.request()

    def _report(self) -> None:
        node = self.node
        if self._dragging or not inScene(node):
            return
        points = tuple(
            triple(flipped(node.GetNthControlPointPosition(index)))
            for index in range(node.GetNumberOfControlPoints())
            if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
        )
        if points != self._shown:
            self._shown = points
            self._changed(points)
