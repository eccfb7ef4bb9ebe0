"""Leaks and missed parts, put into real results so that training sees more errors than the results have."""

from dataclasses import dataclass, replace

import numpy as np

from lrsd.geometry.masks import largest_component
from lrsd.geometry.metrics import border_points
from lrsd.geometry.regions import bounds, hull, overlap, volume_ml
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Box, Grid, Volume
from lrsd.tools.border.geodesic import Paths
from lrsd.tools.border.view import Tissue
from lrsd.training.sample import smooth_noise

KINDS = {
    "leak": 4,  # into a neighbour that looks alike
    "lobe": 3,  # a tip or an edge is missed
    "filled": 3,  # a fissure or a hollow is taken in
    "thinned": 1,  # all that is thin is missed
    "mass": 4,  # a mass at the border is missed
    "outgrowth": 1,  # so is one that hangs outside
    "cyst": 1.5,  # a leak into something that is drawn beside the organ
    "shift": 2,  # the border is off, whatever the image shows
    "relabelling": 1,  # the user wants a border that the image does not show
}
"""With how often each is made."""
_HALF = 16
_RIM_POINTS = 2000
_MOST_ML, _MOST_SHARE = 400.0, 0.4


@dataclass(frozen=True)
class Rim:
    """Some places on the true border."""

    points: np.ndarray
    normals: np.ndarray
    bulge: np.ndarray
    """From -1 in a cleft to 1 at a tip."""

    @classmethod
    def of(cls, truth: Volume) -> "Rim":
        points = np.random.default_rng(0).choice(border_points(truth), _RIM_POINTS)
        blurred = smooth(resample(truth, Grid.around(points, 3.0, 20.0), fill=0.0), 6.0)
        slopes = np.transpose([blurred.at(points - step) - blurred.at(points + step) for step in 2 * np.eye(3)])
        return cls(points, slopes / (np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-9), 1 - 2 * blurred.at(points))


@dataclass(frozen=True)
class Situation:
    """A structure as found and as it should be. The volumes lie on one grid."""

    ct: Volume
    found: Volume
    truth: Volume
    tissue: Tissue
    rim: Rim

    @property
    def holds_air(self) -> bool:
        return self.tissue.mass_hu != self.tissue.level_hu


def perturbed(situation: Situation, kind: str, rng: np.random.Generator) -> tuple[Situation, Volume]:
    """The situation with one more error, and the voxels of that error."""
    growing = kind in ("leak", "filled", "outgrowth", "cyst") or (
        kind in ("shift", "relabelling") and rng.random() < 0.5
    )
    most_ml = min(12.0 if kind == "relabelling" else _MOST_ML, _MOST_SHARE * volume_ml(situation.truth))
    ml = most_ml ** rng.uniform(0.3 if kind in ("mass", "outgrowth", "cyst") else 0, 1)
    blob, free = _blob(situation, kind, ml, rng, growing=growing)

    near = hull(situation.ct.grid, [blob.grid.cropped(bounds(blob.array))], 8.0)
    box = overlap(near, situation.ct.grid)[1]
    # The blob is widened across the old border, so that no rind of that is left.
    widened = blob.array | (~free & (smooth(blob, blob.grid.spacing[0]).array > 0.05))
    zone = resample(smooth(blob.with_array(widened), 1.5), near, fill=0.0).array
    moves_truth = kind in ("relabelling", "outgrowth")
    old = situation.truth if moves_truth else situation.found
    side = smooth(old.cropped(box), 1.5).array
    new = old.with_array(old.array.copy())
    new.array[box][(zone > 0.05) & ((side if growing else 1 - side) + zone > 0.5)] = growing
    changed = Volume(new.array[box] != old.array[box], near)

    ct = situation.ct
    if kind in ("mass", "outgrowth", "cyst"):
        # The mass may be larger than the part of it that is wrong.
        more = _ball(near, blob.grid.corners.mean(axis=0), ml, rng) & situation.truth.array[box] & (rng.random() < 0.4)
        ct = _with_mass(situation, box, changed.array | more, rng)
    elif rng.random() < 0.35:
        # A mass that the result rightly holds, beside the error, must not go with it.
        held = _ball(near, near.corners.mean(axis=0) + rng.normal(0, 10, 3), rng.uniform(2, 20 + ml), rng)
        ct = _with_mass(situation, box, held & situation.truth.array[box], rng)
    return (replace(situation, ct=ct, truth=new) if moves_truth else replace(situation, ct=ct, found=new)), changed


