"""Splitting a lesion into parts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import KDTree

from lrsd.case.edits import Edit, LesionOutline
from lrsd.case.lesions import unused_numbers
from lrsd.errors import ResultError
from lrsd.geometry.regions import coarser_grid, intersects, reframe, tight
from lrsd.geometry.volume import Triple, Volume, triple
from lrsd.tools.inputs import checked_point, point_text
from lrsd.tools.lesion import claims

if TYPE_CHECKING:
    from lrsd.case.case import Case

_NECK_SHARE = 0.9
"""A neck is narrower than this share of the thinnest part."""
_VOXELS_ACROSS = 48


def split_lesion(case: Case, lesion_id: int, points: Iterable[ArrayLike]) -> Edit:
    """Make a lesion of the part around each point. The cut follows the necks between them, or else lies halfway.

    The first point's part keeps the number, and all keep the decision. No voxel is lost or gained.
    """
    lesion, places = case.lesion(lesion_id), [checked_point(case, point) for point in points]
    for place in places:
        if not intersects(lesion.region, claims.voxels_at(case, [place])):
            raise ResultError(f"The point {point_text(place)} is not in lesion {lesion_id}. Click inside each part.")
    if len(places) < 2 or claims.voxels_at(case, places).array.sum() < len(places):
        raise ResultError(f"To split lesion {lesion_id}, give two or more different points, one in each part.")
    region = lesion.region
    voxels = region.grid.points(np.argwhere(region.array))
    centres = region.grid.points(np.round(region.grid.indices(places)))
    owners = np.zeros(region.grid.shape, int)
    basins = _basins(region, places)
    if basins is not None:
        owners = reframe(basins, region.grid).array * region.array
    if basins is None or not np.array_equal(
        owners[*np.round(region.grid.indices(places)).astype(int).T], range(1, len(places) + 1)
    ):
        owners[region.array] = KDTree(centres).query(voxels)[1] + 1
    numbers = chain([lesion_id], unused_numbers(case.automatic, case.lesions(), case.log))
    parts = tuple(
        LesionOutline(next(numbers), lesion.value, lesion.decision, tight(region.with_array(owners == part)))
        for part in range(1, len(places) + 1)
    )
    return Edit(f"Split lesion {lesion_id}", {"lesion": lesion_id, "points": tuple(places)}, parts)


def _basins(region: Volume, places: list[Triple]) -> Volume | None:
    """The watershed of the depth in the region, numbered as the places; None unless necks part all of them."""
    spacing = np.ptp(region.grid.corners, axis=0).max() / _VOXELS_ACROSS
    grid = coarser_grid(region.grid, spacing)
    grid = replace(grid, shape=tuple(size + 2 for size in grid.shape), origin=triple(grid.points((-1, -1, -1))))
    inside = reframe(region, grid).array
    depth = ndimage.distance_transform_edt(inside, sampling=grid.spacing[::-1]).astype(np.float32)
    voxels, markers = np.argwhere(inside), np.zeros(grid.shape, np.uint16)
    if not len(voxels):
        return None
    centres, radii = grid.points(voxels), depth[inside]
    # A click near the surface lies lower than the neck, so each flood starts from the largest ball that holds it.
    for number, place in enumerate(places, 1):
        centre = np.array(place)
        for _ in range(2):
            gaps = np.linalg.norm(centres - centre, axis=1)
            best = np.argmax(radii * (gaps <= np.maximum(radii, gaps.min())))
            centre = centres[best]
        markers[*voxels[best]] = number
    if np.count_nonzero(markers) < len(places):
        return None
    flooded = sitk.MorphologicalWatershedFromMarkers(
        sitk.GetImageFromArray(-depth), sitk.GetImageFromArray(markers), markWatershedLine=False
    )
    basins = sitk.GetArrayFromImage(flooded)
    cuts = ndimage.maximum_filter(basins, 3) != basins
    thinnest = min(depth[basins == number].max() for number in range(1, len(places) + 1))
    return Volume(basins, grid) if depth[cuts].max() < _NECK_SHARE * thinnest else None
