"""Leaks and missed parts, put into real results so that training sees more errors than the results have."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from lrsd.geometry import mesh
from lrsd.geometry.masks import largest_component
from lrsd.geometry.metrics import border_points
from lrsd.geometry.regions import hull, overlap
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Box, Grid, Volume, triple
from lrsd.pipeline.fit import Fit
from lrsd.predictors.prediction import MAX_LOGIT
from lrsd.tools.border.geodesic import Paths

LARGE_KINDS = ("large leak", "large cyst", "large mass", "large lobe")
"""A cyst is a leak into something that is drawn beside the organ."""
KINDS = (*["leak"] * 4, *["lobe"] * 3, *["mass"] * 3, "shift", "relabelling", *LARGE_KINDS, *LARGE_KINDS[:2])
"""A shift moves the border whatever the image shows. For a relabelling it is the truth that moves."""


@dataclass(frozen=True)
class Situation:
    """An organ as found and as it should be. The volumes, and the fit's logits, lie on one grid."""

    ct: Volume
    fit: Fit
    organ: Volume
    truth: Volume


def perturbed(situation: Situation, kind: str, rng: np.random.Generator) -> tuple[Situation, Volume]:
    """The situation with one more error, and a volume that is positive at that error."""
    ct, fit = situation.ct, situation.fit
    large, kind = kind in LARGE_KINDS, kind.removeprefix("large ")
    growing = kind in ("leak", "cyst") or (kind in ("shift", "relabelling") and rng.random() < 0.5)
    seed = _seed(situation, kind, rng)
    grid = Grid.around(seed[None], *((3.5, 84.0) if large else (2.5, 60.0)))
    inside = resample(situation.organ, grid).array
    free = inside < 0.5 if growing else inside > 0.5
    cost = _cost(situation, grid, seed, kind, rng)
    voxels = (
        np.exp(rng.uniform(*np.log((25, 400) if large else (1, 15 if kind == "relabelling" else 90)))) / grid.voxel_ml
    )
    blob = Volume(largest_component(free & (cost < np.quantile(cost[free], min(voxels / free.sum(), 0.5)))), grid)

    near = hull(ct.grid, [Grid.around(grid.points(np.argwhere(blob.array)), 2.5, 12.0)])
    box = overlap(near, ct.grid)[1]
    # The blob is widened across the old border, so that no rind of that is left.
    widened = blob.array | (~free & (smooth(blob, grid.spacing[0]).array > 0.05))
    zone = resample(smooth(blob.with_array(widened), 1.5), near, fill=0.0).array
    around = resample(smooth(blob, 3.0), near, fill=0.0).array > 0.01
    old = situation.truth if kind == "relabelling" else situation.organ
    side = smooth(old.cropped(box), 1.5).array
    turned = around & ((side if growing else 1 - side) + zone > 0.5)
    new = old.with_array(old.array.copy())
    new.array[box][turned] = growing
    changed = smooth(Volume(new.array[box] != old.array[box], near), 1.5).array
    place = Volume(changed - 0.1, near)
    if kind == "relabelling":
        return replace(situation, truth=new), place

    wrong = rng.uniform(2, 1.5 * MAX_LOGIT) * (2 * smooth(new.cropped(box), 2.0).array - 1)
    logits = fit.logits.array.copy()
    logits[box] += np.minimum(4 * changed, 1) * (np.clip(wrong, -MAX_LOGIT, MAX_LOGIT) - logits[box])
    if kind in ("mass", "cyst"):
        ct = _with_mass(situation, box, changed, rng)
    elif rng.random() < 0.4:
        # A mass that the result rightly holds, beside the error, must not go with it.
        apart = np.linalg.norm(near.points() - seed - rng.normal(0, 12, 3), axis=-1)
        held = (apart < rng.uniform(8, 25)) & situation.truth.array[box]
        ct = _with_mass(situation, box, smooth(Volume(held, near), 1.2).array, rng) if held.any() else ct
    fit = _following(replace(fit, logits=ct.with_array(logits)), new.cropped(box), changed, rng)
    return Situation(ct, fit, new, situation.truth), place


