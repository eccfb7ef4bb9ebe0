"""Which kind of scan a file is, by its name."""

from pathlib import Path

from lrsd.io.itk_files import READERS

NIFTI = (".nii.gz", ".nii")
_VOLUME_SUFFIXES = (*NIFTI, ".seg.nrrd", *READERS)
SCAN_SUFFIXES = (*_VOLUME_SUFFIXES, ".zip")


def is_volume_file(path: Path) -> bool:
    return path.name.lower().endswith(_VOLUME_SUFFIXES) and path.is_file()
