"""NIfTI, through nibabel.

ITK's reader refuses rounded direction cosines, turns NaN into water, drops a tilt, and holds a rescaled scan
five times over.
"""

import gzip
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lrsd.errors import InputError
from lrsd.geometry.volume import Volume
from lrsd.io.hounsfield import Rescale
from lrsd.io.limits import check_shape
from lrsd.io.stacking import grid_of, is_sheared

if TYPE_CHECKING:
    from nibabel import Nifti1Header

_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_SCANNER_SPACE = 1
_MOST_SURPLUS = 1 << 16


def read_nifti(path: Path) -> tuple[Volume, Rescale]:
    """The stored values, and how to rescale them."""
    from nibabel.spatialimages import HeaderDataError

    try:
        with np.errstate(all="ignore"):
            return _read(path)
    except (HeaderDataError, KeyError, OverflowError) as cause:
        raise ValueError("the header is damaged") from cause


def _read(path: Path) -> tuple[Volume, Rescale]:
    from nibabel import Nifti1Header, Nifti2Header

    with path.open("rb") as file:
        # Archives and browsers pack and unpack files without renaming them.
        stream: Any = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        start = stream.read(Nifti2Header.sizeof_hdr)
        kind = Nifti2Header if Nifti2Header.may_contain_header(start) else Nifti1Header
        if not kind.may_contain_header(start):
            raise ValueError("no NIfTI header")
        header = kind(start[: kind.sizeof_hdr], check=False)
        shape = header.get_data_shape()[::-1]
        check_shape(shape)
        affine = _affine(header)[:3] * _RAS_TO_LPS[:, None] * _MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
        grid = grid_of(shape[-3:], affine[:, :3].T[::-1], affine[:, 3])
        array = np.empty(grid.shape, header.get_data_dtype())
        stream.seek(max(header.get_data_offset(), header.single_vox_offset))
        for plane in array:
            if stream.readinto(plane.view(np.uint8).reshape(-1)) != plane.nbytes:
                raise EOFError
        # gzip checks its sum only at the end, which damage moves further off.
        if len(stream.read(_MOST_SURPLUS + 1)) > _MOST_SURPLUS:
            raise ValueError("more voxels than the header says")
    slope, intercept = header.get_slope_inter()
    return Volume(array, grid), (slope or 1.0, intercept or 0.0)


def _affine(header: "Nifti1Header") -> np.ndarray:
    """Of the header's two transforms, the one that ITK and so Slicer take; but a tilt, which they drop, is kept."""
    sform = header.get_sform()
    if not header["qform_code"]:
        if not header["sform_code"]:
            raise InputError(
                "The NIfTI header gives no orientation, so left cannot be told from right. "
                "Convert the scan from DICOM again."
            )
        return sform
    if header["sform_code"] == _SCANNER_SPACE or (header["sform_code"] and is_sheared(sform[:3, :3].T)):
        return sform
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
    qform = header.get_qform()
    return sform if header["sform_code"] and np.allclose(sform, qform, atol=0.01) else qform
