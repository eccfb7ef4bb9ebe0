"""The surroundings of a click, as seen from one side of the present border.

Adding organ and removing it are the same problem: some of one side of the border must *turn*, and join what lies
*across* it. All values here are signed for that.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from lrsd.geometry.resampling import smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.tools.border.geodesic import Paths
from lrsd.tools.border.view import CENTRE, HALF, View, radius, steps

BOTH_SIDES_WITHIN_MM = 9.0
_NOISE = 0.01
_COST_PER_MM = 0.001


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    grid: Grid
    adding: bool
    gap: float
    """Millimetres from the point to the present border; negative if the point lies across it."""
    turned: np.ndarray
    """The share of each voxel that is across the present border from the point."""
    image: np.ndarray
    """As `View.contrast`."""

    @classmethod
    def of(cls, view: View, gap: float, *, adding: bool) -> "Neighbourhood":
        return cls(view.grid, adding, gap, view.share if adding else 1 - view.share, view.contrast)

    def sides(self) -> tuple["Neighbourhood", ...]:
        """This side, the point's; and the other if the point is so close that the error may be there."""
        if self.gap > BOTH_SIDES_WITHIN_MM:
            return (self,)
        return self, replace(self, adding=not self.adding, gap=-self.gap, turned=1 - self.turned)

    @property
    def span(self) -> float:
        """How far the border has to move on this side."""
        return max(self.gap, 0.0)

    @property
    def voxel_mm(self) -> float:
        return self.grid.spacing[0]

    def blurred(self, array: np.ndarray, sigma_mm: float) -> np.ndarray:
        return smooth(Volume(array, self.grid), sigma_mm).array

    @cached_property
    def across(self) -> np.ndarray:
        across = self.turned >= min(0.5, self.turned.max())
        across[CENTRE] = self.gap < 0
        return across

    @cached_property
    def foot(self) -> tuple[np.ndarray, ...]:
        """The index of each voxel's nearest one across the border."""
        return tuple(ndimage.distance_transform_edt(~self.across, return_distances=False, return_indices=True))

    @cached_property
    def depth(self) -> np.ndarray:
        """Millimetres to the present border, on the point's side."""
        return np.linalg.norm(np.array(self.foot, np.float32) - HALF - steps(), axis=0) * np.float32(self.voxel_mm)

    @cached_property
    def distance(self) -> np.ndarray:
        """Millimetres to the point."""
        return radius() * np.float32(self.voxel_mm)

    @cached_property
    def detour(self) -> np.ndarray:
        """How much longer the way from the point to the border is through each voxel."""
        return self.distance + self.depth - self.depth[CENTRE]

    @cached_property
    def free(self) -> np.ndarray:
        """The flat indices of the voxels that may turn."""
        return np.flatnonzero(~self.across & (radius() < HALF) & (self.depth < 35 + 1.5 * self.span))

    @cached_property
    def calm_image(self) -> np.ndarray:
        return self.blurred(self.image, 1.0)

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.calm_image, _NOISE, _COST_PER_MM * self.voxel_mm)
