"""Simulated clicks as training samples, and the perceptron that is fitted to them."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from lrsd.case.case import Case
from lrsd.evaluation.simulated_user import Errors
from lrsd.geometry.regions import reframe
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Volume, triple
from lrsd.predictors.perceptron import Perceptron
from lrsd.tools.border.clicks import gap_mm, value_at
from lrsd.tools.border.features import features_of
from lrsd.tools.border.neighbourhood import Neighbourhood
from lrsd.training.clicks.perturbation import KINDS, LARGE_KINDS, Situation, perturbed
from lrsd.training.perceptron import perceptron_of

VOXELS_A_CLICK = 200
HIDDEN = (96, 48)
SCHEDULE = (3e-3, 2e-3, 1e-3, 3e-4)
"""The learning rate of each pass over the rows."""

Rows = tuple[np.ndarray, np.ndarray]
"""Features of voxels, and whether each should change sides."""


@dataclass(frozen=True)
class ClickSample:
    kind: str
    around: Neighbourhood
    truth: np.ndarray
    """1 for organ, 0 for the rest, and -1 beyond the scan."""


def samples_from(
    case: Case, value: int, truth: Volume, real: int, made: int, rng: np.random.Generator
) -> Iterator[ClickSample]:
    """Clicks on up to `real` errors that one organ of a case has, and on `made` that are put into it."""
    fit, mask = case.fits[value - 1], reframe(case.mask(), case.ct.grid)
    fit = replace(fit, logits=resample(fit.logits, case.ct.grid))
    found = Situation(case.ct, fit, mask.with_array(mask.array == value), reframe(truth, case.ct.grid))
    errors = Errors.between(found.organ, found.truth)
    for row in islice(errors.peaks(16.0), real):
        if errors.mm[row] > 7:
            yield from _sample("real", found, errors.clicks[row], rng)
    for click in rng.choice(errors.clicks[errors.mm < 2], real // 3):
        yield from _sample("confirming", found, click, rng)
    for kind in rng.choice(KINDS, made):
        situation, place = perturbed(found, kind, rng)
        organ, wanted = reframe(situation.organ, place.grid), reframe(situation.truth, place.grid)
        if len(np.unique(organ.array)) == len(np.unique(wanted.array)) == 2:
            errors = Errors.between(organ, wanted)
            # Users do not always find the very worst place.
            mm = errors.mm * (place.at(errors.places) > 0)
            row = rng.choice(np.flatnonzero(mm >= rng.choice([1.0, 0.8, 0.5]) * mm.max()))
            yield from _sample(kind, situation, errors.clicks[row], rng)


def _sample(kind: str, situation: Situation, click: np.ndarray, rng: np.random.Generator) -> Iterator[ClickSample]:
    point = triple(click + rng.normal(0, rng.choice([0.0, 0.7]), 3))
    gap, adding = gap_mm(situation.organ, 1, point), not value_at(situation.organ, point)
    if gap < 80:
        wide = kind in LARGE_KINDS and rng.random() < 0.5
        around = Neighbourhood.of(situation.organ, situation.ct, situation.fit, point, [], gap, adding, wide)
        share = resample(situation.truth, around.grid, fill=-1.0).array
        # Other scans have less contrast or more noise.
        noise = max(rng.uniform(-0.04, 0.05), 0) * rng.standard_normal(share.shape, np.float32)
        image = around.image * np.float32(rng.uniform(0.65, 1.2)) + noise
        yield ClickSample(kind, replace(around, image=image), np.where(share < 0, -1, share > 0.5).astype(np.int8))


def rows_of(sample: ClickSample, rng: np.random.Generator) -> Iterator[Rows]:
    """For each side of the border, a sample of the voxels' features and of whether they should turn."""
    for around in sample.around.sides():
        truth = sample.truth.ravel()[around.free]
        detour, depth = (volume.ravel()[around.free].astype(float) for volume in (around.detour, around.depth))
        weights = (1 / (1 + np.square(detour / (12 + around.span / 3))) ** 2 + 0.02) * (truth >= 0)
        weights /= 1 + np.square(depth / (8 + around.span))
        if weights.any():
            count = VOXELS_A_CLICK * (2 if sample.kind in ("real", "confirming") else 1)
            chosen = rng.choice(len(weights), count, p=weights / weights.sum())
            yield features_of(around)[:, chosen].T, truth[chosen] == around.adding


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
