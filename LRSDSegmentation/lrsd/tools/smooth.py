"""Smoothing a patch of the surface, with no change of volume."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lrsd.case.edits import Edit, Input
from lrsd.geometry.regions import squared_distances, volume_ml
from lrsd.geometry.resampling import smooth
from lrsd.geometry.volume import triple
from lrsd.tools.inputs import checked_length, checked_point
from lrsd.tools.target import Target, falloff

if TYPE_CHECKING:
    from lrsd.case.case import Case

RADIUS_MM = 15.0
_INERTIA = 0.05
"""How firmly a voxel keeps its side where the falloff is a half."""


def smooth_patch(case: Case, point: ArrayLike, radius_mm: float = RADIUS_MM, *, lesion: int | None = None) -> Edit:
    """Round off the surface within `radius_mm` of its place nearest to `point`. Concavities gain what bumps lose.

    The patch keeps its number of voxels, and they become those where the blurred mask is highest: a step of
    volume-preserving mean curvature flow by thresholding.
    """
    place, radius_mm = checked_point(case, point), checked_length("radius", radius_mm)
    target = Target.near(case, place, lesion)
    centre = target.snapped(place, radius_mm)
    sigma_mm = min(radius_mm / 4, 2 * volume_ml(target.region) ** (1 / 3))
    window = target.window(centre, radius_mm + 2 * sigma_mm)
    weight = falloff(squared_distances(window.grid, centre) / radius_mm**2)
    zone = (weight > 0) & ~target.locked(window.grid)
    was = window.array[zone]
    rank = smooth(window, sigma_mm).array[zone] + np.where(was, _INERTIA, -_INERTIA) * (1 / weight[zone] - 0.999)
    new = window.with_array(window.array.copy())
    if 0 < (outside := np.count_nonzero(~was)) < len(was):
        chosen = np.ones_like(was)
        chosen[np.argpartition(rank, outside)[:outside]] = False
        new.array[zone] = chosen
    inputs: dict[str, Input] = {"point": triple(centre), "radius_mm": radius_mm}
    return target.edit(f"Smooth {target.name}", inputs, target.cleaned(new, zone))
