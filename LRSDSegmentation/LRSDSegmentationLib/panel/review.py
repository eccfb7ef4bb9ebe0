"""Review: the figures, approval, files in and out, and the walk through a cohort."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, count
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.edits import Status
from lrsd.case.measurements import Measurement
from lrsd.errors import LrsdError
from lrsd.export import folder as files
from lrsd.export.batch_folder.listing import read_entry
from lrsd.export.batch_folder.sheet import refresh_summary
from LRSDSegmentationLib import packages
from LRSDSegmentationLib.cohort import Cohort
from LRSDSegmentationLib.panel.section import Section, Ui, choosePath, showText, waitCursor
from LRSDSegmentationLib.session import Session


class ReviewSection(Section):
    def __init__(self, ui: Ui, session: Session) -> None:
        super().__init__(ui, session, ui.reviewMessage)
        self._cohort: Cohort | None = None
        session.beforeSceneCloses.append(self.saveCohort)
        ui.labelEdit.connect("editingFinished()", lambda: self.attempt(self._rename))
        self.onClick(ui.approveButton, partial(self._mark, "approved"))
        self.onClick(ui.flagButton, partial(self._mark, "flagged"))
        self.onClick(ui.saveFolderButton, self._saveFolder)
        self.onClick(ui.saveStlButton, lambda: self._saveFile(files.export_stl, "stl", _("STL surface"), []))
        self.onClick(
            ui.saveReportButton, lambda: self._saveFile(files.write_html_report, "html", _("Report"), packages.FILES)
        )
        self.onClick(ui.openFolderButton, self._openFolder)
        self.onClick(ui.openCohortButton, self._openCohort)
        self.onClick(ui.previousCaseButton, partial(self._turn, -1))
        self.onClick(ui.nextCaseButton, partial(self._turn, 1))

    def refresh(self) -> None:
        ui, result, cohort = self.ui, self.session.result, self._cohort
        for widget in (
            ui.labelEdit,
            ui.approveButton,
            ui.flagButton,
            ui.saveFolderButton,
            ui.saveStlButton,
            ui.saveReportButton,
        ):
            widget.enabled = result is not None
        for widget in (ui.openFolderButton, ui.openCohortButton, ui.cohortBar):
            widget.enabled = not self.session.worker.busy
        status = None if result is None else result.case.status
        ui.approveButton.checked, ui.flagButton.checked = status == "approved", status == "flagged"
        words = {
            "approved": (_("Approved"), "good"),
            "flagged": (_("Flagged"), "warning"),
            "unreviewed": (_("Not reviewed"), ""),
        }
        showText(ui.statusLabel, *(("", "") if status is None else words[status]))
        if not ui.labelEdit.modified:
            ui.labelEdit.text = "" if result is None else result.case.label
        showText(ui.measurementsLabel, "" if result is None else "\n".join(map(_figures, result.case.measurements())))
        ui.cohortBar.visible = cohort is not None
        if cohort is not None:
            ui.cohortLabel.text = _("Case {number} of {count}").format(
                number=cohort.index + 1, count=len(cohort.folders)
            )
            ui.previousCaseButton.enabled = cohort.index > 0
            ui.nextCaseButton.text = _("Next case") if cohort.index + 1 < len(cohort.folders) else _("Finish")

    def leave(self) -> None:
        self.ui.labelEdit.modified = False

    def saveCohort(self) -> None:
        """For when the user turns elsewhere. A failure goes to the session's notice, which outlasts the result."""
        if self._cohort is None:
            return
        try:
            with waitCursor():
                self._rename()
                self._cohort.save()
        except (LrsdError, OSError) as error:
            self.session.notice, self.session.failed = str(error), True

    def _rename(self) -> None:
        if self.ui.labelEdit.modified and self.session.result is not None:
            self.ui.labelEdit.modified = False
            self.result.edit(lambda case: case.with_label(self.ui.labelEdit.text))

    def _mark(self, status: Status) -> None:
        self._rename()
        wanted: Status = "unreviewed" if self.result.case.status == status else status
        if wanted == "approved" and not _mayApprove(self._current()):
            return
        self.result.edit(lambda case: case.with_status(wanted))
        if self._cohort is not None and self._cohort.result is self.result:
            with waitCursor():
                self._cohort.save()

    def _current(self) -> Case:
        self._rename()
        self.result.takeInPainting()
        return self.result.case

    def _saveFolder(self) -> None:
        packages.ensure(packages.FILES)
        case = self._current()
        folder = choosePath(qt.QFileDialog.getExistingDirectory, _("Save the result in"))
        if folder is None:
            return
        folder = _folderFor(case, folder)
        replace = files.is_result(folder)
        if replace and not slicer.util.confirmOkCancelDisplay(
            _("{path} holds a result of this scan. Replace it, with any corrections that it holds?").format(path=folder)
        ):
            return
        with waitCursor():
            kept = files.write_result(case, folder, replace=replace)
            refresh_summary(folder)
        notes = [_("A file that was changed by hand is kept as {name}.").format(name=path.name) for path in kept]
        self.say("\n".join([_("Saved to {path}").format(path=folder), *notes]))

    def _saveFile(self, write: Callable[[Case, Path], None], suffix: str, kind: str, needs: list[str]) -> None:
        packages.ensure(needs)
        case = self._current()
        path = choosePath(qt.QFileDialog.getSaveFileName, kind, f"{_fileName(case)}.{suffix}", f"{kind} (*.{suffix})")
        if path is not None:
            with waitCursor():
                write(case, path)
            self.say(_("Saved to {path}").format(path=path))

    def _openFolder(self) -> None:
        packages.ensure(packages.FILES)
        if (folder := choosePath(qt.QFileDialog.getExistingDirectory, _("Open a result folder"))) is not None:
            with waitCursor():
                self.session.open(files.read_result(folder), self.session.volume)

    def _openCohort(self) -> None:
        packages.ensure(packages.FILES)
        if (folder := choosePath(qt.QFileDialog.getExistingDirectory, _("Open a folder of results"))) is not None:
            with waitCursor():
                cohort = Cohort(self.session, folder)
                with self._leavingCase():
                    if self._cohort is not None:
                        self._cohort.close()
                    self._cohort = cohort
                    cohort.goTo(0)

    def _turn(self, by: int) -> None:
        self._rename()
        cohort = self._cohort
        assert cohort is not None
        with waitCursor(), self._leavingCase() as notes:
            if cohort.index + by < len(cohort.folders):
                cohort.goTo(cohort.index + by)
                return
            cohort.close()
            self._cohort = None
            notes.append(_("That was the last case."))
            if cohort.unsaved:
                notes.append(_("Changes to these were not saved: {cases}.").format(cases=", ".join(cohort.unsaved)))
            else:
                notes.append(_("All changes are saved."))

    @contextmanager
    def _leavingCase(self) -> Iterator[list[str]]:
        """Afterwards, say the notes that were added to the list."""
        notes: list[str] = []
        yield notes
        # Turning to another result clears the message, so that comes first.
        self.session.notify()
        self.say("\n".join(notes))


