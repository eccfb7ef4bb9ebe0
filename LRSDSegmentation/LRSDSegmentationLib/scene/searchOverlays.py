"""What is drawn of a search: its mesh, and the volumes of its atlas."""

from collections.abc import Sequence

import numpy as np
import slicer
from slicer.i18n import tr as _

from lrsd.geometry.mesh import faces
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.pipeline.fitted_atlas import FittedAtlas
from LRSDSegmentationLib.scene import views
from LRSDSegmentationLib.scene.geometry import fillVolumeNode, flipped, polyDataOf
from LRSDSegmentationLib.scene.nodes import addScratchNode, removeNode, setParent
from LRSDSegmentationLib.scene.overlays import ForegroundOverlay, Overlay, Parent, differenceColours, outline

_NEAR_ORGAN_MM, _FAR = 15.0, 0.02
"""An atlas that is blurred by the first falls to the second about 30 mm from the organ."""


class Contour(Overlay):
    """One organ's landmarks, coloured by gross error. Under handles, the user can move them as a whole."""

    stops = (0.0, 2.0, 6.0)
    """In millimetres."""
    colours = ((1.0, 0.9, 0.45), (1.0, 0.25, 0.1), (0.55, 0.0, 0.6))
    _handles: slicer.vtkMRMLLinearTransformNode = None

    def show(self, landmarks: np.ndarray, grossErrors: np.ndarray, parent: Parent) -> None:
        removeNode(self._handles)
        self._handles, self._landmarks, self._parent = None, landmarks, parent
        if self._ensure("vtkMRMLModelNode", _("Contour"), parent):
            outline(self.node, self.colours[0])
            self.node.GetDisplayNode().SetAmbient(0.25)
            self.node.GetDisplayNode().SetDiffuse(0.75)
        self._showValues(polyDataOf(landmarks, faces()), "Gross error", grossErrors, self.stops, self.colours)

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


class Atlas(ForegroundOverlay):
    def show(
        self, atlases: tuple[FittedAtlas, ...], parent: Parent, composites: Sequence[slicer.vtkMRMLSliceCompositeNode]
    ) -> None:
        if self._shows(atlases, parent):
            return
        new = self._ensure("vtkMRMLScalarVolumeNode", _("Atlas"), parent)
        fillVolumeNode(self.node, _joined([each.prior for each in atlases], atlases, 0.0))
        self._colour([0, 1], [(0.2, 0.1, 0.6), (0.2, 0.9, 0.6)], 0.05)
        if new:
            self._bringForward(0, 1, composites)


class AtlasImage(Overlay):
    """A volume for a slice view's background. `parts` has one for each organ, and `fill` lies beyond them."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def show(self, atlases: tuple[FittedAtlas, ...], parts: Sequence[Volume], fill: float, parent: Parent) -> None:
        if not self._shows(atlases, parent):
            self._ensure("vtkMRMLScalarVolumeNode", self._name, parent)
            fillVolumeNode(self.node, _joined(parts, atlases, fill))

    def colourAsDifference(self, reachHu: float) -> None:
        self._colour(*differenceColours(reachHu, grey=0.15))
        views.setWindow(self.node.GetDisplayNode(), (2 * reachHu, 0))


def _joined(parts: Sequence[Volume], atlases: Sequence[FittedAtlas], fill: float) -> Volume:
    """Each voxel is that of the nearer organ. Far from the organs an atlas knows nothing, so they fade to `fill`."""
    grid = Grid.around(np.vstack([part.grid.corners for part in parts]), parts[0].grid.spacing)
    nearness = np.array([resample(smooth(each.prior, _NEAR_ORGAN_MM), grid, fill=0.0).array for each in atlases])
    values = np.choose(nearness.argmax(axis=0), [resample(part, grid, fill=fill).array for part in parts])
    return Volume(fill + (values - fill) * np.clip(nearness.max(axis=0) / _FAR - 1, 0, 1), grid)
