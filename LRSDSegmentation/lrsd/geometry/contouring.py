"""From a mask to a smooth closed mesh of the same volume."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from lrsd.geometry.mesh import Mesh, enclosed_ml
from lrsd.geometry.regions import coarser_grid, volume_ml
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData

_COARSEST_MM = 1.5
_VOXELS_ACROSS = 30
"""A small region is contoured on voxels that are about this many times smaller than itself."""
_SPECKLE_VOXELS = 0.8
_RAMP_SLICES = 3.0
"""A terrace up to about twice this many slice thicknesses wide becomes a straight ramp."""
_FAIRING_ROUNDS = 12
_FAIRING_REACH = 0.92
"""Under 1, so that a vertex is also drawn to where it was."""
_FAIRING_MM = 1.0
_VOLUME_WITHIN = 0.001


def mesh_of(region: Volume, scan_grid: Grid) -> Mesh:
    """The surface of a boolean region, without the voxels' steps. Its arrays are shared, and so read-only."""
    return _cached_mesh(np.packbits(region.array).tobytes(), region.grid, scan_grid)


@lru_cache(maxsize=16)
def _cached_mesh(bits: bytes, grid: Grid, scan_grid: Grid) -> Mesh:
    """An edit leaves most structures as they were, and undo brings back one that was just drawn."""
    array = np.unpackbits(np.frombuffer(bits, np.uint8), count=int(np.prod(grid.shape))).reshape(grid.shape)
    mesh = _smooth_mesh(Volume(array, grid), scan_grid)
    mesh.vertices.flags.writeable = mesh.faces.flags.writeable = False
    return mesh


def _smooth_mesh(region: Volume, scan_grid: Grid) -> Mesh:
    wanted_ml = volume_ml(region)
    if not wanted_ml:
        return Mesh(np.zeros((0, 3)), np.zeros((0, 3), np.int64))
    spacing = np.array(region.grid.spacing[::-1])
    axis = int(spacing.argmax())
    size_mm = 10 * wanted_ml ** (1 / 3)
    share = resample(region, coarser_grid(region.grid, min(size_mm / _VOXELS_ACROSS, _COARSEST_MM)))
    share = _despeckled(share, axis)
    if volume_ml(share.with_array(share.array > 0.5)) < 0.9 * wanted_ml:
        # Sheets and specks fall through coarser voxels.
        share = region.with_array(region.array.astype(np.float32))
    grid = share.grid
    indices, faces = _marching_cubes(share.array)
    if np.linalg.det(grid.steps[::-1]) < 0:
        faces = faces[:, ::-1].copy()

    if grid.spacing[2 - axis] == spacing[axis]:
        along = scan_grid.indices(grid.points(indices))[:, axis]
        cut_by_scan = (along < 0) | (along > scan_grid.shape[axis] - 1)
        # A ramp as long as a small lesion would flatten it.
        ramp_mm = min(_RAMP_SLICES * spacing[axis], size_mm / 8)
        indices[:, axis] = _ramped(indices[:, axis], faces, cut_by_scan, ramp_mm / min(grid.spacing))
    surface = _low_passed(poly_data(Mesh(grid.points(indices), faces)))
    _fair(surface, faces, min(_FAIRING_MM, size_mm / 60))
    return Mesh(_with_volume(surface, faces, wanted_ml, region.grid), faces)


def _despeckled(share: Volume, axis: int) -> Volume:
    """Blurred within the slices across `axis`, so that single voxels give no spike or pinhole."""
    padding = [(0, 0) if each == axis else (2, 2) for each in range(3)]
    box = tuple(slice(-before, size + after) for size, (before, after) in zip(share.grid.shape, padding, strict=True))
    sigmas = np.where(np.arange(3) == 2 - axis, 0, _SPECKLE_VOXELS * min(share.grid.spacing))
    return smooth(Volume(np.pad(share.array, padding), share.grid.cropped(box)), sigmas)


def _marching_cubes(share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vertices as `(k, j, i)` indices, and the faces."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

    # A layer of background all round closes the surface where the scan ends.
    share = np.pad(share, 1)
    image = vtkImageData()
    image.SetDimensions(share.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(share.ravel()))
    contour = vtkFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, 0.4999)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    mesh = contour.GetOutput()
    faces = vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()).reshape(-1, 3).astype(np.int64)
    return vtk_to_numpy(mesh.GetPoints().GetData())[:, ::-1].astype(float) - 1, faces


