"""Checks of where a job will write, made before the job starts."""

import os
from pathlib import Path

from lrsd.errors import InputError


def check_new_file(path: Path, *, replace: bool) -> None:
    if path.is_dir():
        raise InputError(f"“{path}” is a folder. Give the name of a file.")
    if path.exists() and not replace:
        raise InputError(f"“{path}” exists already. Choose another name, or overwrite it with --replace.")
    check_folder(path.parent)


def check_folder(folder: Path) -> None:
    """Refuse a folder that can be neither made nor written to."""
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"“{nearest}” is a file, not a folder. Choose another place.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"There is no permission to write in “{nearest}”. Choose another place.")
