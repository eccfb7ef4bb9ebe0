"""Step through: the method at work one iteration at a time, the tools that steer it, and the way back."""

from functools import partial

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from lrsd.worker import messages
from LRSDSegmentationLib.panel.colourBar import showColourBar
from LRSDSegmentationLib.panel.keys import Keys
from LRSDSegmentationLib.panel.section import Section, Ui, showText
from LRSDSegmentationLib.panel.toolButtons import ToolRow
from LRSDSegmentationLib.run import Run
from LRSDSegmentationLib.scene import state
from LRSDSegmentationLib.scene.methodViews import MethodViews, Showing
from LRSDSegmentationLib.scene.overlays import cover, uncover
from LRSDSegmentationLib.scene.searchOverlays import Contour
from LRSDSegmentationLib.session import Session
from LRSDSegmentationLib.tools import registry

_NOTABLE_MM = 0.5


class StepsSection(Section):
    def __init__(self, ui: Ui, session: Session) -> None:
        super().__init__(ui, session, ui.stepsMessage)
        self._views, self._keys = MethodViews(), Keys(ui.stepsSection)
        self._covered: list[slicer.vtkMRMLSegmentationNode] = []
        self._tools = ToolRow(self, registry.BETWEEN_STEPS, ui.stepToolRow, ui.stepRadiusRow)
        self._keys.add("Esc", lambda: self.attempt(self._tools.putDown))
        self._advancing: dict[messages.Until, qt.QPushButton] = {
            "step": ui.stepButton,
            "level": ui.levelButton,
            "end": ui.endButton,
        }
        for until, button in self._advancing.items():
            self.onClick(button, partial(self._advance, until))
        showings: dict[Showing, str] = {
            "parts": _("Scan, low-rank part, sparse part"),
            "cluster": _("Scan, chosen cluster, patient's atlas"),
            "atlas": _("My own views, with the atlas"),
            "scan": _("My own views"),
        }
        self._showings = list(showings)
        ui.showingChoice.addItems(list(showings.values()))
        ui.showingChoice.connect("activated(int)", lambda: self.attempt(session.notify))
        self.onClick(ui.pauseButton, lambda: session.worker.tell(messages.Pause()))
        self.onClick(ui.moveButton, self._move)
        ui.stepSlider.connect("valueChanged(int)", lambda number: self.attempt(lambda: self._goTo(number)))
        showColourBar(ui.grossErrorBar, Contour.stops, Contour.colours, _("{value:.0f} mm"))

    def refresh(self) -> None:
        ui, busy = self.ui, self.session.worker.busy
        run = self.session.run if self.session.run is not None and self.session.run.steps else None
        idle = run is not None and not busy
        for button in self._advancing.values():
            button.enabled = idle and run is not None and not _isOver(run)
        ui.pauseButton.enabled = busy and run is not None and not run.step.finished
        ui.moveButton.enabled = ui.stepSlider.enabled = idle
        ui.moveButton.checked = run is not None and run.moving
        ui.stepSlider.blockSignals(True)
        ui.stepSlider.maximum = 0 if run is None else len(run.steps) - 1
        ui.stepSlider.value = 0 if run is None else run.number
        ui.stepSlider.blockSignals(False)
        showText(ui.stepLabel, "" if run is None else _describe(run))
        ui.stepDetails.visible = run is not None and run.stepping
        if run is not None and run.stepping:
            self._showMethod(run)
            self._showTools(run, idle)
        else:
            self.leave()

    def leave(self) -> None:
        self._tools.leave()
        self._keys.setEnabled(False)
        self._views.clear()
        while self._covered:
            uncover(self._covered.pop())

    @property
    def _run(self) -> Run:
        assert self.session.run is not None
        return self.session.run

    def _showMethod(self, run: Run) -> None:
        ui, started = self.ui, run.started
        # A result lies where the mesh does, and would hide it.
        for node in state.resultNodes():
            if node.GetDisplayVisibility() and node not in self._covered:
                self._covered.append(node)
                cover(node, inSlices=True)
        hasAtlas = all(atlas.cluster is not None for atlas in started.atlases)
        ui.showingRow.visible = hasAtlas
        showing: Showing = self._showings[ui.showingChoice.currentIndex] if hasAtlas else "scan"
        self._views.show(showing, started.atlases, started.organs[0], run.volume, run.parent)
        showText(ui.clusterLabel, _describeClusters(started) if showing == "cluster" else "")
        ui.grossErrorBar.visible = run.step.iteration > 0
        showText(ui.grossErrorLabel, _describeErrors(run.step) if run.step.iteration else "")

    def _showTools(self, run: Run, idle: bool) -> None:
        self.ui.stepToolRow.enabled = idle and not run.moving
        self._tools.refresh()
        inHand = self._tools.inHand
        showText(self.ui.stepToolHelp, _("Pin a point or drag the mesh.") if inHand is None else inHand.help)
        self._keys.setEnabled(inHand is not None)

    def _goTo(self, number: int) -> None:
        self.session.turnToSteps()
        self._run.goTo(number)

    def _advance(self, until: messages.Until) -> None:
        self._tools.putDown()
        self.session.turnToSteps()
        self._run.advance(until)

    def _move(self) -> None:
        if self._run.moving:
            self._advance("first")
        else:
            self._tools.putDown()
            self.session.turnToSteps()
            self._run.beginMove()


def _isOver(run: Run) -> bool:
    return run.result is not None and run.step.finished and not run.stepping


def _describe(run: Run) -> str:
    step = run.step
    if run.moving:
        return _("Drag the shape onto the organ, then take a step.")
    if _isOver(run):
        return _("Finished. Move the slider to go back.")
    place = _("Level {level}, step {step}.").format(level=step.level + 1, step=step.iteration)
    onward = (
        _("Run to the end for a result.")
        if run.result is None
        else _("Run to the end to renew the result; your edits stay. Choose it under Result to keep it as it is.")
    )
    return f"{place if step.iteration else _('First shape.')} {onward}"


def _describeClusters(started: messages.Started) -> str:
    text = _("{organ}: cluster {cluster.number} of {cluster.count}, {cluster.share:.0%} of the patients.")
    pairs = zip(started.organs, started.atlases, strict=True)
    return "\n".join(text.format(organ=organ.title, cluster=atlas.cluster) for organ, atlas in pairs)


def _describeErrors(step: messages.Stepped) -> str:
    errors = np.concatenate(step.gross_errors)
    if not (count := np.count_nonzero(errors > _NOTABLE_MM)):
        return _("LRSD-SM found no gross error in this step.")
    text = _("LRSD-SM removed gross errors of up to {mm:.1f} mm at {count} of {total} landmarks.")
    return text.format(mm=errors.max(), count=count, total=len(errors))
