"""From logits of lesion to separate candidates, each with a confidence."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lrsd.geometry.masks import fill_holes
from lrsd.geometry.regions import widened
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Volume
from lrsd.predictors.prediction import MAX_LOGIT, sigmoid
from lrsd.predictors.predictor import Subject

MOST_CANDIDATES = 500
_CONFLUENT = 0.5
"""Two seeds are one lesion if they meet over this share of the smaller one's cross-section."""
_BONE_HU = 250.0
_LEAST_CORE_VOXELS = 20
_LEAST_APART_ML = 5.0
"""For a candidate that has no voxel in the organ."""
_MARGIN_VOXELS = 4
_TOUCHING = np.ones((3, 3, 3), bool)


@dataclass(frozen=True)
class CandidateRule:
    """How a predictor's logits are read. The defaults suit the perceptrons."""

    seed_logit: float = 0.0
    """A candidate has a voxel above this."""
    border_logit: float = 0.0
    """It reaches as far as the logits stay above this."""
    least_ml: float = 0.25
    least_contrast: float = 0.07
    """Against its surroundings, as a share of the organ's window. What is fainter is mere shading."""
    trusted_confidence: float = 1.0
    """Above this, the organ's border may move to hold a candidate."""


@dataclass(frozen=True, eq=False)
class Candidate:
    score: Volume
    """Positive inside, and smooth across the border, on a small grid around it."""
    confidence: float
    """From 0 to 1. It ranks candidates, and is no calibrated probability."""
    beyond_border: bool = False
    """It reaches well outside the organ's mask, and is not cut off there."""


def find_candidates(
    logits: Volume, organ: np.ndarray, subject: Subject, low_rank: Volume, rule: CandidateRule
) -> tuple[Candidate, ...]:
    """The largest first. `organ` is boolean, on the grid of `logits`."""
    least_contrast_hu = rule.least_contrast * np.ptp(subject.organ.window)
    found = []
    for near, region, box in _regions(logits, rule):
        inside = organ[box]
        size_ml, share_inside = np.count_nonzero(region) * near.grid.voxel_ml, inside[region].mean()
        if size_ml < rule.least_ml:
            continue
        image = resample(subject.scan, near.grid)
        outside = _thick_part(region & ~inside & (image.array < _BONE_HU), size_ml)
        beyond = bool(outside.any() and (share_inside > 0 or size_ml > _LEAST_APART_ML))
        if not (beyond or share_inside > 0.3):
            continue
        residual = near.with_array(image.array - resample(low_rank, near.grid).array)
        if share_inside > 0.5 and _contrast(residual, region, inside) < least_contrast_hu:
            continue
        if beyond:
            region = region & (inside | outside)
        own = ndimage.binary_dilation(region, _TOUCHING) & (region | (near.array <= rule.border_logit))
        score = np.where(own, near.array - np.float32(rule.border_logit), -MAX_LOGIT)
        score[fill_holes(region) & ~region] = 1
        confidence = confidence_of(near.array[region])
        found.append((size_ml, Candidate(near.with_array(score.astype(np.float16)), confidence, beyond)))
    found.sort(key=lambda pair: -pair[0])
    return tuple(candidate for _, candidate in found[:MOST_CANDIDATES])


def confidence_of(logits: np.ndarray) -> float:
    """From the logits of a candidate's voxels. They are halved, or nearly all candidates would be at 1."""
    return float(sigmoid(np.percentile(logits, 90) / 2))


def _regions(logits: Volume, rule: CandidateRule) -> Iterator[tuple[Volume, np.ndarray, tuple[slice, ...]]]:
    """For each lesion: the logits around it, its voxels among them, and where those lie in `logits`."""
    numbers, _ = ndimage.label(logits.array > rule.border_logit)
    for number, tight_box in enumerate(ndimage.find_objects(numbers), 1):
        box = widened(tight_box, _MARGIN_VOXELS, numbers.shape)
        near, whole = logits.cropped(box), numbers[box] == number
        parts = _parted(whole, whole & (near.array > rule.seed_logit), rule.least_ml / logits.grid.voxel_ml)
        for part, part_box in enumerate(ndimage.find_objects(parts), 1):
            if part_box is not None:
                inner = widened(part_box, _MARGIN_VOXELS, parts.shape)
                outer = tuple(slice(a.start + b.start, a.start + b.stop) for a, b in zip(box, inner, strict=True))
                yield near.cropped(inner), parts[inner] == part, outer


def _parted(whole: np.ndarray, seeds: np.ndarray, least_voxels: float) -> np.ndarray:
    """Number the lesions in one connected region. Each seed takes the voxels nearest to it."""
    parts, count = ndimage.label(seeds)
    if count < 2:
        return whole * np.int32(count)
    parts = parts[tuple(ndimage.distance_transform_edt(~seeds, return_distances=False, return_indices=True))] * whole
    sizes = np.bincount(parts.ravel(), minlength=count + 1).astype(float)
    contact = np.zeros((count + 1, count + 1))
    for axis in range(3):
        turned = np.moveaxis(parts, axis, 0)
        meet = turned[1:] != turned[:-1]
        np.add.at(contact, (turned[1:][meet], turned[:-1][meet]), 1)
    contact = contact + contact.T
    contact[0] = contact[:, 0] = 0
    joined = np.arange(count + 1)
    for part in np.argsort(sizes[1:]) + 1:
        other = contact[part].argmax()
        cross_section = 1.21 * min(sizes[part], sizes[other]) ** (2 / 3)
        if other and (sizes[part] < least_voxels or contact[part, other] > _CONFLUENT * cross_section):
            joined[joined == part] = other
            sizes[other] += sizes[part]
            contact[other] += contact[part]
            contact[:, other] += contact[:, part]
            contact[part] = contact[:, part] = contact[other, other] = 0
    return joined[parts]


def _thick_part(outside: np.ndarray, size_ml: float) -> np.ndarray:
    """What is more than the rind by which any two outlines of a lesion of this size differ."""
    depth = 1 if size_ml < 10 else 2 if size_ml < 100 else 3
    core = ndimage.binary_erosion(outside, iterations=depth)
    if core.sum() < _LEAST_CORE_VOXELS:
        return np.zeros_like(outside)
    return ndimage.binary_dilation(core, _TOUCHING, depth + 1, outside)


def _contrast(residual: Volume, region: np.ndarray, organ: np.ndarray) -> float:
    """The HU by which the most distinct quarter of a region differs from the organ around it, either way."""
    around = organ & ~ndimage.binary_dilation(region)
    level = float(np.median(residual.array[around])) if around.any() else 0.0
    own = region & organ
    mean, weight = (
        smooth(residual.with_array(own * values), 3.0).array[own] for values in (residual.array - level, 1.0)
    )
    return float(np.percentile(np.abs(mean / weight), 75))