def _mayApprove(case: Case) -> bool:
    undecided = sum(organ.candidate_count for organ in case.measurements())
    question = _(
        "{count} lesion candidate(s) are neither accepted nor rejected, so the burden will be reported as not "
        "assessed. Approve the outline all the same?"
    )
    return not undecided or slicer.util.confirmOkCancelDisplay(question.format(count=undecided))


def _folderFor(case: Case, chosen: Path) -> Path:
    """A folder that is free, or holds an earlier result of this scan and organ. Labels do not tell patients apart."""

    def suits(folder: Path) -> bool:
        if not files.is_result(folder):
            return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
        entry = read_entry(folder)
        organs = [fit.organ.name for fit in case.fits]
        return entry.fingerprint == case.fingerprint and [each.organ for each in entry.organs] == organs

    parent, name = chosen.parent if files.is_result(chosen) else chosen, _fileName(case)
    numbered = (parent / f"{name}-{number}" for number in count(2))
    return next(filter(suits, chain([chosen, parent / name], numbered)))


def _fileName(case: Case) -> str:
    return re.sub(r"[^\w\- ]", "_", case.label)[:80].strip() or "result"


def _figures(organ: Measurement) -> str:
    volume = _("{organ}: {ml:.0f} ml (visible part only)") if organ.incomplete else _("{organ}: {ml:.0f} ml")
    lesions = (
        _("Lesions, {count} accepted: {ml:.1f} ml, burden {percent:.1f}%")
        if organ.burden_assessed
        else _("Lesions, {count} accepted: {ml:.1f} ml, burden not assessed")
    )
    lines = [
        volume.format(organ=organ.title, ml=organ.volume_ml),
        lesions.format(count=organ.lesion_count, ml=organ.lesion_ml, percent=organ.burden_percent),
    ]
    if organ.candidate_count:
        undecided = _("Candidates, {count} undecided: {ml:.1f} ml more")
        lines.append(undecided.format(count=organ.candidate_count, ml=organ.candidate_ml))
    return "\n    ".join(lines)
