"""One case and its segmentation node, kept alike in both directions."""

import weakref
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import slicer
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.edits import Edit
from lrsd.case.structures import Structure
from lrsd.errors import ResultError
from lrsd.geometry.regions import same_region
from lrsd.tools.paint import identified, take_in
from LRSDSegmentationLib.scene import placement, state, views
from LRSDSegmentationLib.scene.geometry import fillVolumeNode, toWorld
from LRSDSegmentationLib.scene.meshes import Meshes
from LRSDSegmentationLib.scene.nodes import addNode, removeNode, setParent
from LRSDSegmentationLib.scene.scans import rigidParent
from LRSDSegmentationLib.scene.segments import Segments
from LRSDSegmentationLib.scene.selection import Selection
from LRSDSegmentationLib.scene.table import fillTable

_OUTLINE = 162
"""The first landmarks, which are spread over the whole organ."""


class Result:
    """Every change first takes in what was painted since the last, so painting is never overwritten."""

    def __init__(self, node: slicer.vtkMRMLSegmentationNode, case: Case) -> None:
        self.node = node
        self.case = case
        result = weakref.proxy(self)  # a cycle would keep the scan in memory after the result is deleted
        self.selection, self.meshes = Selection(lambda: result.case), Meshes(case.scan_grid)
        self._segments = Segments(node, case.scan_grid)
        self._shown: Sequence[Structure] = case.structures()
        """What the segments held when they last agreed with the case."""
        self._status = case.status
        self._automatic = case.automatic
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
            result._shown = ()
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
        except BaseException:
            removeNode(node)
            state.removeUnusedParts()
            raise
        return result

    @classmethod
    def reopen(cls, node: slicer.vtkMRMLSegmentationNode) -> "Result":
        """A result of a scene that was loaded."""
        result = cls(node, state.storedCase(node))
        result._adoptSegments()
        result._recolourOrgans()
        return result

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

    def followScan(self) -> None:
        """Take on the scan's rigid transform, unless the user has given the result another."""
        volume = self.volume
        if placement.liesOnScan(self.node, volume, self.parent):
            self._sharedParent = self.parent
        elif self.parent is self._sharedParent and placement.liesOnScan(self.node, volume, rigidParent(volume)):
            setParent(self.node, rigidParent(volume))
            self._sharedParent = self.parent

    def goToLesions(self, numbers: Sequence[int]) -> None:
        """Select them, and bring every view to the last."""
        self.selection.chooseLesions(numbers)
        if lesions := self.selection.lesions:
            place = toWorld(lesions[-1].centre, self.parent)
            views.jumpTo(place)
            views.lookAt(place, toWorld(np.vstack([fit.landmarks[:_OUTLINE] for fit in self.case.fits]), self.parent))

    def edit(self, change: Callable[[Case], Case]) -> None:
        if not placement.liesOnScan(self.node, self.volume, self.parent):
            raise ResultError(
                _(
                    "The scan and this result were moved apart, so an edit would land in the wrong place. "
                    "Undo that transform, or segment again."
                )
            )
        self.takeInPainting()
        self.case = change(self.case)
        self._show()

    def undo(self) -> None:
        self.takeInPainting()
        self.case = self.case.undo()
        self._show()
        self._goToLesionOf(self.case.log.undone[0])

    def redo(self) -> None:
        self.takeInPainting()
        self.case = self.case.redo()
        self._show()
        self._goToLesionOf(self.case.log.done[-1])

    def takeInPainting(self) -> None:
        """Make what was done to the segments elsewhere, a change of status too, an edit of the case."""
        if not self._segments.areOnScan():
            raise ResultError(
                _("This segmentation was moved or resampled away from its scan, so only Segment Editor can change it.")
            )
        found, status = self._read(), self._segments.status(self.organIds)
        edit = take_in(self.case, self._shown, found, None if status == self._status else status)
        # Without an edit, the brush may still have cut into an organ, which must then be made whole again.
        if edit.changes or status != self._status or self._differFromShown(found):
            self.case, self._shown, self._status = self.case.with_edit(edit), found, status
            self._show()

    def showSurfaces(self) -> None:
        """Bring the 3-D view up to date. After an edit, `SceneResults` does so once the slices are drawn."""
        if self._segments.haveSurfaces:
            self._writeSurfaces()

    def _goToLesionOf(self, edit: Edit) -> None:
        """The keys that decide on a lesion go on to the next, so the undo would happen out of sight."""
        listed = [each for each in self.case.lesions() if each.id == edit.inputs.get("lesion")]
        if listed and listed != self.selection.lesions:
            self.goToLesions([listed[0].id])

    def _read(self) -> list[Structure]:
        known = self.case.structures()
        return [identified(segment, known) for segment in self._segments.readAll()]

    def _differFromShown(self, found: list[Structure]) -> bool:
        shown = {each.id: each.region for each in self._shown}
        if {each.id for each in self._shown if each.kind == "derived"} - {each.id for each in found}:
            return True
        return any(each.id not in shown or not same_region(each.region, shown[each.id]) for each in found)

    def _adoptSegments(self) -> None:
        """Version 1 kept the user's own segments in the scene alone. Its approval was given with them there."""
        known = {each.id for each in self._shown}
        if self.case.status == "approved" and self._segments.areOnScan():
            own = [each for each in self._read() if each.kind == "segment" and each.id not in known]
            if own:
                self.case = self.case.with_edit(take_in(self.case, (), own, "approved"))
                self._shown = self.case.structures()

    def _recolourOrgans(self) -> None:
        """Version 1 gave both lungs one colour. A colour that the user has chosen stays."""
        for fit, organ in zip(self.case.fits, self._shown, strict=False):
            self._segments.recolour(organ.id, fit.organ.colour, organ.colour)

    def _writeSurfaces(self) -> None:
        self._segments.showSurfaces({each.id: self.meshes.of(each.id, each.region) for each in self._shown})

    def _show(self) -> None:
        self.writing = True
        try:
            self._writeSegments()
        finally:
            self.writing = False
        case = self.case
        if case.automatic is not self._automatic or self.node.GetNodeReference(state.STATE) is None:
            state.storeCase(self.node, case)
            self._automatic = case.automatic
        state.storeEdits(self.node, case)
        if (table := self.node.GetNodeReference(state.TABLE)) is not None:
            fillTable(table, case)

    def _writeSegments(self) -> None:
        """Bring the segments to the case's structures. An organ that the user has deleted stays so while empty."""
        case, shown = self.case, {each.id: each for each in self._shown}
        structures = [
            each for each in case.structures() if each.kind != "organ" or each.region.array.any() or each.id in shown
        ]
        hadSurfaces = self._segments.haveSurfaces
        with slicer.util.RenderBlocker():
            for name in shown.keys() - {each.id for each in structures}:
                self._segments.remove(name)
            for each in structures:
                old = shown.get(each.id)
                if old is None:
                    self._segments.add(each)
                elif each.kind in ("segment", "derived"):
                    self._segments.describe(each)
                if old is None or not same_region(each.region, old.region):
                    self._segments.write(each.id, each.region)
                if each.kind != "segment" and (old is None or case.status != self._status):
                    self._segments.setStatus(each.id, case.status)
            # An organ's surface would flicker through those of its parts.
            divided, wasDivided = _dividedOrgans(structures), _dividedOrgans(shown.values())
            for organ in divided ^ wasDivided:
                self.node.GetDisplayNode().SetSegmentVisibility3D(organ, organ not in divided)
            self._shown, self._status = structures, self._segments.status(self.organIds)
            if hadSurfaces and not self._segments.haveSurfaces:
                self._writeSurfaces()


def _dividedOrgans(structures: Iterable[Structure]) -> set[str | None]:
    return {each.parent for each in structures if each.kind == "derived"}
