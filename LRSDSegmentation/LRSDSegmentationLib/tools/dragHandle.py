"""The mouse's part in dragging a surface, in a slice or in 3-D.

A markups point waits under the mouse wherever that is on the surface, so the drag itself is Slicer's own.
"""

from typing import Generic, TypeVar

import numpy as np
import slicer
from slicer.i18n import tr as _

from lrsd.tools.drag import Pull
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.scene.geometry import flipped
from LRSDSegmentationLib.scene.nodes import inScene, removeNode, setParent
from LRSDSegmentationLib.session import Session
from LRSDSegmentationLib.tools import placing
from LRSDSegmentationLib.tools.pointer import Pointer, Sight
from LRSDSegmentationLib.tools.reach import Reach
from LRSDSegmentationLib.tools.sketch import POINT, addHandles
from LRSDSegmentationLib.tools.tool import Reporter, Tool

_NEAR_MM, _NEAR_PIXELS = 4.0, 10
_LEAST_DRAG_MM = 0.3

AnyPull = TypeVar("AnyPull", bound=Pull)


class DragTool(Tool, Generic[AnyPull]):
    radiusMm: float = 20.0

    def __init__(self, session: Session, reporter: Reporter) -> None:
        super().__init__(session, reporter)
        self._handle: slicer.vtkMRMLMarkupsFiducialNode = None
        self._hovered: int | None = None
        self._pull: AnyPull | None = None
        self._pressedAt = np.zeros(3)
        self._pointer, self._reach = Pointer(self._onHover), Reach()
        self._observer = slicer.util.VTKObservationMixin()
        # Slicer goes on using the node after it has sent the event.
        self._afterRelease = Later(lambda: self.attempt(self._release))
        self._afterMenu = Later(lambda: self.attempt(self.putDown))

    def surfaces(self) -> list[np.ndarray]:
        """Closely spaced points on each surface that can be dragged."""
        raise NotImplementedError

    def takeHold(self, surface: int, place: np.ndarray) -> AnyPull:
        raise NotImplementedError

    def preview(self, vertices: np.ndarray) -> None:
        raise NotImplementedError

    def letGo(self) -> None:
        """Take the preview away."""
        raise NotImplementedError

    def drop(self, pull: AnyPull, end: np.ndarray) -> None:
        raise NotImplementedError

    @property
    def inHand(self) -> bool:
        return self._handle is not None

    def takeUp(self) -> None:
        slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
        node = self._handle = addHandles(POINT, _("Grab"), self.parent)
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
        setParent(self._handle, self.parent)
        self._reach.follow(self._handle, self.radiusMm)
        self._pointer.watch(self.parent)

    @property
    def _place(self) -> np.ndarray:
        return flipped(self._handle.GetNthControlPointPosition(0))

    @property
    def _end(self) -> np.ndarray:
        """The surface moves as far as the mouse has, so it does not jump at the grab."""
        assert self._pull is not None
        return self._pull.start + self._place - self._pressedAt

    def _onHover(self) -> None:
        if self._pull is not None or (sight := self._pointer.sight) is None:
            return
        hits = [(*hit, number) for number, points in enumerate(self.surfaces()) if (hit := _hit(sight, points))]
        if hits:
            _distance, point, self._hovered = min(hits, key=lambda hit: hit[0])
            self._handle.SetNthControlPointPosition(0, *flipped(point))
        if bool(hits) != self._handle.GetNthControlPointVisibility(0):
            self._handle.SetNthControlPointVisibility(0, bool(hits))

    def _onPress(self, _caller: object, _event: str) -> None:
        self.attempt(self._press)

    def _press(self) -> None:
        if self._hovered is not None and self._hovered < len(self.surfaces()):
            self._pressedAt = self._place
            self._pull = self.takeHold(self._hovered, self._pressedAt)

    def _onMove(self, _caller: object, _event: str) -> None:
        if self._pull is not None:
            self.preview(self._pull.preview(self._end))

    def _release(self) -> None:
        if (pull := self._pull) is None:
            return
        end = self._end
        with slicer.util.RenderBlocker():
            self._letGo()
            if np.linalg.norm(end - pull.start) >= _LEAST_DRAG_MM:
                self.drop(pull, end)

    def _letGo(self) -> None:
        pull, self._pull = self._pull, None
        if pull is not None:
            self.letGo()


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
