"""NIfTI, as one file or as a `.hdr` and `.img` pair, and FreeSurfer's MGH, through nibabel's headers.

ITK's reader refuses rounded direction cosines, turns NaN into water, drops a tilt, and holds a rescaled scan
five times over.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lrsd.errors import InputError, VoxelSizeError
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.gzipped import gunzipped
from lrsd.io.hounsfield import Rescale
from lrsd.io.limits import check_shape
from lrsd.io.stacking import grid_of, is_sheared
from lrsd.io.suffixes import NIFTI, PAIR_HEADER, partner, suffix_among

if TYPE_CHECKING:
    from nibabel import Nifti1Header

_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_SCANNER_SPACE = 1
_LONGEST_HEADER = 540
_MOST_SURPLUS = 1 << 16
_LONGEST_MGH_FOOTER = 1 << 24
_LONGEST_LABEL_TABLE = 1 << 20
_LABEL = re.compile(rb'<Label Key="(\d+)"[^>]*>(?:<!\[CDATA\[)?([^<\]]*)')
_NO_ORIENTATION = "so left cannot be told from right. Convert the scan from DICOM to NIfTI again."


def read_nifti(path: Path, *, needs_voxel_size: bool = True) -> tuple[Volume, Rescale]:
    """The stored values, and how to rescale them. `path` may be either file of a pair."""
    is_pair, other = not suffix_among(path, NIFTI), partner(path) or path
    header_file, voxel_file = (path, other) if suffix_among(path, PAIR_HEADER) else (other, path)
    with _header_errors():
        header = _nifti_header(header_file)
        if is_pair and other == path:
            raise InputError("The .hdr file lacks the .img file with its voxels. Put both in one folder.")
        check_shape(header.get_data_shape()[::-1])
        affine = _affine(header)
        if needs_voxel_size:
            _check_sizes_agree(header, affine)
        grid = _grid(header.get_data_shape(), affine * _MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0))
        offset = max(header.get_data_offset(), 0 if is_pair else header.single_vox_offset)
        slope, intercept = header.get_slope_inter()
        volume = _voxels(voxel_file, offset, grid, header.get_data_dtype(), _MOST_SURPLUS)
    return volume, (slope or 1.0, intercept or 0.0)


def label_table(path: Path) -> dict[int, str]:
    """The names of a label map's values, which TotalSegmentator and Caret put in an extension of the header."""
    with _header_errors(), path.open("rb") as file:
        before_voxels = gunzipped(file).read(min(_nifti_header(path).get_data_offset(), _LONGEST_LABEL_TABLE))
    return {int(value): name.decode(errors="replace") for value, name in _LABEL.findall(before_voxels)}


def read_mgh(path: Path) -> Volume:
    from nibabel.freesurfer.mghformat import MGHHeader, header_dtype

    with _header_errors():
        block = _start_of(path)[: header_dtype.itemsize]
        # nibabel fills in an orientation where the file has none, so the flag is read before it.
        (fields,) = np.frombuffer(block, header_dtype)
        if fields["version"] != 1:
            raise ValueError("no MGH header")
        if fields["goodRASFlag"] <= 0:
            raise InputError(f"The MGH header gives no orientation, {_NO_ORIENTATION}")
        header = MGHHeader(block, check=False)
        check_shape(header.get_data_shape()[::-1])
        grid = _grid(header.get_data_shape(), header.get_affine().astype(float))
        return _voxels(path, header.get_data_offset(), grid, header.get_data_dtype(), _LONGEST_MGH_FOOTER)


@contextmanager
def _header_errors() -> Iterator[None]:
    from nibabel.spatialimages import HeaderDataError

    try:
        with np.errstate(all="ignore"):
            yield
    except (HeaderDataError, KeyError, OverflowError) as cause:
        raise ValueError("the header is damaged") from cause


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return gunzipped(file).read(_LONGEST_HEADER)


def _nifti_header(path: Path) -> "Nifti1Header":
    from nibabel import AnalyzeHeader, Nifti1Header, Nifti2Header

    start = _start_of(path)
    for kind in (Nifti2Header, Nifti1Header):
        if kind.may_contain_header(start):
            return kind(start[: kind.sizeof_hdr], check=False)
    if AnalyzeHeader.may_contain_header(start) and suffix_among(path, PAIR_HEADER):
        raise InputError(f"The scan is in the Analyze format, whose orientation is ambiguous, {_NO_ORIENTATION}")
    raise ValueError("no NIfTI header")


def _grid(sizes: tuple[int, ...], ras_affine: np.ndarray) -> Grid:
    affine = ras_affine[:3] * _RAS_TO_LPS[:, None]
    return grid_of(tuple(map(int, sizes[2::-1])), affine[:, :3].T[::-1], affine[:, 3])


def _voxels(path: Path, offset: int, grid: Grid, dtype: np.dtype, most_surplus: int) -> Volume:
    """Read slice by slice into place, so that the volume is held once."""
    array = np.empty(grid.shape, dtype)
    with path.open("rb") as file:
        stream = gunzipped(file)
        stream.seek(offset)
        for plane in array:
            if stream.readinto(plane.view(np.uint8).reshape(-1).data) != plane.nbytes:
                raise EOFError
        # gzip checks its sum only at the end, which damage moves further off.
        if len(stream.read(most_surplus + 1)) > most_surplus:
            raise ValueError("more voxels than the header says")
    return Volume(array if dtype.isnative else array.byteswap(inplace=True).view(dtype.newbyteorder()), grid)


def _affine(header: "Nifti1Header") -> np.ndarray:
    """Of the header's two transforms, the one that ITK and so Slicer take; but a tilt, which they drop, is kept."""
    sform = header.get_sform()
    if not header["qform_code"]:
        if not header["sform_code"]:
            lost = " and has lost its voxel size" if np.all(header["pixdim"][1:4] == 1) else ""
            raise InputError(f"The NIfTI header gives no orientation{lost}, {_NO_ORIENTATION}")
        return sform
    if header["sform_code"] == _SCANNER_SPACE or (header["sform_code"] and is_sheared(sform[:3, :3].T)):
        return sform
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
    qform = header.get_qform()
    return sform if header["sform_code"] and np.allclose(sform, qform, atol=0.01) else qform


def _check_sizes_agree(header: "Nifti1Header", affine: np.ndarray) -> None:
    """An identity transform beside a real spacing is what setting only the spacing of a bare array leaves."""
    spacing = header["pixdim"][1:4]
    is_unit = np.allclose(np.linalg.norm(affine[:3, :3], axis=0), 1, atol=1e-4)
    if is_unit and np.all(spacing > 0) and not np.allclose(spacing, 1, atol=0.01):
        raise VoxelSizeError(
            f"The NIfTI header gives two voxel sizes: {' x '.join(f'{size:.4g}' for size in spacing)} in its pixdim, "
            "and 1 x 1 x 1 in its sform. Export the image again with its geometry."
        )
