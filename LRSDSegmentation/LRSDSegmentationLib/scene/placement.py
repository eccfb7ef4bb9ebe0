"""Keeping a result on its scan when the user transforms the scan afterwards."""

import json
from itertools import product

import numpy as np
import slicer
import vtk

from LRSDSegmentationLib.scene.geometry import flipped, toWorld
from LRSDSegmentationLib.scene.scans import rigidParent

_CORNERS = "LRSD.ScanCorners"
_SAME_PLACE_MM = 0.1


def remember(segmentation: slicer.vtkMRMLNode, volume: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Note where the scan's corners lie in the space that was segmented."""
    applied = None if rigidParent(volume) is not None else volume.GetParentTransformNode()
    segmentation.SetAttribute(_CORNERS, json.dumps(flipped(toWorld(_corners(volume), applied)).tolist()))


def liesOnScan(
    segmentation: slicer.vtkMRMLNode,
    volume: slicer.vtkMRMLScalarVolumeNode | None,
    parent: slicer.vtkMRMLTransformNode | None,
) -> bool:
    """Whether the views would show the result on its scan, were it under `parent`."""
    if volume is None or volume.GetImageData() is None or not (noted := segmentation.GetAttribute(_CORNERS)):
        return True
    now = toWorld(_corners(volume), volume.GetParentTransformNode())
    # As sets, since Slicer may reverse the order of the slices as it loads a scene.
    apart = np.linalg.norm(toWorld(json.loads(noted), parent)[:, None] - now, axis=-1)
    return bool(apart.min(axis=1).max() < _SAME_PLACE_MM)


def _corners(volume: slicer.vtkMRMLScalarVolumeNode) -> np.ndarray:
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    indices = product(*((0, size - 1) for size in volume.GetImageData().GetDimensions()))
    return flipped([matrix.MultiplyPoint((*index, 1))[:3] for index in indices])