def _seed(situation: Situation, kind: str, rng: np.random.Generator) -> np.ndarray:
    """Leaks start where the neighbour looks like the organ, and missed parts at its edges and tips."""
    fit = situation.fit
    normals, (low, high) = mesh.normals(fit.landmarks), fit.organ.window
    weights = situation.ct.grid.contains(fit.landmarks) * 1.0
    if kind in ("leak", "cyst"):
        outside = fit.landmarks + 7 * normals
        contrast = np.abs(np.clip(situation.ct.at(outside), low, high) - fit.healthy.at(outside)) / (high - low)
        weights *= np.exp(-contrast / (0.1 if kind == "leak" else 0.4)) * (
            situation.truth.with_array(situation.truth.array.view(np.uint8)).at(outside) == 0
        )
    if kind == "lobe":
        bulge = np.sum((fit.landmarks - mesh.diffuse(fit.landmarks, 12)) * normals, axis=1)
        weights *= np.maximum(bulge, 0.3) ** 2
    chosen = rng.choice(len(weights), p=weights / weights.sum())
    return (
        fit.landmarks[chosen]
        + {"leak": 7, "cyst": rng.uniform(7, 30), "lobe": -4, "mass": -rng.uniform(0, 12)}.get(kind, 0)
        * normals[chosen]
    )


def _cost(situation: Situation, grid: Grid, seed: np.ndarray, kind: str, rng: np.random.Generator) -> np.ndarray:
    """Millimetres from the seed: stretched, roughened, and for leaks and lobes longer across edges."""
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0] * np.exp(rng.normal(0, 0.3, 3))
    cost = np.linalg.norm((grid.points() - seed) @ turn, axis=-1)
    if kind != "relabelling":
        rough = resample(
            Volume(rng.normal(size=(9, 9, 9)), Grid((9, 9, 9), triple(6 * grid.spacing[0]), grid.origin)), grid
        )
        cost *= np.exp(0.3 * smooth(rough, 4.0).array)
    if kind in ("leak", "lobe"):
        low, high = situation.fit.organ.window
        image = smooth(resample(situation.ct, grid, window=(low, high)), 1.5).array / (high - low)
        cost += rng.uniform(0, 250 if kind == "leak" else 60) * Paths(image, 0.02, 0.0).cost_from(cost < cost.min() + 3)
    return cost


def _with_mass(situation: Situation, box: Box, share: np.ndarray, rng: np.random.Generator) -> Volume:
    """The CT with a mass where `share` is 1."""
    organ, hu = situation.fit.organ, situation.ct.array.copy()
    level = float(situation.fit.healthy.at(situation.fit.landmarks).mean())
    width = organ.window[1] - organ.window[0]
    wanted = rng.uniform(*organ.lesion_hu) if organ.lesion_hu else level + rng.uniform(-0.4, 0.2) * width
    texture = smooth(situation.ct.cropped(box).with_array(rng.normal(size=share.shape)), 2.0).array
    mass = wanted + rng.uniform(0, 12) * texture / texture.std() + rng.normal(0, 8, share.shape)
    hu[box] += (share * (mass - hu[box])).astype(hu.dtype)
    return situation.ct.with_array(hu)


def _following(fit: Fit, organ: Volume, changed: np.ndarray, rng: np.random.Generator) -> Fit:
    """A fit whose landmarks have gone some of the way to the wrong border, and whose uncertainty may have noticed."""
    touched = organ.with_array(changed).at(fit.landmarks) * organ.grid.contains(fit.landmarks) > 0.05
    border = border_points(organ)
    if not touched.any() or not len(border):
        return fit
    nearest = border[KDTree(border).query(fit.landmarks)[1]]
    moves = mesh.diffuse((nearest - fit.landmarks) * touched[:, None], 1) * rng.uniform(0.5, 1.1)
    uncertainty = np.maximum(fit.uncertainty, mesh.diffuse(touched * rng.uniform(0, 1), 3))
    return replace(fit, landmarks=fit.landmarks + moves, uncertainty=uncertainty)
