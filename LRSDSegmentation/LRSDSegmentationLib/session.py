"""What is being worked on: a scan, one of its results, and the run under way. The panel and scripts share it."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.errors import LrsdError, ResultError
from lrsd.io.scan import fingerprint
from lrsd.io.suffixes import SCAN_SUFFIXES
from lrsd.worker import messages
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.process import WorkerProcess
from LRSDSegmentationLib.run import Run
from LRSDSegmentationLib.scene import exitPrompt, views
from LRSDSegmentationLib.scene.geometry import toWorld
from LRSDSegmentationLib.scene.nodes import inScene, removeNode
from LRSDSegmentationLib.scene.result import Result
from LRSDSegmentationLib.scene.results import SceneResults
from LRSDSegmentationLib.scene.scans import checkedScanOf, checkVoxelSize, listedScans, rigidParent, scanOf


class Session(slicer.util.VTKObservationMixin):
    def __init__(self) -> None:
        super().__init__()
        self.worker = WorkerProcess()
        self.run: Run | None = None
        self.volume: slicer.vtkMRMLScalarVolumeNode | None = None
        self.selected: slicer.vtkMRMLSegmentationNode | None = None
        self.notice, self.failed = "", False
        """What became of the last run."""
        self.inView = False
        """The panel is open. Until it is, what others load into the scene does not change the views."""
        self.listeners: list[Callable[[], None]] = []
        self.beforeSceneCloses: list[Callable[[], None]] = []
        self._watched: tuple[slicer.vtkMRMLScalarVolumeNode, int] | None = None
        self._results = SceneResults(self.notify)
        self._knownScans: set[slicer.vtkMRMLScalarVolumeNode] = set()
        self._afterNodes = Later(self._followScene)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndImportEvent, scene.EndCloseEvent):
            self.addObserver(scene, event, self._afterNodes.request)
        # Loading a scan shows it some time after it has entered the scene.
        selection = slicer.app.applicationLogic().GetSelectionNode()
        self.addObserver(selection, vtk.vtkCommand.ModifiedEvent, self._afterNodes.request)
        self._followScene()

    @property
    def result(self) -> Result | None:
        return self._results.get(self.selected)

    @property
    def problem(self) -> str:
        """Why the selected segmentation is no `result`."""
        return self._results.problems.get(self.selected, "")

    def resultIn(self, node: slicer.vtkMRMLNode | None) -> Result | None:
        return self._results.get(node)

    def notify(self) -> None:
        for listener in self.listeners:
            listener()

    def chooseVolume(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        """Turn to a scan and its latest result, so that no result is worked on over another patient's images."""
        if volume is not self.volume:
            self._turnTo(volume, self._results.latestOf(volume))

    def select(self, node: slicer.vtkMRMLSegmentationNode | None) -> None:
        result = self._results.get(node)
        self._turnTo(self.volume if result is None else result.ensureVolume(), node)

    def start(
        self, volume: slicer.vtkMRMLScalarVolumeNode | None, choices: messages.Choices, until: messages.Until
    ) -> None:
        if self.worker.busy:
            raise LrsdError(_("Another run is under way. Wait for it, or cancel it."))
        checkVoxelSize(volume)
        request = messages.Start(scanOf(volume), _labelOf(volume), choices, until)
        self._endRun("")
        self._turnTo(volume, None)
        self._knownScans.update(listedScans())
        run = Run(self.worker, volume, self._onReply)
        run.start(request)
        self.run = run

    def segment(self, volume: slicer.vtkMRMLScalarVolumeNode, choices: messages.Choices) -> Result:
        """Run to the end, and wait for it."""
        self.start(volume, choices, "end")
        try:
            self.worker.wait()
        except BaseException:
            self._endRun("")
            raise
        if self.run is None or self.run.result is None:
            raise LrsdError(self.notice)
        return self.run.result

    def turnToSteps(self) -> None:
        """Work on the run's steps, until it ends or a result is selected."""
        assert self.run is not None
        self.selected, self.run.stepping = None, True

    def resultOf(self, node: slicer.vtkMRMLSegmentationNode) -> Result:
        self.catchUp()
        if (result := self._results.get(node)) is None:
            raise ResultError(self._results.problems.get(node, _("This segmentation is no result of this module.")))
        return result

    def catchUp(self) -> None:
        """Take in what has happened to the scene, without waiting for the event loop."""
        self._followScene()
        self._results.takeInPainting()

    def cancel(self) -> None:
        self._endRun(_("Cancelled. No result was changed."))
        self.select(self.selected or self._results.latestOf(self.volume))
        self.worker.start()

    def open(self, case: Case, volume: slicer.vtkMRMLScalarVolumeNode | None) -> Result:
        """Show a stored case on its scan or, given none, on the part of it that the case holds."""
        if volume is not None and fingerprint(checkedScanOf(volume).volume) != case.fingerprint:
            raise ResultError(
                _(
                    "This result was made from another scan than the selected one, perhaps another patient's. "
                    "Select its own scan, or use Open cohort to see it on the CT that it stores."
                )
            )
        result = self._add(Result.create(case, volume, None if volume is None else rigidParent(volume)))
        centre = np.vstack([fit.landmarks for fit in case.fits]).mean(axis=0)
        views.jumpTo(toWorld(centre, result.parent))
        views.centreThreeD()
        return result

    def remove(self, result: Result) -> None:
        removeNode(result.node)
        self._followScene()

    def close(self) -> None:
        self._endRun("")
        self.worker.stop()
        self.removeObservers()
        self._watch(None)
        self._afterNodes.cancel()
        self._results.clear()
        sharedSession.cache_clear()

    def _turnTo(self, volume: slicer.vtkMRMLScalarVolumeNode | None, node: slicer.vtkMRMLNode | None) -> None:
        if self.run is not None and volume is not self.run.volume:
            gone = not inScene(self.run.volume)
            self._endRun(
                _("The scan was deleted, so the run was stopped.")
                if gone
                else _("Another scan was selected, so the run was stopped.")
            )
        if self.run is not None and node is not None:
            self.run.clearViews()
        self.volume, self.selected = volume, node
        self._watch(volume)
        if volume is None:
            return
        views.showScan(volume)
        current = self.result
        if current is not None:
            views.suitWindow(volume, current.case.fits[0].organ)
        self._results.showOnly(volume, current)

    def _watch(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        """Notice a transform that is put on the scan. VTKObservationMixin would hold on to each scan for good."""
        if self._watched is not None:
            self._watched[0].RemoveObserver(self._watched[1])
        self._watched = None
        if volume is not None:
            self._watched = volume, volume.AddObserver(volume.TransformModifiedEvent, self._afterNodes.request)

    def _add(self, result: Result) -> Result:
        self._results.add(result)
        self.select(result.node)
        return result

    def _endRun(self, notice: str, *, failed: bool = False) -> None:
        """`notice` is given only if the run was cut short."""
        run, self.run = self.run, None
        unfinished = run is not None and (self.worker.busy or run.result is None)
        self.notice, self.failed = notice if unfinished or failed else "", failed
        if run is None:
            return
        if self.worker.busy:
            self.worker.stop()
        self.worker.tell(messages.Forget())
        run.clearViews()

    def _onReply(self, reply: messages.Reply) -> None:
        run = self.run
        assert run is not None
        if not inScene(run.volume):
            self._followScene()
        elif isinstance(reply, messages.Refused) and run.stepping and self.worker.pid is not None:
            self.notice, self.failed = reply.message, True
        elif isinstance(reply, messages.Refused):
            self._endRun(reply.message, failed=True)
        elif isinstance(reply, messages.Stepped):
            self.notice, self.failed = "", False
        elif isinstance(reply, messages.Paused):
            self.turnToSteps()
        elif isinstance(reply, messages.Finished):
            try:
                self._finish(run, reply.case)
            except LrsdError as error:
                self._endRun(str(error), failed=True)
        self.notify()

    def _finish(self, run: Run, case: Case) -> None:
        run.clearViews()
        if not run.steps:  # it began from a given mask
            run.result = self.open(case, run.volume)
        elif run.result is None or self._results.get(run.result.node) is None:
            run.result = self._add(Result.create(case, run.volume, run.parent))
        else:
            run.result.edit(lambda edited: _renewed(edited, case, run))
            self.select(run.result.node)
        run.resultPins = case.points

    def _onSceneClosing(self, _caller: object, _event: str) -> None:
        self._endRun(_("The scene was closed, so the run was stopped."))
        for listener in self.beforeSceneCloses:
            listener()
        self._watch(None)
        self._results.clear()
        self.volume = self.selected = None
        self.notify()

    def _followScene(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            self._afterNodes.request()
            return
        # Loading a bundle marks every listed node as changed, without an event.
        exitPrompt.markUnchanged()
        arrived = self._results.followScene()
        self._followVolumes()
        if not inScene(self.selected):
            self.selected = None
        if arrived and self.inView and not self.worker.busy:
            self.select(max(reversed(arrived), key=lambda node: node.GetDisplayVisibility()))
        self.notify()

    def _followVolumes(self) -> None:
        """Turn to a scan that was just loaded and shown, or to any scan if there is none to work on."""
        scans = listedScans()
        if self.volume is not None and self.volume not in scans:
            self._turnTo(None, None)
        self._knownScans.intersection_update(scans)
        if not self.inView:
            return
        shown = {composite.GetBackgroundVolumeID() for composite in views.composites()}
        loaded = [node for node in scans if node.GetID() in shown and node not in self._knownScans]
        self._knownScans.update(loaded)
        if loaded and not self.worker.busy:
            self.chooseVolume(loaded[-1])
        elif scans and self.volume is None:
            self.chooseVolume(scans[-1])


@cache
def sharedSession() -> Session:
    """Two sessions would each take the other's changes to a segmentation for painting."""
    return Session()


def _renewed(edited: Case, new: Case, run: Run) -> Case:
    """The user's edits on the new fits. The pins of the steps that led here take the place of the earlier ones."""
    points = [point for point in edited.points if point in new.points or point not in run.resultPins]
    return edited.with_fits(checkedScanOf(run.volume), new.fits).with_points(dict.fromkeys([*points, *new.points]))


def _labelOf(volume: slicer.vtkMRMLScalarVolumeNode) -> str:
    """Slicer names a DICOM series, and what is made from it, "NUMBER: DESCRIPTION". No header field may be copied."""
    name, storage = volume.GetName(), volume.GetStorageNode()
    # Add Data names a series after one of its files, which archives name after the patient or a UID.
    file = (storage and storage.GetFileName()) or ""
    isDicomFile = bool(file) and not file.lower().endswith(SCAN_SUFFIXES)
    return _("Case") if isDicomFile or volume.GetAttribute("DICOM.instanceUIDs") or re.match(r"\d+: ", name) else name
