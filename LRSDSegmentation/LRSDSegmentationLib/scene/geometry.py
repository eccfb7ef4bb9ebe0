"""Between the engine's LPS volumes and points, and the scene's RAS images and nodes."""

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike
from vtk.util import numpy_support

from lrsd.export.nifti_files import index_to_ras
from lrsd.geometry.volume import Grid, Volume, triple

_FLIP = np.array([-1.0, -1.0, 1.0])


def flipped(points: ArrayLike) -> np.ndarray:
    """RAS points as LPS, or LPS points as RAS."""
    return np.asarray(points, float) * _FLIP


def ijkToRas(grid: Grid) -> vtk.vtkMatrix4x4:
    return slicer.util.vtkMatrixFromArray(index_to_ras(grid))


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


def transformToWorld(parent: slicer.vtkMRMLTransformNode | None) -> vtk.vtkGeneralTransform:
    transform = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(parent, None, transform)
    return transform


def toWorld(points: ArrayLike, parent: slicer.vtkMRMLTransformNode | None) -> np.ndarray:
    """Where the engine's points under `parent` are seen in the views, as RAS."""
    return np.apply_along_axis(transformToWorld(parent).TransformPoint, -1, flipped(points))


def fromWorld(ras: ArrayLike, parent: slicer.vtkMRMLTransformNode | None) -> np.ndarray:
    """The engine's points under `parent` that are seen at these places in the views."""
    return flipped(
        np.apply_along_axis(transformToWorld(parent).GetInverse().TransformPoint, -1, np.asarray(ras, float))
    )


def polyDataOf(vertices: np.ndarray, faces: np.ndarray) -> vtk.vtkPolyData:
    points, cells, surface = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData()
    points.SetData(numpy_support.numpy_to_vtk(flipped(vertices), deep=True))
    cells.SetData(3, numpy_support.numpy_to_vtkIdTypeArray(faces.astype(np.int64).ravel(), deep=True))
    surface.SetPoints(points)
    surface.SetPolys(cells)
    if not len(faces):
        return surface
    normals = vtk.vtkTriangleMeshPointNormals()
    normals.SetInputData(surface)
    normals.Update()
    return normals.GetOutput()
