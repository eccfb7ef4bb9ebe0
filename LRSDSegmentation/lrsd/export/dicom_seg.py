"""A result as a DICOM SEG that refers to its CT series, for the hospital's archive."""

from collections import defaultdict
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydicom import Dataset

from lrsd import __version__
from lrsd.case.case import Case
from lrsd.case.structures import UNSPECIFIED, Structure
from lrsd.errors import ResultError
from lrsd.export import dicom_source
from lrsd.geometry.regions import hull, reframe
from lrsd.geometry.volume import Grid
from lrsd.io.dicom.headers import conforming_header
from lrsd.io.dicom.series import depths_of
from lrsd.io.dicom.slices import Slice
from lrsd.io.stacking import slice_normal
from lrsd.organs import Code

if TYPE_CHECKING:
    from highdicom.seg import SegmentDescription

_KIND = "DICOM SEG"
_SERIES_NUMBER = 300


def export_dicom_seg(case: Case, source: Path | str, target: Path | str, *, series: int | None = None) -> None:
    """Write a segment for each of the case's structures to `target`. `source` is the DICOM that it was made from."""
    if not find_spec("highdicom"):
        raise ResultError("A DICOM SEG needs highdicom. Install it with: pip install highdicom")
    dicom_source.check_export(case, Path(target), _KIND)
    structures = dicom_source.exported_structures(case)
    with dicom_source.source_series(case, Path(source), series, _KIND) as slices:
        headers, frames = _sources(slices, hull(case.scan_grid, [each.region.grid for each in structures]))
    with dicom_source.writing(Path(target), _KIND) as partial:
        descriptions = list(_descriptions(case, structures, is_unicode="SpecificCharacterSet" in headers[0]))
        segmentation = _with_one_segment(case, headers, frames, descriptions[0])
        segmentation.SegmentSequence = descriptions
        _fill(segmentation, structures, slices[0])
        segmentation.save_as(partial, enforce_file_format=True)


def _sources(slices: list[Slice], extent: Grid) -> tuple[list[Dataset], list[Slice | None]]:
    """The headers of the files that `extent` touches, and the slice of each of their frames, if it is this series'."""
    normal = slice_normal(slices[0].in_plane)
    depths, reach = extent.corners @ normal, max(extent.spacing)
    near = [each for each in slices if depths.min() - reach <= each.position @ normal <= depths.max() + reach]
    by_frame = {(each.file, each.frame): each for each in near}
    headers, frames = [], []
    for file, each in {each.file: each for each in near}.items():
        header = conforming_header(each)
        headers.append(header)
        frames += [by_frame.get((file, frame)) for frame in range(int(header.get("NumberOfFrames") or 1))]
    _set_pixel_measures(headers, slices)
    return headers, frames


def _set_pixel_measures(headers: list[Dataset], slices: list[Slice]) -> None:
    """A SEG must state how thick its frames are. Each stands for the measured distance from one slice to the next."""
    from highdicom import PixelMeasuresSequence

    in_plane = slices[0].in_plane
    distance = np.median(np.diff(depths_of(slices)))
    measures = PixelMeasuresSequence(np.linalg.norm(in_plane, axis=1).round(9).tolist(), round(float(distance), 6))
    for header in headers:
        header.pop("SpacingBetweenSlices", None)
        header.update(measures[0])
        for shared in header.get("SharedFunctionalGroupsSequence", ()):
            shared.PixelMeasuresSequence = measures


def _with_one_segment(
    case: Case, headers: list[Dataset], frames: list[Slice | None], description: "SegmentDescription"
) -> Dataset:
    """highdicom's segmentation with a frame on each slice, for `_fill`.

    It takes overlapping segments only as one array of them all, which for 100 lesions would be several GB.
    """
    import highdicom

    pixels = np.zeros((len(frames), headers[0].Rows, headers[0].Columns), np.uint8)
    pixels[:, 0, 0] = [each is not None for each in frames]
    # highdicom takes one series, and an anonymiser may have put each slice in its own.
    series_of = {header.SOPInstanceUID: header.SeriesInstanceUID for header in headers}
    for header in headers:
        header.SeriesInstanceUID = headers[0].SeriesInstanceUID
    segmentation = highdicom.seg.Segmentation(
        source_images=headers,
        pixel_array=pixels,
        segmentation_type="BINARY",
        segment_descriptions=[description],
        series_instance_uid=highdicom.UID(),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer=dicom_source.MANUFACTURER,
        manufacturer_model_name=dicom_source.MODEL_NAME,
        software_versions=__version__,
        device_serial_number="0",
        series_description=dicom_source.series_description(case),
    )
    _refer_to_true_series(segmentation, series_of)
    return segmentation


