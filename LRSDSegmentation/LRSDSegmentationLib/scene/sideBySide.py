"""Two dates in Slicer's side-by-side layout, with each view following the other through the organ's alignment.

The earlier date is drawn as a copy that lies two metres to the side. So nothing of one date shows in the other's
view, no tool can edit the later result from the earlier view, and no saved node has to be hidden from a view.
"""

from collections.abc import Callable, Iterable

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from lrsd.case.follow_up.comparison import Comparison
from lrsd.case.structures import CANDIDATE_COLOUR, LESION_COLOUR, Colour
from lrsd.geometry.volume import Triple, Volume
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.scene import views
from LRSDSegmentationLib.scene.geometry import fillVolumeNode, flipped, toWorld, transformToWorld
from LRSDSegmentationLib.scene.meshes import Mesh, joined
from LRSDSegmentationLib.scene.nodes import addScratchNode, inScene, removeNode
from LRSDSegmentationLib.scene.overlays import outline
from LRSDSegmentationLib.scene.result import Result

_ASIDE_MM = np.array([2000.0, 0.0, 0.0])
_VIEWS = "Red", "Yellow"
"""The layout's left and right."""


class SideBySide:
    def __init__(self) -> None:
        self.aside: slicer.vtkMRMLLinearTransformNode = None
        """The parent of all that is drawn of the earlier date."""
        self._drawn: list[slicer.vtkMRMLNode] = []
        """The CT, then the outlines."""
        self._step: Comparison | None = None
        self._later: Result | None = None
        self._restore: list[Callable[[], object]] = []
        self._seen: list[list[float]] = []
        """Each view's pose when they last agreed."""
        self._nudge = np.zeros(3)
        """What the alignment missed at the lesion that was last gone to."""
        self._afterMove = Later(self._follow)

    def show(self, step: Comparison, earlier: Result, later: Result) -> None:
        old, self._step, self._later = self._step, step, later
        if old is None or old.earlier is not step.earlier or not all(map(inScene, (self.aside, *self._drawn))):
            self._draw(earlier, later.ensureVolume())
        if old is None:
            self._takeViews()
        # Choosing a scan or a result anywhere puts it in every view.
        if (composite := _logics()[0].GetSliceCompositeNode()).GetBackgroundVolumeID() != self._drawn[0].GetID():
            composite.SetBackgroundVolumeID(self._drawn[0].GetID())
            self._seen = []
            self._afterMove.request()

    def goTo(self, earlier: Triple, later: Triple) -> None:
        assert self._step is not None and self._later is not None
        left, right = (logic.GetSliceNode() for logic in _logics())
        _centre(right, toWorld(later, self._later.parent))
        self._nudge = np.subtract(earlier, self._step.to_earlier(later))
        _match(left, right, flipped(earlier) + _ASIDE_MM)
        self._seen = [_pose(left), _pose(right)]

    def clear(self) -> None:
        """The views get their layout and orientations back, at the place that the later date's view shows."""
        self._afterMove.cancel()
        while self._restore:
            self._restore.pop()()
        if self._later is not None and self._drawn:
            views.swapBackground(self._drawn[0], self._later.volume if inScene(self._later.node) else None)
        self._erase()
        self._step, self._later, self._nudge = None, None, np.zeros(3)

    def _takeViews(self) -> None:
        if (manager := slicer.app.layoutManager()) is not None:
            layout = manager.layout
            self._restore.append(lambda: manager.setLayout(layout))
            manager.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutSideBySideView)
        left, right = (logic.GetSliceNode() for logic in _logics())
        place, axes = _middle(left), [_axes(left), _axes(right)]

        def turnBack() -> None:
            middle = _middle(right)
            for node, old in zip((left, right), axes, strict=True):
                _centre(node, middle, old)

        self._restore.append(turnBack)
        right.SetOrientationToAxial()
        width, _height, depth = left.GetFieldOfView()
        right.SetFieldOfView(width, width * right.GetDimensions()[1] / right.GetDimensions()[0], depth)
        _centre(right, place)
        for logic in _logics():
            self._watch(logic)

    def _watch(self, logic: slicer.vtkMRMLSliceLogic) -> None:
        node, composite = logic.GetSliceNode(), logic.GetSliceCompositeNode()
        tag, linked = (
            node.AddObserver(vtk.vtkCommand.ModifiedEvent, self._afterMove.request),
            composite.GetLinkedControl(),
        )
        # Slicer's own link would put both views at the same coordinates.
        composite.SetLinkedControl(False)
        self._restore += [lambda: node.RemoveObserver(tag), lambda: composite.SetLinkedControl(linked)]

    def _follow(self) -> None:
        if self._step is None or self._later is None:
            return
        left, right = (logic.GetSliceNode() for logic in _logics())
        poses, parent = [_pose(left), _pose(right)], self._later.parent
        if poses == self._seen:
            return
        place = _middle(left) - _ASIDE_MM
        # A jump moves all views to a place of the later date, so that view leads unless it has stayed still.
        if poses[1:] == self._seen[1:] and abs(place[0]) < _ASIDE_MM[0] / 2:
            _match(right, left, toWorld(self._step.to_later(flipped(place) - self._nudge), parent))
        else:
            place = flipped(transformToWorld(parent).GetInverse().TransformPoint(_middle(right)))
            _match(left, right, flipped(self._step.to_earlier(place) + self._nudge) + _ASIDE_MM)
        self._seen = [_pose(left), _pose(right)]

    def _draw(self, earlier: Result, scan: slicer.vtkMRMLScalarVolumeNode) -> None:
        self._erase()
        case, shift = earlier.case, np.eye(4)
        shift[:3, 3] = _ASIDE_MM
        self.aside = addScratchNode("vtkMRMLLinearTransformNode", _("Earlier date"))
        slicer.util.updateTransformMatrixFromArray(self.aside, shift)
        self._drawCt(case.ct, _("Earlier: {case}").format(case=case.label), scan)
        for organ in (each for each in case.structures() if each.kind == "organ"):
            self._drawOutlines([earlier.meshes.of(organ.id, organ.region)], organ.colour)
        for decision, colour in (("accepted", LESION_COLOUR), ("candidate", CANDIDATE_COLOUR)):
            lesions = [lesion for lesion in case.lesions() if lesion.decision == decision]
            self._drawOutlines(map(earlier.meshes.ofLesion, lesions), colour)

    def _drawCt(self, ct: Volume, name: str, scan: slicer.vtkMRMLScalarVolumeNode) -> None:
        self._drawn.append(node := addScratchNode("vtkMRMLScalarVolumeNode", name, self.aside))
        fillVolumeNode(node, ct)
        views.setWindow(node.GetDisplayNode(), views.windowOf(scan.GetDisplayNode()))

    def _drawOutlines(self, meshes: Iterable[Mesh], colour: Colour) -> None:
        self._drawn.append(node := addScratchNode("vtkMRMLModelNode", _("Earlier outlines"), self.aside))
        node.SetAndObservePolyData(joined(meshes))
        outline(node, np.divide(colour, 255))
        node.GetDisplayNode().SetVisibility3D(False)

    def _erase(self) -> None:
        for node in (*self._drawn, self.aside):
            removeNode(node)
        self._drawn, self.aside = [], None


