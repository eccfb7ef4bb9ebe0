"""Between the engine's LPS volumes and points, and the scene's RAS images and nodes."""

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from slicer.i18n import tr as _
from vtk.util import numpy_support

from lrsd.errors import InputError
from lrsd.imaging.volume import Grid, Volume, triple

_FLIP = np.array([-1.0, -1.0, 1.0])


def flipped(points: ArrayLike) -> np.ndarray:
    """RAS points as LPS, or LPS points as RAS."""
    return np.asarray(points, float) * _FLIP


def ijkToRas(grid: Grid) -> vtk.vtkMatrix4x4:
    matrix = np.eye(4)
    matrix[:3] = flipped([*grid.steps[::-1], grid.origin]).T
    return slicer.util.vtkMatrixFromArray(matrix)


def imageOf(volume: Volume) -> slicer.vtkOrientedImageData:
    image = slicer.vtkOrientedImageData()
    image.SetDimensions(volume.grid.shape[::-1])
    image.SetImageToWorldMatrix(ijkToRas(volume.grid))
    array = volume.array.view(np.uint8) if volume.array.dtype == bool else volume.array
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(array.ravel(), deep=True))
    return image


def volumeOf(image: slicer.vtkOrientedImageData) -> Volume:
    """The array is a view of the image's voxels."""
    matrix = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    columns = flipped(slicer.util.arrayFromVTKMatrix(matrix)[:3].T)
    spacing = np.linalg.norm(columns[:3], axis=1)
    origin = columns[3] + np.array(image.GetExtent()[::2]) @ columns[:3]
    shape = image.GetDimensions()[::-1]
    grid = Grid(shape, triple(spacing), triple(origin), tuple((columns[:3].T / spacing).ravel().tolist()))
    return Volume(numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(shape), grid)


def fillVolumeNode(node: slicer.vtkMRMLVolumeNode, volume: Volume) -> None:
    node.SetIJKToRASMatrix(ijkToRas(volume.grid))
    slicer.util.updateVolumeFromArray(node, volume.array.astype(np.result_type(volume.array, np.int16), copy=False))


def rigidParent(node: slicer.vtkMRMLTransformableNode) -> slicer.vtkMRMLTransformNode | None:
    """The node's parent transform, if it only moves the node: then a result can share it."""
    parent = node.GetParentTransformNode()
    if parent is None or not parent.IsTransformToWorldLinear():
        return None
    turn = slicer.util.arrayFromTransformMatrix(parent, toWorld=True)[:3, :3]
    return parent if np.allclose(turn @ turn.T, np.eye(3), atol=1e-3) and np.linalg.det(turn) > 0 else None


def scanOf(node: slicer.vtkMRMLScalarVolumeNode | None) -> Volume:
    """The node's scan, in the space of `rigidParent(node)`.

    Any other transform changes the anatomy's shape, as does the one that Slicer adds to tilted or uneven DICOM, so
    it is applied first.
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
    if node.GetParentTransformNode() is not None and rigidParent(node) is None:
        toWorld = vtk.vtkGeneralTransform()
        node.GetParentTransformNode().GetTransformToWorld(toWorld)
        padding = [data.GetScalarRange()[0]] * 4
        slicer.vtkOrientedImageDataResample.TransformOrientedImage(image, toWorld, False, False, True, padding)
    return volumeOf(image)


def toWorld(point: ArrayLike, parent: slicer.vtkMRMLTransformNode | None) -> np.ndarray:
    """Where an engine's point under `parent` is seen in the views."""
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(parent, None, transform)
    return np.array(transform.TransformPoint(flipped(point)))


def polyDataOf(vertices: np.ndarray, faces: np.ndarray) -> vtk.vtkPolyData:
    points, cells, surface = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData()
    points.SetData(numpy_support.numpy_to_vtk(flipped(vertices), deep=True))
    cells.SetData(3, numpy_support.numpy_to_vtkIdTypeArray(faces.astype(np.int64).ravel(), deep=True))
    surface.SetPoints(points)
    surface.SetPolys(cells)
    normals = vtk.vtkTriangleMeshPointNormals()
    normals.SetInputData(surface)
    normals.Update()
    return normals.GetOutput()
