"""A point, a line or a curve that the user draws once, with Slicer's own markups."""

from collections.abc import Callable

import numpy as np
import slicer
from slicer.i18n import tr as _

from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.scene.nodes import addScratchNode, removeNode
from LRSDSegmentationLib.tools.placing import isPlacing, startPlacing, stopPlacing

POINT, LINE = "vtkMRMLMarkupsFiducialNode", "vtkMRMLMarkupsLineNode"
CURVE, CLOSED_CURVE = "vtkMRMLMarkupsCurveNode", "vtkMRMLMarkupsClosedCurveNode"
HANDLE_COLOUR = (0.2, 1.0, 1.0)
_LEAST_CLICKS = {POINT: 1, LINE: 2, CURVE: 2, CLOSED_CURVE: 3}


class Sketch:
    """Asks for one shape, and leaves no node behind. A curve ends with a right-click.

    `drawn` gets its points as RAS, in the space of `parent`: none if it was begun and given up. `ended` follows, also
    if it was never begun.
    """

    def __init__(self, drawn: Callable[[np.ndarray], None], ended: Callable[[], None]) -> None:
        self.node: slicer.vtkMRMLMarkupsNode = None
        self._drawn, self._ended = drawn, ended
        self._observer = slicer.util.VTKObservationMixin()
        # Slicer is still placing the point while it sends the event, so the node must outlive it.
        self._later = Later(self._check)

    @property
    def active(self) -> bool:
        return self.node is not None

    def start(self, parent: slicer.vtkMRMLTransformNode | None, shape: str = POINT) -> None:
        self.stop()
        node = self.node = addHandles(shape, _("Click"), parent)
        startPlacing(node, many=False)
        logic = slicer.app.applicationLogic()
        interaction, selection = logic.GetInteractionNode(), logic.GetSelectionNode()
        self._observer.addObserver(node, node.PointPositionDefinedEvent, self._later.request)
        self._observer.addObserver(interaction, interaction.InteractionModeChangedEvent, self._later.request)
        self._observer.addObserver(selection, selection.ActivePlaceNodeIDChangedEvent, self._later.request)

    def stop(self) -> None:
        node, self.node = self.node, None
        self._observer.removeObservers()
        stopPlacing(node)
        removeNode(node)

    def _check(self) -> None:
        if (node := self.node) is None:
            return
        shape, clicks = node.GetClassName(), node.GetNumberOfDefinedControlPoints()
        isCurve, enough = shape in (CURVE, CLOSED_CURVE), clicks >= _LEAST_CLICKS[shape]
        if isPlacing(node) and (isCurve or not enough):
            return
        self._observer.removeObservers()
        stopPlacing(node)
        points = np.zeros((0, 3))
        if enough and isCurve:
            points = slicer.util.arrayFromMarkupsCurvePoints(node).astype(float)
        elif enough:
            points = slicer.util.arrayFromMarkupsControlPoints(node)[: _LEAST_CLICKS[shape]]
        self.stop()
        if clicks:
            self._drawn(points)
        self._ended()


def addHandles(shape: str, name: str, parent: slicer.vtkMRMLTransformNode | None) -> slicer.vtkMRMLMarkupsNode:
    """A markups node without labels, which no scene file holds."""
    node = addScratchNode(shape, name, parent)
    # Slicer makes a new markups node the one that clicks go to, even while the user is placing another's points.
    stopPlacing(node)
    display = node.GetDisplayNode()
    display.SetPointLabelsVisibility(False)
    display.SetPropertiesLabelVisibility(False)
    display.SetSelectedColor(*HANDLE_COLOUR)
    return node
