"""What Windows does to new files and other systems do not, put on this system's file operations."""

import errno
import os
import stat
from collections import Counter
from pathlib import Path

ACCESS_DENIED, SHARING_VIOLATION = 5, 32


def scan_for_viruses(monkeypatch, code, attempts=2):
    """A scanner holds each file or folder through the first `attempts` to rename it. Returns the count for each."""
    tried = Counter()

    def held(move):
        def attempt(source, target):
            tried[Path(source)] += 1
            if tried[Path(source)] <= attempts:
                error = PermissionError(errno.EACCES, "The file is being used by another process", str(source))
                error.winerror = code
                raise error
            move(source, target)

        return attempt

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, held(getattr(os, name)))
    return tried


def inherit_rights(monkeypatch):
    """A file has the rights of the folder that it was made in, and keeps them when it is moved out."""

    def keeping(move):
        def moved(source, target):
            source = Path(source)
            if source.is_file():
                source.chmod(stat.S_IMODE(source.stat().st_mode & source.parent.stat().st_mode))
            move(source, target)

        return moved

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, keeping(getattr(os, name)))
