"""Meshes as VTK and STL files, in LPS millimetres. Python does the writing, so any path works."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from lrsd.case.case import Case
from lrsd.case.surface import Surface
from lrsd.errors import InputError, ResultError
from lrsd.geometry.contouring import mesh_of, poly_data
from lrsd.geometry.mesh import RAS_SIGNS, Mesh, enclosed_ml
from lrsd.runtime.files import replacing

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData

_STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_LARGEST_MB = 500


def export_mesh(case: Case, structure: str, path: Path | str) -> None:
    """Write the mesh of one structure, by its id or name, as `.stl` or `.vtp`."""
    path = Path(path)
    write = write_stl if _is_stl(path) else write_vtp
    mesh = structure_mesh(case, structure)
    try:
        with replacing(path) as draft:
            write(mesh, draft)
    except OSError as cause:
        raise ResultError(f"{path} cannot be written: {cause.strerror or cause}. Choose another place.") from cause


def structure_mesh(case: Case, structure: str) -> Mesh:
    """An organ's part of `case.surface()`, or the mesh of any other structure or lesion candidate."""
    for each in case.structures():
        if structure in (each.id, each.name) and each.region.array.any():
            return case.surface().part(each.number) if each.kind == "organ" else mesh_of(each.region, case.scan_grid)
    for lesion in case.lesions():
        if structure == f"lesion-{lesion.id}":
            return mesh_of(lesion.region, case.scan_grid)
    ids = ", ".join(each.id for each in case.structures() if each.region.array.any())
    raise ResultError(f"The result has no structure “{structure}”. It has: {ids or 'none'}.")


def read_mesh(path: Path | str) -> Mesh:
    """A closed `.stl` or `.vtp` mesh, wound outwards. It is in LPS unless the file says RAS, as Slicer's can."""
    from vtkmodules.vtkFiltersCore import vtkCleanPolyData, vtkPolyDataNormals, vtkTriangleFilter

    path = Path(path)
    data, is_ras = _read_poly_data(path)
    # Programs split vertices along creases, and leave polygons of any kind.
    merged, triangles, oriented = vtkCleanPolyData(), vtkTriangleFilter(), vtkPolyDataNormals()
    merged.SetInputData(data)
    triangles.SetInputConnection(merged.GetOutputPort())
    oriented.SetInputConnection(triangles.GetOutputPort())
    oriented.SplittingOff()
    for step in (triangles, oriented):
        step.Update()
        if not step.GetOutput().GetNumberOfPolys():
            raise InputError(f"“{path}” holds no surface, or is damaged. Save it again as STL or VTP.")
        mesh = _mesh_in(step.GetOutput())
        edges = (mesh.faces.ravel(), np.roll(mesh.faces, 1, axis=1).ravel())
        walked = sparse.csr_array((np.ones(mesh.faces.size), edges), (len(mesh.vertices),) * 2)
        if not (open_edges := (walked != walked.T).nnz // 2):
            break
    else:
        raise InputError(
            f"The mesh in “{path}” is not closed: {open_edges} edge(s) border on a hole, so it has no inside. Fill its "
            "holes, and save it again."
        )
    vertices = mesh.vertices * RAS_SIGNS if is_ras else mesh.vertices
    return Mesh(vertices, mesh.faces if enclosed_ml(vertices, mesh.faces) > 0 else mesh.faces[:, ::-1])


def write_vtp(mesh: Mesh, path: Path) -> None:
    """An organ's has the point data `doubt` and `organ`."""
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonCore import vtkStringArray
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    data = poly_data(mesh)
    if isinstance(mesh, Surface):
        for name, values in (("doubt", mesh.uncertainty), ("organ", mesh.values)):
            array = numpy_to_vtk(values, deep=True)
            array.SetName(name)
            data.GetPointData().AddArray(array)
    space = vtkStringArray()
    space.SetName("SPACE")
    space.InsertNextValue("LPS")
    data.GetFieldData().AddArray(space)

    writer = vtkXMLPolyDataWriter()
    writer.SetInputData(data)
    writer.SetDataModeToBinary()
    writer.SetCompressionLevel(1)
    writer.WriteToOutputStringOn()
    writer.Write()
    path.write_bytes(writer.GetOutputString().encode())


def write_stl(mesh: Mesh, path: Path) -> None:
    facets = np.zeros(len(mesh.faces), _STL_FACET)
    facets["corners"] = corners = mesh.vertices[mesh.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facets["normal"] = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    title = b"LRSDSegmentation, millimetres. SPACE=LPS".ljust(80)
    path.write_bytes(title + len(facets).to_bytes(4, "little") + facets.tobytes())


def _is_stl(path: Path) -> bool:
    if path.suffix.lower() not in (".stl", ".vtp"):
        raise InputError(f"“{path.name}” is not the name of a mesh file. It must end in .stl or .vtp.")
    return path.suffix.lower() == ".stl"


def _read_poly_data(path: Path) -> tuple["vtkPolyData", bool]:
    """The file's data, and whether it says that it is in RAS."""
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkIOGeometry import vtkSTLReader
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

    reader = vtkSTLReader() if _is_stl(path) else vtkXMLPolyDataReader()
    if not path.is_file():
        raise InputError(f"There is no file “{path}”. Check the path.")
    if path.stat().st_size > _LARGEST_MB << 20:
        raise InputError(f"“{path}” is larger than {_LARGEST_MB} MB. Save it with fewer triangles.")
    reader.SetFileName(str(path))
    reader.Update()
    data = reader.GetOutput()
    if not data.GetNumberOfPoints() or not np.isfinite(vtk_to_numpy(data.GetPoints().GetData())).all():
        raise InputError(f"“{path}” holds no surface, or is damaged. Save it again as STL or VTP.")
    if isinstance(reader, vtkSTLReader):
        with path.open("rb") as file:
            return data, b"SPACE=RAS" in file.read(80)
    space = data.GetFieldData().GetAbstractArray("SPACE")
    return data, bool(space and space.GetNumberOfValues() and space.GetVariantValue(0).ToString() == "RAS")


def _mesh_in(data: "vtkPolyData") -> Mesh:
    from vtkmodules.util.numpy_support import vtk_to_numpy

    faces = vtk_to_numpy(data.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return Mesh(vtk_to_numpy(data.GetPoints().GetData()).astype(float), faces.astype(np.int64))
