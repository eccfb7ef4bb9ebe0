"""The surface as VTK and STL files, in LPS millimetres. Python does the writing, so any path works."""

from pathlib import Path

import numpy as np

from lrsd.case.surface import Surface

_STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def write_vtp(surface: Surface, path: Path) -> None:
    """With the point data `doubt` and `organ`."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
    from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
    from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    points, triangles, mesh = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(surface.vertices.astype(np.float32), deep=True))
    triangles.SetData(3, numpy_to_vtkIdTypeArray(surface.faces.astype(np.int64).ravel(), deep=True))
    mesh.SetPoints(points)
    mesh.SetPolys(triangles)
    for name, values in (("doubt", surface.uncertainty), ("organ", surface.values)):
        array = numpy_to_vtk(values, deep=True)
        array.SetName(name)
        mesh.GetPointData().AddArray(array)
    space = vtkStringArray()
    space.SetName("SPACE")
    space.InsertNextValue("LPS")
    mesh.GetFieldData().AddArray(space)

    writer = vtkXMLPolyDataWriter()
    writer.SetInputData(mesh)
    writer.SetDataModeToBinary()
    writer.SetCompressionLevel(1)
    writer.WriteToOutputStringOn()
    writer.Write()
    path.write_bytes(writer.GetOutputString().encode())


def write_stl(surface: Surface, path: Path) -> None:
    facets = np.zeros(len(surface.faces), _STL_FACET)
    facets["corners"] = corners = surface.vertices[surface.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facets["normal"] = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    title = b"LRSDSegmentation, millimetres. SPACE=LPS".ljust(80)
    path.write_bytes(title + len(facets).to_bytes(4, "little") + facets.tobytes())
