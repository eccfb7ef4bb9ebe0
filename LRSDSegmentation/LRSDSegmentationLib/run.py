"""One search in the worker, as the scene shows it: its steps, its moving contour and its atlas."""

from collections.abc import Callable

import numpy as np
import slicer

from lrsd.geometry.volume import Volume
from lrsd.worker import messages
from LRSDSegmentationLib.process import WorkerProcess
from LRSDSegmentationLib.scene import views
from LRSDSegmentationLib.scene.geometry import toWorld
from LRSDSegmentationLib.scene.overlays import Atlas, Contour
from LRSDSegmentationLib.scene.result import Result
from LRSDSegmentationLib.scene.scans import rigidParent


class Run:
    """`heard` is called after each of the worker's replies."""

    def __init__(
        self, worker: WorkerProcess, volume: slicer.vtkMRMLScalarVolumeNode, heard: Callable[[messages.Reply], None]
    ) -> None:
        self.volume, self.parent = volume, rigidParent(volume)
        self.working = messages.Working("", 0.0)
        self.steps: list[messages.Stepped] = []
        self.number = 0
        """The step that is shown, and that the search would go on from."""
        self.moving = False
        self.triesMove = False
        """The worker has yet to take the moved shapes. If it refuses them, the earlier steps still stand."""
        self.result: Result | None = None
        self._worker, self._heard = worker, heard
        self._priors: tuple[Volume, ...] = ()
        self._atlas, self._startsWithAtlas = Atlas(), False
        self._contours: list[Contour] = []

    @property
    def showsAtlas(self) -> bool:
        return self._atlas.node is not None

    @property
    def showsContour(self) -> bool:
        return any(contour.node is not None for contour in self._contours)

    def start(self, request: messages.Start) -> None:
        self._startsWithAtlas = request.until == "first"
        self._ask(request)

    def advance(self, until: messages.Until) -> None:
        self.triesMove = self.moving
        if self.moving:
            self._ask(messages.Move(tuple(contour.moved() for contour in self._contours), until))
        else:
            self._ask(messages.Advance(self.number, until))
        self.goTo(self.number)

    def goTo(self, number: int) -> None:
        self.number, self.moving = number, False
        for contour, landmarks in zip(self._contours, self.steps[number].landmarks, strict=True):
            contour.show(landmarks, self.parent)

    def beginMove(self) -> None:
        self.goTo(0)
        self.moving = True
        for contour in self._contours:
            contour.addHandles()

    def showAtlas(self, shown: bool) -> None:
        if shown:
            self._atlas.show(self._priors, self.parent)
        else:
            self._atlas.clear()

    def clearViews(self) -> None:
        self.moving = False
        for overlay in (self._atlas, *self._contours):
            overlay.clear()

    def _ask(self, request: messages.Request) -> None:
        self._worker.ask(request, self._onReply)
        self.working = messages.Working("", 0.0)

    def _onReply(self, reply: messages.Reply) -> None:
        match reply:
            case messages.Working():
                self.working = reply
            case messages.Started():
                self._priors = tuple(each.prior for each in reply.atlases)
                self._contours = self._contours or [Contour() for _organ in reply.organs]
                views.suitWindow(self.volume, reply.organs[0])
                self.showAtlas(self._startsWithAtlas)
            case messages.Stepped():
                first, self.triesMove = not self.steps, False
                self.steps[reply.number :] = [reply]
                self.goTo(reply.number)
                if first:
                    views.jumpTo(toWorld(np.vstack(reply.landmarks).mean(axis=0), self.parent))
                    views.centreThreeD()
        self._heard(reply)
