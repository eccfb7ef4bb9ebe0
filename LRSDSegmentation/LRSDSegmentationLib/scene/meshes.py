"""The engine's smooth meshes, each made once for as long as its region stays the same."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import vtk

from lrsd.case.lesions import Lesion
from lrsd.case.structures import lesion_structure
from lrsd.geometry.contouring import mesh_of
from lrsd.geometry.regions import same_region
from lrsd.geometry.volume import Grid, Volume
from LRSDSegmentationLib.scene.geometry import polyDataOf


@dataclass(frozen=True, eq=False)
class Mesh:
    region: Volume
    vertices: np.ndarray
    """LPS, as the engine has them."""
    polyData: vtk.vtkPolyData
    """RAS, with normals. It is shared, so nobody may change it."""


class Meshes:
    def __init__(self, scanGrid: Grid) -> None:
        self._scanGrid = scanGrid
        self._latest: dict[str, Mesh] = {}

    def of(self, structureId: str, region: Volume) -> Mesh:
        mesh = self._latest.get(structureId)
        if mesh is None or not same_region(mesh.region, region):
            made = mesh_of(region, self._scanGrid)
            mesh = self._latest[structureId] = Mesh(region, made.vertices, polyDataOf(made.vertices, made.faces))
        return mesh

    def ofLesion(self, lesion: Lesion) -> Mesh:
        return self.of(lesion_structure(lesion.id, lesion.region).id, lesion.region)


def joined(meshes: Iterable[Mesh]) -> vtk.vtkPolyData:
    whole = vtk.vtkAppendPolyData()
    for polyData in (vtk.vtkPolyData(), *(mesh.polyData for mesh in meshes)):
        whole.AddInputData(polyData)
    whole.Update()
    return whole.GetOutput()
