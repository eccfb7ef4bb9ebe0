"""Messages between two processes, as numbered files in a private folder.

Pipes would need a reader thread, which starves while Slicer's event loop holds the interpreter, and they would have
to pass through the PythonSlicer launcher. Files need neither, and behave alike on every system.
"""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

from lrsd.errors import LrsdError
from lrsd.runtime.files import delete, rename
from lrsd.runtime.storage import Format

T = TypeVar("T")


class Mailbox(Generic[T]):
    """One direction of a conversation: one process posts, and the other takes in the same order."""

    def __init__(self, folder: Path, name: str, kinds: Any) -> None:  # noqa: ANN401
        self._stem, self._format = folder / name, Format("worker message", kinds, LrsdError, compression=0)
        self._posted = self._taken = 0

    def post(self, message: T) -> None:
        # Not storage's own atomic write: that waits for the disk, and a message need not outlive a power cut.
        partial = self._stem.with_suffix(".partial")
        try:
            with partial.open("wb") as file:
                self._format.save(message, file)
            rename(partial, self._path(self._posted))
        finally:
            delete(partial)
        self._posted += 1

    def waiting(self) -> bool:
        return self._path(self._taken).exists()

    def take(self) -> T:
        """The next message, which must be waiting. A damaged one raises `LrsdError`, and is gone too."""
        path = self._path(self._taken)
        self._taken += 1
        try:
            return self._format.load(path)
        finally:
            with suppress(OSError):  # a virus scanner may hold it; it goes with the folder then
                path.unlink()

    def _path(self, number: int) -> Path:
        return self._stem.with_suffix(f".{number}")


def hold_lifeline(folder: Path) -> sqlite3.Connection:
    """Lock the folder's lifeline, waiting for as long as another process has it.

    The system frees the lock when its holder ends, however it ends. SQLite is the standard library's one file lock
    that works on every system.
    """
    connection = sqlite3.connect(folder / "lifeline", timeout=60, isolation_level=None)
    while True:
        try:
            connection.execute("BEGIN EXCLUSIVE")
            return connection
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
