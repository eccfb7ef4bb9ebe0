"""Grab a result's surface and drag it, in a slice or in 3-D."""

import numpy as np
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.structures import Structure
from lrsd.tools.drag import Grab
from LRSDSegmentationLib.scene.surfaces import MovingSurface
from LRSDSegmentationLib.session import Session
from LRSDSegmentationLib.tools.dragHandle import DragTool
from LRSDSegmentationLib.tools.tool import Reporter


class Drag(DragTool[Grab]):
    name, title = "drag", _("Drag the surface")
    help = _("Drag the border of {target} to where it belongs.")
    details = _("Works in a slice and in the 3-D view. Nothing beyond the radius changes.")

    def __init__(self, session: Session, reporter: Reporter) -> None:
        super().__init__(session, reporter)
        self._grabbed: Case | None = None
        self._surface = MovingSurface()

    def surfaces(self) -> list[np.ndarray]:
        return [self.result.meshes.of(each.id, each.region).vertices for each in self._targets()]

    def takeHold(self, surface: int, place: np.ndarray) -> Grab:
        result, structure = self.result, self._targets()[surface]
        result.takeInPainting()
        grab, self._grabbed = Grab(result.case, place, self.radiusMm, lesion=self.lesionId), result.case
        self._surface.begin(grab.mesh.vertices, grab.mesh.faces, structure, result.node)
        result.selection.isDragged = True
        return grab

    def preview(self, vertices: np.ndarray) -> None:
        self._surface.moveTo(vertices)

    def letGo(self) -> None:
        self._surface.clear()
        if self.session.result is not None:
            self.result.selection.isDragged = False

    def drop(self, pull: Grab, end: np.ndarray) -> None:
        grabbed, self._grabbed = self._grabbed, None
        # A key may have changed the case meanwhile, and the grab is then of a surface that has gone.
        if self.result.case is grabbed:
            self.commit(lambda _case: pull.release(end))
            # At once, or the old surface would come back for a moment.
            self.result.showSurfaces()

    def _targets(self) -> list[Structure]:
        if self.session.result is None or len(self.result.selection.lesions) > 1:
            return []
        chosen = self.result.selection.structure
        return (
            [each for each in self.result.case.structures() if each.kind == "organ"]
            if chosen.kind == "organ"
            else [chosen]
        )
