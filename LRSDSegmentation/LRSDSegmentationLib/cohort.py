"""A walk through a folder of results, one in the scene at a time."""

import io
from pathlib import Path

from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.state import save_edits
from lrsd.errors import ResultError
from lrsd.export.batch_folder.listing import list_results
from lrsd.export.batch_folder.sheet import refresh_summary
from lrsd.export.folder import is_result, read_result, update_result
from LRSDSegmentationLib.scene.nodes import inScene
from LRSDSegmentationLib.scene.result import Result
from LRSDSegmentationLib.session import Session


class Cohort:
    def __init__(self, session: Session, folder: Path) -> None:
        self.folders = (
            [folder] if is_result(folder) else [entry.folder for entry in list_results(folder) if entry.folder]
        )
        if not self.folders:
            raise ResultError(
                _("{folder} holds no results. Choose the folder that a batch wrote.").format(folder=folder)
            )
        self.index = 0
        self.result: Result | None = None
        self.unsaved: list[str] = []
        """The labels of the cases that left the scene with changes that their folders lack."""
        self._session = session
        self._stored = b""

    def goTo(self, index: int) -> None:
        """Nothing leaves the scene unsaved. A case that cannot be read keeps its place, so the walk can go on."""
        self.close()
        self.index = index
        case = read_result(self.folders[index])
        self.result, self._stored = self._session.open(case, None), _editsOf(case)

    def save(self) -> None:
        """Write the open case to its folder if it has changed, unless somebody else has changed that folder."""
        if self.result is None or not inScene(self.result.node):
            return
        self.result.takeInPainting()
        case, folder = self.result.case, self.folders[self.index]
        if (edits := _editsOf(case)) == self._stored:
            return

        def ours(found: Case) -> Case:
            if _editsOf(found) != self._stored or found.fingerprint != case.fingerprint:
                message = _(
                    "{folder} was changed elsewhere, so this case was not saved over it. "
                    "Keep your work with Save folder; delete its segmentation to go on."
                )
                raise ResultError(message.format(folder=folder))
            return case

        update_result(folder, ours)
        self._stored = edits
        refresh_summary(folder)

    def close(self) -> None:
        self.save()
        result, self.result = self.result, None
        if result is None:
            return
        if not inScene(result.node):
            if _editsOf(result.case) != self._stored:
                self.unsaved.append(result.case.label)
        else:
            self._session.remove(result)


def _editsOf(case: Case) -> bytes:
    stored = io.BytesIO()
    save_edits(case, stored)
    return stored.getvalue()
