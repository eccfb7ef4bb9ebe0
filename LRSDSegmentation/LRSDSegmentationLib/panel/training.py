"""Train a model: in a worker of its own, so that segmenting goes on meanwhile."""

from pathlib import Path

import qt
from slicer.i18n import tr as _

from lrsd.organs import GROUPS, ORGANS
from lrsd.worker import messages
from LRSDSegmentationLib import packages
from LRSDSegmentationLib.panel.section import Section, Ui, choosePath
from LRSDSegmentationLib.process import WorkerProcess
from LRSDSegmentationLib.session import Session


class TrainingSection(Section):
    def __init__(self, ui: Ui, session: Session) -> None:
        super().__init__(ui, session, ui.trainingMessage)
        self.worker = WorkerProcess()
        self._output = Path()
        ui.trainOrganChoice.addItems([*ORGANS, *GROUPS])
        self.onClick(ui.trainButton, self._trainOrCancel)

    def refresh(self) -> None:
        ui, busy = self.ui, self.worker.busy
        ui.trainButton.text = _("Cancel training") if busy else _("Train from folder...")
        ui.trainingBar.visible = busy
        ui.trainOrganChoice.enabled = ui.trainLabelEdit.enabled = not busy
        ui.trainLesionsEdit.enabled = ui.trainIgnoredEdit.enabled = ui.trainKeepNamesBox.enabled = not busy

    def _trainOrCancel(self) -> None:
        if self.worker.busy:
            self.worker.stop()
            self.say(_("Training was cancelled. Train to the same file again to go on from where it stopped."))
            return
        packages.ensure(packages.TRAINING)
        organ = self.ui.trainOrganChoice.currentText.strip()
        dataset = choosePath(qt.QFileDialog.getExistingDirectory, _("Choose the labelled scans"))
        if dataset is None:
            return
        output = choosePath(
            qt.QFileDialog.getSaveFileName, _("Save the model as"), f"{organ}.lrsd", _("Models") + " (*.lrsd)"
        )
        if output is None:
            return
        request = messages.Train(
            str(dataset),
            organ,
            self.ui.trainLabelEdit.text,
            str(output),
            lesion_segments=self.ui.trainLesionsEdit.text,
            ignore_segments=self.ui.trainIgnoredEdit.text,
            keep_names=self.ui.trainKeepNamesBox.checked,
        )
        self.worker.ask(request, self._onReply)
        self._output, self.ui.trainingBar.value = output, 0
        self.say(_("Starting"))

    def _onReply(self, reply: messages.Reply) -> None:
        if isinstance(reply, messages.Working):
            self.ui.trainingBar.value = round(100 * reply.share)
            self.say(reply.doing)
            return
        self.worker.stop()
        if isinstance(reply, messages.Refused):
            self.say(_withControlNames(reply.message), "error")
        elif isinstance(reply, messages.Trained):
            # Not chosen for the user: the next Segment must not change its model unasked.
            saved = _("The model is saved as {path}. Press Choose to read its card and use it.")
            self.say("\n".join([saved.format(path=self._output), *reply.warnings]), "good")
        self.refresh()


def _withControlNames(refusal: str) -> str:
    """The engine's refusals name the command line's options."""
    controls = {
        "--lesion-segment": _("Lesion labels"),
        "--ignore-segment": _("Ignored labels"),
        "--keep-names": _("Show DICOM folders' names"),
    }
    for option, caption in controls.items():
        refusal = refusal.replace(option, f"“{caption}”")
    return refusal
