"""What a stage of the cascade believes about a scan."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from lrsd.geometry import mesh
from lrsd.geometry.masks import fill_holes, largest_component
from lrsd.geometry.regions import bounds
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Triple, Volume
from lrsd.shape.outline import Outline
from lrsd.shape.search import OUTLINE_POINTS

MAX_LOGIT = 8.0
"""Logits level off here."""
_CLICK_SURE_MM = 18.0
_CLICK_REACH_MM = 130.0


def chance_of(odds: np.ndarray) -> np.ndarray:
    """The logistic function, by way of tanh, which numpy computes several times faster than scipy does expit."""
    chance = np.tanh(odds / 2)
    chance += 1
    chance /= 2
    return chance


@dataclass(frozen=True)
class Evidence:
    organ: Volume
    """Log-odds of organ, lesions included. The grid ends where the scan does."""
    lesion: Volume
    """Log-odds of lesion, on the same grid."""
    level_hu: float
    """The level of the organ's healthy tissue in this scan."""

    @cached_property
    def chance(self) -> Volume:
        return self.organ.with_array(chance_of(self.organ.array))

    @cached_property
    def _parts(self) -> tuple[np.ndarray, np.ndarray]:
        """Where organ is likely, and the largest connected part of that."""
        likely = self.organ.array >= min(0.0, self.organ.array.max() - 1)
        return likely, largest_component(likely)

    @cached_property
    def main_part(self) -> Volume:
        """The chance of organ, without its islands."""
        likely, main = self._parts
        return self.organ.with_array(self.chance.array * (main == likely))

    @cached_property
    def body(self) -> np.ndarray:
        """Points spread through the main part."""
        inside = np.flatnonzero(self._parts[1])
        indices = np.unravel_index(inside[:: 1 + len(inside) // 20_000], self.organ.grid.shape)
        return self.organ.grid.points(np.stack(indices, axis=1))

    @cached_property
    def centre(self) -> np.ndarray:
        return self.body.mean(axis=0)

    @cached_property
    def healthy(self) -> Volume:
        """The chance of healthy organ."""
        return self.organ.with_array(self.main_part.array * chance_of(-self.lesion.array))

    @cached_property
    def outline(self) -> Outline:
        return Outline.of(self.main_part, OUTLINE_POINTS)

    def lesion_within(self, found: "Evidence") -> Volume:
        """The log-odds of lesion in the organ of `found`, carried one voxel past its border, and zero beyond."""
        inside = resample(found.organ, self.lesion.grid).array > 0
        odds = np.where(inside, self.lesion.array, -MAX_LOGIT)
        rim = np.where(ndimage.maximum_filter(inside, 3), ndimage.maximum_filter(odds, 3), 0)
        return self.lesion.with_array(np.where(inside, odds, rim))


def near_click(evidence: Evidence, point: Triple) -> Evidence:
    """The evidence once the user has said that `point` is in the organ."""
    grid = evidence.organ.grid
    distance = np.linalg.norm(grid.points() - point, axis=-1).astype(np.float32)
    odds = np.maximum(evidence.organ.array, 3 * (_CLICK_SURE_MM + grid.spacing[0] - distance) / _CLICK_SURE_MM)
    parts = ndimage.label(odds > 0)[0]
    elsewhere = (parts > 0) & (parts != parts.flat[distance.argmin()])
    odds = np.where(elsewhere | ((distance > _CLICK_REACH_MM) & (parts == 0)), -MAX_LOGIT, odds)
    return replace(evidence, organ=Volume(odds, grid))


def of_shape(landmarks: np.ndarray, scan: Grid, spacing: float, level_hu: float, *, odds: float) -> Evidence:
    """The evidence that says only that the organ has this shape, with log-odds `odds` inside."""
    low, high = scan.corners.min(axis=0), scan.corners.max(axis=0)
    reach = np.array([landmarks.min(axis=0) - 4 * spacing, landmarks.max(axis=0) + 4 * spacing])
    share = smooth(mesh.rasterise(landmarks, Grid.around(np.clip(reach, low, high), spacing)), 0.8 * spacing)
    organ = np.interp(share.array, (0, 0.5, 1), (-MAX_LOGIT, 0, odds)).astype(np.float32)
    return Evidence(share.with_array(organ), share.with_array(np.full_like(organ, -MAX_LOGIT / 2)), level_hu)


def tidied(evidence: Evidence, landmarks: np.ndarray) -> Evidence:
    """One solid organ.

    The scan's edge can cut an organ into pieces, so a piece at that edge stays if it lies within the shape.
    """
    grid, odds = evidence.organ.grid, evidence.organ.array
    parts, count = ndimage.label(odds > 0)
    sizes = np.bincount(parts[parts > 0], minlength=count + 1)
    in_shape = np.bincount(parts[mesh.rasterise(landmarks, grid).array], minlength=count + 1)
    at_edge = np.isin(np.arange(count + 1), np.concatenate([parts.take((0, -1), axis).ravel() for axis in range(3)]))
    kept = (sizes == sizes.max()) | (at_edge & (2 * in_shape > sizes) & (sizes * grid.voxel_ml > 1))
    kept[0] = False
    solid = fill_holes(kept[parts])
    odds = np.where(solid == (odds > 0), odds, np.where(solid, 2, -2).astype(np.float32))

    return replace(evidence, organ=Volume(odds, grid))


def widened(odds: Volume, margin: float) -> Volume:
    """The log-odds on their own lattice, out to `margin` past the organ. At the scan's edge they go on as they are."""
    box, more = bounds(odds.array > 0), int(margin / odds.grid.spacing[0]) + 1
    return resample(odds, odds.grid.cropped(tuple(slice(part.start - more, part.stop + more) for part in box)))


def healthy_level(image: np.ndarray, healthy: np.ndarray) -> float:
    """The median of `image` where healthy tissue is likeliest."""
    surest = healthy >= 0.8 * healthy.max()
    return float(np.median(image[surest]))
