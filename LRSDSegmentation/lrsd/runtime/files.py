"""Writing a file so that it is either the old one or the whole new one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path beside `path` to write to. It takes the place of `path` once it is whole and on the disk."""
    partial = path.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        yield partial
        flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Wait until a file is on the disk. Windows does that only for one that is open for writing."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
