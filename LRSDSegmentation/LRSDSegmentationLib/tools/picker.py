"""One click in a view."""

from collections.abc import Callable

import numpy as np
import slicer
from slicer.i18n import tr as _

from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.scene.nodes import addScratchNode, removeNode
from LRSDSegmentationLib.tools.placing import isPlacing, startPlacing, stopPlacing


class Picker:
    """Asks for one click, and leaves no point behind. `picked` gets it as RAS, in the space of `parent`."""

    def __init__(self, picked: Callable[[np.ndarray], None], ended: Callable[[], None]) -> None:
        self._picked, self._ended = picked, ended
        self._node: slicer.vtkMRMLMarkupsFiducialNode | None = None
        self._observer = slicer.util.VTKObservationMixin()
        # Slicer is still placing the point while it sends the event, so the node must outlive it.
        self._later = Later(self._check)

    @property
    def active(self) -> bool:
        return self._node is not None

    def start(self, parent: slicer.vtkMRMLTransformNode | None) -> None:
        self.stop()
        node = self._node = addScratchNode("vtkMRMLMarkupsFiducialNode", _("Click"), parent)
        node.GetDisplayNode().SetPointLabelsVisibility(False)
        startPlacing(node, many=False)
        interaction = slicer.app.applicationLogic().GetInteractionNode()
        self._observer.addObserver(node, node.PointPositionDefinedEvent, self._later.request)
        self._observer.addObserver(interaction, interaction.InteractionModeChangedEvent, self._later.request)
        selection = slicer.app.applicationLogic().GetSelectionNode()
        self._observer.addObserver(selection, selection.ActivePlaceNodeIDChangedEvent, self._later.request)

    def stop(self) -> None:
        node, self._node = self._node, None
        self._observer.removeObservers()
        stopPlacing(node)
        removeNode(node)

    def _check(self) -> None:
        if self._node is None:
            return
        clicked = self._node.GetNumberOfDefinedControlPoints() > 0
        if not clicked and isPlacing(self._node):
            return
        point = np.array(self._node.GetNthControlPointPosition(0)) if clicked else None
        self.stop()
        if point is not None:
            self._picked(point)
        self._ended()
