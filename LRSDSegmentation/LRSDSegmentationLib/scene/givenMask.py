"""Any segmentation in the scene as the labels of a given mask."""

from collections.abc import Sequence

import slicer
import vtk
from slicer.i18n import tr as _

from lrsd.errors import InputError
from lrsd.geometry.regions import tight
from lrsd.io.given_mask import MaskLabel
from LRSDSegmentationLib.scene.geometry import volumeOf
from LRSDSegmentationLib.scene.scans import rigidParent

_LABEL_MAP = slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName()


def labelsOf(
    node: slicer.vtkMRMLSegmentationNode, values: dict[str, int], volume: slicer.vtkMRMLScalarVolumeNode
) -> Sequence[MaskLabel]:
    """The segments of these IDs that are not empty, where the views show them, in the space of the volume's scan."""
    segmentation = node.GetSegmentation()
    if not segmentation.ContainsRepresentation(_LABEL_MAP):
        # Of contours or surfaces. The user's node stays as it is.
        segmentation = slicer.vtkSegmentation()
        segmentation.DeepCopy(node.GetSegmentation())
        geometry = slicer.vtkSegmentationConverter.SerializeImageGeometry(_matrixOf(volume), volume.GetImageData())
        segmentation.SetConversionParameter(
            slicer.vtkSegmentationConverter.GetReferenceImageGeometryParameterName(), geometry
        )
        if not segmentation.CreateRepresentation(_LABEL_MAP):
            raise InputError(_("Slicer cannot turn this segmentation into voxels. Convert it in Segmentations first."))
    labels = []
    for segmentId, value in values.items():
        segment = segmentation.GetSegment(segmentId)
        layer = segment.GetRepresentation(_LABEL_MAP)
        if layer is None or layer.IsEmpty() or layer.GetPointData().GetScalars() is None:
            continue
        voxels = volumeOf(_moved(layer, node.GetParentTransformNode(), rigidParent(volume)))
        region = tight(voxels.with_array(voxels.array == segment.GetLabelValue()))
        if region.array.any():
            labels.append(MaskLabel(segment.GetName(), value, region))
    return labels


def _matrixOf(volume: slicer.vtkMRMLScalarVolumeNode) -> vtk.vtkMatrix4x4:
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return matrix


def _moved(
    layer: slicer.vtkOrientedImageData,
    source: slicer.vtkMRMLTransformNode | None,
    target: slicer.vtkMRMLTransformNode | None,
) -> slicer.vtkOrientedImageData:
    if source is target:
        return layer
    moved, transform = slicer.vtkOrientedImageData(), vtk.vtkGeneralTransform()
    moved.DeepCopy(layer)
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    slicer.vtkOrientedImageDataResample.TransformOrientedImage(moved, transform)
    return moved
