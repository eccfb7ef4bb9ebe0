"""The SLIVER07 measures of a segmentation against a reference (Heimann et al. 2009)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume

_NEIGHBOURS = ndimage.generate_binary_structure(3, 2)
_HUMAN_ERRORS = {"voe": 6.4, "rvd": 4.7, "asd": 1.0, "rmsd": 1.8, "msd": 19.0}
"""The errors that earn 75 points each."""


@dataclass(frozen=True)
class Scores:
    """Overlaps and volume errors are in per cent, distances in mm."""

    jaccard: float
    dice: float
    voe: float
    """Volumetric overlap error, 100 - Jaccard."""
    rvd: float
    """Relative volume difference; positive where the result is too large."""
    asd: float
    """The average distance between the borders, both directions pooled. An empty result is infinitely far."""
    rmsd: float
    msd: float
    score: float
    """The mean of `max(100 - 25 |error| / reference, 0)` over VOE, RVD, ASD, RMSD and MSD."""


FAILURE = Scores(jaccard=0.0, dice=0.0, voe=100.0, rvd=-100.0, asd=np.inf, rmsd=np.inf, msd=np.inf, score=0.0)
"""What no result at all earns."""


def compare(result: Volume, truth: Volume) -> Scores:
    """Score the non-zero voxels of `result` against those of `truth`, on the grid of `truth`."""
    if not truth.array.any():
        raise ValueError("the reference mask is empty")
    truth, result = on_one_grid(truth, result)
    found, wanted = np.count_nonzero(result.array), np.count_nonzero(truth.array)
    if not found:
        return FAILURE
    shared = np.count_nonzero(result.array & truth.array)
    jaccard = 100 * shared / (found + wanted - shared)
    ours, theirs = border_points(result), border_points(truth)
    distances = np.concatenate([distances_to(theirs, ours), distances_to(ours, theirs)])
    scores = Scores(
        jaccard=float(jaccard),
        dice=float(200 * shared / (found + wanted)),
        voe=float(100 - jaccard),
        rvd=float(100 * (found - wanted) / wanted),
        asd=float(distances.mean()),
        rmsd=float(np.sqrt(np.mean(distances**2))),
        msd=float(distances.max()),
        score=0.0,
    )
    points = [max(100 - 25 * abs(getattr(scores, name)) / error, 0) for name, error in _HUMAN_ERRORS.items()]
    return replace(scores, score=float(np.mean(points)))


def on_one_grid(*masks: Volume) -> list[Volume]:
    """The masks as booleans on the grid of the first, cropped to what they hold and a rim of background."""
    grid = masks[0].grid
    corners = np.concatenate([_extent(mask).corners for mask in masks])
    coarsest = max(max(mask.grid.spacing) for mask in masks)
    box = grid.box(corners, coarsest)
    return [_carried(mask, grid.cropped(box)) if mask.grid != grid else _binary(mask.cropped(box)) for mask in masks]


def border_points(mask: Volume) -> np.ndarray:
    """Where a boolean mask has background among a voxel's 18 neighbours. The grid's edge is no border."""
    inner = ndimage.binary_erosion(mask.array, _NEIGHBOURS, border_value=1)
    return mask.grid.points(np.argwhere(mask.array & ~inner))


def distances_to(border: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How far each of `points` is from the nearest point of `border`."""
    return KDTree(border, balanced_tree=False).query(points)[0]


def _extent(mask: Volume) -> Grid:
    """The part of the grid that holds the mask; of an empty one, the middle voxel."""
    rows = np.asarray(mask.array.any(axis=2))
    if not rows.any():
        return mask.grid.cropped(tuple(slice(size // 2, size // 2 + 1) for size in mask.grid.shape))
    used = [np.flatnonzero(along) for along in (rows.any(axis=1), rows.any(axis=0), mask.array.any(axis=(0, 1)))]
    return mask.grid.cropped(tuple(slice(int(along[0]), int(along[-1]) + 1) for along in used))


def _binary(mask: Volume) -> Volume:
    return mask.with_array(mask.array != 0)


def _carried(mask: Volume, grid: Grid) -> Volume:
    return Volume(resample(_binary(mask), grid, fill=0.0).array >= 0.5, grid)
