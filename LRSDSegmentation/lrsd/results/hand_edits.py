"""Masks that the user changed in another program, taken back into a case as paint."""

from pathlib import Path

import numpy as np

from lrsd.errors import ResultError
from lrsd.imaging.reading import read_labels
from lrsd.imaging.regions import hull, reframe, stamp, tight
from lrsd.imaging.segments import read_segments
from lrsd.imaging.volume import Grid, Volume
from lrsd.results.case import Case
from lrsd.results.segmentation_file import lesion_name


def with_mask_file(case: Case, written: Case, path: Path) -> Case:
    """`case` with what was changed in a label map of the case `written`."""
    mask = read_labels(path)
    _check_place(mask.grid, case)
    return _with_changes(case, written, tight(mask))


def with_segmentation_file(case: Case, written: Case, path: Path) -> Case:
    """`case` with what was changed in the organs and accepted lesions of the `.seg.nrrd` of the case `written`."""
    layers, segments = read_segments(path)
    _check_place(layers[0].grid, case)
    drawn = {
        segment.name: layers[0].holding(np.isin(layers[segment.layer].array, segment.values)) for segment in segments
    }
    mask = layers[0].holding(np.zeros(layers[0].grid.shape, np.uint8))
    for value, fit in enumerate(case.fits, 1):
        if fit.organ.title not in drawn:
            raise ResultError(f"It has no segment named {fit.organ.title}.")
        stamp(mask, drawn[fit.organ.title], value)
    for lesion in written.edits.lesions:
        if (region := drawn.get(lesion_name(lesion.id))) is not None:
            # Segment Editor erases the organ under a lesion that is painted.
            stamp(mask, region, lesion.value)
            case = case.with_lesion_painted(lesion.id, region)
    return _with_changes(case, written, mask)


def _with_changes(case: Case, written: Case, mask: Volume) -> Case:
    grid = hull(case.scan_grid, [mask.grid, case.mask().grid])
    now, before, drawn = (reframe(each, grid).array for each in (case.mask(), written.mask(), mask))
    return case.with_painted(Volume(np.where(drawn == before, now, drawn), grid))


def _check_place(grid: Grid, case: Case) -> None:
    """The file must lie on the scan's voxels, in any order of axes."""
    indices = case.scan_grid.indices(grid.corners)
    if np.abs(indices - np.round(indices)).max() > 0.1 or not case.scan_grid.contains(grid.corners).all():
        raise ResultError("It does not lie where the scan does.")
