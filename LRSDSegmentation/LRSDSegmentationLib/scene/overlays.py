"""What is drawn over a scan for a while. None of it is saved; `clear` takes each out of the scene."""

from typing import TypeAlias

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support

from lrsd.case.case import Case
from lrsd.case.structures import candidates_structure
from lrsd.geometry.mesh import faces, icosphere
from lrsd.geometry.regions import union
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Triple, Volume
from LRSDSegmentationLib.scene import views
from LRSDSegmentationLib.scene.geometry import fillVolumeNode, flipped, polyDataOf
from LRSDSegmentationLib.scene.nodes import addScratchNode, inScene, removeNode, setParent
from LRSDSegmentationLib.scene.segments import Segments

Parent: TypeAlias = slicer.vtkMRMLTransformNode | None

_RING_MM = 12.0
_COVERED = "LRSD.CoveredByDoubt"


class Overlay:
    def __init__(self) -> None:
        self.node: slicer.vtkMRMLDisplayableNode = None
        self._colours: slicer.vtkMRMLColorTableNode = None
        self._source: object = None

    def clear(self) -> None:
        self._source = None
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
        current = source is self._source and inScene(self.node) and self.node.GetParentTransformNode() is parent
        self._source = source
        return current

    def _colour(self, stops: list[float], colours: list[Triple], hidden: float = 0.0) -> None:
        """RGB `colours` at the values `stops`, and nothing for values nearer to zero than `hidden`."""
        if self._colours is None:
            self._colours = addScratchNode("vtkMRMLColorTableNode", self.node.GetName())
            self._colours.SetTypeToUser()
            self._colours.SetNumberOfColors(256)
        values = np.linspace(stops[0], stops[-1], 256)
        table = np.column_stack([np.interp(values, stops, channel) for channel in np.transpose(colours)])
        table = np.column_stack([table, np.ones(len(values))])
        table[np.abs(values) < min(hidden, stops[-1])] = 0.5, 0.5, 0.5, 0.0
        with slicer.util.NodeModify(self._colours):
            for index, colour in enumerate(table.tolist()):
                self._colours.SetColor(index, *colour)
        self.node.GetDisplayNode().SetAndObserveColorNodeID(self._colours.GetID())

    def _addLegend(self, title: str, labelFormat: str, labels: int) -> None:
        legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(self.node)
        legend.SetSaveWithScene(False)
        legend.SetTitleText(title)
        legend.SetLabelFormat(labelFormat)
        legend.SetNumberOfLabels(labels)
        legend.SetSize(0.12, 0.35)
        legend.SetPosition(0.96, 0.03)
        legend.GetTitleTextProperty().SetFontSize(12)
        legend.GetLabelTextProperty().SetFontSize(12)
        legend.SetVisibility(True)


class _Foreground(Overlay):
    """A volume in the slice views' foreground. Whatever was there comes back afterwards."""

    def __init__(self) -> None:
        super().__init__()
        self._covered: dict[slicer.vtkMRMLSliceCompositeNode, tuple[str | None, float]] = {}

    def clear(self) -> None:
        for composite, (volumeId, opacity) in self._covered.items():
            if composite.GetForegroundVolumeID() == self.node.GetID():
                composite.SetForegroundVolumeID(volumeId if slicer.mrmlScene.GetNodeByID(volumeId or "") else None)
                composite.SetForegroundOpacity(opacity)
        self._covered = {}
        super().clear()

    def _fill(self, name: str, volume: Volume, parent: Parent, values: tuple[float, float]) -> bool:
        new = self._ensure("vtkMRMLScalarVolumeNode", name, parent)
        if new:
            self.node.GetDisplayNode().SetAutoWindowLevel(False)
            self.node.GetDisplayNode().SetWindowLevelMinMax(*values)
            for composite in views.composites():
                self._covered[composite] = composite.GetForegroundVolumeID(), composite.GetForegroundOpacity()
                composite.SetForegroundVolumeID(self.node.GetID())
                composite.SetForegroundOpacity(0.5)
        fillVolumeNode(self.node, volume)
        return new


def mapReach(case: Case) -> int:
    """The difference in HU at which the lesion map's colours end: 100 for a liver, 500 for a lung."""
    low, high = case.fits[0].organ.window
    return max(50, 50 * round(0.4 * (high - low) / 50))


class LesionMap(_Foreground):
    """Small differences are mostly noise. Slicer has no partly clear colours, so they fade to the organ's own grey."""

    def show(self, case: Case, parent: Parent, scan: slicer.vtkMRMLScalarVolumeNode) -> None:
        if self._shows(case.mask(), parent):
            return
        reach, display = mapReach(case), scan.GetDisplayNode()
        window = display.GetWindowLevelMin(), display.GetWindowLevelMax()
        grey = (float(np.interp(np.median(case.fits[0].healthy.array), window, (0, 1))),) * 3
        self._stops = [share * reach for share in (-1, -0.45, -0.15, 0.15, 0.45, 1)]
        self._tints = [(0, 0.1, 1), (0.1, 0.5, 1), grey, grey, (1, 0.35, 0.2), (0.9, 0, 0)]
        new = self._fill(_("Lesion map"), case.lesion_map(), parent, (-reach, reach))
        self.setThreshold(case.threshold_hu)
        if new:
            self._addLegend(_("HU"), "%.0f", 5)

    def setThreshold(self, hu: float) -> None:
        if self.node is not None:
            self._colour(self._stops, self._tints, max(hu, self._stops[-1] / 100))


