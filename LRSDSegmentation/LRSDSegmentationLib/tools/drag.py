"""Grab the surface and drag it, in a slice or in 3-D.

A markups point waits under the mouse wherever that is on the surface, so the drag itself is Slicer's own.
"""

import numpy as np
import slicer
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.structures import Structure
from lrsd.tools.drag import Grab
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.scene.geometry import flipped
from LRSDSegmentationLib.scene.nodes import inScene, removeNode, setParent
from LRSDSegmentationLib.scene.surfaces import MovingSurface
from LRSDSegmentationLib.session import Session
from LRSDSegmentationLib.tools import placing
from LRSDSegmentationLib.tools.pointer import Pointer, Sight
from LRSDSegmentationLib.tools.reach import Reach
from LRSDSegmentationLib.tools.sketch import POINT, addHandles
from LRSDSegmentationLib.tools.tool import Reporter, Tool

_NEAR_MM, _NEAR_PIXELS = 4.0, 10
_LEAST_DRAG_MM = 0.3


class Drag(Tool):
    name, title = "drag", _("Drag the surface")
    help = _("Drag the border of {target} to where it belongs.")
    details = _("Works in a slice and in the 3-D view. Nothing beyond the radius changes.")
    radiusMm: float = 20.0

    def __init__(self, session: Session, reporter: Reporter) -> None:
        super().__init__(session, reporter)
        self._handle: slicer.vtkMRMLMarkupsFiducialNode = None
        self._hovered: Structure | None = None
        self._grab: Grab | None = None
        self._grabbed: Case | None = None
        self._pressedAt = np.zeros(3)
        self._pointer, self._surface, self._reach = Pointer(self._onHover), MovingSurface(), Reach()
        self._observer = slicer.util.VTKObservationMixin()
        # Slicer goes on using the node after it has sent the event.
        self._afterRelease = Later(lambda: self.attempt(self._release))
        self._afterMenu = Later(lambda: self.attempt(self.putDown))

    @property
    def inHand(self) -> bool:
        return self._handle is not None

    def takeUp(self) -> None:
        slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
        node = self._handle = addHandles(POINT, _("Grab"), self.result.parent)
        node.AddControlPoint(0.0, 0.0, 0.0)
        node.SetNthControlPointVisibility(0, False)
        node.SetFixedNumberOfControlPoints(True)
        display = node.GetDisplayNode()
        display.SetSnapMode(display.SnapModeUnconstrained)
        display.SetOccludedVisibility(True)  # or it could not be grabbed where it lies just under the surface
        display.SetActiveColor(display.GetSelectedColor())
        self._observer.addObserver(node, node.PointStartInteractionEvent, self._onPress)
        self._observer.addObserver(node, node.PointModifiedEvent, self._onMove)
        self._observer.addObserver(node, node.PointEndInteractionEvent, self._afterRelease.request)
        self._observer.addObserver(display, display.MenuEvent, self._afterMenu.request)

    def putDown(self) -> None:
        self._observer.removeObservers()
        self._pointer.stop()
        self._reach.clear()
        self._afterRelease.cancel()
        self._letGo()
        removeNode(self._handle)
        self._handle = None

    def refresh(self) -> None:
        if not self.inHand:
            return
        if not inScene(self._handle) or not placing.isUsualMouse():
            self.putDown()
            return
        setParent(self._handle, self.result.parent)
        self._reach.follow(self._handle, self.radiusMm)
        self._pointer.watch(self.result.parent)

    @property
    def _place(self) -> np.ndarray:
        return flipped(self._handle.GetNthControlPointPosition(0))

    @property
    def _end(self) -> np.ndarray:
        """The surface moves as far as the mouse has, so it does not jump at the grab."""
        assert self._grab is not None
        return self._grab.start + self._place - self._pressedAt

    def _onHover(self) -> None:
        if self._grab is not None or self._pointer.sight is None or self.session.result is None:
            return
        hits = [
            (*hit, each)
            for each in self._targets()
            if (hit := _hit(self._pointer.sight, self.result.meshes.of(each.id, each.region).vertices)) is not None
        ]
        if hits:
            _distance, point, self._hovered = min(hits, key=lambda hit: hit[0])
            self._handle.SetNthControlPointPosition(0, *flipped(point))
        if bool(hits) != self._handle.GetNthControlPointVisibility(0):
            self._handle.SetNthControlPointVisibility(0, bool(hits))

    def _targets(self) -> list[Structure]:
        selection = self.result.selection
        if len(selection.lesions) > 1:
            return []
        chosen = selection.structure
        return (
            [each for each in self.result.case.structures() if each.kind == "organ"]
            if chosen.kind == "organ"
            else [chosen]
        )

    def _onPress(self, _caller: object, _event: str) -> None:
        self.attempt(self._takeHold)

    def _takeHold(self) -> None:
        if self._hovered is None:
            return
        result = self.result
        result.takeInPainting()
        self._pressedAt, self._grabbed = self._place, result.case
        self._grab = Grab(result.case, self._pressedAt, self.radiusMm, lesion=self.lesionId)
        self._surface.begin(self._grab.mesh.vertices, self._grab.mesh.faces, self._hovered, result.node)
        result.selection.isDragged = True

    def _onMove(self, _caller: object, _event: str) -> None:
        if self._grab is not None:
            self._surface.moveTo(self._grab.preview(self._end))

    def _release(self) -> None:
        if (grab := self._grab) is None:
            return
        end, grabbed = self._end, self._grabbed
        with slicer.util.RenderBlocker():
            self._letGo()
            # A key may have changed the case meanwhile, and the grab is then of a surface that has gone.
            if np.linalg.norm(end - grab.start) >= _LEAST_DRAG_MM and self.result.case is grabbed:
                self.commit(lambda _case: grab.release(end))
                # At once, or the old surface would come back for a moment.
                self.result.showSurfaces()

    def _letGo(self) -> None:
        self._surface.clear()
        if self._grab is not None and self.session.result is not None:
            self.result.selection.isDragged = False
        self._grab = self._grabbed = None


def _hit(sight: Sight, vertices: np.ndarray) -> tuple[float, np.ndarray] | None:
    """How far off the surface under the mouse is, and the place for the handle. None if there is none."""
    offsets = vertices - sight.point
    squares = np.einsum("ij,ij->i", offsets, offsets)
    if sight.pixelMm is not None:
        distance = float(np.sqrt(squares.min(initial=np.inf)))
        return (distance, sight.point) if distance < max(_NEAR_MM, _NEAR_PIXELS * sight.pixelMm) else None
    depths = offsets @ sight.direction
    depths = depths[(squares - depths**2 < (_NEAR_MM / 2) ** 2) & (depths > 0)]
    return (float(depths.min()), sight.point + depths.min() * sight.direction) if len(depths) else None
