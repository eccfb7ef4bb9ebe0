"""Masks that the user changed in another program, taken back into a case as paint."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lrsd.case.case import Case
from lrsd.case.edits import Status, joint_status
from lrsd.errors import ResultError
from lrsd.export.segmentation_file import SEGMENT_STATUS, STATUS_TAG, lesion_name, lesion_segment_id
from lrsd.geometry.regions import hull, reframe, stamp, stamp_repainted, tight, without
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.reading import read_labels
from lrsd.io.segments import Segment, read_segments


def with_mask_file(case: Case, written: Case, path: Path) -> Case:
    """`case` with what was changed in a label map of the case `written`."""
    mask = read_labels(path)
    _check_place(mask.grid, case)
    return _with_changes(case, written, tight(mask))


def with_segmentation_file(case: Case, written: Case, path: Path) -> Case:
    """`case` with changes to the organs, accepted lesions and status in the `.seg.nrrd` of the case `written`."""
    layers, segments = read_segments(path)
    _check_place(layers[0].grid, case)
    accepted = [lesion for lesion in written.edits.lesions if lesion.accepted]
    names = {fit.organ.name: fit.organ.title for fit in case.fits}
    found = _matched(segments, names | {lesion_segment_id(each.id): lesion_name(each.id) for each in accepted})
    mask = layers[0].with_array(np.zeros(layers[0].grid.shape, np.uint8))

    def drawn(segment_id: str) -> Volume:
        if (segment := found.get(segment_id)) is None:
            return mask.with_array(np.zeros(mask.grid.shape, bool))
        return mask.with_array(np.isin(layers[segment.layer].array, segment.values))

    for fit in case.fits:
        if fit.organ.name not in found:
            raise ResultError(f"It has no segment for the {fit.organ.title.lower()}.")
    stamp_repainted(mask, [drawn(name) for name in names], written.organ_masks())
    painted = {}
    for lesion in accepted:
        region = tight(drawn(lesion_segment_id(lesion.id)))
        if without(region, lesion.region).array.any() or without(lesion.region, region).array.any():
            # Segment Editor erases the organ under a lesion that is painted.
            stamp(mask, region, lesion.value)
            painted[lesion.id] = region
    case = _with_changes(case.with_lesions_painted(painted), written, mask)
    statuses = [status for name in names if (status := _status(found[name]))]
    # An approval that the file has merely carried along does not cover its edits.
    if len(statuses) < len(names) or joint_status(statuses) == written.status:
        return case
    return case.with_status(joint_status(statuses))


def _matched(segments: Sequence[Segment], names: dict[str, str]) -> dict[str, Segment]:
    """The segments with the IDs in `names`. One that was made anew, and so has another ID, goes by its name."""
    ids = {name: segment_id for segment_id, name in names.items()}
    remade = {ids[each.name]: each for each in segments if each.id not in names and each.name in ids}
    return remade | {each.id: each for each in segments if each.id in names}


def _status(segment: Segment) -> Status | None:
    """None where another program has dropped the tag."""
    tags = dict(tag.partition(":")[::2] for tag in segment.tags.split("|"))
    if STATUS_TAG not in tags:
        return None
    return next((status for status, word in SEGMENT_STATUS.items() if word == tags[STATUS_TAG]), "unreviewed")


def _with_changes(case: Case, written: Case, mask: Volume) -> Case:
    grid = hull(case.scan_grid, [mask.grid, case.mask().grid])
    now, before, drawn = (reframe(each, grid).array for each in (case.mask(), written.mask(), mask))
    return case.with_painted(Volume(np.where(drawn == before, now, drawn), grid))


def _check_place(grid: Grid, case: Case) -> None:
    """The file must lie on the scan's voxels, in any order of axes."""
    indices = case.scan_grid.indices(grid.corners)
    if np.abs(indices - np.round(indices)).max() > 0.1 or not case.scan_grid.contains(grid.corners).all():
        raise ResultError("It does not lie where the scan does.")
