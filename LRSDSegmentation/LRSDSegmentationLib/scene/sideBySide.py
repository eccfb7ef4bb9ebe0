"""Two dates in Slicer's side-by-side layout, with each view following the other through the organ's alignment.

The earlier date is drawn as a copy that lies two metres to the side. So nothing of one date shows in the other's
view, no tool can edit the later result from the earlier view, and no saved node has to be hidden from a view.
"""

from collections.abc import Iterable

import numpy as np
import slicer
from slicer.i18n import tr as _

from lrsd.case.follow_up.comparison import Comparison
from lrsd.case.structures import CANDIDATE_COLOUR, LESION_COLOUR, Colour
from lrsd.geometry.volume import Triple, Volume
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.scene import views
from LRSDSegmentationLib.scene.borrowedViews import BorrowedViews, centre, match, middle, pose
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
        self._borrowed: BorrowedViews | None = None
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
        if (composite := self._views.composites[0]).GetBackgroundVolumeID() != self._drawn[0].GetID():
            composite.SetBackgroundVolumeID(self._drawn[0].GetID())
            self._seen = []
            self._afterMove.request()

    def goTo(self, earlier: Triple, later: Triple) -> None:
        assert self._step is not None and self._later is not None
        left, right = self._views.nodes
        centre(right, toWorld(later, self._later.parent))
        self._nudge = np.subtract(earlier, self._step.to_earlier(later))
        match(left, right, flipped(earlier) + _ASIDE_MM)
        self._seen = [pose(left), pose(right)]

    def clear(self) -> None:
        """The views get their layout and orientations back, at the place that the later date's view shows."""
        self._afterMove.cancel()
        if self._borrowed is not None:
            place = middle(self._borrowed.nodes[1])
            self._borrowed.giveBack(place)
            for node in self._borrowed.nodes:
                centre(node, place)
            self._borrowed = None
        if self._later is not None and self._drawn:
            views.swapBackground(self._drawn[0], self._later.volume if inScene(self._later.node) else None)
        self._erase()
        self._step, self._later, self._nudge = None, None, np.zeros(3)

    def _takeViews(self) -> None:
        layout = slicer.vtkMRMLLayoutNode.SlicerLayoutSideBySideView
        self._borrowed = BorrowedViews(layout, _VIEWS, self._afterMove.request)
        left, right = self._borrowed.nodes
        match(right, left, middle(left))
        right.SetOrientationToAxial()

    @property
    def _views(self) -> BorrowedViews:
        assert self._borrowed is not None
        return self._borrowed

    def _follow(self) -> None:
        if self._step is None or self._later is None:
            return
        left, right = self._views.nodes
        poses, parent = [pose(left), pose(right)], self._later.parent
        if poses == self._seen:
            return
        place = middle(left) - _ASIDE_MM
        # A jump moves all views to a place of the later date, so that view leads unless it has stayed still.
        if poses[1:] == self._seen[1:] and abs(place[0]) < _ASIDE_MM[0] / 2:
            match(right, left, toWorld(self._step.to_later(flipped(place) - self._nudge), parent))
        else:
            place = flipped(transformToWorld(parent).GetInverse().TransformPoint(middle(right)))
            match(left, right, flipped(self._step.to_earlier(place) + self._nudge) + _ASIDE_MM)
        self._seen = [pose(left), pose(right)]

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
