"""Slicer's `.seg.nrrd`: one segment for each structure, with its name, colour, terminology and the case's status."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from lrsd.case.case import Case
from lrsd.case.edits import Status
from lrsd.case.structures import Structure, candidates_structure
from lrsd.export.nifti_files import index_to_ras
from lrsd.export.terminology import terminology_entry, terminology_of
from lrsd.geometry.regions import hull, intersects, offset, on_lattice, stamp, tight, union
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.itk_files import write_image
from lrsd.io.segments import read_segments

_STATUS_TAG, _TERMINOLOGY_TAG = "Segmentation.Status", "TerminologyEntry"
_WRITTEN_TAG = "LRSD.Written"
"""The case's status, its number of edits and a checksum of its segments.

Slicer keeps tags, so this tells which writing a saved file began as.
"""
_STATUS_WORDS: dict[Status, str] = {"unreviewed": "inprogress", "approved": "completed", "flagged": "flagged"}
_MARGIN_MM = 5.0


@dataclass(frozen=True)
class SavedSegmentation:
    """A case's file as another program has saved it."""

    grid: Grid
    segments: list[Structure]
    """Each as one of the user's own."""
    statuses: dict[str, Status]
    """By ID, of the segments that have one."""
    began_as: Status
    """The status that it was written with."""
    is_current: bool | None
    """Whether it began as the latest writing. None if it does not say."""
    has_seen_outlines: bool | None
    """Whether it began with the outlines as they now are, whatever else has changed. None if it does not say."""


def segments_of(case: Case) -> list[Structure]:
    segments = list(case.structures())
    if candidates := [lesion.region for lesion in case.lesions() if lesion.decision == "candidate"]:
        segments.append(candidates_structure(union(case.scan_grid, candidates), segments))
    return segments


def write_segmentation(case: Case, path: Path) -> None:
    segments = segments_of(case)
    filled = [each.region.grid for each in segments if each.region.array.any()]
    grid = hull(case.scan_grid, filled or [case.ct.grid], _MARGIN_MM)
    layers = _layers(segments)
    voxels = np.zeros((*grid.shape, len(layers)), np.min_scalar_type(max(map(len, layers))))
    places = {}
    for layer, members in enumerate(layers):
        for value, each in enumerate(members, 1):
            stamp(Volume(voxels[..., layer], grid), each.region, value)
            places[each.id] = layer, value
    image = sitk.GetImageFromArray(voxels if len(layers) > 1 else voxels[..., 0], isVector=len(layers) > 1)
    image.SetSpacing(grid.spacing)
    image.SetOrigin(grid.origin)
    image.SetDirection(grid.direction)
    header = _geometry_fields(grid, case.scan_grid)
    status = {_STATUS_TAG: _STATUS_WORDS[case.status], _WRITTEN_TAG: " ".join(_writing(case, segments))}
    for number, each in enumerate(segments):
        fields = _segment_fields(each, *places[each.id], grid, status)
        header |= {f"Segment{number}_{name}": _header_text(text) for name, text in fields.items()}
    write_image(image, path, header)


def read_segmentation(path: Path, case: Case) -> SavedSegmentation:
    layers, found = read_segments(path)
    words = {word: status for status, word in _STATUS_WORDS.items()}
    segments, statuses, written = [], {}, ""
    for each in found:
        layer, name = layers[each.layer], each.id or each.name
        tags = dict(tag.partition(":")[::2] for tag in each.tags.split("|"))
        region = on_lattice(layer.with_array(layer.array == each.values[0]), case.scan_grid)
        terminology = terminology_of(tags.get(_TERMINOLOGY_TAG, ""))
        segments.append(Structure(name, "segment", each.name, each.colour, terminology, region))
        written = written or tags.get(_WRITTEN_TAG, "")
        if _STATUS_TAG in tags:
            statuses[name] = words.get(tags[_STATUS_TAG], "unreviewed")
    began_as = next((status for status in _STATUS_WORDS if written.startswith(status)), case.status)
    then, now = written.split(), _writing(case, segments_of(case))
    is_current = then == now[: len(then)] if then else None
    has_seen = then[-1] == now[-1] if len(then) == len(now) else None
    return SavedSegmentation(layers[0].grid, segments, statuses, began_as, is_current, has_seen)


def _writing(case: Case, segments: Sequence[Structure]) -> list[str]:
    checksum = 0
    for each in segments:
        region = tight(each.region)
        place = (each.id, region.grid.shape, np.rint(case.scan_grid.indices(region.grid.origin)).astype(int).tolist())
        checksum = zlib.crc32(ascii(place).encode() + np.packbits(region.array).tobytes(), checksum)
    return [case.status, str(len(case.log.done)), f"{checksum:08x}"]


def _layers(segments: Sequence[Structure]) -> list[list[Structure]]:
    """The organs have the first layer. Each other segment goes into the first further one where it overlaps none."""
    layers = [[each for each in segments if each.kind == "organ"]]
    for each in segments:
        if each.kind != "organ":
            free = [layer for layer in layers[1:] if not any(intersects(each.region, other.region) for other in layer)]
            if free:
                free[0].append(each)
            else:
                layers.append([each])
    return layers


def _geometry_fields(crop: Grid, scan: Grid) -> dict[str, str]:
    start = offset(crop, scan)
    assert start is not None
    whole = [*index_to_ras(scan).ravel(), *(n for size in scan.shape[::-1] for n in (0, size - 1))]
    return {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": " ".join(map(str, start[::-1])),
        "Segmentation_ConversionParameters": f"Reference image geometry|{';'.join(map(str, whole))};|The scan&",
    }


def _segment_fields(segment: Structure, layer: int, value: int, crop: Grid, status: dict[str, str]) -> dict[str, str]:
    tags = {_TERMINOLOGY_TAG: terminology_entry(segment.terminology)}
    if segment.kind != "segment":
        tags |= status
    fields = {
        "ID": segment.id,
        "Name": segment.name or segment.id,
        "Color": " ".join(f"{channel / 255:.6f}" for channel in segment.colour),
        "Layer": str(layer),
        "LabelValue": str(value),
        "Extent": " ".join(f"0 {size - 1}" for size in crop.shape[::-1]),
        "Tags": "".join(f"{name}:{text}|" for name, text in tags.items() if text),
    }
    return {name: text for name, text in fields.items() if text}


def _header_text(text: str) -> str:
    """One line of UTF-8, as Slicer writes and reads it."""
    return " ".join(text.splitlines()).encode(errors="replace").decode()
