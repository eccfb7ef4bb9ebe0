"""How a result's candidates and lesion map compare with labelled lesions. A labelled lesion is a 26-connected piece."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lrsd.geometry.calipers import longest_axial_diameter
from lrsd.geometry.metrics import on_one_grid
from lrsd.geometry.regions import hull, reframe, tight, union, values_in, volume_ml
from lrsd.geometry.volume import Volume

MEASURABLE_MM = 10.0
LARGE_ML = 10.0
_FOUND_SHARE = 0.1
"""A lesion is found if candidates cover this much of it, and marked if the map does."""


@dataclass(frozen=True)
class LesionScores:
    """Shares are in per cent, and None where there is nothing to take a share of."""

    tumour_ml: float
    tumour_inside: float | None = None
    """Of the labelled tumour, within the mask."""
    lesion_dice: float | None = None
    """Of all candidates against all labelled tumour."""
    lesions: int = 0
    """Labelled lesions with an axial diameter of 10 mm or more."""
    lesions_found: int = 0
    false_candidates: int = 0
    """Candidates that touch no labelled lesion of any size."""
    tumour_covered: float | None = None
    """Of the labelled tumour, within the mask or a candidate."""
    left_out: int = 0
    """Lesions of 10 ml or more that lie mostly outside both."""
    chained: int = 0
    """Candidates that hold most of two or more of the lesions from 10 mm."""
    diameter_errors: tuple[float, ...] = ()
    """For each lesion that is found, its main candidate's longest axial diameter less its own, in mm."""
    map_zero: float | None = None
    """Of the mask outside the labelled tumour, where the lesion map is exactly zero."""
    map_tumour: float | None = None
    """Of the labelled tumour within the mask, where it is not."""
    lesions_marked: int = 0


def score_lesions(tumour: Volume, mask: Volume, candidates: Sequence[Volume], marked: Volume) -> LesionScores:
    """All are boolean, on any grids. `marked` is where the lesion map is not zero."""
    grid = hull(tumour.grid, [tight(each).grid for each in (tumour, mask, *candidates)], max(mask.grid.spacing))
    tumour, mask, marked = (reframe(each, grid) for each in on_one_grid(tumour, mask, marked))
    regions = [reframe(each, hull(grid, [each.grid], max(each.grid.spacing))) for each in candidates]
    numbers, count = ndimage.label(tumour.array, np.ones((3, 3, 3)))
    sizes = np.bincount(numbers[tumour.array], minlength=count + 1)[1:]
    held = [np.bincount(values_in(tumour.with_array(numbers), each), minlength=count + 1)[1:] for each in regions]
    shares = np.reshape(held, (len(regions), count)) / sizes
    offered = reframe(union(grid, regions), grid).array

    def share_in(region: np.ndarray) -> np.ndarray:
        return np.bincount(numbers[tumour.array & region], minlength=count + 1)[1:] / sizes

    boxes = enumerate(ndimage.find_objects(numbers), 1)
    diameters = np.array([longest_axial_diameter(Volume(numbers[box] == n, grid.cropped(box))) for n, box in boxes])
    measurable = diameters >= MEASURABLE_MM
    found = np.flatnonzero(measurable & (share_in(offered) >= _FOUND_SHARE))
    covered = share_in(mask.array | offered)
    overlap = 2 * np.count_nonzero(tumour.array & offered)
    return LesionScores(
        tumour_ml=volume_ml(tumour),
        tumour_inside=_percent(mask.array[tumour.array]),
        lesion_dice=float(100 * overlap / (sizes.sum() + np.count_nonzero(offered))) if count else None,
        lesions=int(measurable.sum()),
        lesions_found=len(found),
        false_candidates=int(np.sum(~shares.any(axis=1))),
        tumour_covered=_percent((mask.array | offered)[tumour.array]),
        left_out=int(np.sum((sizes * grid.voxel_ml >= LARGE_ML) & (covered < 0.5))),
        chained=int(np.sum((shares[:, measurable] > 0.5).sum(axis=1) > 1)),
        diameter_errors=tuple(
            longest_axial_diameter(candidates[int(shares[:, lesion].argmax())]) - float(diameters[lesion])
            for lesion in found
        ),
        map_zero=_percent(~marked.array[mask.array & ~tumour.array]),
        map_tumour=_percent(marked.array[mask.array & tumour.array]),
        lesions_marked=int(np.sum(measurable & (share_in(marked.array) >= _FOUND_SHARE))),
    )


def _percent(flags: np.ndarray) -> float | None:
    return float(100 * flags.mean()) if flags.size else None
