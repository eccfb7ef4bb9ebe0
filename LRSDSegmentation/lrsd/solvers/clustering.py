"""Spectral clustering (section 3.3.1) into groups that are each large enough to stand for a population."""

from collections.abc import Sequence

import numpy as np

from lrsd.solvers.statistics import FEWEST_PATIENTS, membership


def squared_distances(samples: np.ndarray) -> np.ndarray:
    """Between all pairs of samples, in units of their median, so that different measures can be added."""
    flat = samples.reshape(len(samples), -1)
    flat = flat - flat.mean(axis=0, dtype=np.float32)
    gram = (flat @ flat.T).astype(np.float64)
    squares = np.maximum(gram.diagonal() + gram.diagonal()[:, None] - 2 * gram, 0)
    return squares / np.median(squares[squares > 0]) if squares.any() else squares


def spectral_clusters(squares: np.ndarray, patients: Sequence[str], count: int) -> np.ndarray:
    """Each sample's group, from squared distances of the order of 1.

    A patient's samples stay together, and each group has at least five patients, so a small set gets fewer groups.
    """
    owns = membership(patients)
    count = min(count, len(owns) // FEWEST_PATIENTS)
    if count < 2:
        return np.zeros(len(patients), int)
    averaging = owns / owns.sum(axis=1, keepdims=True)
    affinity = np.exp(-np.minimum(averaging @ squares @ averaging.T, 20))
    np.fill_diagonal(affinity, 0)
    scale = affinity.sum(axis=1) ** -0.5
    embedding = np.linalg.eigh(affinity * scale * scale[:, None])[1][:, -count:]
    embedding /= np.linalg.norm(embedding, axis=1, keepdims=True)
    rng = np.random.default_rng(0)
    trials = [_k_means(embedding, rng.choice(embedding, count, replace=False)) for _ in range(10)]
    return min(trials, key=lambda trial: round(trial[0], 9))[1][owns.argmax(axis=0)]


def _k_means(points: np.ndarray, centres: np.ndarray) -> tuple[float, np.ndarray]:
    """Lloyd's iteration in which each centre first fills five places at the least extra cost."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and only training needs it.

    places = np.repeat(np.arange(len(centres)), FEWEST_PATIENTS)
    for _ in range(20):
        costs = np.square(points[:, None] - centres).sum(axis=2)
        groups = costs.argmin(axis=1)
        placed, place = linear_sum_assignment((costs - costs.min(axis=1, keepdims=True))[:, places])
        groups[placed] = places[place]
        centres = np.array([points[groups == group].mean(axis=0) for group in range(len(centres))])
    return float(np.square(points - centres[groups]).sum()), groups
