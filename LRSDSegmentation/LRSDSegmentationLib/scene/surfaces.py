"""The surfaces that are drawn beside the segmentation: candidates, the selected lesions, and one that is dragged."""

from collections.abc import Iterable

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support

from lrsd.case.structures import CANDIDATE_COLOUR, Structure
from LRSDSegmentationLib.scene.geometry import flipped, polyDataOf
from LRSDSegmentationLib.scene.meshes import Mesh, joined
from LRSDSegmentationLib.scene.overlays import Overlay, Parent, outline

SELECTED_COLOUR = (255, 51, 230)
ORGAN_OPACITY = 0.35
_PROUD_MM = 0.2
"""The highlight stands this far off the lesion's own surface, or the two would flicker through each other."""


class _Meshes(Overlay):
    _meshes: tuple[Mesh, ...] = ()

    def show(self, meshes: Iterable[Mesh], parent: Parent) -> None:
        if (wanted := tuple(meshes)) != self._meshes:
            self._meshes = wanted
        if self._shows(self._meshes, parent):
            return
        self._draw(joined(self._meshes), parent)

    def _draw(self, polyData: vtk.vtkPolyData, parent: Parent) -> None:
        raise NotImplementedError


class Candidates(_Meshes):
    """The undecided lesions, apart from the segmentation since they are no findings."""

    def _draw(self, polyData: vtk.vtkPolyData, parent: Parent) -> None:
        if self._ensure("vtkMRMLModelNode", _("Lesion candidates"), parent):
            outline(self.node, np.divide(CANDIDATE_COLOUR, 255))
        self.node.SetAndObservePolyData(polyData)


class Highlight(_Meshes):
    def _draw(self, polyData: vtk.vtkPolyData, parent: Parent) -> None:
        if self._ensure("vtkMRMLModelNode", _("Selected lesion"), parent):
            outline(self.node, np.divide(SELECTED_COLOUR, 255))
            self.node.GetDisplayNode().SetSliceIntersectionThickness(3)
        proud = vtk.vtkPolyData()
        proud.DeepCopy(polyData)
        if (normals := proud.GetPointData().GetNormals()) is not None:
            _pointsOf(proud)[:] += _PROUD_MM * numpy_support.vtk_to_numpy(normals)
        self.node.SetAndObservePolyData(proud)


class MovingSurface(Overlay):
    """Takes a structure's place in the 3-D view. The slices show it beside the outline that it came from."""

    _hidden: tuple[slicer.vtkMRMLSegmentationDisplayNode, str] | None = None

    def begin(
        self,
        vertices: np.ndarray,
        faces: np.ndarray,
        structure: Structure,
        segmentation: slicer.vtkMRMLSegmentationNode,
    ) -> None:
        self.clear()
        self._ensure("vtkMRMLModelNode", _("Dragged surface"), segmentation.GetParentTransformNode())
        self._polyData, self._normals = polyDataOf(vertices, faces), vtk.vtkTriangleMeshPointNormals()
        self._normals.SetInputData(self._polyData)
        self.node.SetPolyDataConnection(self._normals.GetOutputPort())
        self.node.SetSelectable(False)
        outline(self.node, np.divide(SELECTED_COLOUR if structure.kind == "lesion" else structure.colour, 255))
        self.node.GetDisplayNode().SetOpacity(2 * ORGAN_OPACITY if structure.kind == "organ" else 1.0)
        display = segmentation.GetDisplayNode()
        if segmentation.GetSegmentation().GetSegment(structure.id) and display.GetSegmentVisibility3D(structure.id):
            self._hidden = display, structure.id
            display.SetSegmentVisibility3D(structure.id, False)

    def moveTo(self, vertices: np.ndarray) -> None:
        _pointsOf(self._polyData)[:] = flipped(vertices)
        self._polyData.GetPoints().Modified()
        # The model observes its filter, and so asks every view to draw again.
        self._normals.Modified()

    def clear(self) -> None:
        if self._hidden is not None:
            self._hidden[0].SetSegmentVisibility3D(self._hidden[1], True)
        self._hidden = None
        super().clear()


def _pointsOf(polyData: vtk.vtkPolyData) -> np.ndarray:
    return numpy_support.vtk_to_numpy(polyData.GetPoints().GetData())
