"""One plane as a markup, which the user moves and turns by its handles in any view."""

from collections.abc import Callable

import numpy as np
import slicer

from lrsd.geometry.planes import Plane
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.scene.geometry import flipped
from LRSDSegmentationLib.scene.nodes import addScratchNode, inScene, removeNode, setParent
from LRSDSegmentationLib.tools import placing

_SIDE_MM = 240.0


class PlaneHandle:
    """The case holds the plane; this node only shows it. `moved` gets the new plane when the user lets go."""

    def __init__(self, moved: Callable[[Plane], None]) -> None:
        self.node: slicer.vtkMRMLMarkupsPlaneNode = None
        self._moved = moved
        self._shown: Plane | None = None
        self._grabbed: Plane | None = None
        self._dragging = False
        self._observers: list[int] = []
        self._later = Later(self._report)

    def show(self, plane: Plane, name: str, parent: slicer.vtkMRMLTransformNode | None) -> None:
        if not inScene(self.node) or self.node.GetName() != name:
            self._create(name)
        if self.node.GetParentTransformNode() is not parent:
            setParent(self.node, parent)
        if plane == self._shown or self._dragging or self._later.pending:
            return
        self._shown, normal = plane, flipped(plane.normal)
        # With one axis as near to the patient's as can be, a ring lies flat in the slice views that cross the plane.
        across = np.cross(np.eye(3)[2 if abs(normal[2]) < 0.7 else 1], normal)
        across /= np.linalg.norm(across)
        self.node.SetCenter(flipped(plane.point))
        self.node.SetAxes(across, np.cross(normal, across), normal)

    def clear(self) -> None:
        self._later.cancel()
        while self._observers:
            self.node.RemoveObserver(self._observers.pop())
        removeNode(self.node)
        self.node, self._shown, self._dragging = None, None, False

    def _create(self, name: str) -> None:
        self.clear()
        node = self.node = addScratchNode("vtkMRMLMarkupsPlaneNode", name)
        placing.stopPlacing(node)
        node.SetPlaneType(node.PlaneTypePointNormal)
        node.SetSizeMode(node.SizeModeAbsolute)
        node.SetSize(_SIDE_MM, _SIDE_MM)
        display = node.GetDisplayNode()
        display.SetSelectedColor(1.0, 1.0, 0.3)
        display.SetPropertiesLabelVisibility(False)
        display.SetFillOpacity(0.4)
        display.SetLineColorFadingEnd(2.0)
        # Slice views project the outline over the anatomy. Yet without one, the plane's line could not be grabbed.
        display.SetOutlineOpacity(0.0)
        display.SetHandlesInteractive(True)
        display.SetScaleHandleVisibility(False)
        display.SetTranslationHandleVisibility(True)
        display.SetRotationHandleVisibility(True)
        # Sliding or turning within the plane would change nothing.
        display.SetTranslationHandleComponentVisibility(False, False, True, True)
        display.SetRotationHandleComponentVisibility(True, True, False, False)
        self._observers = [
            node.AddObserver(node.PointStartInteractionEvent, self._onGrab),
            node.AddObserver(node.PointEndInteractionEvent, self._onRelease),
        ]

    def _onGrab(self, _caller: object, _event: str) -> None:
        self._dragging, self._grabbed = True, self._read()

    def _onRelease(self, _caller: object, _event: str) -> None:
        self._dragging = False
        self._later.request()

    def _read(self) -> Plane:
        return Plane.of(flipped(self.node.GetCenter()), flipped(self.node.GetNormal()))

    def _report(self) -> None:
        if inScene(self.node) and (plane := self._read()) != self._grabbed:
            # If the move is refused, the next `show` puts the node back.
            self._shown = plane
            self._moved(plane)
