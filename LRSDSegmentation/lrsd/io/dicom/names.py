"""Archives name folders after the patient or a UID. Such a name must not become a label."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lrsd.io.dicom.files import files_of, quietly, read_dataset

_FIELDS = ("StudyInstanceUID", "PatientName", "PatientID", "AccessionNumber")
_UID = re.compile(r"[012]\.\d+\.[\d.]{8,}")
_SHORTEST_WORD, _SHORTEST_PART = 3, 4
"""Anything shorter turns up in harmless names by chance."""


def neutral_names(scan: Path, names: Sequence[str]) -> list[str]:
    """`names`, with a code for each that is a UID or identifies the patient of the DICOM at `scan`."""
    study, patient, *numbers = _identifiers(scan)

    def identifies(name: str) -> bool:
        words = _words(name)
        if _UID.search(name) or any(word in words for word in _words(patient) if len(word) >= _SHORTEST_WORD):
            return True
        whole, known = "".join(words), ["".join(_words(each)) for each in (patient, *numbers)]
        return any(each in (whole, *words) or (len(each) >= _SHORTEST_PART and each in whole) for each in known if each)

    # With the study's UID in it, the code cannot be undone by trying every patient number.
    return [
        f"case-{hashlib.sha256(os.fsencode(f'{study}/{name}')).hexdigest()[:10]}" if identifies(name) else name
        for name in names
    ]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _identifiers(scan: Path) -> list[str]:
    """From the first file that belongs to a study. Damage of any kind is for the reader to report."""
    with suppress(Exception), quietly(), files_of(scan) as files:
        for file in files:
            with suppress(Exception):
                header = read_dataset(file, ("SpecificCharacterSet", *_FIELDS))
                if header is not None and any(values := [str(header.get(field) or "") for field in _FIELDS]):
                    return values
    return [""] * len(_FIELDS)
