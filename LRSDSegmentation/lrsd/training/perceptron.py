"""Fitting one perceptron to rows of features."""

import warnings
from collections.abc import Sequence

import numpy as np

from lrsd.predictors.perceptron import Perceptron
from lrsd.training.rows import Rows

_HIDDEN = (96, 48)
"""Larger networks only learn the training patients by heart."""
_BATCH = 512
_SCHEDULE = (2.5e-3, 1.5e-3, 6e-4, 1e-4)
"""The learning rate of each pass over the rows."""


def train_perceptron(rows: Sequence[Rows], seed: int) -> Perceptron:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    features = np.concatenate([part.features for part in rows], dtype=np.float32)
    labels = np.concatenate([part.labels for part in rows])
    centre, spread = features[::16].mean(axis=0), features[::16].std(axis=0) + np.float32(0.05)
    features -= centre
    features /= spread
    importance = np.concatenate([part.weights for part in rows], dtype=np.float32)
    classifier = MLPClassifier(
        _HIDDEN, alpha=0.04, batch_size=min(_BATCH, len(labels)), max_iter=1, warm_start=True, epsilon=1e-6
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for number, rate in enumerate(_SCHEDULE):
            classifier.set_params(learning_rate_init=rate, random_state=10 * seed + number).fit(
                features, labels, importance
            )
    return perceptron_of(classifier.coefs_, classifier.intercepts_, centre, spread)


def perceptron_of(
    coefficients: Sequence[np.ndarray], intercepts: Sequence[np.ndarray], centre: np.ndarray, spread: np.ndarray
) -> Perceptron:
    """scikit-learn's layers, with the standardisation of the features folded into the first."""
    # Weight decay leaves denormal numbers, which would slow every product.
    weights = [np.ascontiguousarray(np.where(np.abs(layer) < 1e-8, 0, layer).T) for layer in coefficients]
    biases = list(intercepts)
    weights[0] /= spread
    biases[0] = biases[0] - weights[0] @ centre
    return Perceptron(tuple(weights), tuple(biases))
