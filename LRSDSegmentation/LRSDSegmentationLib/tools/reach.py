"""A ball around the point under the mouse, which shows how far a tool reaches."""

import slicer
from slicer.i18n import tr as _

from lrsd.geometry.volume import triple
from LRSDSegmentationLib.scene.geometry import flipped
from LRSDSegmentationLib.scene.overlays import Ring
from LRSDSegmentationLib.tools.sketch import HANDLE_COLOUR


class Reach:
    def __init__(self) -> None:
        self._ring = Ring(_("Radius"), HANDLE_COLOUR, opacity=0.15)
        self._observer = slicer.util.VTKObservationMixin()
        self._node: slicer.vtkMRMLMarkupsNode = None
        self._radiusMm = 0.0

    def follow(self, node: slicer.vtkMRMLMarkupsNode, radiusMm: float) -> None:
        """Stay around the node's first point, while it shows one."""
        if (node, radiusMm) == (self._node, self._radiusMm):
            return
        self._observer.removeObservers()
        self._node, self._radiusMm = node, radiusMm
        for event in (node.PointAddedEvent, node.PointModifiedEvent, node.PointRemovedEvent):
            self._observer.addObserver(node, event, self._draw)
        self._draw()

    def clear(self) -> None:
        self._observer.removeObservers()
        self._ring.clear()
        self._node = None

    def _draw(self, _caller: object = None, _event: object = None) -> None:
        node = self._node
        shown = node.GetNumberOfControlPoints() > 0 and node.GetNthControlPointVisibility(0)
        if shown:
            centre = triple(flipped(node.GetNthControlPointPosition(0)))
            self._ring.show(centre, node.GetParentTransformNode(), self._radiusMm)
        if self._ring.node is not None:
            self._ring.node.SetDisplayVisibility(shown)
