"""The method at work: the mesh in 3-D, above three slice views that show the scan and what the atlas made of it.

This is Slicer's conventional layout, so that no view is added to the scene.
"""

from typing import Literal

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from lrsd.organs import Organ
from lrsd.pipeline.fitted_atlas import FittedAtlas
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.scene import views
from LRSDSegmentationLib.scene.borrowedViews import BorrowedViews, centre, match, middle, pose, zoom
from LRSDSegmentationLib.scene.geometry import toWorld
from LRSDSegmentationLib.scene.nodes import inScene
from LRSDSegmentationLib.scene.overlays import Parent, differenceReach
from LRSDSegmentationLib.scene.searchOverlays import Atlas, AtlasImage

Showing = Literal["parts", "cluster", "atlas", "scan"]
"""The last two keep the user's own views."""

_VIEWS = "Red", "Green", "Yellow"
"""From left to right."""
_AIR_HU = -1000.0


class MethodViews:
    def __init__(self) -> None:
        self._showing: Showing = "scan"
        self._scan: slicer.vtkMRMLScalarVolumeNode = None
        self._borrowed: BorrowedViews | None = None
        self._lowRank, self._sparse = AtlasImage(_("Low-rank part (computed)")), AtlasImage(_("Sparse part"))
        self._cluster, self._atlas = AtlasImage(_("Chosen cluster")), Atlas()
        self._captions: list[tuple[vtk.vtkRenderer, vtk.vtkTextActor]] = []
        self._seen: list[list[float]] = []
        """Each view's pose when they last agreed."""
        self._box = np.zeros((8, 3))
        """The RAS corners of what the views must hold."""
        self._pixels: tuple[int, ...] = ()
        """The size of the left view when it was fitted to that."""
        self._afterMove = Later(self._follow)
        self._windowTag: tuple[slicer.vtkMRMLScalarVolumeDisplayNode, int] | None = None

    def show(
        self,
        showing: Showing,
        atlases: tuple[FittedAtlas, ...],
        organ: Organ,
        scan: slicer.vtkMRMLScalarVolumeNode,
        parent: Parent,
    ) -> None:
        if scan is not self._scan or (showing != self._showing and showing in ("atlas", "scan")):
            self.clear()
        elif showing != self._showing:
            self._erase()
        self._showing, self._scan = showing, scan
        self._box = toWorld(np.vstack([each.prior.grid.corners for each in atlases]), parent)
        if showing == "atlas":
            self._atlas.show(atlases, parent, list(views.composites()))
        elif showing == "parts":
            self._lowRank.show(atlases, [each.low_rank for each in atlases if each.low_rank], _AIR_HU, parent)
            self._sparse.show(atlases, [each.sparse for each in atlases if each.sparse], 0.0, parent)
            self._sparse.colourAsDifference(differenceReach(organ))
            captions = _("Low-rank part: lesions removed"), _("Sparse part: what was removed")
            self._sideBySide((self._lowRank.node, self._sparse.node), captions)
        elif showing == "cluster":
            self._cluster.show(atlases, [each.cluster.image for each in atlases if each.cluster], _AIR_HU, parent)
            borrowed = self._sideBySide((self._cluster.node, scan), (_("Chosen cluster's mean"), _("Patient's atlas")))
            self._atlas.show(atlases, parent, borrowed.composites[2:])

    def clear(self) -> None:
        self._afterMove.cancel()
        self._erase()
        for renderer, caption in self._captions:
            renderer.RemoveViewProp(caption)
        if self._windowTag is not None:
            self._windowTag[0].RemoveObserver(self._windowTag[1])
        if self._borrowed is not None:
            self._borrowed.giveBack(middle(self._borrowed.nodes[0]))
        self._showing, self._scan, self._borrowed, self._windowTag, self._captions = "scan", None, None, None, []

    def _erase(self) -> None:
        for image in (self._lowRank, self._sparse, self._cluster):
            if image.node is not None:
                views.swapBackground(image.node, self._scan if inScene(self._scan) else None)
            image.clear()
        self._atlas.clear()

    def _sideBySide(self, volumes: tuple[slicer.vtkMRMLNode, ...], captions: tuple[str, str]) -> BorrowedViews:
        if self._borrowed is None:
            layout = slicer.vtkMRMLLayoutNode.SlicerLayoutConventionalView
            self._borrowed = BorrowedViews(layout, _VIEWS, self._afterMove.request)
            self._pixels, left = (), self._borrowed.nodes[0]
            centre(left, (self._box.min(axis=0) + self._box.max(axis=0)) / 2)
            self._follow()
            self._captions = [_addCaption(renderer) for renderer in _renderers()]
            display = self._scan.GetDisplayNode()
            self._windowTag = display, display.AddObserver(vtk.vtkCommand.ModifiedEvent, self._shareWindow)
        for composite, volume in zip(self._borrowed.composites, (self._scan, *volumes), strict=True):
            composite.SetBackgroundVolumeID(volume.GetID())
        for (_renderer, caption), text in zip(self._captions, (_("Scan"), *captions), strict=False):
            caption.SetInput(text)
        self._shareWindow()
        return self._borrowed

    def _shareWindow(self, _caller: object = None, _event: object = None) -> None:
        for image in (self._lowRank, self._cluster):
            if inScene(image.node) and self._scan.GetDisplayNode() is not None:
                views.setWindow(image.node.GetDisplayNode(), views.windowOf(self._scan.GetDisplayNode()))

    def _follow(self) -> None:
        """The view that the user has scrolled, panned, zoomed or turned leads the others."""
        if self._borrowed is None:
            return
        nodes = self._borrowed.nodes
        # The views get their new size some time after the change of layout.
        if (pixels := nodes[0].GetDimensions()[:2]) != self._pixels:
            self._pixels, self._seen = pixels, [[]] * len(nodes)
            zoom(nodes[0], np.ptp(self._box, axis=0).max() / min(pixels))
        if leader := next((node for node, seen in zip(nodes, self._seen, strict=True) if pose(node) != seen), None):
            for node in nodes:
                if node is not leader:
                    match(node, leader, middle(leader))
            self._seen = [pose(node) for node in nodes]


def _renderers() -> list[vtk.vtkRenderer]:
    layout = slicer.app.layoutManager()
    if layout is None or not set(_VIEWS) <= set(layout.sliceViewNames()):
        return []
    windows = [layout.sliceWidget(name).sliceView().interactor().GetRenderWindow() for name in _VIEWS]
    return [window.GetRenderers().GetFirstRenderer() for window in windows]


def _addCaption(renderer: vtk.vtkRenderer) -> tuple[vtk.vtkRenderer, vtk.vtkTextActor]:
    """At the top, in the middle: the corners are Slicer's own."""
    caption = vtk.vtkTextActor()
    caption.GetPositionCoordinate().SetCoordinateSystemToNormalizedViewport()
    caption.SetPosition(0.5, 0.98)
    style = caption.GetTextProperty()
    style.SetFontSize(15)
    style.SetJustificationToCentered()
    style.SetVerticalJustificationToTop()
    style.SetBackgroundOpacity(0.6)
    renderer.AddViewProp(caption)
    return renderer, caption
