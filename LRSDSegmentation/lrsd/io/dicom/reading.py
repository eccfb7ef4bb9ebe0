"""A CT series in DICOM as a scan. Geometry comes from the slices' positions, and no other header field is kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lrsd.errors import InputError
from lrsd.io.dicom.files import files_of, openers, quietly
from lrsd.io.dicom.pixels import frame_reader
from lrsd.io.dicom.series import Stack, choose, stacks_in
from lrsd.io.dicom.slices import slices_in
from lrsd.io.hounsfield import AIR, whole_units
from lrsd.io.limits import MIN_SLICES, check_shape
from lrsd.io.scan import Scan, checked_scan
from lrsd.io.stacking import stack

_BONE_HU = 3000


@contextmanager
def open_series(path: Path, series: int | None = None) -> Iterator[Stack]:
    """The slices of the CT in a folder or zip, or of the one that a file belongs to."""
    with quietly(), files_of(path) as files:
        is_slice = path.is_file() and path.suffix.lower() != ".zip"
        if is_slice and not slices_in(files[0]):
            raise InputError(
                "The file is no CT slice in DICOM, nor a NIfTI, NRRD or MetaImage volume. Pictures such as PNG and "
                "JPEG lack Hounsfield units and geometry. Give the CT series' folder or zip, or a volume file."
            )
        yield choose(stacks_in(files), series, files[0] if is_slice else None)


def read_dicom(path: Path, series: int | None = None) -> Scan:
    with open_series(path, series) as slices:
        return scan_of(slices)


def scan_of(slices: Stack) -> Scan:
    planes, positions = _read_planes(slices)
    unread = len(slices) - len(planes)
    if len(planes) < max(MIN_SLICES, unread):
        raise InputError(
            f"{unread} of the {len(slices)} DICOM slices cannot be read: they are cut short, damaged, or compressed "
            "in an unknown way. Export the series again, uncompressed."
        )
    volume, notes, gaps = stack(planes, positions, slices[0].in_plane)
    del planes
    if unread:
        notes = (f"{unread} slice(s) could not be read.", *notes)
    return checked_scan(volume, notes=notes, gaps=gaps)


def _read_planes(slices: Stack) -> tuple[np.ndarray, np.ndarray]:
    """The slices that can be read, in HU, and their positions."""
    shape = (len(slices), *slices[0].shape)
    check_shape(shape)
    planes, read = np.empty(shape, np.int16), frame_reader()
    positions: list[np.ndarray] = []
    for each in slices:
        if (stored := read(each.file, each.frame)) is None:
            continue
        plane = planes[len(positions)]
        plane[:] = whole_units(stored, each.rescale)
        # Low padding is air already, and a padding value among the tissues' would punch holes in them.
        if each.padding is not None and each.padding * each.rescale[0] + each.rescale[1] > _BONE_HU:
            plane[stored == each.padding] = AIR
        positions.append(each.position)
    return planes[: len(positions)], np.array(positions)


def holds_ct(files: list[Path], at_least: int = MIN_SLICES) -> bool:
    """Whether there are enough CT slices among `files`; by default, enough for a volume."""
    count = 0
    with quietly():
        for file in files:
            count += sum(len(slices_in(opener)) for opener in openers([file]))
            if count >= at_least:
                return True
    return False