def _logics() -> list[slicer.vtkMRMLSliceLogic]:
    byName = {logic.GetSliceNode().GetLayoutName(): logic for logic in views.sliceLogics()}
    return [byName[name] for name in _VIEWS]


def _axes(node: slicer.vtkMRMLSliceNode) -> np.ndarray:
    return slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())[:3, :3]


def _middle(node: slicer.vtkMRMLSliceNode) -> np.ndarray:
    """Panning moves the origin within the slice, and scrolling moves the slice."""
    return np.array(node.GetSliceToRAS().MultiplyPoint((*node.GetXYZOrigin(), 1))[:3])


def _pose(node: slicer.vtkMRMLSliceNode) -> list[float]:
    return [*_middle(node), *_axes(node).ravel(), node.GetFieldOfView()[0]]


def _centre(node: slicer.vtkMRMLSliceNode, ras: np.ndarray, axes: np.ndarray | None = None) -> None:
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([_axes(node) if axes is None else axes, ras])
    with slicer.util.NodeModify(node):
        node.SetSliceOrigin(0, 0, 0)
        slicer.util.updateVTKMatrixFromArray(node.GetSliceToRAS(), matrix)
        node.UpdateMatrices()


def _match(node: slicer.vtkMRMLSliceNode, leader: slicer.vtkMRMLSliceNode, ras: np.ndarray) -> None:
    """Take the leader's orientation and millimetres a pixel."""
    width, height = np.multiply(node.GetDimensions()[:2], leader.GetFieldOfView()[0] / leader.GetDimensions()[0])
    node.SetFieldOfView(width, height, node.GetFieldOfView()[2])
    _centre(node, ras, _axes(leader))
