"""What is drawn over a scan for a while. None of it is saved; `clear` takes each out of the scene."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support

from lrsd.case.case import Case
from lrsd.geometry.mesh import faces, icosphere
from lrsd.geometry.regions import same_region
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Triple, Volume
from LRSDSegmentationLib.scene import views
from LRSDSegmentationLib.scene.foreground import Foreground
from LRSDSegmentationLib.scene.geometry import fillVolumeNode, flipped, polyDataOf
from LRSDSegmentationLib.scene.nodes import addScratchNode, inScene, removeNode, setParent

Parent: TypeAlias = slicer.vtkMRMLTransformNode | None

_RING_MM = 12.0
_COVERED = "LRSD.CoveredByDoubt"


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


def outline(model: slicer.vtkMRMLModelNode, colour: Iterable[float]) -> None:
    """Draw a model in the slice views too."""
    display = model.GetDisplayNode()
    display.SetColor(*colour)
    display.SetVisibility2D(True)
    display.SetSliceIntersectionThickness(2)


class _ForegroundOverlay(Overlay):
    """A volume in the slice views' foreground."""

    _foreground: Foreground | None = None

    def clear(self) -> None:
        if self._foreground is not None:
            self._foreground.release()
        self._foreground = None
        super().clear()

    def _bringForward(self, low: float, high: float) -> None:
        """For a new node that has its colours, which then span these values."""
        views.setWindow(self.node.GetDisplayNode(), (high - low, (low + high) / 2))
        self._foreground = Foreground(self.node)


def mapReach(case: Case) -> int:
    """The difference in HU at which the lesion map's colours end: 100 for a liver, 500 for a lung."""
    low, high = case.fits[0].organ.window
    return max(50, 50 * round(0.4 * (high - low) / 50))


class LesionMap(_ForegroundOverlay):
    """Slicer has no partly clear colours, so small differences fade to the organ's own grey."""

    _thresholdHu: float | None = None
    _case: Case | None = None
    """The first case that had the organs which are drawn."""
    stops: list[float]
    colours: list[Triple]
    """For each of the `stops`, which are in HU."""

    def lagsBehind(self, case: Case) -> bool:
        """Whether it is drawn, but for other outlines."""
        if (drawn := self._case) is None or drawn is case:
            return False
        return drawn.automatic is not case.automatic or not all(
            map(same_region, drawn.organ_masks(), case.organ_masks())
        )

    def show(self, case: Case, thresholdHu: float, parent: Parent, scan: slicer.vtkMRMLScalarVolumeNode) -> None:
        if self._case is not None and not self.lagsBehind(case):
            case = self._case
        current = self._shows(case, parent)
        self._case = case
        if current and thresholdHu == self._thresholdHu:
            return
        self._thresholdHu = thresholdHu
        reach, display = mapReach(case), scan.GetDisplayNode()
        window = display.GetWindowLevelMin(), display.GetWindowLevelMax()
        grey = (float(np.interp(np.median(case.fits[0].healthy.array), window, (0, 1))),) * 3
        new = self._ensure("vtkMRMLScalarVolumeNode", _("Lesion map"), parent)
        fillVolumeNode(self.node, case.lesion_map(thresholdHu))
        self.stops = [share * reach for share in (-1, -0.2, 0, 0.2, 1)]
        self.colours = [(0, 0.1, 1), (0.1, 0.5, 1), grey, (1, 0.35, 0.2), (0.9, 0, 0)]
        self._colour(self.stops, self.colours, reach / 100)
        if new:
            self._bringForward(-reach, reach)

    def clear(self) -> None:
        self._case = None
        super().clear()


class Atlas(_ForegroundOverlay):
    def show(self, priors: tuple[Volume, ...], parent: Parent) -> None:
        if self._shows(priors, parent):
            return
        grid = Grid.around(np.vstack([prior.grid.corners for prior in priors]), priors[0].grid.spacing)
        probability = np.max([resample(prior, grid, fill=0.0).array for prior in priors], axis=0)
        new = self._ensure("vtkMRMLScalarVolumeNode", _("Atlas"), parent)
        fillVolumeNode(self.node, Volume(probability, grid))
        self._colour([0, 1], [(0.2, 0.1, 0.6), (0.2, 0.9, 0.6)], 0.05)
        if new:
            self._bringForward(0, 1)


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
        new = self._ensure("vtkMRMLModelNode", _("Uncertainty"), parent)
        self._covered = segmentation
        segmentation.SetAttribute(_COVERED, "yes")
        segmentation.GetDisplayNode().SetVisibility3D(False)
        surface = case.surface()
        mesh = polyDataOf(surface.vertices, surface.faces)
        uncertainty = numpy_support.numpy_to_vtk(surface.uncertainty, deep=True)
        uncertainty.SetName("Uncertainty")
        mesh.GetPointData().SetScalars(uncertainty)
        self.node.SetAndObservePolyData(mesh)
        if new:
            display = self.node.GetDisplayNode()
            self._colour(self.stops, self.colours)
            display.SetActiveScalar("Uncertainty", vtk.vtkAssignAttribute.POINT_DATA)
            display.SetScalarRangeFlag(display.UseManualScalarRange)
            display.SetScalarRange(0, 1)
            display.SetScalarVisibility(True)


def uncover(segmentation: slicer.vtkMRMLSegmentationNode) -> None:
    """Show a segmentation in 3-D again. A scene may have been saved while its uncertainty took its place."""
    if segmentation.GetAttribute(_COVERED) and segmentation.GetDisplayNode() is not None:
        segmentation.RemoveAttribute(_COVERED)
        segmentation.GetDisplayNode().SetVisibility3D(True)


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


class Contour(Overlay):
    """One organ's landmarks during the search. Under handles, the user can move them as a whole."""

    _handles: slicer.vtkMRMLLinearTransformNode = None

    def show(self, landmarks: np.ndarray, parent: Parent) -> None:
        removeNode(self._handles)
        self._handles, self._landmarks, self._parent = None, landmarks, parent
        if self._ensure("vtkMRMLModelNode", _("Contour"), parent):
            outline(self.node, (1.0, 0.85, 0.25))
        self.node.SetAndObservePolyData(polyDataOf(landmarks, faces()))

    def addHandles(self) -> None:
        self._handles = addScratchNode("vtkMRMLLinearTransformNode", _("Move the first shape"), self._parent)
        self._handles.SetCenterOfTransformation(flipped(self._landmarks.mean(axis=0)))
        self._handles.GetDisplayNode().SetEditorVisibility(True)
        self._handles.GetDisplayNode().SetEditorTranslationSliceAnywhereEnabled(True)
        setParent(self.node, self._handles)

    def moved(self) -> np.ndarray:
        matrix = slicer.util.arrayFromTransformMatrix(self._handles)
        return flipped(flipped(self._landmarks) @ matrix[:3, :3].T + matrix[:3, 3])

    def clear(self) -> None:
        super().clear()
        removeNode(self._handles)
        self._handles = None
