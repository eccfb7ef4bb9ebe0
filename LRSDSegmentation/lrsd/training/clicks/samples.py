"""Simulated clicks as training samples: border points, clicks in a part, and mistaken ones."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy import ndimage

from lrsd.evaluation.simulated_user import Errors
from lrsd.geometry.regions import coarser_grid, hull, reframe, tight
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume, triple
from lrsd.tools.border.clicks import gap_mm, value_at
from lrsd.tools.border.view import HALF, View, point_reach_mm
from lrsd.training.clicks.perturbation import KINDS, Situation, perturbed

_LEAST_ERROR_MM, _LEAST_PART_DEPTH_MM = 4.0, 3.5
_PEAKS = 25
_SHARES = {"solid": 0.62, "holds air": 0.28, "lesion": 0.1}
_IDLE_SHARE = 0.1
"""Of points that confirm a border, and of clicks in a part that is none."""
_CLICKS_AN_ERROR = 4


@dataclass(frozen=True)
class ClickSample:
    view: View
    adding: bool
    gap_mm: float | None
    """None for a click in a part."""
    truth: np.ndarray
    """The share of each voxel that the structure should fill, and -1 beyond the scan."""


@dataclass(frozen=True)
class Clicks:
    """Where a user may click in a situation, and how likely each place is."""

    situation: Situation
    on_border: np.ndarray
    errors_mm: np.ndarray
    in_part: np.ndarray
    depths_mm: np.ndarray

    @classmethod
    def on_all_errors(cls, situation: Situation) -> "Clicks":
        """At the peaks of the distance between the borders."""
        grid = hull(situation.ct.grid, [tight(each).grid for each in (situation.found, situation.truth)], 3.0)
        errors = Errors.between(reframe(situation.found, grid), reframe(situation.truth, grid))
        rows = [row for row in islice(errors.peaks(10.0), _PEAKS) if errors.mm[row] > _LEAST_ERROR_MM]
        wrong = reframe(situation.found.with_array(situation.found.array != situation.truth.array), grid)
        return cls(situation, errors.clicks[rows], errors.mm[rows], *_depths(wrong))

    @classmethod
    def on_error(cls, situation: Situation, error: Volume) -> "Clicks":
        """Users do not always find the very worst place."""
        found, truth = (reframe(each, error.grid) for each in (situation.found, situation.truth))
        if not all(0 < each.array.mean() < 1 for each in (found, truth)):
            return cls(situation, np.zeros((0, 3)), np.zeros(0), np.zeros((0, 3)), np.zeros(0))
        errors = Errors.between(found, truth)
        mm = errors.mm * (smooth(error, 1.5).at(errors.places) > 0.1)
        rows = np.flatnonzero(mm > max(0.4 * mm.max(), 2.0))
        wrong = error.with_array(error.array & (found.array != truth.array))
        return cls(situation, errors.clicks[rows], mm[rows], *_depths(wrong))

    def sample(self, side: int, part_share: float, sharpness: float, rng: np.random.Generator) -> ClickSample:
        """The higher the `sharpness`, the more the clicks gather at the worst places."""
        in_part, situation = rng.random() < part_share and len(self.in_part) > 0, self.situation
        places, sizes = (self.in_part, self.depths_mm) if in_part else (self.on_border, self.errors_mm)
        if rng.random() < _IDLE_SHARE or not len(places):
            row = rng.integers(len(situation.rim.points))
            outward = rng.uniform(-30, 15) if in_part else 0
            point = situation.rim.points[row] + outward * situation.rim.normals[row]
        else:
            weights = sizes ** (3 if in_part else sharpness)
            point = rng.choice(places, p=weights / weights.sum())
        return _sample(situation, point + rng.normal(0, rng.choice([0.0, 0.8]), 3), side, in_part, rng)


@dataclass(frozen=True)
class Source:
    """One structure of one scan."""

    kind: str
    results: Sequence[Clicks]
    """The finished result first, then rougher ones."""


def click_samples(
    sources: Sequence[Source], side: int, part_share: float, rng: np.random.Generator
) -> Iterator[ClickSample]:
    """Without end: cubes of `side` voxels around clicks on the results' own errors, and on errors put into them."""
    counts = Counter(source.kind for source in sources)
    weights = np.array([_SHARES[source.kind] / counts[source.kind] for source in sources])
    while True:
        results = sources[rng.choice(len(sources), p=weights / weights.sum())].results
        kind = rng.choice(list(KINDS), p=np.divide(list(KINDS.values()), sum(KINDS.values())))
        made = Clicks.on_error(*perturbed(results[0].situation, kind, rng))
        for _ in range(_CLICKS_AN_ERROR):
            yield made.sample(side, part_share, rng.choice([2, 8, 30]), rng)
            real = sources[rng.choice(len(sources), p=weights / weights.sum())].results
            if len((result := real[int(rng.integers(len(real))) if rng.random() < 0.5 else 0]).on_border):
                yield result.sample(side, part_share, 1, rng)


def _depths(wrong: Volume) -> tuple[np.ndarray, np.ndarray]:
    """The places well within the wrong voxels, and how far within."""
    coarse = resample(wrong, coarser_grid(wrong.grid, 2.5))
    depth = ndimage.distance_transform_edt(coarse.array > 0.5, coarse.grid.spacing[::-1])
    deep = depth > max(_LEAST_PART_DEPTH_MM, min(0.25 * depth.max(), 6))
    return coarse.grid.points(np.argwhere(deep)), depth[deep]


def _sample(situation: Situation, click: np.ndarray, side: int, in_part: bool, rng: np.random.Generator) -> ClickSample:
    point = triple(click)
    gap = None if in_part else gap_mm(situation.found, 1, point)
    reach = 36 * 3 ** rng.random() if gap is None else point_reach_mm(gap, wide=rng.random() < 0.15)
    spacing = reach / HALF * np.exp(rng.normal(0, 0.08) + rng.normal(0, 0.04, 3))
    grid = Grid((side,) * 3, triple(spacing), triple(click - side // 2 * spacing))
    view = View.of(situation.ct, situation.found, situation.tissue, grid)
    truth = resample(situation.truth, grid, fill=-1.0).array
    seen = _varied(view, np.maximum(truth, 0), situation.holds_air, rng)
    return ClickSample(seen, not value_at(situation.found, point), gap, truth)


def _varied(view: View, truth: np.ndarray, holds_air: bool, rng: np.random.Generator) -> View:
    """Other scans have other contrast and more noise, and a fatty organ is darker than its neighbours."""
    tissue, hu = view.tissue, view.hu
    level = tissue.level_hu
    if not holds_air:
        if rng.random() < 0.25:
            darker = rng.uniform(0, 0.6 * max(level, 0))
            hu, level = hu - darker * truth * np.clip((hu - tissue.window[0]) / 100, 0, 1), level - darker
        hu = level + (hu - level) * np.exp(rng.normal(-0.1, 0.2))
    hu = hu + max(rng.uniform(-8, 12), 0) * rng.standard_normal(hu.shape, np.float32) + rng.normal(0, 4)
    shift = level - tissue.level_hu
    window = tissue.window[0], tissue.window[1] + shift
    tissue = replace(tissue, level_hu=level, mass_hu=tissue.mass_hu + shift, window=window)
    return replace(view, tissue=tissue, hu=np.clip(hu, *window))
