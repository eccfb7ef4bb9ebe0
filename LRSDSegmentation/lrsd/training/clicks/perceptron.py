"""The perceptron behind a border point."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from lrsd.predictors.perceptron import Perceptron
from lrsd.tools.border.features import features_of
from lrsd.tools.border.neighbourhood import Neighbourhood
from lrsd.training.clicks.samples import ClickSample
from lrsd.training.perceptron import perceptron_of

VOXELS_A_CLICK = 250
HIDDEN = (96, 48)
SCHEDULE = (3e-3, 2e-3, 1e-3, 3e-4)
"""The learning rate of each pass over the rows."""

Rows = tuple[np.ndarray, np.ndarray]
"""Features of voxels, and whether each should change sides."""


def rows_of(sample: ClickSample, rng: np.random.Generator) -> Iterator[Rows]:
    """For each side of the border, a sample of the voxels' features and of whether they should turn."""
    assert sample.gap_mm is not None
    for around in Neighbourhood.of(sample.view, sample.gap_mm, adding=sample.adding).sides():
        truth = sample.truth.ravel()[around.free]
        detour, depth = (volume.ravel()[around.free].astype(float) for volume in (around.detour, around.depth))
        weights = (1 / (1 + np.square(detour / (12 + around.span / 3))) ** 2 + 0.02) * (truth >= 0)
        weights /= 1 + np.square(depth / (8 + around.span))
        if weights.any():
            chosen = rng.choice(len(weights), VOXELS_A_CLICK, p=weights / weights.sum())
            yield features_of(around)[:, chosen].T, (truth[chosen] > 0.5) == around.adding


def train_click_perceptron(rows: Sequence[Rows], rng: np.random.Generator) -> Perceptron:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    features, turns = (np.concatenate(part) for part in zip(*rows, strict=True))
    centre, spread = features.mean(axis=0), features.std(axis=0) + np.float32(0.02)
    # A feature of the whole click would let the network tell the samples apart, and learn each by heart.
    of_click = np.all([np.ptp(part, axis=0) == 0 for part, _ in rows], axis=0)
    blurs = np.where(of_click, 0.5, 0.05).astype(np.float32)
    classifier = MLPClassifier(HIDDEN, alpha=0.2, batch_size=512, max_iter=1, warm_start=True, epsilon=1e-6)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for seed, rate in enumerate(SCHEDULE):
            noisy = (features - centre) / spread + blurs * rng.standard_normal(features.shape, np.float32)
            classifier.set_params(learning_rate_init=rate, random_state=seed).fit(noisy, turns)
    return perceptron_of(classifier.coefs_, classifier.intercepts_, centre, spread)
