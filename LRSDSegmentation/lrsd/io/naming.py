"""What outputs call a scan."""

from collections.abc import Sequence
from pathlib import Path

from lrsd.io.suffixes import SCAN_SUFFIXES, is_volume_file


def case_label(path: Path | str) -> str:
    """A file's name without its suffix. One file of a DICOM series goes by its folder, as its own name may be a UID."""
    path = Path(path).absolute()
    for suffix in SCAN_SUFFIXES:
        if path.name.lower().endswith(suffix):
            return path.name[: -len(suffix)]
    return (path.parent if path.is_file() else path).resolve().name


def default_label(path: Path | str) -> str:
    """What outputs call a scan: its `case_label`, unless that would carry a DICOM identifier into them."""
    try:
        return without_identifiers(Path(path), [case_label(path)])[0]
    except (OSError, RuntimeError, ValueError):
        return "the scan"


def without_identifiers(scan: Path, names: Sequence[str]) -> list[str]:
    """The names of a scan and of folders above it, with a neutral code for those taken from its DICOM header."""
    if is_volume_file(scan):
        return list(names)
    from lrsd.io.dicom.names import neutral_names

    return neutral_names(scan, names)
