"""Writing a file so that it is either the old one or the whole new one."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_HELD_OPEN = (5, 32)
"""Windows' errors for a file that another program has open: access denied, and a sharing violation."""
_WAITS_SECONDS = [0.01 * 2**attempt for attempt in range(9)]


@contextmanager
def replacing(path: Path, suffix: str = "") -> Iterator[Path]:
    """A hidden path to write to. It takes the place of `path` once it is whole and on the disk.

    It lies beside `path`, since on Windows a file keeps the rights of the folder that it was made in, and those of a
    temporary folder shut out everyone else. `suffix` is for writers that tell the format by the name.
    """
    partial = path.with_name(f".{secrets.token_hex(4)}.partial{suffix}")
    try:
        yield partial
        flush(partial)
        rename(partial, path)
    finally:
        delete(partial)


def rename(source: Path, target: Path) -> None:
    """Move a file or a folder in one step. A file at `target` is replaced."""
    _retry_while_held(lambda: source.replace(target))


def delete(path: Path) -> None:
    """Delete a file, if it is there."""
    _retry_while_held(lambda: path.unlink(missing_ok=True))


def flush(path: Path) -> None:
    """Wait until a file is on the disk. Windows does that only for one that is open for writing."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _retry_while_held(operation: Callable[[], object]) -> None:
    """On Windows, a virus scanner or an indexer briefly holds each new file. Wait up to five seconds for it."""
    for seconds in _WAITS_SECONDS:
        try:
            operation()
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _HELD_OPEN:
                raise
        time.sleep(seconds)
    operation()
