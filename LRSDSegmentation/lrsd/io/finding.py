"""The scans below a folder."""

from pathlib import Path

from lrsd.errors import InputError
from lrsd.io.suffixes import SCAN_SUFFIXES


def find_scans(folder: Path | str) -> list[Path]:
    """The volume files, zips and DICOM series below `folder`. Hidden files and results are passed over."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check the path.")
    return _scans_below(folder, frozenset())


def _scans_below(folder: Path, above: frozenset[Path]) -> list[Path]:
    if folder.resolve() in above or ((folder / "report.json").exists() and (folder / "mask.nii.gz").exists()):
        return []
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))
    except OSError:
        return [folder]  # Reading it will say why it cannot be read.
    scans, others = [], []
    for entry in entries:
        if entry.is_dir():
            below = _scans_below(entry, above | {folder.resolve()})
            # A lone series deep in a patient's folder goes by that folder's name.
            scans += [entry] if len(below) == 1 and below[0].is_dir() else below
        elif not entry.name.lower().endswith(SCAN_SUFFIXES):
            others.append(entry)
        elif not entry.name.lower().endswith(".seg.nrrd"):
            scans.append(entry)
    if others:
        from lrsd.io.dicom.reading import holds_ct

        if holds_ct(others):
            scans.insert(0, folder)
    return scans