def _refer_to_true_series(segmentation: Dataset, series_of: dict[str, str]) -> None:
    instances = defaultdict(list)
    for instance in segmentation.ReferencedSeriesSequence.pop().ReferencedInstanceSequence:
        instances[series_of[instance.ReferencedSOPInstanceUID]].append(instance)
    for uid, members in instances.items():
        series = Dataset()
        series.SeriesInstanceUID, series.ReferencedInstanceSequence = uid, members
        segmentation.ReferencedSeriesSequence.append(series)


def _fill(segmentation: Dataset, structures: list[Structure], like: Slice) -> None:
    """Give each structure a frame on each slice that it meets, in place of the one segment's frames."""
    slices = list(segmentation.PerFrameFunctionalGroupsSequence)
    positions = np.array([each.PlanePositionSequence[0].ImagePositionPatient for each in slices], float)
    grids = [dicom_source.slice_grid(like, position) for position in positions]
    parts = [
        (number, index, part)
        for number, structure in enumerate(structures, 1)
        for index, part in dicom_source.on_slices(structure.region, grids)
    ]
    segmentation.SharedFunctionalGroupsSequence[0].pop("SegmentIdentificationSequence", None)
    # A dimension's indices run from 1 without a gap.
    ranks = {index: rank for rank, index in enumerate(sorted({index for _, index, _ in parts}), 1)}
    segmentation.PerFrameFunctionalGroupsSequence = [
        _frame(slices[index], number, ranks[index]) for number, index, _ in parts
    ]
    segmentation.NumberOfFrames = len(parts)
    kinds = {each.kind for each in structures}
    segmentation.SegmentsOverlap = "NO" if kinds == {"organ"} else "YES" if "lesion" in kinds else "UNDEFINED"

    planes, packed = (reframe(part, grids[index]).array for _, index, part in parts), bytearray()
    # Frames follow each other bit by bit, and eight of them always end on a byte.
    while eight := list(islice(planes, 8)):
        packed += np.packbits(eight, bitorder="little").tobytes()
    segmentation.PixelData = bytes(packed + b"\0" * (len(packed) % 2))


def _frame(of_slice: Dataset, number: int, rank: int) -> Dataset:
    frame, content, identification = Dataset(), Dataset(), Dataset()
    for element in of_slice:
        if element.keyword not in ("FrameContentSequence", "SegmentIdentificationSequence"):
            frame.add(element)
    content.DimensionIndexValues, identification.ReferencedSegmentNumber = [number, rank], number
    frame.FrameContentSequence, frame.SegmentIdentificationSequence = [content], [identification]
    return frame


def _descriptions(case: Case, structures: list[Structure], *, is_unicode: bool) -> Iterator["SegmentDescription"]:
    import highdicom
    from pydicom.sr.coding import Code as DicomCode

    def coded(code: Code) -> DicomCode:
        return DicomCode(code.value, code.scheme, code.meaning)

    organs = {fit.organ.name: fit.organ for fit in case.fits}
    algorithm = highdicom.AlgorithmIdentificationSequence(
        "LRSDSegmentation", DicomCode("123110", "DCM", "Artificial Intelligence"), __version__
    )
    labels = dicom_source.labels_of(structures, is_unicode=is_unicode)
    for number, (structure, label) in enumerate(zip(structures, labels, strict=True), 1):
        terminology, organ = structure.terminology or UNSPECIFIED, organs.get(structure.parent or structure.id)
        made = dicom_source.algorithm_of(case, structure)
        description = highdicom.seg.SegmentDescription(
            segment_number=number,
            segment_label=label,
            segmented_property_category=coded(terminology.category),
            segmented_property_type=coded(terminology.type),
            algorithm_type=made,
            algorithm_identification=None if made == "MANUAL" else algorithm,
            anatomic_regions=None if organ is None else [coded(organ.code)],
            display_color=highdicom.color.CIELabColor.from_rgb(*structure.colour),
        )
        if organ is not None and organ.side:
            side = highdicom.sr.CodedConcept.from_code(coded(organ.side))
            description.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [side]
        yield description
