"""One case and its segmentation node, kept alike in both directions."""

from collections.abc import Callable

import numpy as np
import slicer
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.history import History
from lrsd.errors import ResultError
from lrsd.export.segmentation_file import LESION_COLOUR, lesion_name, lesion_segment_id, terminology
from lrsd.geometry.regions import hull, stamp, stamp_repainted, tight
from lrsd.geometry.volume import Volume
from LRSDSegmentationLib.scene import placement, state
from LRSDSegmentationLib.scene.geometry import fillVolumeNode
from LRSDSegmentationLib.scene.nodes import addNode, removeNode, setParent
from LRSDSegmentationLib.scene.scans import rigidParent
from LRSDSegmentationLib.scene.segments import Segments, sameRegion
from LRSDSegmentationLib.scene.table import fillTable


class Result:
    """Every change first takes in what was painted since the last, so painting is never overwritten."""

    def __init__(self, node: slicer.vtkMRMLSegmentationNode, case: Case) -> None:
        self.node = node
        self.history = History(case)
        self._segments = Segments(node, case.scan_grid)
        self._regions = _regionsOf(case)
        """What the segments held when they last agreed with the case."""
        self._status = case.status
        self._basis = case.basis
        self._sharedParent = self.parent
        """The transform that the result had when it last lay on its scan."""
        self.writing = False
        """While true, changes to the segments are ours."""

    @classmethod
    def create(
        cls, case: Case, volume: slicer.vtkMRMLScalarVolumeNode | None, parent: slicer.vtkMRMLTransformNode | None
    ) -> "Result":
        """Add a case to the scene. Without its `volume`, it is shown on the CT that it stores."""
        organs = ", ".join(fit.organ.title for fit in case.fits)
        node = addNode("vtkMRMLSegmentationNode", f"{case.label} {organs}", parent)
        try:
            result = cls(node, case)
            result._segments.prepare()
            result._regions = {}
            node.CreateDefaultDisplayNodes()
            node.GetDisplayNode().SetOpacity2DFill(0.1)
            node.GetDisplayNode().SetSliceIntersectionThickness(2)
            if volume is not None:
                node.SetNodeReferenceID(state.VOLUME, volume.GetID())
                node.SetNodeReferenceID(node.GetReferenceImageGeometryReferenceRole(), volume.GetID())
                placement.remember(node, volume)
            state.storeCase(node, case)
            state.addPart(node, state.TABLE, "vtkMRMLTableNode", _("{result} volumes").format(result=node.GetName()))
            result.ensureVolume()
            result._show()
            node.CreateClosedSurfaceRepresentation()
        except BaseException:
            removeNode(node)
            state.removeUnusedParts()
            raise
        return result

    @property
    def case(self) -> Case:
        return self.history.current

    @property
    def volume(self) -> slicer.vtkMRMLScalarVolumeNode | None:
        return self.node.GetNodeReference(state.VOLUME)

    @property
    def parent(self) -> slicer.vtkMRMLTransformNode | None:
        return self.node.GetParentTransformNode()

    @property
    def organIds(self) -> list[str]:
        return [fit.organ.name for fit in self.case.fits]

    def ensureVolume(self) -> slicer.vtkMRMLScalarVolumeNode:
        """The scan, or the stored part of it where the scene has none."""
        if self.volume is None:
            name = _("{case} stored CT").format(case=self.case.label)
            node = state.addPart(self.node, state.VOLUME, "vtkMRMLScalarVolumeNode", name)
            fillVolumeNode(node, self.case.ct)
            node.CreateDefaultDisplayNodes()
            placement.remember(self.node, node)
        return self.volume

    @property
    def addedSegments(self) -> list[str]:
        """The names of the segments that the user has added. They are no part of the case."""
        segmentation = self.node.GetSegmentation()
        ids = [name for name in segmentation.GetSegmentIDs() if name not in self._regions]
        return [segmentation.GetSegment(name).GetName() for name in ids]

    def followScan(self) -> None:
        """Take on the scan's rigid transform, unless the user has given the result another."""
        volume = self.volume
        if placement.liesOnScan(self.node, volume, self.parent):
            self._sharedParent = self.parent
        elif self.parent is self._sharedParent and placement.liesOnScan(self.node, volume, rigidParent(volume)):
            setParent(self.node, rigidParent(volume))
            self._sharedParent = self.parent

    def edit(self, change: Callable[[Case], Case]) -> None:
        if not placement.liesOnScan(self.node, self.volume, self.parent):
            raise ResultError(
                _(
                    "The scan and this result were moved apart, so an edit would land in the wrong place. "
                    "Undo that transform, or segment again."
                )
            )
        self.takeInPainting()
        self.history.push(change(self.case))
        self._show()

    def undo(self) -> None:
        self.takeInPainting()
        self.history.undo()
        self._show()

    def redo(self) -> None:
        self.takeInPainting()
        self.history.redo()
        self._show()

    def takeInPainting(self) -> None:
        """Make what was done to the segments elsewhere, a change of status too, an edit of the case."""
        if not self._segments.areOnScan():
            raise ResultError(
                _("This segmentation was moved or resampled away from its scan, so only Segment Editor can change it.")
            )
        found = {name: self._segments.read(name) for name in self._regions}
        painted = [name for name, region in found.items() if not sameRegion(region, self._regions[name])]
        status = self._segments.status(self.organIds)
        if not painted and status == self._status:
            return
        lesions = {each.id: lesion_segment_id(each.id) for each in self.case.edits.lesions}
        case = self.case.with_lesions_painted(
            {number: found[name] for number, name in lesions.items() if name in painted}
        )
        if set(painted) & set(self.organIds):
            case = case.with_painted(self._paintedMask(found, painted))
        self.history.push(case if status == self._status else case.with_status(status))
        self._regions, self._status = found, status
        self._show()

    def _paintedMask(self, found: dict[str, Volume], painted: list[str]) -> Volume:
        lattice = self.case.scan_grid
        grid = hull(lattice, [region.grid for region in found.values()])
        mask = Volume(np.zeros(grid.shape, np.uint8), grid)
        # Segment Editor's default is to erase the organ under a brush that paints a lesion. Nobody means that.
        for lesion in self.case.edits.lesions:
            if (name := lesion_segment_id(lesion.id)) in painted:
                stamp(mask, found[name], lesion.value)
        stamp_repainted(mask, [found[name] for name in self.organIds], [self._regions[name] for name in self.organIds])
        return mask

    def _show(self) -> None:
        self.writing = True
        try:
            self._writeSegments()
        finally:
            self.writing = False
        case = self.case
        if case.basis is not self._basis or self.node.GetNodeReference(state.STATE) is None:
            state.storeCase(self.node, case)
            self._basis = case.basis
        state.storeEdits(self.node, case)
        if (table := self.node.GetNodeReference(state.TABLE)) is not None:
            fillTable(table, case)

    def _writeSegments(self) -> None:
        case, regions = self.case, _regionsOf(self.case)
        with slicer.util.RenderBlocker():
            for name in self._regions.keys() - regions.keys():
                self._segments.remove(name)
            added = self._addSegments(regions)
            for name, region in regions.items():
                if name in added or (self._segments.get(name) and not sameRegion(region, self._regions[name])):
                    self._segments.write(name, region)
                if name in added or (self._segments.get(name) and case.status != self._status):
                    self._segments.setStatus(name, case.status)
        self._regions, self._status = regions, self._segments.status(self.organIds)

    def _addSegments(self, regions: dict[str, Volume]) -> set[str]:
        """Add those that the node lacks, but for an organ that the user has deleted."""
        missing = {name for name, region in regions.items() if not self._segments.get(name) and region.array.any()}
        for fit in self.case.fits:
            if (name := fit.organ.name) in missing:
                self._segments.add(name, fit.organ.title, fit.organ.colour, terminology(fit.organ))
                self.node.GetDisplayNode().SetSegmentOpacity3D(name, 0.6)
        for lesion in self.case.edits.lesions:
            if (name := lesion_segment_id(lesion.id)) in missing:
                self._segments.add(name, lesion_name(lesion.id), LESION_COLOUR, terminology(None))
        return missing | (regions.keys() - self._regions.keys())


def _regionsOf(case: Case) -> dict[str, Volume]:
    organs = {fit.organ.name: region for fit, region in zip(case.fits, case.organ_masks(), strict=True)}
    return organs | {lesion_segment_id(each.id): tight(each.region) for each in case.edits.lesions if each.accepted}
