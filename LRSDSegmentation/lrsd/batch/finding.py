"""The scans below a folder. Whatever may be a scan is found, so that it gets a result or a refusal."""

import json
import re
from contextlib import suppress
from pathlib import Path

from lrsd.errors import InputError
from lrsd.export.batch_folder.ledger import LEDGER, TABLE
from lrsd.export.folder import FILES, MASK, REPORT, STATE
from lrsd.io.suffixes import looks_like_scan


def find_scans(folder: Path | str, *, outside: Path | None = None) -> list[Path]:
    """The scan files, archives and DICOM series below `folder`, but for those in the folder `outside`.

    Hidden files and the files of results are passed over.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check the path.")
    return _scans_below(folder, frozenset([outside.resolve()] if outside else []))


def _scans_below(folder: Path, closed: frozenset[Path]) -> list[Path]:
    if folder.resolve() in closed:
        return []
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))
        subfolders, ours = {entry for entry in entries if entry.is_dir()}, _result_files(folder)
    except OSError:
        return [folder]  # Reading it will say why it cannot be read.
    scans, others = [], []
    for entry in entries:
        if entry in subfolders:
            below = _scans_below(entry, closed | {folder.resolve()})
            # A lone series deep in a patient's folder goes by that folder's name.
            scans += [entry] if len(below) == 1 and below[0].is_dir() else below
        elif _unedited(entry.name) in ours or (entry.name == LEDGER and (folder / TABLE).exists()):
            continue
        elif looks_like_scan(entry):
            scans.append(entry)
        else:
            others.append(entry)
    if others:
        from lrsd.io.dicom.survey import holds_series

        if holds_series(others):
            scans.insert(0, folder)
    return scans


def _result_files(folder: Path) -> set[str]:
    """The names that a result in `folder` has written, if there is one."""
    if not (folder / STATE).exists() and not ((folder / REPORT).exists() and (folder / MASK).exists()):
        return set()
    with suppress(OSError, ValueError, LookupError, TypeError):
        return {*FILES, *json.loads((folder / REPORT).read_bytes())["sha256"]}
    return set(FILES)


def _unedited(name: str) -> str:
    """A result keeps a file that was changed by hand as `mask.edited-1.nii.gz`."""
    return re.sub(r"\.edited-\d+", "", name)
