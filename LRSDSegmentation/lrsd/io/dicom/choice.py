"""Choosing one of the CT series in a folder, and saying why there is none."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from lrsd.errors import InputError
from lrsd.io.dicom.files import File, read_dataset
from lrsd.io.dicom.series import Stack, depths_of, stacks_in
from lrsd.io.dicom.slices import is_cross_section, slices_in
from lrsd.io.limits import MIN_SLICES
from lrsd.io.stacking import slice_normal
from lrsd.io.suffixes import SCAN_SUFFIXES, suffix_among

_OTHER_MODALITIES = {"MR": "MRI", "PT": "PET", "NM": "nuclear medicine", "US": "ultrasound"}
_FILES_TO_EXPLAIN = 200


def choose(files: list[File], series: int | None, given_slice: File | None = None) -> Stack:
    """Number `series` of the list, else the stack that `given_slice` is part of, else the only one."""
    if given_slice is not None and not slices_in(given_slice):
        raise InputError(f"The file is no CT slice that can be used. {_why_none([given_slice])}")
    stacks = stacks_in(files)
    if given_slice is not None:
        own = {each.identity for each in slices_in(given_slice)}
        stacks = [stack for stack in stacks if any(each.identity in own for each in stack)]
    if not stacks:
        raise InputError(f"No CT series was found. {_why_none(files)}")
    if series is None and len(stacks) == 1:
        return stacks[0]
    if series is not None and 1 <= series <= len(stacks):
        return stacks[series - 1]
    problem = "There are several CT series or acquisitions" if series is None else f"There is no series {series}"
    raise InputError(f"{problem}. Choose one with --series N, by its number in this list:{_listed(stacks)}")


def _listed(stacks: list[Stack]) -> str:
    """Patients and studies go by numbers that are made for this list."""
    patients = list(dict.fromkeys(stack[0].patient for stack in stacks))
    lines = []
    for number, stack in enumerate(stacks, 1):
        first = stack[0]
        studies = list(dict.fromkeys(other[0].study_uid for other in stacks if other[0].patient == first.patient))
        patient = f"patient {patients.index(first.patient) + 1} of {len(patients)}, " if len(patients) > 1 else ""
        study = f"study {studies.index(first.study_uid) + 1} of {len(studies)}, " if len(studies) > 1 else ""
        lines.append(f"\n  {number}: {patient}{study}{_described(stack)}")
    if len(patients) > 1:
        lines.append("\nThese are different patients. To be sure whose scan is taken, give its own folder or one file.")
    return "".join(lines)


def _described(stack: Stack) -> str:
    """Numbers alone: descriptions are free text, and may name the patient."""
    first, depths = stack[0], depths_of(stack)
    plane = ("sagittal", "coronal", "axial")[np.abs(slice_normal(first.in_plane)).argmax()]
    images = [each.instance_number for each in stack]
    return (
        f"{len(stack)} {plane} slices, {np.median(np.diff(depths)):.3g} mm apart, over {np.ptp(depths):.0f} mm "
        f"(the scanner's series {first.series_number}, images {min(images)} to {max(images)})"
    )


def _why_none(files: list[File]) -> str:
    causes = Counter(filter(None, map(_why_no_slice, files[:: 1 + len(files) // _FILES_TO_EXPLAIN])))
    if causes:
        return causes.most_common(1)[0][0]
    return (
        f"A series has {MIN_SLICES} or more DICOM slices at different positions; scouts, reports and structure sets do "
        "not count. Give the folder or zip of a whole CT series, or a NIfTI, NRRD or MetaImage file."
    )


def _why_no_slice(file: File) -> str | None:
    if suffix := suffix_among(Path(file.path), SCAN_SUFFIXES):
        return f"The folder or zip holds a {suffix} file. Unpack what is packed, and give that scan by itself."
    with suppress(Exception):  # A damaged header can make pydicom raise anything.
        header = read_dataset(file)
        if header is not None and (modality := _OTHER_MODALITIES.get(header.get("Modality"))):
            return f"The images are {modality}, so their values are not Hounsfield units. Give a CT."
        if header is not None and "Rows" in header and is_cross_section(header) and not slices_in(file):
            return (
                "The slices' position, orientation, pixel spacing or rescaling is missing or is no valid number. "
                "Export the original series again."
            )
    return None
