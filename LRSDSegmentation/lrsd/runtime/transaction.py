"""Putting a set of files into a folder, all or none.

The files are written to a hidden draft first. A new folder is that draft, renamed. In a folder that exists, which may
hold the user's own files or be a shell's working directory, one rename marks the draft as whole, and its files then
move to their places. Whoever next opens the folder finishes a move that was cut short.
"""

import hashlib
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lrsd.errors import ResultError
from lrsd.runtime.files import delete, flush, rename

_WHOLE = ".lrsd-new"


@contextmanager
def transaction(folder: Path, last: str) -> Iterator[Path]:
    """An empty draft to fill. The file `last` is absent from `folder` while that holds a mix of old and new files."""
    exists = folder.exists()
    # Beside the folder, the name tells this folder's drafts from those of its neighbours in a batch.
    prefix = f".lrsd-draft-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}-"
    _sweep(folder.parent, prefix)
    _sweep(folder, ".lrsd-draft-")
    draft = (folder if exists else folder.parent) / (prefix + secrets.token_hex(4))
    draft.mkdir(parents=True)
    try:
        with _unless_swept(draft, folder):
            yield draft
            for file in draft.iterdir():
                flush(file)
            if not exists:
                rename(draft, folder)
                return
            for file in draft.iterdir():
                _check_replaceable(folder / file.name)
        try:
            with _unless_swept(draft, folder):
                rename(draft, folder / _WHOLE)
            complete_move(folder, last)
        except KeyboardInterrupt:
            complete_move(folder, last)
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def has_whole_draft(folder: Path) -> bool:
    return (folder / _WHOLE).is_dir()


def complete_move(folder: Path, last: str) -> None:
    """Move the files of a whole draft, if there is one, to their places."""
    whole = folder / _WHOLE
    # A reader and the writer may both be doing this. Whichever finds a file gone leaves the rest to the other.
    with suppress(FileNotFoundError):
        files = sorted(whole.iterdir(), key=lambda file: file.name == last)
        if len(files) > 1:
            delete(folder / last)
        for file in files:
            rename(file, folder / file.name)
        whole.rmdir()


@contextmanager
def _unless_swept(draft: Path, folder: Path) -> Iterator[None]:
    """Name the cause if a failure comes from another writer's `_sweep`."""
    try:
        yield
    except OSError as cause:
        if draft.exists():
            raise
        raise ResultError(f"Another program began to write to {folder}, so nothing was saved. Try again.") from cause


def _check_replaceable(path: Path) -> None:
    """Fail before anything has moved if a file is read-only or, on Windows, held by a viewer."""
    with suppress(FileNotFoundError):
        path.open("r+b").close()


def _sweep(parent: Path, prefix: str) -> None:
    """Delete the drafts of killed writers. A live writer's goes too, by a rename, so that it fails as a whole."""
    for draft in list(parent.glob(prefix + "*")):
        with suppress(OSError):
            rename(draft, swept := draft.with_name(prefix + secrets.token_hex(4)))
            shutil.rmtree(swept)
