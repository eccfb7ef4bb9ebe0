"""The cube around a click, in which border points and parts are worked out, and what the U-Net sees of it.

It is the same for every organ and for lesions. Changing a channel means training anew.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from lrsd.geometry.regions import volume_ml
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Triple, Volume, triple
from lrsd.lesions.channels import seen_window
from lrsd.organs import Organ
from lrsd.tools.border.geodesic import Paths

HALF = 19
"""Voxels from the click, which is the middle one, to the side of its cube."""
CENTRE = (HALF,) * 3
_LESION_WINDOW_HU = (-180.0, 80.0)
"""Around the lesion's own level."""
_LEAST_SIZE_MM = 60.0
_SAMPLED_VOXELS = 50_000


@dataclass(frozen=True)
class Tissue:
    """How the CT is shown for one structure."""

    level_hu: float
    mass_hu: float
    window: tuple[float, float]
    width_hu: float

    @classmethod
    def of_organ(cls, organ: Organ, level_hu: float) -> "Tissue":
        return cls(level_hu, organ.mass_hu(level_hu), seen_window(organ, level_hu), organ.window[1] - organ.window[0])

    @classmethod
    def of_lesion(cls, level_hu: float) -> "Tissue":
        low, high = _LESION_WINDOW_HU
        return cls(level_hu, level_hu, (level_hu + low, level_hu + high), high - low)


def median_hu(ct: Volume, mask: Volume, value: int = 1) -> float:
    """Of a sample of the voxels that have this value."""
    step = max(int((mask.array.size / _SAMPLED_VOXELS) ** (1 / 3)), 1)
    indices = np.argwhere(mask.array[::step, ::step, ::step] == value) * step
    indices = indices if len(indices) else np.argwhere(mask.array == value)
    return float(np.median(ct.at(mask.grid.points(indices)))) if len(indices) else 0.0


def magnification(region: Volume) -> float:
    """The network sees a small structure as if it were this many times as large."""
    return max(_LEAST_SIZE_MM / (10 * volume_ml(region) ** (1 / 3)), 1.0)


def point_reach_mm(gap_mm: float, *, wide: bool) -> float:
    """How far a border point that is `gap_mm` from the border looks."""
    return min((85 if wide else 38) + 1.1 * gap_mm, 130)


def cube_at(point: Triple, reach_mm: float) -> Grid:
    return Grid((2 * HALF + 1,) * 3, triple(reach_mm / HALF), triple(np.subtract(point, reach_mm)))


@cache
def steps(side: int = 2 * HALF + 1) -> np.ndarray:
    """`[3, k, j, i]`: each voxel's offset from the click, in voxels. Training has cubes of other sides too."""
    return np.indices((side,) * 3, np.float32) - side // 2


@cache
def radius(side: int = 2 * HALF + 1) -> np.ndarray:
    return np.linalg.norm(steps(side), axis=0)


@dataclass(frozen=True)
class View:
    """A cube around a click."""

    grid: Grid
    tissue: Tissue
    hu: np.ndarray
    share: np.ndarray
    """How much of each voxel the structure fills now."""

    @classmethod
    def of(cls, ct: Volume, region: Volume, tissue: Tissue, grid: Grid) -> "View":
        return cls(grid, tissue, resample(ct, grid, window=tissue.window).array, resample(region, grid, fill=0.0).array)

    @property
    def contrast(self) -> np.ndarray:
        """The CT less the structure's own level, in widths of the window."""
        return (self.hu - self.tissue.level_hu) / self.tissue.width_hu

    def channels(self, *, adding: bool, gap_mm: float | None) -> np.ndarray:
        """`[k, j, i, 8]` for a border point `gap_mm` from the present border, or with None for a click in a part."""
        tissue, away = self.tissue, radius(len(self.hu))
        contrast = self.contrast
        click, none, sign = 3 * np.exp(away / -7), np.zeros_like(away), 1 if adding else -1
        own_side = 1 - self.share if adding else self.share
        seeds = away < 1.1 if gap_mm is None else _way_across(own_side < 0.5, away)
        calm = smooth(Volume(contrast, self.grid), 0.6 * self.grid.spacing[0]).array
        seen = [
            3 * contrast,
            np.tanh((self.hu - tissue.mass_hu) * (10 / tissue.width_hu)),
            2 * self.share - 1,
            *((none, click) if gap_mm is None else (click, none)),
            3 * sign * np.exp(-np.square(away / (2 + (gap_mm or 0) / self.grid.spacing[0]))),
            # What looks like the tissue that must change sides, and what no edge parts from it.
            sign * own_side / (0.5 + np.square(8 * (calm - np.median(calm[seeds])))),
            sign * own_side / (0.3 + 8 * Paths(calm, 0.01, 0.003).cost_from(seeds)),
        ]
        return np.stack(seen, axis=-1, dtype=np.float32)


def _way_across(across: np.ndarray, away: np.ndarray) -> np.ndarray:
    """The voxels between the click and the nearest one `across` the border, without the two edges at the ends."""
    click, foot = (np.unravel_index(each.argmin(), away.shape) for each in (away, np.where(across, away, 1e3 + away)))
    way = np.zeros(away.shape, bool)
    way[tuple(np.round(np.linspace(click, foot, 12)[2:-3]).astype(int).T)] = True
    return way
