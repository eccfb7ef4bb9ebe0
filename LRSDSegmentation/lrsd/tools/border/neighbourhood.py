"""The surroundings of a click, on a small grid that grows with the error.

Adding organ and removing it are the same problem: some of one side of the present border must *turn*, and join what
lies *across* it. All values here are signed for that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy import ndimage

from lrsd.geometry import mesh
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Triple, Volume, triple
from lrsd.pipeline.fit import Fit
from lrsd.predictors.prediction import MAX_LOGIT
from lrsd.tools.border.geodesic import Paths
from lrsd.tools.border.shape_refit import landmarks_through

HALF = 28
"""Voxels from the point, which is the middle one, to the grid's side."""
CENTRE = (HALF,) * 3
BOTH_SIDES_WITHIN_MM = 9.0
_NOISE = 0.01
_COST_PER_MM = 0.001


def reach_mm(gap: float, wide: bool) -> float:
    """How far a click that is `gap` mm from the border looks."""
    return min((95 if wide else 52) + 1.2 * gap, 130)


@cache
def steps() -> np.ndarray:
    """`[3, k, j, i]`: each voxel's offset from the point, in voxels."""
    return np.indices((2 * HALF + 1,) * 3, np.float32) - HALF


@cache
def radius() -> np.ndarray:
    return np.linalg.norm(steps(), axis=0)


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    grid: Grid
    adding: bool
    gap: float
    """Millimetres from the point to the present border; negative if the point lies across it."""
    turned: np.ndarray
    """The share of each voxel that is across the present border from the point."""
    image: np.ndarray
    """The windowed CT minus the healthy level, in widths of the window."""
    logits: np.ndarray
    """From -1 to 1: the fit's logit that a voxel belongs across the border."""
    shapes: tuple[np.ndarray, np.ndarray]
    """As `turned`, by the landmarks as they were found, and as the shape model moves them to the point."""
    uncertainty: float
    holds_air: bool

    @classmethod
    def of(
        cls,
        organ: Volume,
        ct: Volume,
        fit: Fit,
        point: Triple,
        earlier: Sequence[Triple],
        gap: float,
        adding: bool,
        wide: bool,
    ) -> "Neighbourhood":
        reach = reach_mm(gap, wide)
        grid = Grid(radius().shape, triple(reach / HALF), triple(np.subtract(point, reach)))
        low, high = fit.organ.window
        level = np.clip(fit.healthy.at(np.array(point)), low, high)
        image = (resample(ct, grid, window=(low, high)).array - level) / np.float32(high - low)
        logits = resample(fit.logits, grid).array / np.float32(MAX_LOGIT if adding else -MAX_LOGIT)
        moved = landmarks_through(fit, [*earlier, point], 15 + gap)
        shares = [resample(organ, grid), *(mesh.rasterise(landmarks, grid) for landmarks in (fit.landmarks, moved))]
        turned, *shapes = (share.array if adding else 1 - share.array.astype(np.float32) for share in shares)
        near = np.exp(-np.linalg.norm(fit.landmarks - point, axis=1) / (4 + gap / 2))
        uncertainty = float(np.average(fit.uncertainty, weights=near + 1e-12))
        return cls(grid, adding, gap, turned, image, logits, (shapes[0], shapes[1]), uncertainty, fit.organ.holds_air)

    def sides(self) -> tuple["Neighbourhood", ...]:
        """This side, the point's; and the other if the point is so close that the error may be there."""
        if self.gap > BOTH_SIDES_WITHIN_MM:
            return (self,)
        shapes = 1 - self.shapes[0], 1 - self.shapes[1]
        other = replace(
            self, adding=not self.adding, gap=-self.gap, turned=1 - self.turned, logits=-self.logits, shapes=shapes
        )
        return self, other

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
