"""What the slice and 3-D views show, and what a click in them does."""

from collections.abc import Callable, Iterator

import numpy as np
import slicer
from slicer.i18n import tr as _

from lrsd.organs import Organ
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.nodes import addScratchNode, removeNode

_OUR_WINDOW = "LRSD.Window"


def composites() -> Iterator[slicer.vtkMRMLSliceCompositeNode]:
    return iter(slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"))


def showScan(node: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Zoom is reset only where another scan was shown."""
    for logic in slicer.app.applicationLogic().GetSliceLogics() or ():
        if logic.GetSliceCompositeNode().GetBackgroundVolumeID() != node.GetID():
            logic.GetSliceCompositeNode().SetBackgroundVolumeID(node.GetID())
            logic.FitSliceToBackground()


def suitWindow(node: slicer.vtkMRMLScalarVolumeNode, organ: Organ) -> None:
    """Give a scan a window that shows the organ, unless somebody has chosen one."""
    node.CreateDefaultDisplayNodes()
    display, (low, high) = node.GetDisplayNode(), organ.window
    if display.GetAutoWindowLevel() or display.GetAttribute(_OUR_WINDOW) == f"{display.GetWindow():.1f}":
        display.SetAutoWindowLevel(False)
        display.SetWindowLevel(1.5 * (high - low), (low + high) / 2)
        display.SetAttribute(_OUR_WINDOW, f"{display.GetWindow():.1f}")


def swapBackground(old: slicer.vtkMRMLNode, new: slicer.vtkMRMLNode | None) -> None:
    for composite in composites():
        if composite.GetBackgroundVolumeID() == old.GetID():
            composite.SetBackgroundVolumeID(None if new is None else new.GetID())


def jumpTo(ras: np.ndarray) -> None:
    slicer.modules.markups.logic().JumpSlicesToLocation(*ras.tolist(), False)


def centreThreeD() -> None:
    if (layout := slicer.app.layoutManager()) is not None:
        layout.resetThreeDViews()


def startPlacing(node: slicer.vtkMRMLMarkupsFiducialNode, *, many: bool) -> None:
    logic = slicer.app.applicationLogic()
    logic.GetSelectionNode().SetReferenceActivePlaceNodeClassName(node.GetClassName())
    logic.GetSelectionNode().SetActivePlaceNodeID(node.GetID())
    logic.GetInteractionNode().SetPlaceModePersistence(many)
    logic.GetInteractionNode().SetCurrentInteractionMode(slicer.vtkMRMLInteractionNode.Place)


def isPlacing(node: slicer.vtkMRMLNode | None) -> bool:
    logic = slicer.app.applicationLogic()
    placing = logic.GetInteractionNode().GetCurrentInteractionMode() == slicer.vtkMRMLInteractionNode.Place
    return placing and node is not None and logic.GetSelectionNode().GetActivePlaceNodeID() == node.GetID()


def stopPlacing(node: slicer.vtkMRMLNode | None) -> None:
    if isPlacing(node):
        slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()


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


def openSegmentEditor(segmentation: slicer.vtkMRMLSegmentationNode, volume: slicer.vtkMRMLNode, segment: str) -> None:
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.modules.segmenteditor.widgetRepresentation().self().editor
    editor.setSegmentationNode(segmentation)
    editor.setSourceVolumeNode(volume)
    editor.setCurrentSegmentID(segment)
    # By default, painting a lesion would erase the organ under it.
    settings = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    settings.SetOverwriteMode(settings.OverwriteNone)
