"""The stored values of DICOM slices. pydicom reads plain ones, and SimpleITK's GDCM decodes compressed ones."""

import errno
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import pixel_array
from pydicom.uid import CTImageStorage

from lrsd.errors import InputError
from lrsd.io.dicom.files import File, read_dataset
from lrsd.io.itk_files import itk_name

_LAYOUT = ("SamplesPerPixel", "Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation")
_TAGS = (*_LAYOUT, "PhotometricInterpretation", "NumberOfFrames", "PixelData")


def frame_reader() -> Callable[[File, int], np.ndarray | None]:
    """A function that gives a frame of a file, or None if it is damaged. It keeps the last file that it loaded."""

    @lru_cache(maxsize=1)
    def load(file: File) -> tuple[Dataset, list[bytes] | None] | None:
        with _unless_damaged():
            dataset = read_dataset(file, _TAGS, pixels=True) or Dataset()
            if not dataset.file_meta.TransferSyntaxUID.is_compressed:
                return dataset, None
            count = int(dataset.get("NumberOfFrames") or 1)
            return dataset, list(generate_frames(dataset.PixelData, number_of_frames=count))
        return None

    def read(file: File, frame: int) -> np.ndarray | None:
        if loaded := load(file):
            dataset, packed = loaded
            with _unless_damaged():
                stored = pixel_array(dataset, index=frame) if packed is None else _decoded(dataset, packed[frame])
                return stored.reshape(dataset.Rows, dataset.Columns)
        return None

    return read


@contextmanager
def _unless_damaged() -> Iterator[None]:
    """A damaged file can make a decoder raise anything. Want of memory or of disk is no fault of the file."""
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryError):
            raise
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise InputError("The temporary folder is full, so slices cannot be decoded. Free some space.") from None


def _decoded(source: Dataset, frame: bytes) -> np.ndarray:
    """GDCM reads only files. It gets one with the frame alone: no identifier, and no rescaling to apply."""
    bare = Dataset()
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = source.file_meta.TransferSyntaxUID
    bare.SOPClassUID, bare.SOPInstanceUID = CTImageStorage, "1.2"
    bare.PhotometricInterpretation, bare.PixelSpacing = "MONOCHROME2", [1, 1]
    bare.RescaleSlope, bare.RescaleIntercept = 1, 0
    for keyword in _LAYOUT:
        bare.add(source[keyword])
    bare.add_new("PixelData", "OB", encapsulate([frame]))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frame.dcm")
        bare.save_as(path, enforce_file_format=True)
        with itk_name(path) as name:
            return sitk.GetArrayFromImage(sitk.ReadImage(name, imageIO="GDCMImageIO"))[0]
