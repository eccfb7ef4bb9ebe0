"""What a border point's perceptron sees of each voxel. Nothing here is particular to an organ.

Lengths are relative to the point's gap, and HU to the organ's window. Changing a feature means training anew.
"""

import numpy as np

from lrsd.tools.border.neighbourhood import Neighbourhood
from lrsd.tools.border.view import CENTRE, HALF, radius, steps

_BINS = 48


def features_of(around: Neighbourhood) -> np.ndarray:
    """`[features, free voxels]`: where a voxel lies, and what it looks like."""
    gap, image = around.span, around.calm_image
    scale = gap + 6
    blurs = [around.blurred(around.turned, sigma) for sigma in (2 + gap / 4, 4 + gap / 2, 9 + gap)]
    wide_image = around.blurred(around.image, 4.0)
    slopes = np.stack(np.gradient(image)) / around.voxel_mm
    edges = np.linalg.norm(slopes, axis=0)

    outward = [-slope_at_point(blur) for blur in blurs[1:]]
    edge_normal = slope_at_point(around.blurred(around.image, 2.0))
    outward.append(edge_normal * np.tanh(3 * edge_normal @ (outward[0] + outward[1])))
    ahead = [np.tensordot(direction, steps(), 1) * np.float32(around.voxel_mm / scale) for direction in outward]
    aside = np.sqrt(np.maximum(np.square(around.distance / scale) - np.square(ahead[0]), 0))

    # Tissue on the way from the border to the point probably turns, and tissue past the point probably does not.
    close = np.exp(-np.square(around.distance / (0.6 * scale)))
    between = np.exp(-np.square(around.detour / (0.15 * scale))) * ~around.across * (1.02 - close)
    beyond = close * np.clip((ahead[0] + ahead[2]) * scale / 4 - 0.5, 0, 1) * ~around.across
    behind = np.exp(-np.square(around.distance / (1.5 * scale))) * around.across
    levels = [_mean(image, weights) for weights in (between, beyond, behind)]
    seeds = [weights >= 0.5 * weights.max() for weights in (between, beyond)]
    seeds += [around.across, around.depth >= min(1.3 * gap + 8, around.depth.max())]
    costs = [_squashed(around.paths.cost_from(seed)) for seed in seeds]

    # A border that lies on an edge is likely to stay.
    rough = _squashed(3 * around.blurred(edges, 3.0))
    at_border = [volume[around.foot] for volume in (rough, blurs[1], np.log1p(around.distance / scale))]

    parted, parting = _parted_by_edge(around, outward)

    with_point = [
        rough,
        image,
        *blurs,
        *costs[2:],
        np.abs(image),
        np.abs(wide_image),
        _squashed(2 * edges),
    ]
    alone = [
        *at_border,
        *parted,
        wide_image,
        *(np.arcsinh(2 * length) for length in ahead),
        *(np.log1p(length) for length in (aside, around.distance / scale, around.detour / scale * 2)),
        np.minimum(around.depth / (gap + 2), 3),
        np.minimum(around.depth / 8, 2),
        around.turned,
        *costs[:2],
        *(_squashed(np.abs(image - level)) for level in levels),
        _squashed(np.abs(wide_image - levels[0])),
        likeness(image, between, beyond),
    ]
    overall: list[np.ndarray | float] = [
        float(around.adding),
        np.log(scale),
        np.clip(around.gap / 4, -2, 1),
        float(around.gap > 0),
        *parting,
        float(wide_image.min()),
        *(_squashed(abs(levels[0] - other)) for other in (0, *levels[1:])),
        _squashed(abs(levels[1])),
        float(outward[0] @ outward[1]),
        float(outward[0] @ outward[2]),
        *(volume[CENTRE] for volume in with_point),
    ]
    return _table(around, [*with_point, *alone], overall)


def _parted_by_edge(
    around: Neighbourhood, outward: list[np.ndarray]
) -> tuple[list[np.ndarray], list[np.ndarray | float]]:
    """Features of voxels and of the click, for the reading that the organ is on the healthier side of the point."""
    image = around.calm_image
    normal = slope_at_point(around.blurred(np.abs(image), 2.0)) * np.float32(1 if around.adding else -1)
    ahead = np.tensordot(normal, steps(), 1)
    near = np.exp(-np.square(radius() / 3))
    turns, stays = (near * np.clip(side * ahead - 0.7, 0, 1) for side in (-1, 1))
    costs = [_squashed(around.paths.cost_from(weights >= 0.7 * weights.max())) for weights in (turns, stays)]
    levels = [_mean(image, weights) for weights in (turns, stays)]
    nearer = (costs[1] - costs[0]) * ~around.across
    volumes = [
        *costs,
        np.tanh(5 * nearer),
        around.blurred(np.tanh(5 * nearer), 6.0),
        np.arcsinh(ahead * np.float32(around.voxel_mm / 6)),
        _squashed(np.abs(image - levels[0])),
        likeness(image, turns, stays),
    ]
    contrasts = (_squashed(abs(contrast)) for contrast in (*levels, levels[0] - levels[1]))
    return volumes, [*contrasts, float(normal @ outward[0]), float(normal @ outward[1])]


def _table(around: Neighbourhood, volumes: list[np.ndarray], overall: list[np.ndarray | float]) -> np.ndarray:
    table = np.empty((len(volumes) + len(overall), len(around.free)), np.float32)
    for row, volume in zip(table, volumes, strict=False):
        row[:] = volume.ravel()[around.free]
    table[len(volumes) :] = np.array(overall)[:, None]
    return table


def slope_at_point(volume: np.ndarray) -> np.ndarray:
    """The unit direction in which a smooth volume rises at the point."""
    near = (slice(HALF - 1, HALF + 2),) * 3
    slope = (steps()[(slice(None), *near)] * volume[near]).sum(axis=(1, 2, 3))
    return slope / (np.linalg.norm(slope) + np.float32(1e-9))


def _mean(image: np.ndarray, weights: np.ndarray) -> float:
    return float((image * weights).sum() / (weights.sum() + 1e-9))


def _squashed(contrast: np.ndarray | float) -> np.ndarray:
    """From 0 to 1, with most of the range for the faint contrasts that are hard to judge."""
    return np.asarray(contrast / (contrast + 0.15))


def likeness(image: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """From -1 to 1: whether a voxel's value is commoner under the weights `one` than under `other`."""
    bins = np.clip((image + 1) * (_BINS / 2), 0, _BINS - 1).astype(np.intp)
    counts = [np.convolve(np.bincount(bins.ravel(), w.ravel(), _BINS), (1, 2, 1), "same") for w in (one, other)]
    first, second = (count / (count.sum() + 1e-9) + 0.003 for count in counts)
    return ((first - second) / (first + second)).astype(np.float32)[bins]
