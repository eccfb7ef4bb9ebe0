"""A case that starts from an outline which was made elsewhere. Its voxels are kept, and its lesions are accepted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from lrsd.case.automatic import AutomaticResult
from lrsd.case.case import Case
from lrsd.case.edits import Edit, LesionOutline
from lrsd.case.log import EditLog
from lrsd.case.mask_roles import LocatedOrgan, Roles, advice, check_unexplained, sort_labels
from lrsd.errors import InputError
from lrsd.geometry.regions import hull, reframe, stamp, tight, union, volume_ml
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.given_mask import GivenMask
from lrsd.io.scan import Scan, check_gaps
from lrsd.pipeline.fit import Fit
from lrsd.pipeline.given_outline import parts_for
from lrsd.pipeline.runner import Search
from lrsd.runtime.progress import Progress, each_part

_NOTE = "The outline is that of a given mask."

_LEAST_AGREEMENT, _GOOD_AGREEMENT = 0.65, 0.8
"""Of the share of the mask in the located organ, and of that organ in the mask, the smaller."""
_AGAINST_MM = 3.0
"""Contours that were drawn one by one leave a gap of up to this between a tumour and its organ."""
_LEAST_CONTACT, _LEAST_WITHIN, _NEIGHBOUR_ML = 0.25, 0.15, 20.0
"""A piece of this size, with less of its surroundings in the organ and less of itself where that was located, may
be a neighbour. A tumour that hangs from the organ looks the same."""
_MOST_LESIONS = 2000


def case_from_mask(scan: Scan, searches: Sequence[Search], given: GivenMask, label: str, progress: Progress) -> Case:
    """`searches` have located the organs, and have gone no further."""
    grid = scan.volume.grid
    located = [LocatedOrgan(search.model.organ, search.prior) for search in searches]
    roles = sort_labels(given, located)
    bare = [union(grid, parts) for parts in roles.parts]
    for each, organ in zip(located, bare, strict=True):
        if not organ.array.any():
            raise InputError(f"The mask holds no {each.organ.title.lower()}. {advice(given, located)}")
    _check_agreement(given, located, bare, union(grid, [each.region for each in roles.lesions]), grid)
    check_unexplained(roles.others, located)
    lesions, left_out, reasons = _lesions(roles, bare, located, grid)

    mask = _label_map(grid, bare, lesions)
    organs = [tight(mask.with_array(mask.array == value)) for value in range(1, len(bare) + 1)]
    fits = []
    for (value, search), told in each_part(list(enumerate(searches, 1)), progress):
        own = union(grid, [lesion.region for lesion in lesions if lesion.value == value])
        fit = search.using(parts_for(organs[value - 1], own)).completed(told)
        check_gaps(scan, fit.landmarks)
        fits.append(_with_reasons(fit, [*_disagreement(located[value - 1], organs[value - 1]), *reasons]))

    notes = [_NOTE, *given.notes]
    if left_out:
        notes.append(f"{left_out} piece(s) of the mask's lesion labels lie apart from the organ, and were left out.")
    automatic = AutomaticResult.of(replace(scan, notes=(*scan.notes, *notes)), fits, given=mask)
    return Case(automatic, EditLog(label)).with_edit(Edit("Accept the mask's lesions", {}, tuple(lesions)))


def _agreement(located: LocatedOrgan, region: Volume) -> float:
    within = located.share_of(region) if region.array.any() else 0.0
    return min(within, within * volume_ml(region) / located.volume_ml)


def _check_agreement(
    given: GivenMask, located: Sequence[LocatedOrgan], bare: Sequence[Volume], lesions: Volume, grid: Grid
) -> None:
    """A large tumour may or may not have been located with its organ, so the mask is tried with and without."""
    for each, organ in zip(located, bare, strict=True):
        whole = union(grid, [organ, lesions])
        if (agreement := max(_agreement(each, organ), _agreement(each, whole))) < _LEAST_AGREEMENT:
            raise InputError(
                f"The mask disagrees with the {each.organ.title.lower()} that was located in this scan: they overlap "
                f"by {agreement:.0%}. It may be another organ's or another scan's, or be flipped. "
                f"{advice(given, located)} If the mask is right, give a point inside the organ with --inside."
            )


def _disagreement(located: LocatedOrgan, organ: Volume) -> list[str]:
    if (agreement := _agreement(located, organ)) >= _GOOD_AGREEMENT:
        return []
    return [
        f"The given mask overlaps the located {located.organ.title.lower()} by only {agreement:.0%}. "
        "Check that it is whole, and of this scan."
    ]


def _with_reasons(fit: Fit, reasons: Sequence[str]) -> Fit:
    verdict = replace(fit.verdict, level="doubtful", reasons=(*reasons, *fit.verdict.reasons))
    return replace(fit, verdict=verdict) if reasons else fit


def _lesions(
    roles: Roles, organs: Sequence[Volume], located: Sequence[LocatedOrgan], grid: Grid
) -> tuple[list[LesionOutline], int, list[str]]:
    """The pieces that belong to an organ, numbered from the largest; how many others there are; and any warnings."""
    reasons = []
    lesions: list[LesionOutline] = []
    pieces = _pieces(union(grid, [label.region for label in roles.lesions]))
    for piece in pieces:
        around = _surroundings(piece, grid)
        contact = [float(reframe(organ, around.grid).array[around.array].mean()) for organ in organs]
        within = [each.share_of(piece) for each in located]
        is_apart = max(contact) < _LEAST_CONTACT and max(within) < _LEAST_WITHIN
        if roles.by_default_values and is_apart and volume_ml(piece) > _NEIGHBOUR_ML:
            if not max(contact):
                raise InputError(
                    f"The mask's lesion value has a piece of {volume_ml(piece):.0f} ml apart from the organ, which may "
                    "be another organ. Name that value with --ignore-segment, or else with --lesion-segment."
                )
            reasons.append(
                f"The mask's lesion {len(lesions) + 1} hardly touches the organ. Check that it is no neighbour."
            )
        # Beside other organs, a label called "tumour" may hold theirs too.
        if roles.by_default_values or max(*contact, *within) > 0:
            value = int(np.add(contact, within).argmax()) + 1
            lesions.append(LesionOutline(len(lesions) + 1, value, "accepted", piece))
    return lesions, len(pieces) - len(lesions), reasons


def _pieces(region: Volume) -> list[Volume]:
    """The 26-connected pieces, the largest first."""
    numbers = sitk.GetArrayFromImage(sitk.ConnectedComponent(region.to_sitk(), True))
    boxes = ndimage.find_objects(numbers)
    if len(boxes) > _MOST_LESIONS:
        raise InputError(
            f"The mask's lesions are in {len(boxes)} pieces, and at most {_MOST_LESIONS} are taken. Remove its specks."
        )
    pieces = [Volume(numbers[box] == number, region.grid.cropped(box)) for number, box in enumerate(boxes, 1)]
    return sorted(pieces, key=volume_ml, reverse=True)


def _surroundings(piece: Volume, grid: Grid) -> Volume:
    reach = np.maximum(_AGAINST_MM // np.array(grid.spacing[::-1]), 1).astype(int)
    padded = reframe(piece, hull(grid, [piece.grid], max(_AGAINST_MM, *grid.spacing)))
    return padded.with_array(ndimage.maximum_filter(padded.array, 2 * reach + 1) & ~padded.array)


def _label_map(grid: Grid, organs: Sequence[Volume], lesions: Sequence[LesionOutline]) -> Volume:
    regions = [*enumerate(organs, 1), *((lesion.value, lesion.region) for lesion in lesions)]
    window = hull(grid, [region.grid for _, region in regions])
    mask = Volume(np.zeros(window.shape, np.uint8), window)
    for value, region in regions:
        stamp(mask, region, value)
    return mask
