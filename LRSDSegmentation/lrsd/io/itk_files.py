"""Reading and writing through SimpleITK, at any path."""

import re
import shutil
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from pathlib import Path

import SimpleITK as sitk

from lrsd.errors import InputError, VoxelSizeError
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.limits import check_shape
from lrsd.runtime.files import replacing

READERS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}

_BEFORE_COMPRESSED_VOXELS = re.compile(
    rb"(?:NRRD(?:[^\r\n]+\r?\n)+\r?\n)?(?=\x1f\x8b\x08)"
    rb"|(?:[ -~]+\r?\n)*?CompressedData = True\r?\n(?:[^\r\n]+\r?\n)*?ElementDataFile = LOCAL\r?\n"
)
_SPACING_FIELDS = {
    "NrrdImageIO": ("space directions", rb"(?i)^space ?directions: "),
    "MetaImageIO": ("ElementSpacing", rb"^\s*Element(Spacing|Size)\s*[=:]"),
}
_DECIMAL_COMMA = re.compile(
    rb"(?m)^\s*(Element(Spacing|Size)|Offset|Origin|Position|TransformMatrix|Orientation|Rotation)\s*[=:].*\d,\d"
)
_OTHER_UNIT = re.compile(rb'(?im)^space ?units:.*"(m|cm|um|microns?)"')
_HEADER_BYTES = 1 << 18
_NIFTI_HEADER_BYTES = 352
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS
_ASCII_ONLY = sys.platform == "win32"
"""On Windows, ITK's formats open files through the ANSI code page."""
_WORKING_FOLDER = threading.RLock()


def _itk_can_open(path: Path | str) -> bool:
    return str(path).isascii() or (not _ASCII_ONLY and str(path).isprintable())


@contextmanager
def itk_name(path: Path) -> Iterator[str]:
    """A name under which ITK reaches `path`, whose own name must be ASCII but whose folder may be any."""
    if _itk_can_open(path):
        yield str(path)
    else:
        with _WORKING_FOLDER, chdir(path.parent):
            yield path.name


@contextmanager
def _readable(path: Path) -> Iterator[str]:
    if _itk_can_open(path.name):
        with itk_name(path) as name:
            yield name
    else:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(shutil.copyfile(path, Path(folder, "image" + path.suffix.lower())))
            with itk_name(copy) as name:
                yield name


def read_image(path: Path, *, needs_voxel_size: bool = True) -> sitk.Image:
    """A NRRD or MetaImage file, refused by its header if it is too large."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO(READERS[path.suffix.lower()])
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    _check_lengths(header)
    with _readable(path) as name:
        reader.SetFileName(name)
        reader.ReadImageInformation()
        check_shape(reader.GetSize()[::-1])
        check_shape((*reader.GetSize()[:2], reader.GetSize()[2] * reader.GetNumberOfComponents()))
        _check_spacing_is_given(header, reader, needs_voxel_size)
        image = reader.Execute()
    _check_sum(path, sitk.GetArrayViewFromImage(image).nbytes)
    return image


def _check_lengths(header: bytes) -> None:
    """ITK would read 2,5 as 2, and centimetres as millimetres."""
    if _DECIMAL_COMMA.search(header):
        raise InputError("The header's geometry is written with decimal commas. Change them to points.")
    if _OTHER_UNIT.search(header):
        raise InputError("The header's lengths are in another unit than millimetres. Export it in millimetres.")


def _check_spacing_is_given(header: bytes, reader: sitk.ImageFileReader, needs_voxel_size: bool) -> None:
    """ITK would take 1 mm, and every volume would be wrong."""
    field, pattern = _SPACING_FIELDS[reader.GetImageIO()]
    if re.search(pattern, header, re.MULTILINE):
        return
    if set(reader.GetSpacing()) != {1}:
        raise InputError(f'The header lacks "{field}", so the orientation is unknown. Export it with its geometry.')
    if needs_voxel_size:
        raise VoxelSizeError(
            f'The header lacks "{field}", so the voxel size is unknown. Export the image again with its geometry.'
        )


def _check_sum(path: Path, size: int) -> None:
    """Fail on damage to a file's compressed voxels, of which ITK would return whatever came out."""
    with path.open("rb") as file:
        header = _BEFORE_COMPRESSED_VOXELS.match(file.read(_HEADER_BYTES))
        if header is None:
            return
        file.seek(header.end())
        inflater = zlib.decompressobj(_ZLIB_OR_GZIP)
        while not inflater.eof and size >= 0 and (piece := file.read(1 << 16)):
            size -= len(inflater.decompress(piece))
    if not inflater.eof:
        raise EOFError


def volume_of(image: sitk.Image) -> Volume:
    """The one volume in an image, which may be 4-D with a single frame."""
    check_shape(image.GetSize()[::-1])
    if image.GetNumberOfComponentsPerPixel() > 1:
        raise InputError(
            f"The image holds {image.GetNumberOfComponentsPerPixel()} values a voxel: it is in colour (RGB), or 4-D "
            "with several frames. Give one 3-D volume of the original CT."
        )
    if image.GetDimension() > 3:
        image = image[(slice(None),) * 3 + (0,) * (image.GetDimension() - 3)]
    grid = Grid.of(image)
    return Volume(sitk.GetArrayFromImage(image).reshape(grid.shape), grid)


def write_image(image: sitk.Image, path: Path, metadata: Mapping[str, str] | None = None) -> None:
    """Write a compressed file of one piece, whole or not at all. Failure is an `OSError`."""
    for key, value in (metadata or {}).items():
        image.SetMetaData(key, value)
    with replacing(path, ".nii.gz" if path.suffix.lower() == ".gz" else path.suffix.lower()) as draft:
        try:
            with itk_name(draft) as name:
                sitk.WriteImage(image, name, useCompression=True, compressionLevel=1)
            # ITK overlooks a disk that fills up as the file is closed.
            size = sitk.GetArrayViewFromImage(image).nbytes
            _check_sum(draft, size + _NIFTI_HEADER_BYTES)
            if draft.suffix == ".nii" and draft.stat().st_size < size + _NIFTI_HEADER_BYTES:
                raise EOFError
        except (RuntimeError, EOFError, zlib.error) as error:
            raise OSError(f"{path.name} could not be written") from error
