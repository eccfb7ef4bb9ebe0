"""A result as a DICOM SEG that refers to its CT series, for the hospital's archive.

It is the one output that carries the patient's identifiers, which it takes from that series.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lrsd import __version__
from lrsd.case.case import Case
from lrsd.case.structures import UNSPECIFIED, Structure
from lrsd.errors import InputError, ResultError
from lrsd.geometry.regions import tight, union
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Volume
from lrsd.io.reading import refusing_damage
from lrsd.io.scan import fingerprint
from lrsd.io.stacking import grid_of, slice_normal
from lrsd.io.suffixes import is_volume_file
from lrsd.organs import Code
from lrsd.runtime.files import replacing

if TYPE_CHECKING:
    from highdicom.seg import SegmentDescription
    from pydicom import Dataset

    from lrsd.io.dicom.slices import Slice

_SERIES_NUMBER = 300


def export_dicom_seg(case: Case, source: Path, target: Path, *, series: int | None = None) -> None:
    """Write the case's structures to `target`. `source` is the DICOM that `case` was made from."""
    if not (find_spec("highdicom") and find_spec("pydicom")):
        raise ResultError("A DICOM SEG needs highdicom. Install it with: pip install highdicom")
    from lrsd.io.dicom.files import quietly
    from lrsd.io.dicom.reading import is_ct_slice, open_series, scan_of

    source, target = Path(source), Path(target)
    if is_volume_file(source):
        raise InputError(f"{source.name} is not DICOM. A DICOM SEG needs the CT series that it refers to.")
    if is_ct_slice(target):
        raise ResultError("The DICOM SEG would replace a slice of a CT. Choose another file name.")
    with refusing_damage(source), open_series(source, series) as slices:
        if fingerprint(scan_of(slices).volume) != case.fingerprint:
            raise InputError("This result was made from another scan. Give the DICOM series that was segmented.")
        headers, frames = _sources(slices, tight(case.mask()))
    try:
        with quietly(), replacing(target) as partial:
            _segmentation(case, headers, frames).save_as(partial, enforce_file_format=True)
    except OSError as error:
        raise ResultError(f"{target.name} cannot be written: {error.strerror}.") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(
            "The series' headers lack what a DICOM SEG must refer to, such as a study or a frame of reference. "
            "Give the series as the archive holds it."
        ) from None


def _sources(slices: list["Slice"], mask: Volume) -> tuple[list["Dataset"], list["Slice | None"]]:
    """The headers of the files that `mask` touches, and the slice of each of their frames, if it is this series'."""
    from lrsd.io.dicom.headers import conforming_header

    normal = slice_normal(slices[0].in_plane)
    depths, reach = mask.grid.corners @ normal, max(mask.grid.spacing)
    near = [each for each in slices if depths.min() - reach <= each.position @ normal <= depths.max() + reach]
    by_frame = {(each.file, each.frame): each for each in near}
    headers, frames = [], []
    for file, each in {each.file: each for each in near}.items():
        header = conforming_header(each)
        headers.append(header)
        frames += [by_frame.get((file, frame)) for frame in range(int(header.get("NumberOfFrames") or 1))]
    _set_pixel_measures(headers, slices)
    return headers, frames


def _set_pixel_measures(headers: list["Dataset"], slices: list["Slice"]) -> None:
    """A SEG must state how thick its frames are. Each stands for the measured distance from one slice to the next."""
    from highdicom import PixelMeasuresSequence

    from lrsd.io.dicom.series import depths_of

    in_plane = slices[0].in_plane
    distance = np.median(np.diff(depths_of(slices)))
    measures = PixelMeasuresSequence(np.linalg.norm(in_plane, axis=1).round(9).tolist(), round(float(distance), 6))
    for header in headers:
        header.pop("SpacingBetweenSlices", None)
        header.update(measures[0])
        for shared in header.get("SharedFunctionalGroupsSequence", ()):
            shared.PixelMeasuresSequence = measures


