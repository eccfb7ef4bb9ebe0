"""A CT series in DICOM as a scan. Geometry comes from the slices' positions, and no other header field is kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lrsd.errors import InputError
from lrsd.io.dicom.choice import choose
from lrsd.io.dicom.files import files_at, files_of, is_dicom, is_slice_file, quietly
from lrsd.io.dicom.pixels import frame_reader
from lrsd.io.dicom.series import Stack
from lrsd.io.dicom.slices import slices_in
from lrsd.io.hounsfield import AIR, whole_units
from lrsd.io.limits import MIN_SLICES, check_shape
from lrsd.io.scan import Scan
from lrsd.io.stacking import stack
from lrsd.io.voxel_size import VoxelSize

_BONE_HU = 3000


@contextmanager
def open_series(path: Path, series: int | None = None) -> Iterator[Stack]:
    """The slices of the CT in a folder or zip, or of the one that a file belongs to."""
    with quietly(), files_of(path) as files:
        given_slice = files[0] if is_slice_file(path) else None
        if given_slice and not is_dicom(path):
            raise InputError(
                "The file is no CT slice in DICOM, nor named as a NIfTI, NRRD or MetaImage volume or a zip. Pictures "
                "such as PNG and JPEG lack Hounsfield units and geometry. Give the CT series' folder, or a volume "
                "file with its usual suffix."
            )
        yield choose(files, series, given_slice)


def read_dicom(path: Path, series: int | None = None, voxel_size: VoxelSize | None = None) -> Scan:
    with open_series(path, series) as slices:
        return _stacked(slices).checked(voxel_size)


def scan_of(slices: Stack) -> Scan:
    """The scan that a result of these slices was made from, had their voxel size to be confirmed or not."""
    scan = _stacked(slices)
    return scan.checked(scan.volume.grid.spacing)


def _stacked(slices: Stack) -> Scan:
    planes, positions = _read_planes(slices)
    unread = len(slices) - len(planes)
    if len(planes) < max(MIN_SLICES, unread):
        raise InputError(
            f"{unread} of the {len(slices)} DICOM slices cannot be read: they are cut short, damaged, or compressed "
            "in an unknown way. Export the series again, uncompressed."
        )
    volume, notes, gaps = stack(planes, positions, slices[0].in_plane)
    if unread:
        notes = (f"{unread} slice(s) could not be read.", *notes)
    return Scan(volume, notes, gaps)


def _read_planes(slices: Stack) -> tuple[np.ndarray, np.ndarray]:
    """The slices that can be read, in HU, and their positions."""
    shape = (len(slices), *slices[0].shape)
    check_shape(shape)
    planes, read = np.empty(shape, np.int16), frame_reader()
    positions: list[np.ndarray] = []
    is_rescaled = any(each.rescale[1] for each in slices)
    for each in slices:
        # Among rescaled slices, one that has lost its intercept would be wrong by 1024 HU.
        if (is_rescaled and not each.has_intercept) or (stored := read(each.file, each.frame)) is None:
            continue
        slope, intercept = each.rescale
        plane = planes[len(positions)]
        plane[:] = whole_units(stored, each.rescale)
        # Low padding is air already, and a padding value among the tissues' would punch holes in them.
        if each.padding is not None and each.padding * slope + intercept > _BONE_HU:
            plane[stored == each.padding] = AIR
        positions.append(each.position)
    return planes[: len(positions)], np.array(positions)


def is_ct_slice(path: Path) -> bool:
    with quietly():
        return any(map(slices_in, files_at([path])))
