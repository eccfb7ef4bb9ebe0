"""Scans and label maps from the files that users bring."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from lrsd.errors import InputError
from lrsd.geometry.volume import Volume
from lrsd.io.hounsfield import Rescale
from lrsd.io.itk_files import READERS, read_image, volume_of, write_image
from lrsd.io.naming import shown_name
from lrsd.io.nifti import read_mgh, read_nifti
from lrsd.io.scan import Scan, checked_scan
from lrsd.io.stacking import unsheared
from lrsd.io.suffixes import MGH, check_format, is_volume_file, suffix_among
from lrsd.io.voxel_size import VoxelSize


def read_scan(path: Path | str, *, series: int | None = None, voxel_size: VoxelSize | None = None) -> Scan:
    """A checked CT from a volume file, or from a DICOM folder, zip, DICOMDIR or slice.

    `series` chooses among several DICOM series, by its number in the list that the refusal gives. `voxel_size`
    confirms the header's, or takes its place.
    """
    path = Path(path)
    with refusing_damage(path):
        check_format(path)
        if is_volume_file(path):
            volume, rescale = _read_volume(path, needs_voxel_size=voxel_size is None)
            return checked_scan(volume, rescale=rescale, voxel_size=voxel_size)
        from lrsd.io.dicom.reading import read_dicom

        return read_dicom(path, series, voxel_size)


def read_labels(path: Path | str, *, needs_voxel_size: bool = True) -> Volume:
    """A label map of whole numbers, on its own grid."""
    path = Path(path)
    with refusing_damage(path):
        check_format(path)
        if not is_volume_file(path):
            raise InputError(f"{path.name} is no label map. Give labels as NIfTI, NRRD or MetaImage.")
        volume, (slope, intercept) = _read_volume(path, needs_voxel_size=needs_voxel_size)
        array = volume.array if (slope, intercept) == (1, 0) else volume.array * np.float32(slope) + intercept
        return whole_labels(volume.with_array(array), path.name)


def whole_labels(volume: Volume, name: str) -> Volume:
    """The volume as unsigned integers on an upright grid, or a refusal that calls it `name`."""
    array = volume.array
    if array.dtype.kind not in "biuf" or not (array.min() > -0.01 and array.max() < 2**16):
        raise InputError(f"{name} is no label map: its values are not from 0 to 65535. Is it the image?")
    if array.dtype.kind == "f":
        if any(np.abs(plane - np.rint(plane)).max() > 0.01 for plane in array):
            raise InputError(f"{name} is no label map: it holds fractions. Resample labels by nearest neighbour.")
        array = np.rint(array)
    array = array.astype(np.min_scalar_type(int(array.max())), copy=False)
    return unsheared(volume.with_array(array), fill=0, order=0)[0]


def write_volume(volume: Volume, path: Path | str, metadata: Mapping[str, str] | None = None) -> None:
    """Write NIfTI, NRRD or .mha, by the suffix. NRRD keeps `metadata` in its header."""
    write_image(volume.to_sitk(), Path(path), metadata)


def _read_volume(path: Path, *, needs_voxel_size: bool = True) -> tuple[Volume, Rescale]:
    if path.suffix.lower() in READERS:
        return volume_of(read_image(path, needs_voxel_size=needs_voxel_size)), (1.0, 0.0)
    if suffix_among(path, MGH):
        return read_mgh(path), (1.0, 0.0)
    return read_nifti(path, needs_voxel_size=needs_voxel_size)


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Turn the libraries' failures into refusals. Their own words stay out, as they may quote a header."""
    try:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}. Check the path.")
        if path.is_file() and path.stat().st_size == 0:
            raise InputError(f"{shown_name(path)} is empty. Copy or export it again.")
        yield
    except PermissionError:
        raise InputError(
            f"There is no permission to read {shown_name(path)}. Copy it to a folder of your own."
        ) from None
    except MemoryError:
        raise InputError(
            f"There is not enough memory to read {shown_name(path)}. Close other programs, or crop it."
        ) from None
    except (OSError, EOFError, RuntimeError, ValueError, KeyError, zlib.error, BadZipFile):
        raise InputError(
            f"{shown_name(path)} cannot be read: the file is truncated or damaged, lacks its data file, or is "
            "not what its suffix says. Copy or export it again."
        ) from None
