"""Which voxels are offered as lesion candidates."""

import numpy as np
from scipy import ndimage

from lrsd.case.automatic import LesionEvidence
from lrsd.geometry.regions import bounds, hull, reframe, tight
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Volume

DEFAULT_THRESHOLD_HU = 5.0
"""Low, so that the classifier decides until the user raises it."""
LEAST_ML = 0.25
FAINT_HU, FAINT_UNDER_ML = 20.0, 25.0
"""A small patch of so little mean contrast is mostly uneven enhancement. Lowering the threshold brings it in."""
MOST_CANDIDATES = 200
UNJUDGED_THRESHOLD_HU = 25.0
"""Where a correction has added organ, the classifier has no opinion, and a lesion must differ by this much."""
UNJUDGED_RADIUS_MM = 3.0
"""There it must also hold a ball of this size, which the rim and most vessels do not."""


def candidate_regions(organ: Volume, evidence: LesionEvidence, threshold_hu: float) -> list[Volume]:
    """The candidates within a boolean `organ`, on its voxels."""
    box = evidence.sparse.grid.box(organ.grid.corners, 2 * UNJUDGED_RADIUS_MM)
    sparse, odds = evidence.sparse.cropped(box), evidence.logits.array[box]
    inside = resample(organ, sparse.grid, fill=0.0).array > 0.5
    contrast = np.abs(sparse.array)
    lesion = inside & (odds > 0) & (contrast >= threshold_hu)
    unjudged = inside & (odds == 0) & (contrast >= max(threshold_hu, UNJUDGED_THRESHOLD_HU))
    lesion |= opened(sparse.with_array(unjudged), UNJUDGED_RADIUS_MM)

    numbers, _ = ndimage.label(lesion)
    sizes = np.bincount(numbers[lesion], minlength=1) * sparse.grid.voxel_ml
    totals = np.abs(np.bincount(numbers[lesion], sparse.array[lesion], minlength=1)) * sparse.grid.voxel_ml
    sizes[(sizes < FAINT_UNDER_ML) & (totals < sizes * FAINT_HU * min(threshold_hu / DEFAULT_THRESHOLD_HU, 1))] = 0
    boxes = ndimage.find_objects(numbers)
    regions = []
    for number in np.argsort(-sizes, kind="stable")[:MOST_CANDIDATES]:
        if sizes[number] >= LEAST_ML:
            around = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in boxes[number - 1])
            piece = ndimage.binary_fill_holes(numbers[around] == number)
            regions.append(on_voxels_of(organ, sparse.cropped(_within(around, numbers)).with_array(piece)))
    return regions


def opened(region: Volume, radius_mm: float) -> np.ndarray:
    """The part of a region that balls of this radius can sweep."""
    swept = np.zeros_like(region.array)
    if region.array.any():
        box, spacing = bounds(region.array), np.array(region.grid.spacing[::-1])
        reach = (radius_mm // spacing).astype(int)
        steps = np.moveaxis(np.indices(2 * reach + 1), 0, -1) - reach
        swept[box] = ndimage.binary_opening(region.array[box], np.linalg.norm(steps * spacing, axis=-1) <= radius_mm)
    return swept


def on_voxels_of(organ: Volume, region: Volume) -> Volume:
    """The part of a coarser region that lies within the organ."""
    within = reframe(organ, hull(organ.grid, [region.grid]))
    return tight(within.with_array(within.array & (resample(region, within.grid, fill=0.0).array >= 0.5)))


def _within(box: tuple[slice, ...], array: np.ndarray) -> tuple[slice, ...]:
    return tuple(slice(*part.indices(size)[:2]) for part, size in zip(box, array.shape, strict=True))