def _blob(
    situation: Situation, kind: str, ml: float, rng: np.random.Generator, *, growing: bool
) -> tuple[Volume, np.ndarray]:
    """About `ml` on one side of the border, on a small grid; and all of that side."""
    seed, size_mm = _seed(situation, kind, ml, rng), 10 * ml ** (1 / 3)
    reach = max(1.5 * size_mm, 32.0)
    grid = Grid.around(seed[None], reach / _HALF, reach)
    inside = resample(situation.found, grid, fill=0.0)
    free = inside.array < 0.5 if growing else inside.array > 0.5
    stretch = np.linalg.qr(rng.normal(size=(3, 3)))[0] * np.exp(rng.normal(0, 0.3, 3))
    cost = np.linalg.norm((grid.points() - seed) @ stretch, axis=-1)
    cost *= np.exp(rng.uniform(0.03, 0.2) * smooth_noise(grid, 0.8 * reach, rng))
    if kind in ("leak", "lobe"):
        image = smooth(resample(situation.ct, grid, window=situation.tissue.window), 1.5).array
        edges = Paths(image / situation.tissue.width_hu, 0.02, 0.0).cost_from(cost < cost.min() + 3)
        cost += rng.uniform(0, 250 if kind == "leak" else 60) * edges
    if kind in ("filled", "thinned"):
        blurred = smooth(inside, rng.uniform(4, 8 + size_mm / 3)).array
        cost += 250 * np.maximum(0.5 - blurred if growing else blurred - 0.5, 0)
    most = np.quantile(cost[free], min(ml / grid.voxel_ml / free.sum(), 0.5)) if free.any() else 0
    return Volume(largest_component(free & (cost < most)), grid), free


def _seed(situation: Situation, kind: str, ml: float, rng: np.random.Generator) -> np.ndarray:
    """Leaks start where the neighbour looks like the structure, and missed parts at its edges and tips."""
    rim, tissue = situation.rim, situation.tissue
    weights = np.ones(len(rim.points))
    if kind == "leak":
        outside = np.clip(situation.ct.at(rim.points + 7 * rim.normals), *tissue.window)
        weights = np.exp(-10 * np.abs(outside - tissue.level_hu) / tissue.width_hu) + 1e-3
    elif kind in ("lobe", "thinned", "filled"):
        weights = np.maximum(-rim.bulge if kind == "filled" else rim.bulge, 0.03) ** 2
    chosen, radius_mm = rng.choice(len(weights), p=weights / weights.sum()), 6.2 * ml ** (1 / 3)
    beside = rng.uniform(0.1, 0.9) * radius_mm
    outward = {"leak": 5, "lobe": -4, "mass": -beside, "cyst": beside, "outgrowth": beside}.get(kind, 0)
    return rim.points[chosen] + outward * rim.normals[chosen]


def _ball(grid: Grid, centre: np.ndarray, ml: float, rng: np.random.Generator) -> np.ndarray:
    spans = 6.2 * ml ** (1 / 3) * np.exp(rng.normal(0, 0.2, 3)) / grid.spacing[::-1]
    offsets = zip(np.indices(grid.shape, sparse=True), grid.indices(centre), spans, strict=True)
    return np.asarray(sum(np.square((index - at) / span, dtype=np.float32) for index, at, span in offsets) < 1)


def _with_mass(situation: Situation, box: Box, region: np.ndarray, rng: np.random.Generator) -> Volume:
    near, tissue, hu = situation.ct.cropped(box), situation.tissue, situation.ct.array.copy()
    share = smooth(near.with_array(region), rng.uniform(1.0, 1.8)).array
    level = tissue.mass_hu + (rng.uniform(-50, 50) if situation.holds_air else rng.uniform(-100, 40))
    mass = level + rng.uniform(0, 14) * smooth_noise(near.grid, rng.uniform(6, 20), rng)
    mass += rng.uniform(3, 12) * rng.standard_normal(share.shape, np.float32)
    if situation.holds_air:
        # The air goes from the voxels astride the border too, or it would draw that border for the network.
        outside = ~situation.truth.array[box]
        share, mass = np.minimum(share * np.where(outside, 12, 3), 1), np.maximum(mass, near.array)
    hu[box] += (share * (mass - near.array)).astype(hu.dtype)
    return situation.ct.with_array(hu)
