"""Which kind of scan a file is, by its name."""

import re
from pathlib import Path

from lrsd.errors import InputError
from lrsd.io.itk_files import READERS

NIFTI = (".nii.gz", ".nii")
PAIR_HEADER, PAIR_VOXELS = (".hdr", ".hdr.gz"), (".img", ".img.gz")
MGH = (".mgz", ".mgh", ".mgh.gz")
_PACKED_VOLUMES = (".nrrd.gz", ".mha.gz", ".nii.bz2", ".nii.xz", ".nii.zst")
_OTHER_VOLUMES = (".mnc", ".mnc.gz", ".gipl", ".gipl.gz", ".vti")
_OTHER_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst", ".7z", ".rar", ".iso")
_VOLUME_SUFFIXES = (*NIFTI, *PAIR_HEADER, *MGH, ".seg.nrrd", *READERS, *_PACKED_VOLUMES, *_OTHER_VOLUMES)
SCAN_SUFFIXES = (*_VOLUME_SUFFIXES, ".zip", *_OTHER_ARCHIVES)
"""Those that are read, and those that are refused by name. `.img` is not among them: DICOM slices bear it too."""
_NUMBERED_NIFTI = re.compile(r"\.nii[ _-]?\(?\d+\)?\.gz$")
"""A browser saves a second download as `ct.nii (1).gz`."""


def suffix_among(path: Path, suffixes: tuple[str, ...]) -> str:
    """The first of `suffixes` that the name ends in, in small or capital letters; else an empty string."""
    if ".nii.gz" in suffixes and (numbered := _NUMBERED_NIFTI.search(path.name.lower())):
        return numbered[0]
    return next(filter(path.name.lower().endswith, suffixes), "")


def partner(path: Path) -> Path | None:
    """The `.img` beside a `.hdr`, or the `.hdr` beside an `.img`."""
    for own, others in ((PAIR_HEADER, PAIR_VOXELS), (PAIR_VOXELS, PAIR_HEADER)):
        if suffix := suffix_among(path, own):
            stem = path.name[: -len(suffix)]
            names = (stem + spelling for other in others for spelling in (other, other.upper()))
            return next(filter(Path.is_file, map(path.with_name, names)), None)
    return None


def is_volume_file(path: Path) -> bool:
    """Whether `path` is a whole volume in a format other than DICOM."""
    return path.is_file() and bool(suffix_among(path, _VOLUME_SUFFIXES) or partner(path))


def looks_like_scan(path: Path) -> bool:
    """Whether a file is a scan by itself, be it readable or not. A `.hdr` stands for its `.img`."""
    return suffix_among(path, SCAN_SUFFIXES) not in ("", ".seg.nrrd") or _lacks_header(path)


def check_format(path: Path) -> None:
    """Refuse a file whose format is known and not read. Its name stays out, as it may be the patient's."""
    if not path.is_file():
        return
    if suffix := suffix_among(path, _OTHER_ARCHIVES):
        raise InputError(f"The scan is in a {suffix} archive, and only zips are read. Unpack it, and give the folder.")
    if suffix := suffix_among(path, _PACKED_VOLUMES):
        raise InputError(f"A {suffix} file is not read while it is compressed. Unpack it, and give what it holds.")
    if suffix := suffix_among(path, _OTHER_VOLUMES):
        raise InputError(f"The {suffix} format is not read. Convert the scan to NIfTI or NRRD.")
    if _lacks_header(path):
        raise InputError("The .img file lacks the .hdr file that describes it. Put both in one folder, under one name.")


def _lacks_header(path: Path) -> bool:
    if not suffix_among(path, PAIR_VOXELS) or partner(path):
        return False
    from lrsd.io.dicom.files import is_dicom

    return not is_dicom(path)
