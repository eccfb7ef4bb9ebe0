"""What is drawn over a scan for a while. None of it is saved; `clear` takes each out of the scene."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support

from lrsd.case.case import Case
from lrsd.case.lesion_map import OrganResidual, redraw_map
from lrsd.geometry.mesh import faces, icosphere
from lrsd.geometry.volume import Triple
from lrsd.organs import Organ
from LRSDSegmentationLib.scene import views
from LRSDSegmentationLib.scene.foreground import Foreground
from LRSDSegmentationLib.scene.geometry import fillVolumeNode, polyDataOf
from LRSDSegmentationLib.scene.nodes import addScratchNode, inScene, removeNode, setParent

Parent: TypeAlias = slicer.vtkMRMLTransformNode | None

_RING_MM = 12.0
_COVERED, _EVERYWHERE = "LRSD.CoveredByDoubt", "everywhere"


class Overlay:
    def __init__(self) -> None:
        self.node: slicer.vtkMRMLDisplayableNode = None
        self._colours: slicer.vtkMRMLColorTableNode = None
        self._table: list[list[float]] = []
        self._source: object = None

    def clear(self) -> None:
        self._source, self._table = None, []
        removeNode(self.node)
        removeNode(self._colours)
        self.node = self._colours = None

    def _ensure(self, className: str, name: str, parent: Parent) -> bool:
        """Have the node in the scene, and say whether it is new."""
        if inScene(self.node):
            setParent(self.node, parent)
            return False
        self.node = addScratchNode(className, name, parent)
        return True

    def _shows(self, source: object, parent: Parent) -> bool:
        """Whether the drawing is already that of `source`. If not, the caller goes on to draw it."""
        if self.node is not None and not inScene(self.node):
            self.clear()
        current = source is self._source and self.node is not None and self.node.GetParentTransformNode() is parent
        self._source = source
        return current

    def _colour(self, stops: Sequence[float], colours: Sequence[Triple], hidden: float = 0.0) -> None:
        """RGB `colours` at the values `stops`, and nothing for values nearer to zero than `hidden`."""
        if self._colours is None:
            self._colours = addScratchNode("vtkMRMLColorTableNode", self.node.GetName())
            self._colours.SetTypeToUser()
            self._colours.SetNumberOfColors(256)
        values = np.linspace(stops[0], stops[-1], 256)
        table = np.column_stack([np.interp(values, stops, channel) for channel in np.transpose(colours)])
        table = np.column_stack([table, np.ones(len(values))])
        table[np.abs(values) < min(hidden, stops[-1])] = 0.5, 0.5, 0.5, 0.0
        # Slicer takes any touch of a node for unsaved work.
        if table.tolist() != self._table:
            self._table = table.tolist()
            with slicer.util.NodeModify(self._colours):
                for index, colour in enumerate(self._table):
                    self._colours.SetColor(index, *colour)
            self.node.GetDisplayNode().SetAndObserveColorNodeID(self._colours.GetID())

    def _showValues(
        self, mesh: vtk.vtkPolyData, name: str, values: np.ndarray, stops: Sequence[float], colours: Sequence[Triple]
    ) -> None:
        """Give a model this mesh, coloured by a value at each vertex."""
        scalars, display = numpy_support.numpy_to_vtk(values, deep=True), self.node.GetDisplayNode()
        scalars.SetName(name)
        mesh.GetPointData().SetScalars(scalars)
        self.node.SetAndObservePolyData(mesh)
        if not display.GetScalarVisibility():
            self._table = []
            self._colour(stops, colours)
            display.SetActiveScalar(name, vtk.vtkAssignAttribute.POINT_DATA)
            display.SetScalarRangeFlag(display.UseManualScalarRange)
            display.SetScalarRange(stops[0], stops[-1])
            display.SetScalarVisibility(True)


def outline(model: slicer.vtkMRMLModelNode, colour: Iterable[float]) -> None:
    """Draw a model in the slice views too."""
    display = model.GetDisplayNode()
    display.SetColor(*colour)
    display.SetVisibility2D(True)
    display.SetSliceIntersectionThickness(2)


class ForegroundOverlay(Overlay):
    """A volume in the slice views' foreground."""

    _foreground: Foreground | None = None

    def clear(self) -> None:
        if self._foreground is not None:
            self._foreground.release()
        self._foreground = None
        super().clear()

    def _bringForward(self, low: float, high: float, composites: Iterable[slicer.vtkMRMLSliceCompositeNode]) -> None:
        """For a new node that has its colours, which then span these values."""
        views.setWindow(self.node.GetDisplayNode(), (high - low, (low + high) / 2))
        self._foreground = Foreground(self.node, composites)


def differenceReach(organ: Organ) -> int:
    """The difference in HU at which a sparse map's colours end: 100 for a liver, 500 for a lung."""
    low, high = organ.window
    return max(50, 50 * round(0.4 * (high - low) / 50))


def differenceColours(reachHu: float, grey: float) -> tuple[list[float], list[Triple]]:
    """Stops in HU and their colours: blue for darker, red for brighter."""
    stops = [share * reachHu for share in (-1, -0.2, 0, 0.2, 1)]
    return stops, [(0, 0.1, 1), (0.1, 0.5, 1), (grey, grey, grey), (1, 0.35, 0.2), (0.9, 0, 0)]


