"""Step through: the search one iteration at a time, and back."""

from functools import partial

import qt
from slicer.i18n import tr as _

from lrsd.worker import messages
from LRSDSegmentationLib.panel.section import Section, Ui, showText
from LRSDSegmentationLib.run import Run
from LRSDSegmentationLib.session import Session


class StepsSection(Section):
    def __init__(self, ui: Ui, session: Session) -> None:
        super().__init__(ui, session, ui.stepsMessage)
        self._advancing: dict[messages.Until, qt.QPushButton] = {
            "step": ui.stepButton,
            "level": ui.levelButton,
            "end": ui.endButton,
        }
        for until, button in self._advancing.items():
            self.onClick(button, partial(self._advance, until))
        self.onClick(ui.pauseButton, lambda: session.worker.tell(messages.Pause()))
        self.onClick(ui.moveButton, self._move)
        self.onClick(ui.atlasBox, lambda: self._run.showAtlas(ui.atlasBox.checked))
        ui.stepSlider.connect("valueChanged(int)", lambda number: self.attempt(lambda: self._run.goTo(number)))

    def refresh(self) -> None:
        ui, busy = self.ui, self.session.worker.busy
        run = self.session.run if self.session.run is not None and self.session.run.steps else None
        idle = run is not None and not busy
        for button in self._advancing.values():
            button.enabled = idle and run is not None and run.showsContour
        ui.pauseButton.enabled = busy and run is not None and not run.steps[run.number].finished
        ui.moveButton.enabled = ui.stepSlider.enabled = idle
        ui.moveButton.checked = run is not None and run.moving
        ui.atlasBox.enabled = run is not None
        ui.atlasBox.checked = run is not None and run.showsAtlas
        ui.stepSlider.blockSignals(True)
        ui.stepSlider.maximum = 0 if run is None else len(run.steps) - 1
        ui.stepSlider.value = 0 if run is None else run.number
        ui.stepSlider.blockSignals(False)
        showText(ui.stepLabel, "" if run is None else _describe(run))

    @property
    def _run(self) -> Run:
        assert self.session.run is not None
        return self.session.run

    def _advance(self, until: messages.Until) -> None:
        self._run.advance(until)

    def _move(self) -> None:
        if self._run.moving:
            self._run.advance("first")
        else:
            self._run.beginMove()


def _describe(run: Run) -> str:
    step = run.steps[run.number]
    if run.moving:
        return _("Drag the shape onto the organ, then take a step.")
    if not run.showsContour:
        return _("Finished. Move the slider to go back.")
    place = _("Level {level}, step {step}.").format(level=step.level + 1, step=step.iteration)
    onward = (
        _("Run to the end for a result.")
        if run.result is None
        else _("Run to the end to renew the result; your edits stay.")
    )
    return f"{place if step.number else _('First shape.')} {onward}"
