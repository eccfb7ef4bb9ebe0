"""A CT header that a DICOM export can copy from. Archives hold values that the standard forbids."""

import math
from typing import Any

from pydicom import config
from pydicom.datadict import dictionary_has_tag, dictionary_VM, dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.dataset import Dataset
from pydicom.tag import BaseTag
from pydicom.valuerep import DA, DT, TM, format_number_as_ds, validate_value

from lrsd.errors import InputError
from lrsd.io.dicom.files import read_dataset
from lrsd.io.dicom.slices import Slice, decimal

_REQUIRED_BUT_MAY_BE_EMPTY = (
    "AccessionNumber",
    "PatientBirthDate",
    "PatientID",
    "PatientName",
    "PatientSex",
    "ReferringPhysicianName",
    "StudyDate",
    "StudyID",
    "StudyTime",
)
_IDENTITY = ("AccessionNumber", "PatientID", "PatientName", "StudyID")
"""An archive files an export by these and by the UIDs, so they stay as they are even if they are malformed."""
_ALLOWED = {
    "LossyImageCompression": ("00", "01"),
    "PatientIdentityRemoved": ("YES", "NO"),
    "PatientSex": ("M", "F", "O"),
    "PatientSexNeutered": ("ALTERED", "UNALTERED"),
    "PregnancyStatus": (1, 2, 3, 4),
    "QualityControlSubject": ("YES", "NO"),
    "SmokingStatus": ("YES", "NO", "UNKNOWN"),
}
_DATES_AND_TIMES = {"DA": DA, "DT": DT, "TM": TM}
_SEPARATORS = {"DA": str.maketrans("", "", ".-/"), "TM": str.maketrans(",", ".", ":")}


def conforming_header(ct_slice: Slice) -> Dataset:
    """The header of the slice's file, with its text in UTF-8 and without private or malformed values."""
    source = read_dataset(ct_slice.file)
    if source is None:
        raise InputError("The DICOM series changed while it was read. Try again.")
    header = _conforming(source)
    header.file_meta = source.file_meta
    # A name in a character set that is not declared cannot be translated, so its bytes are kept.
    name = str(header.get("PatientName") or "")
    if source.get("SpecificCharacterSet") or (name.isascii() and name.isprintable()):
        header.SpecificCharacterSet = "ISO_IR 192"
    header.Modality = "CT"
    for keyword in _REQUIRED_BUT_MAY_BE_EMPTY:
        header.setdefault(keyword)
    return header


def _conforming(source: Dataset) -> Dataset:
    kept = Dataset()
    for tag in filter(dictionary_has_tag, list(source.keys())):
        try:
            element = _conforming_element(source[tag], tag)
        except Exception:  # A malformed value can make pydicom raise anything.
            continue
        if element.keyword != "SpecificCharacterSet":
            kept.add(element)
    return kept


def _conforming_element(element: DataElement, tag: BaseTag) -> DataElement:
    """The element as the standard spells it, or a `ValueError` if its meaning is unclear."""
    vr = dictionary_VR(tag) if " or " not in dictionary_VR(tag) else element.VR
    if vr == "SQ":
        return DataElement(tag, vr, [_conforming(item) for item in element.value])
    values = [] if element.is_empty else list(element.value) if element.VM > 1 else [element.value]
    if vr == "PN":
        values = [str(name) for name in values]  # A name object keeps the bytes of its old character set.
    if vr != "UI" and element.keyword not in _IDENTITY:
        values = [_conforming_value(vr, value) for value in values]
        is_allowed = element.keyword not in _ALLOWED or (values and values[0] in _ALLOWED[element.keyword])
        if not is_allowed or (len(values) > 1 and dictionary_VM(tag) == "1"):
            raise ValueError("not a value of this attribute")
    return DataElement(tag, vr, values or None, validation_mode=config.IGNORE)


def _conforming_value(vr: str, value: Any) -> Any:  # noqa: ANN401
    if vr == "DS":
        if not math.isfinite(number := decimal(value)):
            raise ValueError("not a number")
        return format_number_as_ds(number)
    if vr in _DATES_AND_TIMES:
        value = str(value).translate(_SEPARATORS.get(vr, {}))
        _DATES_AND_TIMES[vr](value)
    elif vr in ("CS", "IS"):
        value = str(value).strip().upper()
    validate_value(vr, value, config.RAISE)
    return value
