"""The logits of the lesion that prompts point at, by a learned U-Net. `lrsd.training.networks.outlining` trains it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lrsd.errors import ModelError
from lrsd.geometry.masks import components, fill_holes
from lrsd.geometry.regions import bounds, hull, reframe
from lrsd.geometry.resampling import coarsened, resample
from lrsd.geometry.volume import Grid, Triple, Volume
from lrsd.lesions.channels import seen_window
from lrsd.predictors.schema import UNETS
from lrsd.predictors.unet import UNet
from lrsd.runtime.storage import Format
from lrsd.tools.lesion.prompts import Prompts, channels, cube_at, spacing_for

if TYPE_CHECKING:
    from lrsd.case.case import Case

NETWORK_FILE = Path(__file__).with_name("outlines.lrsd")
NETWORK_FORMAT = Format("lesion outline network", UNet, ModelError, UNETS)
_TRAINING_MM = 1.5
"""The training scans' voxels. Finer scans are coarsened to it, or their noise would look unfamiliar."""
_MOST_LOOKS = 4
_MIRRORED = (0, 1, 2)
_OPINION_LOGIT, _OPINION_WEIGHT = 3.0, 1.2
"""The automatic logits are clipped to the first. The second is their weight where both networks agree wholly."""


@cache
def network() -> UNet:
    return NETWORK_FORMAT.load(NETWORK_FILE)


@dataclass(frozen=True)
class Sight:
    """What the network is shown of a case, at whatever scale."""

    case: Case
    value: int
    """The organ's."""
    organ: Volume
    """Its mask."""
    prompts: Prompts
    previous: Volume | None = None
    """The outline that the clicks are to correct."""

    def cube(self, centre: np.ndarray, spacing: float) -> Grid:
        """The network knows diameters within its slices, so the cube is turned for one that crosses axial slices."""
        cube = cube_at(centre, spacing)
        way = np.ptp(np.array(self.prompts.diameter), axis=0) if self.prompts.diameter else np.zeros(3)
        if way[2] <= 0.35 * np.linalg.norm(way):
            return cube
        return replace(cube, direction=tuple(np.roll(np.eye(3), 2 - way.argmin(), axis=1).ravel().tolist()))

    def cube_around(self, *points: np.ndarray | Triple) -> Grid:
        """The cube for a lesion that spans these points, the prompts and the previous outline."""
        before = () if self.previous is None else self.previous.grid.corners
        spanned = np.vstack([*points, *before, *self.prompts.inside, *self.prompts.diameter])
        low, high = spanned.min(axis=0), spanned.max(axis=0)
        return self.cube((low + high) / 2, spacing_for(float((high - low).max()) + _TRAINING_MM))

    def logits(self, cube: Grid, bias: float) -> Volume:
        """From a first look at `cube`, with `bias` added. Every click is on its side of their zero.

        The lesion's size is not known until it is outlined, so each look sets the scale of the next.
        """
        for _ in range(_MOST_LOOKS):
            seen = self._channels(cube)
            logits = self._meeting_clicks(Volume(network().logits(seen), cube))
            if self.previous is not None:
                break
            fitted = self.cube_around(cube.cropped(bounds(self.lesion_in(logits).array)).corners)
            if _is_alike(cube, fitted):
                break
            cube = fitted
        mirrored = np.flip(network().logits(np.flip(seen, _MIRRORED)), _MIRRORED)
        both = logits.with_array((logits.array + mirrored) / 2 + bias)
        return self._meeting_clicks(both.with_array(both.array + self._second_opinion(both)))

    def lesion_in(self, logits: Volume) -> Volume:
        """Where the logits are positive and hang together with a prompt or the previous outline, without holes."""
        grid, pieces = logits.grid, components(logits.array > 0)
        ends = np.array(self.prompts.diameter)
        line = np.linspace(ends[0], ends[1], 9)[1:-1] if len(ends) else ()
        points = np.reshape([*self.prompts.inside, *line], (-1, 3))
        held = pieces[*np.clip(np.round(grid.indices(points)).astype(int), 0, np.subtract(grid.shape, 1)).T]
        if self.previous is not None:
            held = np.union1d(held, pieces[self.shares(self.previous, grid) > 0.5])
        return logits.with_array(fill_holes(np.isin(pieces, held[held > 0])))

    def shares(self, region: Volume, cube: Grid) -> np.ndarray:
        """How much of each of the cube's voxels lies in a region of the scan's."""
        margin = cube.spacing[0]
        near = region.grid.cropped(region.grid.box(cube.corners, margin))
        return resample(reframe(region, hull(self.case.scan_grid, [near], 2 * margin)), cube, fill=0.0).array

    @cached_property
    def _level_hu(self) -> float:
        fit = self.case.fits[self.value - 1]
        return float(np.median(fit.healthy.at((fit.landmarks[::8] + fit.landmarks.mean(axis=0)) / 2)))

    def _channels(self, cube: Grid) -> np.ndarray:
        ct, organ = self.case.ct, self.case.fits[self.value - 1].organ
        near, window = ct.cropped(ct.grid.box(cube.corners, 2 * cube.spacing[0])), seen_window(organ, self._level_hu)
        if cube.spacing[0] < _TRAINING_MM:
            near = coarsened(near, _TRAINING_MM, window)
        image, mask = resample(near, cube, window=window), self.shares(self.organ, cube)
        if self.previous is None:
            return channels(image, mask, self._level_hu, organ, self.prompts, None)
        before = self.shares(self.previous, cube)
        return channels(image, np.maximum(mask, before), self._level_hu, organ, self.prompts, before)

    def _second_opinion(self, logits: Volume) -> np.ndarray:
        """The automatic result's logits of lesion. They count as far as they show the same lesion."""
        automatic = self.case.fits[self.value - 1].lesion_logits
        opinion = resample(automatic, logits.grid, fill=-_OPINION_LOGIT).array.clip(-_OPINION_LOGIT, _OPINION_LOGIT)
        ours, pieces = self.lesion_in(logits).array, components(opinion > 0)
        theirs = np.isin(pieces, pieces[ours & (pieces > 0)])
        dice = 2 * np.count_nonzero(ours & theirs) / max(int(ours.sum() + theirs.sum()), 1)
        # That network hardly looks beyond the organ's mask, so there its "no" means nothing.
        return _OPINION_WEIGHT * dice * np.maximum(opinion, opinion * self.shares(self.organ, logits.grid))

    def _meeting_clicks(self, logits: Volume) -> Volume:
        for points, level in ((self.prompts.inside, 1), (self.prompts.outside, -1)):
            for point in points:
                logits = bent(logits, point, level, 1.5 * logits.grid.spacing[0])
        return logits


def bent(logits: Volume, point: Triple, level: float, sigma_mm: float) -> Volume:
    """The logits, raised around a point until they reach `level` there. A negative level lowers them."""
    lack = level - float(logits.at(point))
    if (lack < 0) != (level < 0) or not logits.grid.contains(point):
        return logits
    box, array = logits.grid.box(np.array([point]), 3 * sigma_mm), logits.array.copy()
    array[box] += lack * np.exp(-np.square((logits.grid.cropped(box).points() - point) / sigma_mm).sum(axis=-1) / 2)
    return logits.with_array(array)


def _is_alike(cube: Grid, other: Grid) -> bool:
    shift = math.dist(cube.corners.mean(axis=0), other.corners.mean(axis=0)) / cube.spacing[0]
    return shift < 2.5 and abs(math.log(other.spacing[0] / cube.spacing[0])) < 0.2
