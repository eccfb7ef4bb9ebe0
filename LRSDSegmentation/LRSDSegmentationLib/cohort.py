"""A walk through a folder of results, one in the scene at a time."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lrsd.case.case import Case
from lrsd.errors import LrsdError
from lrsd.export.batch_folder.listing import Entry, entry_of, list_cases, read_entry, result_folders
from lrsd.export.batch_folder.reviewing import edits_digest, write_back
from lrsd.export.batch_folder.sheet import refresh_summary
from lrsd.export.folder import file_stamps, is_result, read_result
from lrsd.worker import messages
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.process import WorkerProcess
from LRSDSegmentationLib.scene.nodes import inScene
from LRSDSegmentationLib.scene.result import Result
from LRSDSegmentationLib.session import Session

_PAUSE_MS = 150
"""Between the steps of loading ahead. A thread would starve, since Slicer's event loop holds the interpreter."""


@dataclass(frozen=True)
class _Opened:
    folder: Path
    case: Case
    stored: str
    """The digest of the edits that the folder holds."""


class Cohort:
    """`warn` is told what went wrong while a case was saved in the background."""

    def __init__(self, session: Session, folder: Path, warn: Callable[[str], None]) -> None:
        self.folder = folder
        self.entries: list[Entry] = []
        """In the order of the walk. A scan that was refused or is waiting has no folder."""
        self.current: Path | None = None
        self.result: Result | None = None
        self.unsaved: list[str] = []
        """The labels of the cases that were deleted from the scene with changes that their folders lack."""
        self.held: dict[Path, _Opened] = {}
        """The cases that have left the scene, until their folders are known to hold them."""
        self.writer = WorkerProcess()
        self._session, self._warn = session, warn
        self._stored = ""
        self._seen: set[Path] = set()
        self._ahead: tuple[_Opened, object] | None = None
        """The next case, with the stamps that its files had."""
        self._loading: Iterator[object] = iter(())
        self._later = Later(self._loadSomeMore, _PAUSE_MS)
        self.relist()

    @property
    def folders(self) -> list[Path]:
        return [entry.folder for entry in self.entries if entry.folder]

    def neighbour(self, by: int) -> Path | None:
        folders = self.folders
        index = folders.index(self.current) + by if self.current in folders else 0
        return folders[index] if 0 <= index < len(folders) else None

    def nextToApprove(self) -> Path | None:
        """Further down the list; or else further up, where a flagged case has been looked at already."""
        cases = [entry for entry in self.entries if entry.folder]
        here = next((n for n, entry in enumerate(cases) if entry.folder == self.current), -1)
        below = (entry.folder for entry in cases[here + 1 :] if entry.status != "approved")
        above = (entry.folder for entry in cases[: max(here, 0)] if entry.status == "unreviewed")
        return next(below, None) or next(above, None)

    def relist(self) -> None:
        """Read the folder again. The cases that were listed keep their order."""
        if is_result(self.folder):
            self.entries = [read_entry(self.folder)]
        elif self.folder.is_dir():
            self.finishSaving()
            places: dict[Path | None, int] = {folder: place for place, folder in enumerate(self.folders)}
            self._seen = set(result_folders(self.folder))
            self.entries = sorted(list_cases(self.folder), key=lambda entry: places.get(entry.folder, len(places)))

    def listNewResults(self) -> None:
        """Those that a running batch has written since."""
        new = set(result_folders(self.folder)) - self._seen if self.folder.is_dir() else set()
        self._seen |= new
        found = [read_entry(folder) for folder in sorted(new)]
        done = {entry.label for entry in found}
        self.entries = [entry for entry in self.entries if entry.folder or entry.label not in done] + found

    def sort(self, key: Callable[[Entry], Any], *, reverse: bool) -> None:
        self.entries.sort(key=key, reverse=reverse)
        self._loadAhead()

    def goTo(self, folder: Path, *, inBackground: bool = False) -> None:
        """Nothing leaves the scene unsaved. A case that cannot be read keeps its place, so the walk can go on."""
        self.leaveCase(inBackground=inBackground)
        self.current = folder
        opened = self._opened(folder)
        self.result, self._stored = self._session.open(opened.case, None), opened.stored
        self.held.pop(folder, None)
        self._describe(folder, opened.case)
        self._loadAhead()

    def save(self, *, inBackground: bool = False) -> None:
        """Write the open case to its folder if it has changed, unless somebody else has changed that folder."""
        if self.result is None or self.current is None or not inScene(self.result.node):
            return
        self.result.takeInPainting()
        opened = _Opened(self.current, self.result.case, self._stored)
        if (edits := edits_digest(opened.case)) == self._stored:
            return
        self.finishSaving()
        if inBackground:
            request = messages.WriteBack(opened.case, str(opened.folder), opened.stored)
            self.writer.ask(request, lambda reply: self._onWritten(opened, reply))
            self.held[opened.folder] = opened
        else:
            write_back(opened.case, opened.folder, opened.stored)
        self._stored = edits
        self._describe(opened.folder, opened.case)
        if not inBackground:
            refresh_summary(opened.folder)

    def finishSaving(self) -> None:
        self.writer.wait()

    def saveAll(self) -> None:
        """The open case, and once more those that could not be saved in the background."""
        self.finishSaving()
        self.save()
        for opened in list(self.held.values()):
            write_back(opened.case, opened.folder, opened.stored)
            del self.held[opened.folder]
            refresh_summary(opened.folder)

    def leaveCase(self, *, inBackground: bool = False) -> None:
        self.save(inBackground=inBackground)
        result, self.result = self.result, None
        if result is None:
            return
        if inScene(result.node):
            self._session.remove(result)
        elif edits_digest(result.case) != self._stored:
            self.unsaved.append(result.case.label)

    def release(self) -> None:
        """Let go of the process and the memory. Whatever must be saved has been."""
        self.writer.stop()
        self._later.close()
        self._ahead, self._loading = None, iter(())

    def _opened(self, folder: Path) -> _Opened:
        if folder in self.held:
            self.finishSaving()
        ahead, self._ahead = self._ahead, None
        if folder in self.held:
            return self.held[folder]
        if ahead is not None and ahead[0].folder == folder and ahead[1] == file_stamps(folder):
            return ahead[0]
        return _read(folder)

    def _describe(self, folder: Path, case: Case) -> None:
        for place, entry in enumerate(self.entries):
            if entry.folder == folder:
                self.entries[place] = entry_of(case, folder)

    def _onWritten(self, opened: _Opened, reply: messages.Reply) -> None:
        if isinstance(reply, messages.Refused):
            self._warn(reply.message)
        elif isinstance(reply, messages.Written):
            del self.held[opened.folder]
            if reply.warning:
                self._warn(reply.warning)
        self._session.notify()

    def _loadAhead(self) -> None:
        folder = self.nextToApprove() or self.neighbour(1)
        if self.result is not None and folder is not None and folder not in self.held:
            self._loading = self._stepsOfLoading(folder)
            self._later.request()

    def _stepsOfLoading(self, folder: Path) -> Iterator[object]:
        """Each is short, and works out something that the panel will show."""
        stamps, opened = file_stamps(folder), _read(folder)
        self._ahead = opened, stamps
        yield opened
        yield opened.case.lesions()
        yield opened.case.residuals
        yield opened.case.surface()

    def _loadSomeMore(self) -> None:
        # What is wrong with that case is said when its turn comes.
        with suppress(LrsdError, OSError):
            if next(self._loading, None) is not None:
                self._later.request()


def _read(folder: Path) -> _Opened:
    case = read_result(folder)
    return _Opened(folder, case, edits_digest(case))