def _ramped(heights: np.ndarray, faces: np.ndarray, fixed: np.ndarray, ramp_edges: float) -> np.ndarray:
    """Heights, in slices, with ramps in place of terraces.

    Only a vertex within a slice was measured. Those between slices become a membrane that is stretched over the
    slices' contours: (L + screening) h = screening h0, with the graph's Laplacian L. So none leaves its gap.
    """
    free = (np.abs(heights - np.round(heights)) > 1e-4) & ~fixed
    starts, ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    starts, ends = starts[free[starts]], ends[free[starts]]
    number, count, inner = np.cumsum(free) - 1, int(free.sum()), free[ends]
    if not count:
        return heights
    diagonal = np.bincount(number[starts], minlength=count) + 2 / ramp_edges**2
    links = sparse.csr_array((np.ones(inner.sum()), (number[starts[inner]], number[ends[inner]])), (count, count))
    pull = np.bincount(number[starts], heights[ends] - heights[starts], count)
    ramped = heights.copy()
    ramped[free] += cg(sparse.diags_array(diagonal) - links, pull, rtol=2e-3, maxiter=100)[0]
    return ramped


def _low_passed(surface: "vtkPolyData") -> "vtkPolyData":
    from vtkmodules.vtkFiltersCore import vtkWindowedSincPolyDataFilter

    smoother = vtkWindowedSincPolyDataFilter()
    smoother.SetInputData(surface)
    smoother.SetNumberOfIterations(15)
    smoother.SetPassBand(0.1)
    smoother.NormalizeCoordinatesOn()
    smoother.Update()
    return smoother.GetOutput()


def _points_and_normals(surface: "vtkPolyData") -> tuple[np.ndarray, np.ndarray]:
    """The points are a view. VTK finds the normals several times faster than numpy."""
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkFiltersCore import vtkTriangleMeshPointNormals

    normals = vtkTriangleMeshPointNormals()
    normals.SetInputData(surface)
    normals.Update()
    return vtk_to_numpy(surface.GetPoints().GetData()), vtk_to_numpy(normals.GetOutput().GetPointData().GetNormals())


def _fair(surface: "vtkPolyData", faces: np.ndarray, most_mm: float) -> None:
    """Smooth the normals, then move the vertices by up to `most_mm`, until the edges are square to them."""
    vertices, outward = _points_and_normals(surface)
    count, corners = len(vertices), faces.astype(np.int32)
    starts, ends = corners.ravel(), corners[:, [2, 0, 1]].ravel()
    mean = sparse.csr_array((np.ones(len(starts), np.float32), (starts, ends)), (count, count))
    mean.data /= np.repeat(mean @ np.ones(count, np.float32), np.diff(mean.indptr))

    def around(values: np.ndarray) -> np.ndarray:
        return np.array([mean @ along for along in values])

    places, normal = np.array(vertices.T, order="C"), np.array(outward.T, order="C")
    places -= places.mean(axis=1, keepdims=True)
    for _ in range(_FAIRING_ROUNDS):
        normal = around(normal)
    normal /= np.maximum(np.linalg.norm(normal, axis=0), 1e-6)
    # Vertices move along their normals only, by the mean over their edges of (n + n')(p' - p) / 2.
    levels = (normal * places).sum(axis=0)
    pull = ((normal * around(places) - around(normal) * places).sum(axis=0) + mean @ levels - levels) / 2
    heights = np.zeros(count, np.float32)
    for _ in range(2 * _FAIRING_ROUNDS):
        heights = _FAIRING_REACH * (pull + mean @ heights)
    vertices += (most_mm * np.tanh(heights / most_mm) * normal).T


def _with_volume(surface: "vtkPolyData", faces: np.ndarray, wanted_ml: float, grid: Grid) -> np.ndarray:
    """The vertices, given back what smoothing took: mostly along the thick axis, where the border is least sure."""
    vertices, outward = (each.astype(float) for each in _points_and_normals(surface))
    missing = wanted_ml - enclosed_ml(vertices, faces)
    if abs(missing) <= _VOLUME_WITHIN * wanted_ml:
        return vertices
    outward = outward @ grid.steps.T
    outward = outward / np.maximum(np.linalg.norm(outward, axis=1, keepdims=True), 1e-12) @ grid.steps
    # The volume is a cubic in the offset.
    offsets = np.array([0.0, -0.5, 0.5, 1.0])
    volumes = [wanted_ml - missing, *(enclosed_ml(vertices + each * outward, faces) for each in offsets[1:])]
    roots = np.roots(np.polyfit(offsets, np.subtract(volumes, wanted_ml), 3))
    return vertices + min(roots[np.isreal(roots)].real, key=abs) * outward


def poly_data(mesh: Mesh) -> "vtkPolyData":
    from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
    from vtkmodules.vtkCommonCore import vtkPoints
    from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

    points, triangles, data = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(mesh.vertices.astype(np.float32), deep=True))
    triangles.SetData(3, numpy_to_vtkIdTypeArray(mesh.faces.astype(np.int64).ravel(), deep=True))
    data.SetPoints(points)
    data.SetPolys(triangles)
    return data
