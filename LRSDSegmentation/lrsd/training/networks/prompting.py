"""A simulated user's clicks, diameters and outlines, for training the outlining network and for measuring it."""

import numpy as np
from scipy.spatial.distance import cdist

from lrsd.geometry.resampling import smooth
from lrsd.geometry.volume import Triple, Volume, triple
from lrsd.training.sample import smooth_noise


def as_another_reader(label: Volume, organ: np.ndarray, margin_mm: float, rng: np.random.Generator) -> np.ndarray:
    """A lesion's label as drawn by someone who takes in about `margin_mm` more, or less.

    The margin is uneven, differs between the slices' plane and their axis, and mostly ends at the organ's border.
    """
    voxel, count = label.grid.spacing[0], float(label.array.sum())
    radius = voxel * (count / 4.19) ** (1 / 3)
    sigma = (0.7 * voxel + 0.6 * abs(margin_mm)) * np.exp(rng.normal(0, (0.15, 0.15, 0.4)))
    wobble = smooth_noise(label.grid, radius * np.exp(rng.uniform(-0.7, 0.9)), rng) * rng.uniform(0, 0.9)
    nearness = smooth(label, sigma).array * np.exp(wobble) * (0.05 + np.maximum(organ, label.array))
    kept = int(np.clip(count * max(1 + margin_mm / radius, 0) ** 3, 8, np.count_nonzero(nearness)))
    return (nearness >= np.partition(nearness.ravel(), -kept)[-kept]).astype(np.float32)


def point_in(region: Volume, sigma_mm: float, rng: np.random.Generator, care: float) -> Triple:
    """A voxel of a region, drawn from those that lie at least the share `care` as deep in it as the deepest."""
    depth = smooth(region, sigma_mm).array * region.array
    return triple(region.grid.points(rng.choice(np.argwhere(depth >= max(care * depth.max(), 1e-6)))))


def longest_chord(region: Volume, plane: int | None = None) -> tuple[Triple, Triple]:
    """The ends of the longest line across a region within one slice: that of index `plane`, or else any."""
    chords = []
    for k in np.flatnonzero(region.array.any(axis=(1, 2))) if plane is None else [plane]:
        rows = np.flatnonzero(region.array[k].any(axis=1))
        lines = region.array[k, rows]
        columns = np.concatenate([lines.argmax(axis=1), lines.shape[1] - 1 - lines[:, ::-1].argmax(axis=1)])
        rim = region.grid.points(np.column_stack([np.full(len(columns), k), np.tile(rows, 2), columns]))
        lengths = cdist(rim, rim)
        chords.append((lengths.max(), rim[list(np.unravel_index(lengths.argmax(), lengths.shape))]))
    length, (start, end) = max(chords, key=lambda chord: chord[0])
    # The outermost voxel centres lie a quarter of a voxel within the outline, on average.
    beyond = (end - start) / max(length, 1e-6) * region.grid.spacing[0] / 4
    return triple(start - beyond), triple(end + beyond)
