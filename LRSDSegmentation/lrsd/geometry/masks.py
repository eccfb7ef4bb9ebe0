"""Thresholds and clean-up of masks. An organ is one solid component, unless the scan's edge cuts it in two."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from lrsd.geometry.regions import bounds, offset, tight
from lrsd.geometry.volume import Grid, Volume

_SPECK_ML = 2.0


def components(mask: np.ndarray) -> np.ndarray:
    """Number the parts whose voxels share faces. ITK works on runs of voxels, so it is quick on large masks."""
    return sitk.GetArrayFromImage(sitk.ConnectedComponent(sitk.GetImageFromArray(mask.view(np.uint8))))


def largest_component(mask: np.ndarray) -> np.ndarray:
    """An empty mask stays empty."""
    numbers = components(mask)
    return mask & (numbers == _sizes(numbers).argmax())


def main_components(
    region: Volume,
    scan_grid: Grid,
    held: Volume | None = None,
    marked: Volume | None = None,
    *,
    shape: Volume | None = None,
) -> Volume:
    """The largest component, and those with a `held` voxel.

    A component that is no speck also stays if it has a `marked` voxel, or may join the rest beyond the scan's edge.
    Given the organ's `shape`, it must then lie mostly within that.
    """
    numbers = components(region.array)
    sizes = _sizes(numbers)
    if len(sizes) < 3:
        return region
    keep = np.zeros(len(sizes), bool)
    start = offset(region.grid, scan_grid)
    assert start is not None
    for axis in range(3):
        for end in (0, numbers.shape[axis] - 1):
            if start[axis] + end in (0, scan_grid.shape[axis] - 1):
                keep[numbers.take(end, axis)] = True
    if marked is not None:
        keep[numbers[marked.array]] = True
    if shape is not None:
        keep &= 2 * np.bincount(numbers[shape.array], minlength=len(sizes)) > sizes
    keep &= sizes * region.grid.voxel_ml >= _SPECK_ML
    keep[sizes.argmax()] = True
    if held is not None:
        keep[numbers[held.array]] = True
    keep[0] = False
    return region.with_array(np.stack([keep[plane] for plane in numbers]))


def offcuts(old: np.ndarray, new: np.ndarray, within: np.ndarray | None = None) -> np.ndarray:
    """The components that a change has split off or made: all but the largest heir of each old component.

    Given `within`, only those that lie wholly there.
    """
    numbers = components(new)
    count = int(numbers.max()) + 1
    if count < 3:
        return np.zeros_like(new)
    both = old & new
    pairs, shared = np.unique(components(old)[both].astype(np.int64) * count + numbers[both], return_counts=True)
    heirs = dict(zip(*np.divmod(pairs[np.argsort(shared)], count), strict=True))
    stray = np.ones(count, bool)
    stray[[0, *heirs.values()]] = False
    if within is not None:
        stray[numbers[~within]] = False
    return stray[numbers]


def dilated(region: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """By so many voxels along each axis. Shifted copies do this far faster than a maximum filter."""
    for axis in np.repeat(range(3), reach):
        source, region = np.moveaxis(region, axis, 0), region.copy()
        grown = np.moveaxis(region, axis, 0)
        grown[1:] |= source[:-1]
        grown[:-1] |= source[1:]
    return region


def fill_holes(mask: np.ndarray) -> np.ndarray:
    """Add all that is cut off from the array's edge. Labelling does this many times faster than a flood fill."""
    # The padding comes first in memory, so the outside is number 1.
    return components(np.pad(~mask, 1, constant_values=True))[(slice(1, -1),) * mask.ndim] != 1


def cavities(region: Volume) -> Volume:
    """The background that the region encloses."""
    return tight(region.with_array(fill_holes(region.array) ^ region.array))


def clean(mask: np.ndarray) -> np.ndarray:
    """Both papers' clean-up: opening, the largest component, closing and no holes. The array's edge erodes nothing."""
    padded = np.pad(mask, 2, mode="edge")
    closed = ndimage.binary_closing(largest_component(ndimage.binary_opening(padded)))
    return fill_holes(closed[(slice(2, -2),) * mask.ndim])


def otsu(values: np.ndarray) -> float:
    """The threshold that leaves the most variance between the values above it and the rest."""
    counts, edges = np.histogram(values, 256)
    sums = np.cumsum(counts * (edges[:-1] + edges[1:]) / 2)
    below = np.cumsum(counts, dtype=float)
    between = np.square(sums[-1] * below - sums * below[-1]) / np.maximum(below * (below[-1] - below), 1)
    # An empty stretch of the histogram is a tie, and its middle is the safest cut. ITK's filter takes its start.
    return float(edges[1:][between >= between.max() * (1 - 1e-12)].mean())


def _sizes(numbers: np.ndarray) -> np.ndarray:
    """The voxels in each component, and 0 for the background. Counting by planes saves a wide copy of the array."""
    count = int(numbers.max()) + 1
    return np.sum([np.bincount(plane[plane > 0], minlength=count) for plane in numbers], axis=0)


def opened(region: Volume, radius_mm: float) -> np.ndarray:
    """The part of a region that balls of this radius can sweep."""
    swept = np.zeros_like(region.array)
    if region.array.any():
        box, spacing = bounds(region.array), np.array(region.grid.spacing[::-1])
        reach = (radius_mm // spacing).astype(int)
        steps = np.moveaxis(np.indices(2 * reach + 1), 0, -1) - reach
        swept[box] = ndimage.binary_opening(region.array[box], np.linalg.norm(steps * spacing, axis=-1) <= radius_mm)
    return swept
