"""Slice views that the module arranges for a while, and gives back as the user had them."""

from collections.abc import Callable, Sequence

import numpy as np
import slicer
import vtk

from LRSDSegmentationLib.scene import views


class BorrowedViews:
    """Switches to one of Slicer's layouts. `moved` observes the slice views of these names."""

    def __init__(self, layout: int, names: Sequence[str], moved: Callable[[object, str], None]) -> None:
        self._layouts = None
        byName = {logic.GetSliceNode().GetLayoutName(): logic for logic in views.sliceLogics()}
        self.nodes = [byName[name].GetSliceNode() for name in names]
        self.composites = [byName[name].GetSliceCompositeNode() for name in names]
        self._poses = [(middle(node), _axes(node), node.GetFieldOfView()[1]) for node in self.nodes]
        self._linked = [composite.GetLinkedControl() for composite in self.composites]
        if (manager := slicer.app.layoutManager()) is not None:
            self._layouts = manager.layout, layout
            manager.setLayout(layout)
        # Slicer's own link would give them all one volume, and the same coordinates.
        for composite in self.composites:
            composite.SetLinkedControl(False)
        self._tags = [node.AddObserver(vtk.vtkCommand.ModifiedEvent, moved) for node in self.nodes]

    def giveBack(self, ras: np.ndarray) -> None:
        """Each view then cuts through `ras`. A layout that the user has chosen meanwhile stays."""
        for node, tag, (place, axes, heightMm) in zip(self.nodes, self._tags, self._poses, strict=True):
            node.RemoveObserver(tag)
            zoom(node, heightMm / node.GetDimensions()[1])
            centre(node, place, axes)
        for composite, linked in zip(self.composites, self._linked, strict=True):
            composite.SetLinkedControl(linked)
        views.jumpTo(ras)
        manager = slicer.app.layoutManager()
        if self._layouts is not None and manager is not None and manager.layout == self._layouts[1]:
            manager.setLayout(self._layouts[0])


def middle(node: slicer.vtkMRMLSliceNode) -> np.ndarray:
    """Panning moves the origin within the slice, and scrolling moves the slice."""
    return np.array(node.GetSliceToRAS().MultiplyPoint((*node.GetXYZOrigin(), 1))[:3])


def pose(node: slicer.vtkMRMLSliceNode) -> list[float]:
    return [*middle(node), *_axes(node).ravel(), node.GetFieldOfView()[0]]


def centre(node: slicer.vtkMRMLSliceNode, ras: np.ndarray, axes: np.ndarray | None = None) -> None:
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([_axes(node) if axes is None else axes, ras])
    with slicer.util.NodeModify(node):
        node.SetSliceOrigin(0, 0, 0)
        slicer.util.updateVTKMatrixFromArray(node.GetSliceToRAS(), matrix)
        node.UpdateMatrices()


def match(node: slicer.vtkMRMLSliceNode, leader: slicer.vtkMRMLSliceNode, ras: np.ndarray) -> None:
    """Take the leader's orientation and millimetres a pixel."""
    zoom(node, leader.GetFieldOfView()[0] / leader.GetDimensions()[0])
    centre(node, ras, _axes(leader))


def zoom(node: slicer.vtkMRMLSliceNode, pixelMm: float) -> None:
    node.SetFieldOfView(*np.multiply(node.GetDimensions()[:2], pixelMm), node.GetFieldOfView()[2])


def _axes(node: slicer.vtkMRMLSliceNode) -> np.ndarray:
    return slicer.util.arrayFromVTKMatrix(node.GetSliceToRAS())[:3, :3]
