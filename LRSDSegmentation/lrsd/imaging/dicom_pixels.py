"""The stored values of DICOM slices. pydicom reads plain ones, and SimpleITK's GDCM decodes compressed ones."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import pixel_array
from pydicom.uid import CTImageStorage

from lrsd.imaging.dicom_files import Opener, read_dataset
from lrsd.imaging.itk_files import itk_name

_LAYOUT = ("SamplesPerPixel", "Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation")
_TAGS = (*_LAYOUT, "PhotometricInterpretation", "NumberOfFrames", "PixelData")


def frames_of(file: Opener) -> Callable[[int], np.ndarray]:
    """Load a file, and return the function that decodes a frame of it."""
    dataset = read_dataset(file, _TAGS, pixels=True)
    if dataset is None:
        raise ValueError("no DICOM file")
    if not dataset.file_meta.TransferSyntaxUID.is_compressed:
        return lambda frame: pixel_array(dataset, index=frame)
    frames = list(generate_frames(dataset.PixelData, number_of_frames=int(dataset.get("NumberOfFrames") or 1)))
    return lambda frame: _decoded(dataset, frames[frame])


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
