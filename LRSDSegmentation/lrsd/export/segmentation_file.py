"""Slicer's `.seg.nrrd`: organs in one layer and lesions in a second, with names, colours and terminology."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np
import SimpleITK as sitk

from lrsd.case.case import Case
from lrsd.case.edits import Status
from lrsd.export.nifti_files import index_to_ras
from lrsd.geometry.regions import bounds, hull, offset, reframe, stamp
from lrsd.geometry.volume import Volume
from lrsd.io.itk_files import write_image
from lrsd.organs import Code, Organ

ANATOMY = Code("SCT", "123037004", "Anatomical Structure")
ALTERED = Code("SCT", "49755003", "Morphologically Altered Structure")
MASS = Code("SCT", "4147007", "Mass")
LESION_COLOUR = (144, 238, 144)
CANDIDATE_COLOUR = (255, 214, 64)
STATUS_TAG = "Segmentation.Status"
SEGMENT_STATUS: dict[Status, str] = {"unreviewed": "inprogress", "approved": "completed", "flagged": "flagged"}


def terminology(organ: Organ | None) -> str:
    """Slicer's terminology entry for an organ, or for a lesion."""
    codes = (ALTERED, MASS, None) if organ is None else (ANATOMY, organ.code, organ.side)
    return "~".join(
        [
            "Segmentation category and type - 3D Slicer General Anatomy list",
            *("^^" if code is None else f"{code.scheme}^{code.value}^{code.meaning}" for code in codes),
            "Anatomic codes - DICOM master list~^^~^^",
        ]
    )


def lesion_segment_id(number: int) -> str:
    return f"lesion-{number}"


def lesion_name(number: int) -> str:
    return f"Lesion {number}"


@dataclass(frozen=True)
class _Segment:
    id: str
    name: str
    colour: tuple[int, int, int]
    layer: int
    value: int
    terminology: str | None


def write_segmentation(case: Case, path: Path) -> None:
    accepted = [lesion for lesion in case.lesions() if lesion.decision == "accepted"]
    candidates = [lesion for lesion in case.lesions() if lesion.decision == "candidate"]
    mask = case.mask().cropped(bounds(case.mask().array))
    grid = hull(case.scan_grid, [mask.grid, *(lesion.region.grid for lesion in accepted)], 5.0)
    segments = [
        _Segment(fit.organ.name, fit.organ.title, fit.organ.colour, 0, value, terminology(fit.organ))
        for value, fit in enumerate(case.fits, 1)
    ]
    lesions = Volume(np.zeros(grid.shape, np.min_scalar_type(len(accepted) + 1)), grid)
    for value, lesion in enumerate(accepted, 1):
        stamp(lesions, lesion.region, value)
        name = lesion_name(lesion.id)
        segments.append(_Segment(lesion_segment_id(lesion.id), name, LESION_COLOUR, 1, value, terminology(None)))
    for lesion in candidates:
        stamp(lesions, lesion.region, len(accepted) + 1)
    if candidates:
        segments.append(_Segment("candidates", "Lesion candidates", CANDIDATE_COLOUR, 1, len(accepted) + 1, None))

    image = reframe(mask, grid).to_sitk()
    if accepted or candidates:
        second = lesions.to_sitk()
        image = sitk.Compose(sitk.Cast(image, second.GetPixelID()), second)
    write_image(image, path, _header(case, lesions, segments))


def _header(case: Case, crop: Volume, segments: list[_Segment]) -> dict[str, str]:
    start = offset(crop.grid, case.scan_grid)
    assert start is not None
    whole = [*index_to_ras(case.scan_grid).ravel(), *(n for size in case.scan_grid.shape[::-1] for n in (0, size - 1))]
    header = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": " ".join(map(str, start[::-1])),
        "Segmentation_ConversionParameters": f"Reference image geometry|{';'.join(map(str, whole))};|The scan&",
    }
    for number, segment in enumerate(segments):
        tags = {STATUS_TAG: SEGMENT_STATUS[case.status], "TerminologyEntry": segment.terminology}
        fields = {
            "ID": segment.id,
            "Name": segment.name,
            "Color": " ".join(f"{channel / 255:.6f}" for channel in segment.colour),
            "Layer": str(segment.layer),
            "LabelValue": str(segment.value),
            "Extent": " ".join(f"0 {size - 1}" for size in crop.grid.shape[::-1]),
            "Tags": "".join(f"{name}:{value}|" for name, value in tags.items() if segment.terminology),
        }
        header |= {f"Segment{number}_{name}": _ascii(text) for name, text in fields.items() if text}
    return header


def _ascii(text: str) -> str:
    """A NRRD header is ASCII. Slicer reads other letters in percent encoding."""
    return quote(text, safe=" !\"#$&'()*+,-./:;<=>?@[]^_{|}~")
