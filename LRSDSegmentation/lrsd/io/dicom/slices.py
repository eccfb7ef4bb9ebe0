"""What a DICOM header says of each CT slice in its file, classic or enhanced."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydicom.dataset import Dataset

from lrsd.io.dicom.files import File, read_dataset
from lrsd.io.hounsfield import Rescale

_GROUP_OF = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "TemporalPositionIndex": "FrameContentSequence",
    "FrameAcquisitionNumber": "FrameContentSequence",
    "StackID": "FrameContentSequence",
}
"""Where an enhanced file keeps what a classic one has at the top."""
_ACQUISITION = (
    "AcquisitionNumber",
    "TemporalPositionIdentifier",
    "TemporalPositionIndex",
    "FrameAcquisitionNumber",
    "StackID",
    "ConvolutionKernel",
    "ImageType",
)
_PATIENT = ("PatientID", "PatientName", "PatientBirthDate")
_TAGS = (
    *_GROUP_OF,
    *_ACQUISITION,
    *_PATIENT,
    "Columns",
    "InstanceNumber",
    "Modality",
    "NumberOfFrames",
    "PerFrameFunctionalGroupsSequence",
    "PixelPaddingValue",
    "PixelRepresentation",
    "Rows",
    "SamplesPerPixel",
    "SeriesDescription",
    "SeriesInstanceUID",
    "SeriesNumber",
    "SharedFunctionalGroupsSequence",
    "SOPInstanceUID",
    "StudyInstanceUID",
)


@dataclass(frozen=True, eq=False)
class Slice:
    file: File = field(repr=False)
    frame: int
    instance_uid: str = field(repr=False)
    series_uid: str = field(repr=False)
    study_uid: str = field(repr=False)
    patient: tuple[object, ...] = field(repr=False)
    description: object = field(repr=False)
    series_number: int
    instance_number: int
    acquisition: tuple[object, ...] = field(repr=False)
    """The fields by which scanners tell the passes of one series apart."""
    shape: tuple[int, int]
    position: np.ndarray
    in_plane: np.ndarray
    """The moves from one row to the next and from one column to the next."""
    rescale: Rescale
    has_intercept: bool
    padding: int | None
    identity: tuple[object, ...] = field(repr=False)
    """The same for a copy of the file. The UIDs alone would not do, as some anonymisers give all files one."""


def slices_in(file: File) -> list[Slice]:
    """None for a stray file, a scout, a report, a structure set, another modality or a damaged header."""
    try:
        header = read_dataset(file, _TAGS)
        if header is None or not is_cross_section(header):
            return []
        frames = header.get("PerFrameFunctionalGroupsSequence") or [Dataset()]
        return [_slice(file, header, number, groups) for number, groups in enumerate(frames)]
    except Exception:  # A damaged header can make pydicom raise anything.
        return []


def decimal(value: object) -> float:
    """A DICOM number. Software in some locales writes it with a decimal comma."""
    return float(str(value).replace(",", "."))


def _decimals(values: Iterable[object]) -> np.ndarray:
    return np.array([decimal(value) for value in values])


def _whole_number(header: Dataset, keyword: str) -> int:
    """Zero where it is missing or malformed: a slice can do without its numbers."""
    try:
        return int(decimal(header.get(keyword)))
    except (TypeError, ValueError, OverflowError):
        return 0


def _undecoded(header: Dataset, keyword: str) -> object:
    """Text that is only compared needs no character set, so a wrong one cannot cost the slice."""
    element = header.get_item(keyword)
    return (element.value if element is not None else None) or b""


def is_cross_section(header: Dataset) -> bool:
    is_grey = header.get("SamplesPerPixel", 1) == 1
    is_ct = str(header.get("Modality") or "CT").strip().upper() == "CT"
    return is_grey and is_ct and "LOCALIZER" not in str(header.get("ImageType")).upper()


def _slice(file: File, header: Dataset, frame: int, groups: Dataset) -> Slice:
    shared = (header.get("SharedFunctionalGroupsSequence") or [Dataset()])[0]

    def value(keyword: str) -> Any:  # noqa: ANN401
        for holder in (groups, shared):
            if len(holder) and keyword in _GROUP_OF and (items := holder.get(_GROUP_OF[keyword])):
                return items[0].get(keyword)
        return header.get(keyword)

    cosines = _decimals(value("ImageOrientationPatient")).reshape(2, 3)[::-1]
    spacing = _decimals(value("PixelSpacing")).reshape(2, 1)
    in_plane = cosines / np.linalg.norm(cosines, axis=1, keepdims=True) * spacing
    position = _decimals(value("ImagePositionPatient")).reshape(3)
    if not (np.isfinite(position).all() and np.linalg.norm(np.cross(*in_plane)) > 0):
        raise ValueError("the slice has no place")
    instance_uid, series_uid = str(header.get("SOPInstanceUID", "")), str(header.get("SeriesInstanceUID", ""))
    patient = tuple(_undecoded(header, keyword) for keyword in _PATIENT)
    number = _whole_number(header, "InstanceNumber")
    acquisition = tuple(str(value(keyword)) for keyword in _ACQUISITION)
    slope, intercept = value("RescaleSlope"), value("RescaleIntercept")
    return Slice(
        file=file,
        frame=frame,
        identity=(patient, series_uid, instance_uid, number, frame, acquisition, *position),
        instance_uid=instance_uid,
        series_uid=series_uid,
        study_uid=str(header.get("StudyInstanceUID", "")),
        patient=patient,
        description=_undecoded(header, "SeriesDescription"),
        series_number=_whole_number(header, "SeriesNumber"),
        instance_number=number,
        acquisition=acquisition,
        shape=(int(header.Rows), int(header.Columns)),
        position=position,
        in_plane=in_plane,
        rescale=(decimal(slope or 1), decimal(intercept or 0)),
        has_intercept=intercept not in (None, ""),
        padding=padding if isinstance(padding := header.get("PixelPaddingValue"), int) else None,
    )
