"""Review: the figures, approval, and files in and out."""

import re
from collections.abc import Callable
from functools import partial
from itertools import chain, count
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

import lrsd
from lrsd.case.case import Case
from lrsd.case.edits import Review, Status
from lrsd.case.measurements import Measurement
from lrsd.export import folder as files
from lrsd.export.batch_folder.listing import read_entry
from lrsd.export.batch_folder.sheet import refresh_summary
from LRSDSegmentationLib import packages
from LRSDSegmentationLib.panel.section import Section, Ui, choosePath, showText, waitCursor
from LRSDSegmentationLib.scene.scans import dicomFileOf
from LRSDSegmentationLib.session import Session


class ReviewSection(Section):
    def __init__(self, ui: Ui, session: Session) -> None:
        super().__init__(ui, session, ui.reviewMessage)
        self._marked: Review | None = None
        """The latest review that was given here."""
        self._boxes = ui.labelEdit, ui.reviewerEdit, ui.reviewDateEdit
        for edit in self._boxes:
            edit.connect("editingFinished()", self._afterTyping)
            # Or the panel's keys would go on being typed into it.
            edit.connect("returnPressed()", _releaseKeyboard)
        self.onClick(ui.approveButton, partial(self._mark, "approved"))
        self.onClick(ui.flagButton, partial(self._mark, "flagged"))
        self.onClick(ui.saveFolderButton, self._saveFolder)
        self.onClick(ui.saveStlButton, lambda: self._saveFile(files.export_stl, "stl", _("STL surface"), []))
        self.onClick(
            ui.saveReportButton, lambda: self._saveFile(files.write_html_report, "html", _("Report"), packages.FILES)
        )
        self.onClick(ui.openFolderButton, self._openFolder)
        self.onClick(ui.saveSegButton, lambda: self._saveDicom("export_dicom_seg", "SEG", packages.DICOM_SEG))
        self.onClick(ui.saveRtstructButton, lambda: self._saveDicom("export_rtstruct", "RTSTRUCT", packages.RTSTRUCT))

    def refresh(self) -> None:
        ui, result = self.ui, self.session.result
        for widget in (
            ui.labelEdit,
            ui.approveButton,
            ui.flagButton,
            ui.saveFolderButton,
            ui.saveStlButton,
            ui.saveReportButton,
            ui.saveSegButton,
            ui.saveRtstructButton,
        ):
            widget.enabled = result is not None
        ui.openFolderButton.enabled = not self.session.worker.busy
        status = None if result is None else result.case.status
        ui.approveButton.checked, ui.flagButton.checked = status == "approved", status == "flagged"
        words = {
            "approved": (_("Approved"), "good"),
            "flagged": (_("Flagged"), "warning"),
            "unreviewed": (_("Not reviewed"), ""),
        }
        text, mood = ("", "") if status is None else words[status]
        signed = (
            () if result is None else (result.case.corrections.review.reviewer, result.case.corrections.review.date)
        )
        showText(ui.statusLabel, ", ".join(filter(None, (text, *signed))), mood)
        if not ui.labelEdit.modified:
            ui.labelEdit.text = "" if result is None else result.case.label
        showText(ui.measurementsLabel, "" if result is None else "\n".join(map(_figures, result.case.measurements())))

    def leave(self) -> None:
        for edit in self._boxes:
            edit.modified = False

    def takeTyping(self) -> None:
        """A name or date that is typed after approving or flagging goes to that review, and never to an earlier one."""
        ui, result = self.ui, self.session.result
        renamed, signed = ui.labelEdit.modified, ui.reviewerEdit.modified or ui.reviewDateEdit.modified
        self.leave()
        if result is not None and renamed:
            result.edit(lambda case: case.with_label(ui.labelEdit.text))
        if result is not None and signed and result.case.corrections.review is self._marked:
            self.setStatus(result.case.status)

    def current(self) -> Case:
        self.takeTyping()
        self.result.takeInPainting()
        return self.result.case

    def setStatus(self, status: Status) -> None:
        reviewer, date = (
            ("", "") if status == "unreviewed" else (self.ui.reviewerEdit.text, self.ui.reviewDateEdit.text)
        )
        self.result.edit(lambda case: case.with_status(status, reviewer=reviewer, date=date))
        self._marked = self.result.case.corrections.review

    def _afterTyping(self) -> None:
        """Return is told twice, and the second time must not clear a refusal."""
        if any(edit.modified for edit in self._boxes):
            self.attempt(self.takeTyping)

    def _mark(self, status: Status) -> None:
        case = self.current()
        wanted: Status = "unreviewed" if case.status == status else status
        if wanted != "approved" or mayApprove(case):
            self.setStatus(wanted)

    def _saveFolder(self) -> None:
        packages.ensure(packages.FILES)
        case = self.current()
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
        case = self.current()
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

    def _saveDicom(self, export: str, kind: str, needs: list[str]) -> None:
        """`export` names the engine's function, which cannot be imported until its packages are there."""
        packages.ensure(needs)
        case = self.current()
        source = dicomFileOf(self.result.volume) or choosePath(
            qt.QFileDialog.getOpenFileName, _("Choose any slice of the CT's DICOM series, or its zip")
        )
        caption = _("Save the DICOM {kind} as").format(kind=kind)
        name = f"{_fileName(case)} {kind}.dcm"
        path = source and choosePath(qt.QFileDialog.getSaveFileName, caption, name, "DICOM (*.dcm)")
        if path is not None:
            with waitCursor():
                getattr(lrsd, export)(case, source, path)
            self.say(_("Saved to {path}. It holds the patient's name and ID.").format(path=path))


def _releaseKeyboard() -> None:
    if (focused := qt.QApplication.focusWidget()) is not None:
        focused.clearFocus()


def mayApprove(case: Case, remark: str = "") -> bool:
    undecided = sum(organ.candidate_count for organ in case.measurements())
    question = _(
        "{count} lesion candidate(s) are neither accepted nor rejected, so the burden will be reported as not "
        "assessed. Approve the outline all the same?"
    )
    return not undecided or slicer.util.confirmOkCancelDisplay(f"{question.format(count=undecided)} {remark}".strip())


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
    if organ.lesion_count:
        lines.append(_("Without those lesions: {ml:.0f} ml").format(ml=organ.volume_ml - organ.lesion_ml))
    if organ.candidate_count:
        undecided = _("Candidates, {count} undecided: {ml:.1f} ml more")
        lines.append(undecided.format(count=organ.candidate_count, ml=organ.candidate_ml))
    return "\n    ".join(lines)
