"""Segments in and out of a segmentation node, on the scan's own voxels and in the node's own space."""

from collections.abc import Mapping

import numpy as np
import slicer
import vtk

from lrsd.case.edits import Status
from lrsd.case.structures import Colour, Structure
from lrsd.export.terminology import terminology_entry, terminology_of
from lrsd.geometry.regions import offset, on_lattice, union
from lrsd.geometry.volume import Grid, Volume
from lrsd.tools.review import joint_status
from LRSDSegmentationLib.scene.geometry import ijkToRas, imageOf, volumeOf
from LRSDSegmentationLib.scene.meshes import Mesh
from LRSDSegmentationLib.scene.surfaces import ORGAN_OPACITY

_Logic = slicer.vtkSlicerSegmentationsModuleLogic
_Converter = slicer.vtkSegmentationConverter
_LABELMAP, _SURFACE = _Converter.GetBinaryLabelmapRepresentationName(), _Converter.GetClosedSurfaceRepresentationName()
_STATUSES: dict[Status, int] = {
    "unreviewed": _Logic.InProgress,
    "approved": _Logic.Completed,
    "flagged": _Logic.Flagged,
}


class Segments:
    def __init__(self, node: slicer.vtkMRMLSegmentationNode, lattice: Grid) -> None:
        self.node, self._lattice = node, lattice
        self._regions: dict[str, tuple[tuple[int, int], Volume]] = {}
        """Each segment's voxels, and the state of its layer when they were read or written."""

    def prepare(self) -> None:
        """Give a new node the scan's geometry, whatever transforms either has, and quick surfaces for painting."""
        extent = [end for size in self._lattice.shape[::-1] for end in (0, size - 1)]
        geometry = _Converter.SerializeImageGeometry(ijkToRas(self._lattice), extent)
        segmentation = self.node.GetSegmentation()
        segmentation.SetConversionParameter(_Converter.GetReferenceImageGeometryParameterName(), geometry)
        segmentation.SetConversionParameter("Conversion method", "1")
        segmentation.SetConversionParameter("SurfaceNets smoothing", "1")

    def areOnScan(self) -> bool:
        """False once a transform was hardened, or the segments' resolution or kind changed."""
        segmentation, matrix = self.node.GetSegmentation(), vtk.vtkMatrix4x4()
        geometry = segmentation.GetConversionParameter(_Converter.GetReferenceImageGeometryParameterName())
        fromMatrix = slicer.util.arrayFromVTKMatrix
        return (
            segmentation.GetSourceRepresentationName() == _LABELMAP
            and _Converter.DeserializeImageGeometry(geometry, matrix, [0] * 6)
            and np.allclose(fromMatrix(matrix), fromMatrix(ijkToRas(self._lattice)), atol=0.01)
        )

    def get(self, segmentId: str) -> slicer.vtkSegment | None:
        return self.node.GetSegmentation().GetSegment(segmentId)

    def add(self, structure: Structure) -> None:
        """An empty segment for the structure."""
        segment = slicer.vtkSegment()
        _describe(segment, structure)
        # A layer of its own: segments that share one cannot overlap.
        segment.AddRepresentation(_LABELMAP, self._imageOf(union(self._lattice, [])))
        self.node.GetSegmentation().AddSegment(segment, structure.id)
        if structure.kind in ("organ", "lesion"):
            self.node.GetDisplayNode().SetSegmentVisibility2DFill(structure.id, False)
        if structure.kind == "organ":
            self.node.GetDisplayNode().SetSegmentOpacity3D(structure.id, ORGAN_OPACITY)
        elif structure.kind == "derived":
            self._styleDerived(structure)

    def _styleDerived(self, structure: Structure) -> None:
        """Parts of an organ are outlines, and stand for it in 3-D. The remnant, which covers them, is a tint."""
        display, isPart = self.node.GetDisplayNode(), structure.terminology is not None
        display.SetSegmentOpacity2DFill(structure.id, 0.0 if isPart else 2.0)
        display.SetSegmentVisibility2DOutline(structure.id, isPart)
        display.SetSegmentVisibility3D(structure.id, isPart)
        display.SetSegmentOpacity3D(structure.id, 0.6)

    def describe(self, structure: Structure) -> None:
        """Give a segment its structure's name, colour and terminology."""
        _describe(self.get(structure.id), structure)

    def recolour(self, segmentId: str, old: Colour, new: Colour) -> None:
        if old != new and (segment := self.get(segmentId)) is not None and _colourOf(segment) == old:
            segment.SetColor([part / 255 for part in new])

    def remove(self, segmentId: str) -> None:
        if self.get(segmentId) is not None:
            self.node.RemoveSegment(segmentId)

    def readAll(self) -> list[Structure]:
        """Each segment as one of the user's own. Which of them are organs and lesions is for the case to say."""
        segments = {name: self.get(name) for name in self.node.GetSegmentation().GetSegmentIDs()}
        return [
            Structure(
                name,
                "segment",
                each.GetName(),
                _colourOf(each),
                terminology_of(each.GetTerminology()),
                self._regionOf(name, each),
            )
            for name, each in segments.items()
            if each is not None
        ]

    def _regionOf(self, segmentId: str, segment: slicer.vtkSegment) -> Volume:
        layer = segment.GetRepresentation(_LABELMAP)
        if layer is None or layer.IsEmpty() or layer.GetPointData().GetScalars() is None:
            return union(self._lattice, [])
        if segmentId not in self._regions or self._regions[segmentId][0] != _stamp(segment):
            values = volumeOf(layer)
            region = on_lattice(values.with_array(values.array == segment.GetLabelValue()), self._lattice)
            self._regions[segmentId] = _stamp(segment), region
        return self._regions[segmentId][1]

    def _imageOf(self, region: Volume) -> slicer.vtkOrientedImageData:
        image = imageOf(region)
        # The whole scan's matrix and a part of its extent, as Segment Editor has them, or it would resample.
        start = offset(region.grid, self._lattice)
        assert start is not None
        image.SetImageToWorldMatrix(ijkToRas(self._lattice))
        image.SetExtent(np.column_stack([start, start + region.grid.shape - 1])[::-1].ravel().tolist())
        if not region.array.any():
            image.SetExtent(0, -1, 0, -1, 0, -1)
            image.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
        return image

    def write(self, segmentId: str, region: Volume) -> None:
        """Slicer is not asked for a surface, which would take longer than all the rest: `showSurfaces` gives it."""
        segmentation = self.node.GetSegmentation()
        segment = segmentation.GetSegment(segmentId)
        segmentation.SeparateSegmentLabelmap(segmentId)
        # A new layer: a change to the old one would make Slicer drop the surface of every segment.
        segment.SetLabelValue(1)
        segment.AddRepresentation(_LABELMAP, self._imageOf(region))
        for event in (segmentation.SourceRepresentationModified, segmentation.RepresentationModified):
            segmentation.InvokeEvent(event)
        self._regions[segmentId] = _stamp(segment), region

    @property
    def haveSurfaces(self) -> bool:
        """False once the user has switched Show 3D off."""
        segmentation = self.node.GetSegmentation()
        return not segmentation.GetNumberOfSegments() or segmentation.ContainsRepresentation(_SURFACE)

    def showSurfaces(self, meshes: Mapping[str, Mesh]) -> None:
        """Put the engine's smooth meshes in the place of Slicer's own. This is no unsaved work."""
        changed = False
        for segmentId, mesh in meshes.items():
            if (segment := self.get(segmentId)) is None:
                continue
            if segment.GetRepresentation(_SURFACE) is None:
                segment.AddRepresentation(_SURFACE, vtk.vtkPolyData())
            if (surface := segment.GetRepresentation(_SURFACE)).GetPoints() is not mesh.polyData.GetPoints():
                surface.ShallowCopy(mesh.polyData)
                surface.Modified()
                changed = True
        if changed:
            self.node.InvokeCustomModifiedEvent(slicer.vtkSegmentation.RepresentationModified)

    def status(self, segmentIds: list[str]) -> Status:
        names = {code: status for status, code in _STATUSES.items()}
        found = [_Logic.GetSegmentStatus(segment) for segment in map(self.get, segmentIds) if segment is not None]
        return joint_status(names.get(code, "unreviewed") for code in found)

    def setStatus(self, segmentId: str, status: Status) -> None:
        _Logic.SetSegmentStatus(self.get(segmentId), _STATUSES[status])


def _stamp(segment: slicer.vtkSegment) -> tuple[int, int]:
    return segment.GetRepresentation(_LABELMAP).GetMTime(), segment.GetLabelValue()


def _colourOf(segment: slicer.vtkSegment) -> Colour:
    red, green, blue = (round(255 * min(max(part, 0), 1)) for part in segment.GetColor())
    return red, green, blue


def _describe(segment: slicer.vtkSegment, structure: Structure) -> None:
    """Only what differs is set: Slicer's own colours and entries are finer than a structure's."""
    if segment.GetName() != structure.name:
        segment.SetName(structure.name)
    if _colourOf(segment) != structure.colour:
        segment.SetColor([part / 255 for part in structure.colour])
    if terminology_of(segment.GetTerminology()) != structure.terminology:
        segment.SetTerminology(terminology_entry(structure.terminology))