def _segmentation(case: Case, headers: list["Dataset"], frames: list["Slice | None"]) -> "Dataset":
    import highdicom

    descriptions, regions = zip(*_segments(case), strict=True)
    pixels = np.zeros((len(frames), headers[0].Rows, headers[0].Columns, len(regions)), bool)
    for plane, each in zip(pixels, frames, strict=True):
        if each is not None:
            # On the slices as scanned, which differ from the result's grid if they are tilted or uneven.
            steps = np.vstack([slice_normal(each.in_plane) * min(case.scan_grid.spacing), each.in_plane])
            grid = grid_of((1, *each.shape), steps, each.position)
            for number, region in enumerate(regions):
                plane[..., number] = resample(region, grid, fill=0.0).array[0] >= 0.5
    # highdicom takes one series, and an anonymiser may have put each slice in its own.
    series_of = {header.SOPInstanceUID: header.SeriesInstanceUID for header in headers}
    for header in headers:
        header.SeriesInstanceUID = headers[0].SeriesInstanceUID
    segmentation = highdicom.seg.Segmentation(
        source_images=headers,
        pixel_array=pixels,
        segmentation_type="BINARY",
        segment_descriptions=descriptions,
        series_instance_uid=highdicom.UID(),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="LRSDSegmentation",
        manufacturer_model_name="lrsd",
        software_versions=__version__,
        device_serial_number="0",
        series_description=f"LRSD, research only: {case.status}, fit {case.verdict.level}",
    )
    _refer_to_true_series(segmentation, series_of)
    return segmentation


def _refer_to_true_series(segmentation: "Dataset", series_of: dict[str, str]) -> None:
    from pydicom import Dataset

    instances = defaultdict(list)
    for instance in segmentation.ReferencedSeriesSequence.pop().ReferencedInstanceSequence:
        instances[series_of[instance.ReferencedSOPInstanceUID]].append(instance)
    for uid, members in instances.items():
        series = Dataset()
        series.SeriesInstanceUID, series.ReferencedInstanceSequence = uid, members
        segmentation.ReferencedSeriesSequence.append(series)


def _segments(case: Case) -> Iterator[tuple["SegmentDescription", Volume]]:
    import highdicom
    from pydicom.sr.coding import Code as DicomCode

    def coded(code: Code) -> DicomCode:
        return DicomCode(code.value, code.scheme, code.meaning)

    organs = {fit.organ.name: fit.organ for fit in case.fits}
    algorithm = highdicom.AlgorithmIdentificationSequence(
        "LRSDSegmentation", DicomCode("123110", "DCM", "Artificial Intelligence"), __version__
    )
    is_edited = bool(case.points or case.corrections.paint or case.corrections.lesions)
    for number, structure in enumerate(_with_lesions_joined(case), 1):
        terminology, organ = structure.terminology or UNSPECIFIED, organs.get(structure.parent or structure.id)
        is_manual = structure.kind == "segment"
        description = highdicom.seg.SegmentDescription(
            segment_number=number,
            segment_label=_label(structure.name) or _label(structure.id),
            segmented_property_category=coded(terminology.category),
            segmented_property_type=coded(terminology.type),
            algorithm_type="MANUAL" if is_manual else "SEMIAUTOMATIC" if is_edited else "AUTOMATIC",
            algorithm_identification=None if is_manual else algorithm,
            anatomic_regions=None if organ is None else [coded(organ.code)],
        )
        if organ is not None and organ.side:
            side = highdicom.sr.CodedConcept.from_code(coded(organ.side))
            description.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [side]
        yield description, structure.region


def _with_lesions_joined(case: Case) -> Iterator[Structure]:
    """The structures, with all of an organ's lesions as one that follows it."""
    structures = case.structures()
    for structure in structures:
        if structure.kind == "organ" or (structure.kind != "lesion" and structure.region.array.any()):
            yield structure
        if lesions := [each for each in structures if each.kind == "lesion" and each.parent == structure.id]:
            region = union(case.scan_grid, [each.region for each in lesions])
            yield replace(lesions[0], name=f"{structure.name} lesions", region=region)


def _label(name: str) -> str:
    """As DICOM's long string: 64 letters, and no backslash or control character."""
    return "".join(letter if letter.isprintable() and letter != "\\" else " " for letter in name)[:64].strip()