class Atlas(_Foreground):
    def show(self, priors: tuple[Volume, ...], parent: Parent) -> None:
        grid = Grid.around(np.vstack([prior.grid.corners for prior in priors]), priors[0].grid.spacing)
        chance = np.max([resample(prior, grid, fill=0.0).array for prior in priors], axis=0)
        new = self._fill(_("Atlas"), Volume(chance, grid), parent, (0, 1))
        self._colour([0, 1], [(0.2, 0.1, 0.6), (0.2, 0.9, 0.6)], 0.05)
        if new:
            self._addLegend(_("Atlas"), "%.1f", 3)


class CorrectedImage(Overlay):
    """Takes the scan's place in the slice views."""

    _scan: slicer.vtkMRMLScalarVolumeNode = None

    def show(self, case: Case, parent: Parent, scan: slicer.vtkMRMLScalarVolumeNode) -> None:
        if self._shows(case.mask(), parent):
            return
        new = self._ensure("vtkMRMLScalarVolumeNode", _("Lesion-corrected image (computed)"), parent)
        if new:
            self._scan, display = scan, self.node.GetDisplayNode()
            display.SetAutoWindowLevel(False)
            display.SetWindowLevel(scan.GetDisplayNode().GetWindow(), scan.GetDisplayNode().GetLevel())
        fillVolumeNode(self.node, case.corrected_image())
        views.swapBackground(scan, self.node)

    def clear(self) -> None:
        if self.node is not None:
            views.swapBackground(self.node, self._scan if inScene(self._scan) else None)
        self._scan = None
        super().clear()


class Candidates(Overlay):
    """Outlines of the undecided lesions, apart from the segmentation since they are no findings."""

    def show(self, case: Case, parent: Parent) -> None:
        if self._shows(case.lesions(), parent):
            return
        new = self._ensure("vtkMRMLSegmentationNode", _("Lesion candidates"), parent)
        segments = Segments(self.node, case.scan_grid)
        regions = [lesion.region for lesion in case.lesions() if lesion.decision == "candidate"]
        candidates = candidates_structure(union(case.scan_grid, regions))
        if new:
            segments.prepare()
            segments.add(candidates)
            self.node.GetDisplayNode().SetVisibility2DFill(False)
        segments.write(candidates.id, candidates.region)


class DoubtSurface(Overlay):
    """Takes the segmentation's place in the 3-D view."""

    _covered: slicer.vtkMRMLSegmentationNode = None

    def clear(self) -> None:
        if self._covered is not None:
            uncover(self._covered)
        self._covered = None
        super().clear()

    def show(self, case: Case, parent: Parent, segmentation: slicer.vtkMRMLSegmentationNode) -> None:
        if self._shows(case.surface(), parent):
            return
        self._covered = segmentation
        segmentation.SetAttribute(_COVERED, "yes")
        segmentation.GetDisplayNode().SetVisibility3D(False)
        new = self._ensure("vtkMRMLModelNode", _("Doubt"), parent)
        surface = case.surface()
        mesh, doubt = (
            polyDataOf(surface.vertices, surface.faces),
            numpy_support.numpy_to_vtk(surface.uncertainty, deep=True),
        )
        doubt.SetName("Doubt")
        mesh.GetPointData().SetScalars(doubt)
        self.node.SetAndObservePolyData(mesh)
        if new:
            display = self.node.GetDisplayNode()
            self._colour([0, 0.4, 1], [(0.85, 0.85, 0.85), (1, 0.8, 0.1), (0.9, 0, 0)])
            display.SetActiveScalar("Doubt", vtk.vtkAssignAttribute.POINT_DATA)
            display.SetScalarRangeFlag(display.UseManualScalarRange)
            display.SetScalarRange(0, 1)
            display.SetScalarVisibility(True)
            self._addLegend(_("Doubt"), "%.1f", 3)


def uncover(segmentation: slicer.vtkMRMLSegmentationNode) -> None:
    """Show a segmentation in 3-D again. A scene may have been saved while the doubt took its place."""
    if segmentation.GetAttribute(_COVERED) and segmentation.GetDisplayNode() is not None:
        segmentation.RemoveAttribute(_COVERED)
        segmentation.GetDisplayNode().SetVisibility3D(True)


class Ring(Overlay):
    """Marks a place in every view, and leaves the place itself in sight."""

    def show(self, point: Triple, parent: Parent) -> None:
        if self._ensure("vtkMRMLModelNode", _("Doubtful spot"), parent):
            display = self.node.GetDisplayNode()
            display.SetColor(1.0, 0.2, 0.9)
            display.SetOpacity(0.3)
            display.SetVisibility2D(True)
            display.SetSliceIntersectionThickness(2)
            # Or a click through it in the 3-D view would place the point on it.
            self.node.SetSelectable(False)
        self.node.SetAndObservePolyData(polyDataOf(icosphere()[0] * _RING_MM + point, faces()))


class Contour(Overlay):
    """One organ's landmarks during the search. Under handles, the user can move them as a whole."""

    _handles: slicer.vtkMRMLLinearTransformNode = None

    def show(self, landmarks: np.ndarray, parent: Parent) -> None:
        removeNode(self._handles)
        self._handles, self._landmarks, self._parent = None, landmarks, parent
        if self._ensure("vtkMRMLModelNode", _("Contour"), parent):
            display = self.node.GetDisplayNode()
            display.SetColor(1.0, 0.85, 0.25)
            display.SetVisibility2D(True)
            display.SetSliceIntersectionThickness(2)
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