class LesionMap(ForegroundOverlay):
    """Slicer has no partly clear colours, so small differences fade to the organ's own grey."""

    _thresholdHu: float | None = None
    _drawn: Sequence[OrganResidual] = ()
    stops: list[float]
    colours: list[Triple]
    """For each of the `stops`, which are in HU."""

    def show(self, case: Case, thresholdHu: float, parent: Parent, scan: slicer.vtkMRMLScalarVolumeNode) -> None:
        current = self._shows(case.automatic, parent) and thresholdHu == self._thresholdHu
        drawn, self._drawn, self._thresholdHu = self._drawn, case.residuals, thresholdHu
        if current:
            if redraw_map(case.ct.with_array(slicer.util.arrayFromVolume(self.node)), drawn, self._drawn, thresholdHu):
                slicer.util.arrayFromVolumeModified(self.node)
            return
        reach, display = differenceReach(case.fits[0].organ), scan.GetDisplayNode()
        window = display.GetWindowLevelMin(), display.GetWindowLevelMax()
        grey = float(np.interp(np.median(case.fits[0].healthy.array), window, (0, 1)))
        new = self._ensure("vtkMRMLScalarVolumeNode", _("Lesion map"), parent)
        fillVolumeNode(self.node, case.lesion_map(thresholdHu))
        self.stops, self.colours = differenceColours(reach, grey)
        self._colour(self.stops, self.colours, reach / 100)
        if new:
            self._bringForward(-reach, reach, views.composites())

    def clear(self) -> None:
        self._drawn = ()
        super().clear()


class CorrectedImage(Overlay):
    """Takes the scan's place in the slice views. A window that the user chooses meanwhile goes back to the scan."""

    _scan: slicer.vtkMRMLScalarVolumeNode = None
    _thresholdHu: float | None = None

    def show(self, case: Case, parent: Parent, scan: slicer.vtkMRMLScalarVolumeNode) -> None:
        if self._shows(case.mask(), parent) and case.threshold_hu == self._thresholdHu:
            return
        self._thresholdHu = case.threshold_hu
        new = self._ensure("vtkMRMLScalarVolumeNode", _("Lesion-corrected image (computed)"), parent)
        if new:
            self._scan = scan
            views.setWindow(self.node.GetDisplayNode(), views.windowOf(scan.GetDisplayNode()))
        fillVolumeNode(self.node, case.corrected_image())
        views.swapBackground(scan, self.node)

    def clear(self) -> None:
        if inScene(self.node) and inScene(self._scan):
            window, display = views.windowOf(self.node.GetDisplayNode()), self._scan.GetDisplayNode()
            if window != views.windowOf(display):
                views.setWindow(display, window)
        if self.node is not None:
            views.swapBackground(self.node, self._scan if inScene(self._scan) else None)
        self._scan = None
        super().clear()


class UncertaintySurface(Overlay):
    """Takes the segmentation's place in the 3-D view."""

    stops = (0.0, 0.4, 1.0)
    colours = ((0.85, 0.85, 0.85), (1.0, 0.8, 0.1), (0.9, 0.0, 0.0))
    _covered: slicer.vtkMRMLSegmentationNode = None

    def clear(self) -> None:
        if self._covered is not None:
            uncover(self._covered)
        self._covered = None
        super().clear()

    def show(self, case: Case, parent: Parent, segmentation: slicer.vtkMRMLSegmentationNode) -> None:
        if self._shows(case.surface(), parent):
            return
        self._ensure("vtkMRMLModelNode", _("Uncertainty"), parent)
        self._covered, surface = segmentation, case.surface()
        cover(segmentation, inSlices=False)
        mesh = polyDataOf(surface.vertices, surface.faces)
        self._showValues(mesh, "Uncertainty", surface.uncertainty, self.stops, self.colours)


def cover(segmentation: slicer.vtkMRMLSegmentationNode, *, inSlices: bool) -> None:
    """Hide a segmentation in 3-D while something else takes its place."""
    segmentation.SetAttribute(_COVERED, _EVERYWHERE if inSlices else "yes")
    segmentation.GetDisplayNode().SetVisibility3D(False)
    if inSlices:
        segmentation.GetDisplayNode().SetVisibility2D(False)


def uncover(segmentation: slicer.vtkMRMLSegmentationNode) -> None:
    """Show it again. A scene may have been saved while it was covered."""
    if (covered := segmentation.GetAttribute(_COVERED)) and (display := segmentation.GetDisplayNode()) is not None:
        segmentation.RemoveAttribute(_COVERED)
        display.SetVisibility3D(True)
        if covered == _EVERYWHERE:
            display.SetVisibility2D(True)


class Ring(Overlay):
    """Marks a place in every view, and leaves the place itself in sight."""

    def __init__(self, name: str, colour: Triple, opacity: float = 0.3) -> None:
        super().__init__()
        self._name, self._rgb, self._opacity = name, colour, opacity

    def show(self, point: Triple, parent: Parent, radiusMm: float = _RING_MM) -> None:
        if self._ensure("vtkMRMLModelNode", self._name, parent):
            outline(self.node, self._rgb)
            self.node.GetDisplayNode().SetOpacity(self._opacity)
            # Or a click through it in the 3-D view would place the point on it.
            self.node.SetSelectable(False)
        self.node.SetAndObservePolyData(polyDataOf(icosphere()[0] * radiusMm + point, faces()))
