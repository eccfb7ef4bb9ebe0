"""Segment: the scan, the run, and the verdict on the result."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import slicer
from slicer.i18n import tr as _

from lrsd.geometry.volume import Triple, triple
from lrsd.io.voxel_size import parse_voxel_size
from lrsd.organs import members
from lrsd.worker import messages
from LRSDSegmentationLib.panel.section import Section, Ui, showText
from LRSDSegmentationLib.scene import state
from LRSDSegmentationLib.scene.geometry import flipped
from LRSDSegmentationLib.scene.nodes import isScratch
from LRSDSegmentationLib.scene.scans import needsVoxelSize, rigidParent, setVoxelSize
from LRSDSegmentationLib.session import Session
from LRSDSegmentationLib.tools.picker import Picker


class SegmentSection(Section):
    def __init__(self, ui: Ui, session: Session, choices: Callable[[], messages.Choices]) -> None:
        self._choices = choices
        self._inside: list[Triple] = []
        self._picker = Picker(lambda ras: self.attempt(lambda: self._startAt(ras)), session.notify)
        super().__init__(ui, session, ui.segmentMessage)
        ui.resultSelector.addAttribute("vtkMRMLSegmentationNode", state.EDITS)
        # Not `currentNodeChanged`: the selectors also change by themselves as nodes come and go.
        for selector, choose in ((ui.volumeSelector, session.chooseVolume), (ui.resultSelector, session.select)):
            selector.setMRMLScene(slicer.mrmlScene)
            selector.connect("nodeActivated(vtkMRMLNode*)", self._chooser(choose))
        self.onClick(ui.segmentButton, self._segmentOrCancel)
        self.onClick(ui.insideButton, self._pointToOrgan)
        self.onClick(ui.initialiseButton, self._initialise)
        self.onClick(ui.voxelSizeButton, self._setVoxelSize)

    def say(self, text: str, mood: str = "") -> None:
        """Runs end in the background, so the session keeps what is said of them."""
        self.session.notice, self.session.failed = text, mood == "error"

    def refresh(self) -> None:
        ui, session = self.ui, self.session
        busy, run = session.worker.busy, session.run
        overlays = filter(isScratch, slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"))
        ui.volumeSelector.sortFilterProxyModel().hiddenNodeIDs = [node.GetID() for node in overlays]
        for selector, node in ((ui.volumeSelector, session.volume), (ui.resultSelector, session.selected)):
            # Slicer selects by a simulated key press, which sends `nodeActivated` as if the user had chosen.
            selector.blockSignals(True)
            selector.setCurrentNode(node)
            selector.blockSignals(False)
        ui.resultSelector.visible = ui.resultSelectorCaption.visible = bool(state.resultNodes())
        ui.segmentButton.text = _("Cancel") if busy else _("Segment")
        ui.segmentButton.enabled = session.volume is not None
        if busy or session.volume is None:
            self._picker.stop()
        ui.insideButton.enabled = ui.initialiseButton.enabled = session.volume is not None and not busy
        ui.insideButton.checked = self._picker.active
        ui.organChoice.enabled = not (busy or self._picker.active)
        ui.voxelSizeEdit.visible = ui.voxelSizeButton.visible = needsVoxelSize(session.volume)
        ui.progressBar.visible = busy
        if busy and run is not None:
            ui.progressBar.value = round(100 * run.working.share)
            showText(ui.segmentMessage, run.working.doing or _("Starting"))
        elif self._picker.active:
            showText(ui.segmentMessage, _("Click inside the {organ} in a slice view.").format(organ=self._wanted[0]))
        else:
            hint = _("Load a CT scan to begin.") if session.volume is None else ""
            showText(ui.segmentMessage, session.notice or hint, "error" if session.failed else "")
        showText(ui.verdictLabel, *self._verdict())

    def leave(self) -> None:
        self._picker.stop()

    def _verdict(self) -> tuple[str, str]:
        if self.session.result is None:
            return self.session.problem, "error"
        case = self.result.case
        verdict = case.verdict
        good = verdict.level == "good"
        lines = [
            _("The automatic check found no fault. Look it over before you approve.")
            if good
            else _("Doubtful result. Check it closely:")
        ]
        lines += [f"• {reason}" for reason in verdict.reasons]
        if verdict.incomplete:
            lines.append(_("The scan's edge cuts the organ, so its volume is incomplete."))
        return "\n".join([*lines, *case.notes]), "good" if good and not verdict.incomplete else "warning"

    def _chooser(self, choose: Callable[[slicer.vtkMRMLNode], None]) -> Callable[[slicer.vtkMRMLNode], None]:
        return lambda node: self.attempt(lambda: choose(node))

    def _segmentOrCancel(self) -> None:
        if self.session.worker.busy:
            self.session.cancel()
        else:
            self.session.start(self.session.volume, self._choices(), "end")

    def _setVoxelSize(self) -> None:
        setVoxelSize(self.session.volume, parse_voxel_size(self.ui.voxelSizeEdit.text))
        self.ui.voxelSizeEdit.text = ""
        for logic in slicer.app.applicationLogic().GetSliceLogics():
            logic.FitSliceToBackground()

    def _initialise(self) -> None:
        self.session.start(self.session.volume, self._choices(), "first")

    def _pointToOrgan(self) -> None:
        if self._picker.active:
            self._picker.stop()
        else:
            self._inside = []
            self._picker.start(rigidParent(self.session.volume))

    @property
    def _wanted(self) -> list[str]:
        """The organs that the user has yet to point to."""
        return [name.replace("-", " ") for name in members(self._choices().organ)[len(self._inside) :]]

    def _startAt(self, ras: np.ndarray) -> None:
        self._inside.append(triple(flipped(ras)))
        if self._wanted:
            self._picker.start(rigidParent(self.session.volume))
            return
        run = self.session.run
        stepping = run is not None and run.result is None
        choices = replace(self._choices(), inside=tuple(self._inside))
        self.session.start(self.session.volume, choices, "first" if stepping else "end")
