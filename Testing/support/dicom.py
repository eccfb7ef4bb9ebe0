"""Volumes as DICOM series of a made-up patient."""

import shutil
import subprocess
import tempfile
from copy import deepcopy
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate, generate_frames
from pydicom.tag import Tag
from pydicom.uid import CTImageStorage, EnhancedCTImageStorage, ExplicitVRLittleEndian, generate_uid

IDENTIFIERS = {
    "PatientName": "Zzyzx^Quux",
    "PatientID": "MRN7340021",
    "PatientBirthDate": "19470316",
    "StudyDate": "20190827",
    "AccessionNumber": "ACC5518807",
    "InstitutionName": "Saint Nowhere",
    "SeriesDescription": "Portal phase Zzyzx",
    "StudyInstanceUID": "2.25.8811220033",
    "FrameOfReferenceUID": "2.25.7744110055",
}


def identifiers_in(content):
    content = content.encode() if isinstance(content, str) else content
    return [word for word in ("Zzyzx", *IDENTIFIERS.values()) if word.encode() in content]


def slices_of(volume, **fields):
    """One data set a slice, stored as HU + 1024 with its intercept."""
    grid, series, slices = volume.grid, generate_uid(), []
    for k, plane in enumerate(volume.array):
        each = Dataset()
        each.file_meta = FileMetaDataset()
        each.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        each.set_pixel_data((plane.astype(np.int32) + 1024).astype(np.int16), "MONOCHROME2", 16)
        each.update(IDENTIFIERS)
        each.SOPClassUID, each.Modality, each.ImageType = CTImageStorage, "CT", ["ORIGINAL", "PRIMARY", "AXIAL"]
        each.SeriesInstanceUID, each.SeriesNumber, each.InstanceNumber = series, 2, k + 1
        each.ImagePositionPatient = _decimals(grid.points([k, 0, 0]))
        each.ImageOrientationPatient = _decimals(np.reshape(grid.direction, (3, 3)).T[:2].ravel())
        each.PixelSpacing, each.SliceThickness = _decimals(grid.spacing[1::-1]), _decimals(grid.spacing)[2]
        each.RescaleSlope, each.RescaleIntercept = 1, -1024
        each.update(fields)
        slices.append(each)
    return slices


def _decimals(values):
    return [round(float(value), 6) for value in values]


def respell(folder, **fields):
    """Write bytes that pydicom would refuse into each file. A function is given the value's present bytes."""
    for path in folder.iterdir():
        each = pydicom.dcmread(path)
        for keyword, value in fields.items():
            tag = Tag(keyword)
            raw = value(each.get_item(tag).value) if callable(value) else value
            raw += b" " * (len(raw) % 2)
            each[tag] = RawDataElement(tag, dictionary_VR(tag), len(raw), raw, 0, False, True)
        # Under the character set that it was read with, pydicom writes the bytes as they are.
        each.set_original_encoding(*each.original_encoding, each._character_set)
        each.save_as(path)
    return folder


DECIMAL_COMMAS = dict.fromkeys(
    ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness", "RescaleIntercept"),
    lambda raw: raw.replace(b".", b","),
)


def dciodvfy_errors(path):
    """What dicom3tools' validator holds against a file."""
    if not shutil.which("dciodvfy"):
        pytest.skip("dicom3tools is not installed")
    said = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace", check=False).stderr
    return [line for line in said.splitlines() if "Error" in line]


def save(slices, folder, name="{:03}.dcm"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, each in enumerate(slices):
        pydicom.dcmwrite(folder / name.format(number), each, enforce_file_format=True)
    return folder


def write_series(volume, folder, **fields):
    return save(slices_of(volume, **fields), folder)


def compressed(each, compressor):
    """The slice in GDCM's lossless "JPEG" or "JPEG2000"."""
    with tempfile.TemporaryDirectory() as folder:
        writer = sitk.ImageFileWriter()
        writer.SetFileName(str(Path(folder, "slice.dcm")))
        writer.SetImageIO("GDCMImageIO")
        writer.SetUseCompression(True)
        writer.SetCompressor(compressor)
        writer.Execute(sitk.GetImageFromArray(each.pixel_array))
        packed = pydicom.dcmread(writer.GetFileName())
    each = deepcopy(each)
    each.file_meta.TransferSyntaxUID = packed.file_meta.TransferSyntaxUID
    each.add_new("PixelData", "OB", encapsulate(list(generate_frames(packed.PixelData, number_of_frames=1))))
    return each


def enhanced(slices):
    """The slices as the frames of one Enhanced CT file."""

    def item(**fields):
        dataset = Dataset()
        dataset.update(fields)
        return [dataset]

    whole = deepcopy(slices[0])
    whole.SOPClassUID, whole.NumberOfFrames = EnhancedCTImageStorage, len(slices)
    if whole.file_meta.TransferSyntaxUID.is_compressed:
        whole.PixelData = encapsulate([next(generate_frames(each.PixelData, number_of_frames=1)) for each in slices])
    else:
        whole.PixelData = b"".join(each.PixelData for each in slices)
    whole.SharedFunctionalGroupsSequence = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=whole.ImageOrientationPatient),
        PixelMeasuresSequence=item(PixelSpacing=whole.PixelSpacing, SliceThickness=whole.SliceThickness),
    )
    whole.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=each.ImagePositionPatient),
            PixelValueTransformationSequence=item(
                RescaleSlope=each.RescaleSlope, RescaleIntercept=each.RescaleIntercept
            ),
        )[0]
        for each in slices
    ]
    for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "RescaleIntercept"):
        del whole[keyword]
    return whole
