"""All the results in the scene, each following what is painted on it, whichever module is open."""

from collections.abc import Callable

import slicer

from lrsd.errors import LrsdError
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.scene import state
from LRSDSegmentationLib.scene.nodes import inScene, removeNode
from LRSDSegmentationLib.scene.overlays import uncover
from LRSDSegmentationLib.scene.result import Result

_AFTER_STROKE_MS = 400
_AFTER_EDIT_MS = 40
"""Long enough for the views to draw once."""
_SEGMENT_EVENTS = (
    slicer.vtkSegmentation.SourceRepresentationModified,
    slicer.vtkSegmentation.ContainedRepresentationNamesModified,
    slicer.vtkSegmentation.SegmentModified,
    slicer.vtkSegmentation.SegmentAdded,
    slicer.vtkSegmentation.SegmentRemoved,
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
)


class SceneResults:
    def __init__(self, painted: Callable[[], None]) -> None:
        self.problems: dict[slicer.vtkMRMLSegmentationNode, str] = {}
        """Why each of these segmentations can no longer be worked on."""
        self._results: dict[slicer.vtkMRMLSegmentationNode, Result] = {}
        # Not VTKObservationMixin, which holds on to every node that it has ever observed.
        self._observers: dict[slicer.vtkMRMLSegmentationNode, list[int]] = {}
        self._painted = painted
        self._afterStroke = Later(self.takeInPainting, _AFTER_STROKE_MS)
        self._afterEdit = Later(self._showSurfaces, _AFTER_EDIT_MS)

    def get(self, node: slicer.vtkMRMLSegmentationNode | None) -> Result | None:
        return self._results.get(node) if inScene(node) else None

    def latestOf(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> slicer.vtkMRMLSegmentationNode | None:
        """The newest result of a scan, or rather one that is on show."""
        own = [node for node, result in self._results.items() if volume is not None and result.volume is volume]
        return max(reversed(own), key=lambda node: node.GetDisplayVisibility(), default=None)

    def add(self, result: Result) -> None:
        self._results[result.node] = result
        self._observers[result.node] = [
            result.node.AddObserver(event, self._onSegmentsChanged) for event in _SEGMENT_EVENTS
        ]

    def clear(self) -> None:
        self._afterStroke.cancel()
        self._afterEdit.cancel()
        for node in list(self._results):
            self._forget(node)

    def showOnly(self, volume: slicer.vtkMRMLScalarVolumeNode, current: Result | None) -> None:
        """Hide the results of other scans, and other results for the same organ."""
        for result in self._results.values():
            rival = current is not None and bool(set(result.organIds) & set(current.organIds))
            if rival or result.volume is not volume:
                result.node.SetDisplayVisibility(result is current)

    def followScene(self) -> list[slicer.vtkMRMLSegmentationNode]:
        """Let go of the results that have left the scene. Take up those that have come, and return them."""
        nodes = state.resultNodes()
        for node in self._results.keys() - set(nodes):
            self._forget(node)
        self.problems = {node: problem for node, problem in self.problems.items() if node in nodes}
        state.removeUnusedParts()
        arrived = [node for node in nodes if node not in self._results and node not in self.problems]
        for node in arrived:
            uncover(node)
            try:
                self.add(Result.reopen(node))
            except LrsdError as error:
                self._giveUp(node, error)
            else:
                self._takeIn(self._results[node])
        for result in self._results.values():
            result.followScan()
        return arrived

    def takeInPainting(self) -> None:
        for node, result in list(self._results.items()):
            if inScene(node):
                self._takeIn(result)
        self._painted()

    def _takeIn(self, result: Result) -> None:
        try:
            result.takeInPainting()
        except LrsdError as error:
            self._forget(result.node)
            self._giveUp(result.node, error)
        else:
            # Slicer makes surfaces of its own after a stroke, and as it loads a scene.
            self._afterEdit.request()

    def _showSurfaces(self) -> None:
        for node, result in self._results.items():
            if inScene(node) and not self._afterStroke.pending:
                result.showSurfaces()

    def _giveUp(self, node: slicer.vtkMRMLSegmentationNode, error: LrsdError) -> None:
        self.problems[node] = str(error)
        # Its figures would no longer follow the segments.
        removeNode(node.GetNodeReference(state.TABLE))

    def _forget(self, node: slicer.vtkMRMLSegmentationNode) -> None:
        del self._results[node]
        for tag in self._observers.pop(node):
            node.RemoveObserver(tag)

    def _onSegmentsChanged(self, node: slicer.vtkMRMLSegmentationNode, _event: str) -> None:
        (self._afterEdit if self._results[node].writing else self._afterStroke).request()
