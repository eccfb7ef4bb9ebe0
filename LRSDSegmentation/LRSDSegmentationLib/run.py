"""One search in the worker, as the scene shows it: its steps and its moving contour."""

from collections.abc import Callable

import numpy as np
import slicer

from lrsd.case.step import Shape
from lrsd.geometry.volume import Triple
from lrsd.worker import messages
from LRSDSegmentationLib.process import WorkerProcess
from LRSDSegmentationLib.scene import views
from LRSDSegmentationLib.scene.geometry import toWorld
from LRSDSegmentationLib.scene.result import Result
from LRSDSegmentationLib.scene.scans import rigidParent
from LRSDSegmentationLib.scene.searchOverlays import Contour


class Run:
    """`heard` is called after each of the worker's replies."""

    started: messages.Started
    """Set once there are `steps`."""

    def __init__(
        self, worker: WorkerProcess, volume: slicer.vtkMRMLScalarVolumeNode, heard: Callable[[messages.Reply], None]
    ) -> None:
        self.volume, self.parent = volume, rigidParent(volume)
        self.working = messages.Working("", 0.0)
        self.steps: list[messages.Stepped] = []
        self.number = 0
        """The step that is shown, and that the search would go on from."""
        self.shapes: tuple[Shape, ...] = ()
        """Those of that step."""
        self.stepping = False
        """The user works on the steps, and on no result. They then outlast a refusal."""
        self.moving = False
        self.result: Result | None = None
        self.resultPins: tuple[Triple, ...] = ()
        """The border points that the result has from this search."""
        self._worker, self._heard = worker, heard
        self._contours: list[Contour] = []

    @property
    def step(self) -> messages.Stepped:
        return self.steps[self.number]

    def start(self, request: messages.Start) -> None:
        self._ask(request)

    def advance(self, until: messages.Until) -> None:
        if self.moving:
            self._ask(messages.Move(tuple(contour.moved() for contour in self._contours), until))
        else:
            self._ask(messages.Advance(self.number, until))
        self.goTo(self.number)

    def pin(self, pins: tuple[Triple, ...]) -> None:
        self._steer(messages.Pin(self.number, pins))

    def drag(self, start: Triple, end: Triple, radiusMm: float) -> None:
        self._steer(messages.Drag(self.number, start, end, radiusMm))

    def goTo(self, number: int) -> None:
        self.number, self.moving = number, False
        self.shapes = tuple(map(Shape, self.step.landmarks, self.started.modes))
        for organ, landmarks in enumerate(self.step.landmarks):
            self.preview(organ, landmarks)

    def preview(self, organ: int, landmarks: np.ndarray) -> None:
        self._contours[organ].show(landmarks, self.step.gross_errors[organ], self.parent)

    def beginMove(self) -> None:
        self.goTo(0)
        self.moving = True
        for contour in self._contours:
            contour.addHandles()

    def clearViews(self) -> None:
        self.moving = self.stepping = False
        for contour in self._contours:
            contour.clear()

    def _steer(self, request: messages.Pin | messages.Drag) -> None:
        """This takes a moment, and waiting for it keeps the next click from finding the worker busy."""
        self._ask(request)
        self._worker.wait()

    def _ask(self, request: messages.Request) -> None:
        self._worker.ask(request, self._onReply)
        self.working = messages.Working("", 0.0)

    def _onReply(self, reply: messages.Reply) -> None:
        match reply:
            case messages.Working():
                self.working = reply
            case messages.Started():
                self.started, self._contours = reply, self._contours or [Contour() for _organ in reply.organs]
                views.suitWindow(self.volume, reply.organs[0])
            case messages.Stepped():
                first = not self.steps
                self.steps[reply.number :] = [reply]
                self.goTo(reply.number)
                if first:
                    views.jumpTo(toWorld(np.vstack(reply.landmarks).mean(axis=0), self.parent))
                    views.centreThreeD()
        self._heard(reply)
