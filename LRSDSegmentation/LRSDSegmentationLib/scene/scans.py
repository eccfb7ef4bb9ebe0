"""A volume node as the engine's scan, whatever transform it is under."""

from pathlib import Path

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from lrsd.errors import InputError, VoxelSizeError
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.scan import Scan
from lrsd.io.stacking import is_sheared, slice_normal, stack
from lrsd.io.voxel_size import VoxelSize, has_lost_voxel_size, valid_voxel_size
from LRSDSegmentationLib.scene.geometry import flipped, toWorld, transformToWorld, volumeOf
from LRSDSegmentationLib.scene.nodes import isScratch

_SAME_SHIFT_MM = 0.1
_VOXEL_SIZE_GIVEN = "LRSDSegmentation.voxelSizeGiven"


def listedScans() -> list[slicer.vtkMRMLScalarVolumeNode]:
    """Those that the panel's selector offers."""
    nodes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    plain = (node for node in nodes if node.GetClassName() == "vtkMRMLScalarVolumeNode")
    return [node for node in plain if not node.GetHideFromEditors() and not isScratch(node)]


def rigidParent(node: slicer.vtkMRMLTransformableNode) -> slicer.vtkMRMLTransformNode | None:
    """The node's parent transform, if it only moves the node: then a result can share it."""
    parent = node.GetParentTransformNode()
    if parent is None or not parent.IsTransformToWorldLinear():
        return None
    turn = slicer.util.arrayFromTransformMatrix(parent, toWorld=True)[:3, :3]
    return parent if np.allclose(turn @ turn.T, np.eye(3), atol=1e-3) and np.linalg.det(turn) > 0 else None


def scanOf(node: slicer.vtkMRMLScalarVolumeNode | None) -> Scan:
    """The node's scan, not yet checked, in the space of `rigidParent(node)`.

    Any other transform changes the anatomy's shape, so it is applied first.
    """
    data = None if node is None else node.GetImageData()
    if node is None or data is None or data.GetPointData().GetScalars() is None:
        raise InputError(_("There is no image to work on. Load a CT scan and select it."))
    if data.GetNumberOfScalarComponents() != 1 or node.IsA("vtkMRMLLabelMapVolumeNode"):
        raise InputError(_("This is a colour image or a label map. Select a CT scan."))
    image, matrix = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    image.ShallowCopy(data)
    node.GetIJKToRASMatrix(matrix)
    image.SetImageToWorldMatrix(matrix)
    parent = node.GetParentTransformNode()
    if parent is None or rigidParent(node) is not None:
        return Scan(volumeOf(image))
    if (scan := _restacked(volumeOf(image), parent)) is not None:
        return scan
    padding = [data.GetScalarRange()[0]] * 4
    slicer.vtkOrientedImageDataResample.TransformOrientedImage(
        image, transformToWorld(parent), False, False, True, padding
    )
    return Scan(volumeOf(image))


def checkedScanOf(node: slicer.vtkMRMLScalarVolumeNode) -> Scan:
    scan = scanOf(node)
    return scan.checked(scan.volume.grid.spacing)


def dicomFileOf(node: slicer.vtkMRMLScalarVolumeNode | None) -> Path | None:
    """A slice of the series that the node was loaded from, if Slicer's database has it, with all others beside it."""
    uids = ((node and node.GetAttribute("DICOM.instanceUIDs")) or "").split()
    files = [Path(slicer.dicomDatabase.fileForInstance(uid)) for uid in uids]
    return files[0] if len({file.parent for file in files}) == 1 and files[0].is_file() else None


def needsVoxelSize(node: slicer.vtkMRMLScalarVolumeNode | None) -> bool:
    """Whether the node's file seems to have lost its voxel size, and the user has not yet given one."""
    if node is None or node.GetImageData() is None or node.GetAttribute(_VOXEL_SIZE_GIVEN):
        return False
    directions = np.zeros((3, 3))
    node.GetIJKToRASDirections(directions)
    shape = node.GetImageData().GetDimensions()[::-1]
    return has_lost_voxel_size(Grid(shape, node.GetSpacing(), node.GetOrigin(), tuple(directions.ravel())))


def checkVoxelSize(node: slicer.vtkMRMLScalarVolumeNode | None) -> None:
    if needsVoxelSize(node):
        raise VoxelSizeError(
            _(
                "The scan seems to have lost its voxel size: it has a spacing of 1 mm and no origin. Load the "
                "original series, or enter the size below. To confirm 1 mm, enter 1, 1, 1."
            )
        )


def setVoxelSize(node: slicer.vtkMRMLScalarVolumeNode, voxelSize: VoxelSize) -> None:
    """On the node itself, so that the views show the scan as it is measured."""
    node.SetSpacing(valid_voxel_size(voxelSize))
    node.SetAttribute(_VOXEL_SIZE_GIVEN, "true")


def _restacked(volume: Volume, parent: slicer.vtkMRMLTransformNode) -> Scan | None:
    """The scan, if the transform only shifts whole slices, as the one that Slicer gives tilted or uneven DICOM does.

    It is stacked as the engine stacks a DICOM series, so that missing slices are noticed here too.
    """
    count, rows, columns = volume.grid.shape
    marks = [(0, 0), (rows - 1, 0), (0, columns - 1), (rows // 2, columns // 2)]
    before = volume.grid.points([[(k, *mark) for mark in marks] for k in range(count)])
    after = flipped(toWorld(before, parent))
    inPlane = volume.grid.steps[1:]
    if count < 2 or is_sheared(inPlane) or np.ptp(after - before, axis=1).max() > _SAME_SHIFT_MM:
        return None
    advances = np.diff(after[:, 0] @ slice_normal(inPlane))
    if not (np.all(advances > 0) or np.all(advances < 0)):
        return None
    order = slice(None, None, 1 if advances[0] > 0 else -1)
    return Scan(*stack(volume.array[order], after[order, 0], inPlane))
