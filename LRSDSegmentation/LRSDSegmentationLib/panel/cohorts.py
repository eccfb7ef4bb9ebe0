"""Cohort: a batch in the background, the list of its cases, and the walk through them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import qt
from slicer.i18n import tr as _

from lrsd.errors import LrsdError, ResultError
from lrsd.export.batch_folder.listing import result_folders
from lrsd.export.batch_folder.sheet import tally
from lrsd.export.folder import is_result
from lrsd.worker import messages
from LRSDSegmentationLib import packages
from LRSDSegmentationLib.cohort import Cohort
from LRSDSegmentationLib.panel.caseList import SORT_KEYS, CaseList
from LRSDSegmentationLib.panel.keys import Keys
from LRSDSegmentationLib.panel.review import ReviewSection, mayApprove
from LRSDSegmentationLib.panel.section import Section, Ui, addSections, choosePath, showText, waitCursor
from LRSDSegmentationLib.process import WorkerProcess
from LRSDSegmentationLib.session import Session


class CohortSection(Section):
    def __init__(
        self, ui: Ui, session: Session, keys: Keys, review: ReviewSection, choices: Callable[[], messages.Choices]
    ) -> None:
        addSections(ui, "Cohort.ui")
        super().__init__(ui, session, ui.cohortMessage)
        self.worker = WorkerProcess()
        """For the batch, so that reviewing and segmenting go on meanwhile."""
        self.cohort: Cohort | None = None
        self._review, self._choices = review, choices
        self._sortedBy: tuple[int, bool] | None = None
        self._acceptsUndecided = False
        self._list = CaseList(
            ui.caseTable,
            lambda row: self.attempt(partial(self._openRow, row)),
            lambda column: self.attempt(partial(self._sortBy, column)),
        )
        session.beforeSceneCloses.append(self.saveAll)
        self.onClick(ui.batchButton, self._startOrStopBatch)
        self.onClick(ui.openCohortButton, self._openCohort)
        self.onClick(ui.previousCaseButton, partial(self._turn, -1))
        self.onClick(ui.nextCaseButton, partial(self._turn, 1))
        self.onClick(ui.approveNextButton, self._approveAndNext)
        for button in (ui.approveButton, ui.flagButton):
            self.onClick(button, self._saveMark)
        keys.add("K", ui.approveNextButton.click, lambda: self._isOnCase)

    @property
    def _isOnCase(self) -> bool:
        """Whether the result on show is the cohort's."""
        return self.cohort is not None and self.cohort.result is not None and self.cohort.result is self.session.result

    def refresh(self) -> None:
        ui, cohort, running = self.ui, self.cohort, self.worker.busy
        ui.batchButton.text = _("Stop the batch") if running else _("Segment a folder...")
        ui.batchBar.visible = running
        ui.batchKeepNamesBox.enabled = ui.batchKeyBox.enabled = not running
        ui.openCohortButton.enabled = ui.cohortBar.enabled = ui.caseTable.enabled = not self.session.worker.busy
        ui.cohortBar.visible = ui.approveNextButton.visible = cohort is not None
        ui.approveNextButton.enabled = self._isOnCase and not self.session.worker.busy
        self._list.show(cohort)
        if cohort is None:
            return
        folders = cohort.folders
        number = folders.index(cohort.current) + 1 if cohort.current in folders else 0
        place = _("Case {number} of {count}") if number else _("{count} case(s)")
        showText(ui.cohortLabel, place.format(number=number, count=len(folders)))
        ui.previousCaseButton.enabled = number > 1
        ui.nextCaseButton.text = _("Next case") if number < len(folders) or running else _("Finish")
        ui.nextCaseButton.enabled = number < len(folders) or not running

    def saveAll(self) -> None:
        """For when the user turns elsewhere. A failure goes to the session's notice, which outlasts the result."""
        if self.cohort is None:
            return
        try:
            with waitCursor():
                self._review.takeTyping()
                self.cohort.saveAll()
        except (LrsdError, OSError) as error:
            self.session.notice, self.session.failed = str(error), True

    def close(self) -> None:
        self.worker.stop()
        self._use(None)

    def _use(self, cohort: Cohort | None) -> None:
        if self.cohort is not None:
            self.cohort.release()
        self.cohort, self._sortedBy, self._acceptsUndecided = cohort, None, False

    def _listed(self, folder: Path) -> Cohort:
        return Cohort(self.session, folder.resolve(), self._warn)

    def _warn(self, problem: str) -> None:
        held = self.cohort is not None and bool(self.cohort.held)
        advice = [_("The case marked “not saved” still has your changes. Click it to go back to it.")] if held else []
        self.say("\n".join([problem, *advice]), "error")

    def _leaveCohort(self) -> None:
        """Refused while a case is held that its folder will not take. That case is then the open one."""
        cohort = self.cohort
        if cohort is None:
            return
        self._review.takeTyping()
        cohort.leaveCase()
        cohort.finishSaving()
        while cohort.held:
            cohort.goTo(next(iter(cohort.held)))
            cohort.leaveCase()

    def _openCohort(self) -> None:
        packages.ensure(packages.FILES)
        if (folder := choosePath(qt.QFileDialog.getExistingDirectory, _("Open a folder of results"))) is None:
            return
        if not (is_result(folder) or result_folders(folder)):
            message = _("{folder} holds no results. Choose the folder that a batch wrote.")
            raise ResultError(message.format(folder=folder))
        with waitCursor():
            self._leaveCohort()
            self._use(cohort := self._listed(folder))
            self.ui.cohortSection.collapsed = False
            if (first := cohort.neighbour(1)) is not None:
                cohort.goTo(first)

    def _goTo(self, folder: Path) -> None:
        assert self.cohort is not None
        self._review.takeTyping()
        with waitCursor():
            self.cohort.goTo(folder)

    def _openRow(self, row: int) -> None:
        assert self.cohort is not None
        entry = self.cohort.entries[row]
        if entry.folder is None:
            self.say(" ".join([f"{entry.label}:", *(entry.reasons or [_("It is not yet segmented.")])]), "warning")
        elif entry.folder != self.cohort.current or not self._isOnCase:
            self._goTo(entry.folder)

    def _sortBy(self, column: int) -> None:
        assert self.cohort is not None
        self._sortedBy = column, self._sortedBy == (column, False)
        self.cohort.sort(SORT_KEYS[column], reverse=self._sortedBy[1])

    def _turn(self, by: int) -> None:
        cohort = self.cohort
        assert cohort is not None
        if (folder := cohort.neighbour(by)) is not None:
            self._goTo(folder)
            return
        with waitCursor():
            self._leaveCohort()
        self._use(None)
        lost = _("Changes to these were not saved: {cases}.").format(cases=", ".join(cohort.unsaved))
        self.say("\n".join([_("That was the last case."), lost if cohort.unsaved else _("All changes are saved.")]))

    def _saveMark(self) -> None:
        if self.cohort is not None and self._isOnCase:
            with waitCursor():
                self.cohort.save()

    def _approveAndNext(self) -> None:
        cohort = self.cohort
        assert cohort is not None
        case = self._review.current()
        isAssessed = all(organ.burden_assessed for organ in case.measurements())
        if not (isAssessed or self._acceptsUndecided):
            # Asked once, or no walk could be done with one key.
            if not mayApprove(case, _("This is not asked again for this cohort.")):
                return
            self._acceptsUndecided = True
        self._review.setStatus("approved")
        done = _("Approved: {case}.") if isAssessed else _("Approved, with the burden not assessed: {case}.")
        self.say(done.format(case=case.label))
        with waitCursor():
            if (following := cohort.nextToApprove()) is not None:
                cohort.goTo(following, inBackground=True)
                return
            cohort.saveAll()
        self.say("\n".join([done.format(case=case.label), _("No other case waits for review.")]), "good")

    def _startOrStopBatch(self) -> None:
        if self.worker.busy:
            self.worker.stop()
            self.say(_("The batch was stopped. Choose the same two folders again to go on with it."))
            return
        choices = self._choices()
        packages.ensure(packages.BATCH)
        scans = choosePath(qt.QFileDialog.getExistingDirectory, _("Choose the folder of scans"))
        output = scans and choosePath(qt.QFileDialog.getExistingDirectory, _("Choose a folder for the results"))
        if scans is None or output is None:
            return
        key = None
        if self.ui.batchKeyBox.checked:
            key = choosePath(qt.QFileDialog.getSaveFileName, _("Save the key as"), "key.csv", "CSV (*.csv)")
            if key is None:
                return
        with waitCursor():
            self._leaveCohort()
            self._use(self._listed(output))
        request = messages.Batch(
            str(scans), str(output), choices, self.ui.batchKeepNamesBox.checked, None if key is None else str(key)
        )
        self.worker.ask(request, lambda reply: self._onBatchReply(output.resolve(), reply))
        self.ui.batchBar.value, self.ui.batchBar.format = 0, _("Starting")

    def _onBatchReply(self, output: Path, reply: messages.Reply) -> None:
        cohort = self.cohort if self.cohort is not None and self.cohort.folder == output else None
        try:
            if isinstance(reply, messages.Working):
                self.ui.batchBar.value, self.ui.batchBar.format = round(100 * reply.share), reply.doing
                if cohort is not None:
                    cohort.listNewResults()
                return
            self.worker.stop()
            if cohort is not None:
                cohort.relist()
            if isinstance(reply, messages.Refused):
                self.say(reply.message, "error")
                if cohort is not None and not cohort.entries:
                    self._use(None)
            elif isinstance(reply, messages.Written):
                counts = [] if cohort is None else [tally(cohort.entries)]
                self.say(" ".join([_("The batch is done."), *counts, reply.warning]).strip(), "good")
        except (LrsdError, OSError) as error:
            self.say(str(error), "error")
        finally:
            self.session.notify()
