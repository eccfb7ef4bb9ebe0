"""Smooth maps of patient space that carry one set of landmarks to another."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import RBFInterpolator

from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume

_ANCHORS = 162
"""An icosphere's first vertices are those of its coarser subdivisions, so these are spread evenly."""
_LATTICE_MM = 14.0


@dataclass(frozen=True)
class Warp:
    """For each voxel of `grid`, the point of another space that it corresponds to."""

    points: np.ndarray
    grid: Grid

    def pull(self, volume: Volume) -> Volume:
        """A volume of the other space, seen on this grid."""
        return Volume(volume.at(self.points), self.grid)

    def on(self, grid: Grid) -> "Warp":
        """The same map for the voxels of a finer grid."""
        axes = [resample(Volume(axis, self.grid), grid).array for axis in np.moveaxis(self.points, -1, 0)]
        return Warp(np.stack(axes, axis=-1), grid)


def landmark_warp(grid: Grid, here: np.ndarray, there: np.ndarray) -> Warp:
    """The spline that takes the landmarks `here`, in the space of `grid`, to `there`."""
    spline = RBFInterpolator(here[:_ANCHORS], there[:_ANCHORS], kernel="linear", degree=1, smoothing=2.0)
    lattice = Grid.around(grid.corners, _LATTICE_MM)
    return Warp(spline(lattice.points().reshape(-1, 3)).reshape(*lattice.shape, 3), lattice).on(grid)
