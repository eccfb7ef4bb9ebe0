"""The code that stands for a DICOM scan, whose folders and archives are often named after the patient."""

import hashlib
from contextlib import suppress
from pathlib import Path

from lrsd.io.dicom.files import files_of, quietly, read_dataset

_HASHED_BYTES = 4 << 20


def content_digest(scan: Path) -> str:
    """A hash of the scan's first image, pixels included, so that no list of names, IDs or UIDs can be tried against it.

    Damage of any kind is for the reader to report, so a scan without a readable image has a hash too.
    """
    with suppress(Exception), quietly(), files_of(scan) as files:
        for file in files:
            with suppress(Exception):
                # Viewers, logos and notes are the same on every patient's disc.
                if (header := read_dataset(file, ("BitsAllocated",))) and header.BitsAllocated > 8:
                    with file.open() as image:
                        return hashlib.sha256(image.read(_HASHED_BYTES)).hexdigest()
    with suppress(OSError), scan.open("rb") as archive:
        return hashlib.sha256(archive.read(_HASHED_BYTES)).hexdigest()
    return hashlib.sha256().hexdigest()
