"""Training the cascade, one stage after another.

A stage learns from what the real pipeline hands it on freshly augmented scans, so it meets its forerunners' mistakes.
"""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from lrsd.appearance import stages
from lrsd.appearance.cascade import Appearance
from lrsd.appearance.evidence import Evidence
from lrsd.appearance.features import View
from lrsd.appearance.network import Network
from lrsd.errors import OrganNotFoundError
from lrsd.fit import CERTAIN
from lrsd.imaging.resampling import coarsened, resample, smooth
from lrsd.model.model import Model
from lrsd.pipeline import fit_organ
from lrsd.settings import DEFAULT
from lrsd.training import augmentation
from lrsd.training.augmentation import Sample

_HIDDEN = (192, 96, 48)
_BATCH = 512
_SCHEDULE = (2e-3, 2e-3, 1.2e-3, 5e-4, 1e-4)
"""The learning rate of each pass over the rows."""


@dataclass(frozen=True)
class Lesson:
    """How one or two stages get their training rows."""

    stages: tuple[stages.Stage, ...]
    scans: int
    rows: int
    margin: float
    """How much of the scan around the organ is kept, in mm."""
    bent_at: float | None
    """The spacing at which scans are bent to other shapes. Fine stages go without: bending blurs edges."""


LESSONS = (
    Lesson((stages.LOCATE,), 260, 600_000, 2000, 5.0),
    Lesson((stages.COARSE,), 330, 900_000, 110, 4.2),
    Lesson((stages.LEVELS[0],), 300, 1_000_000, 80, 3.3),
    Lesson((stages.LEVELS[1],), 180, 1_000_000, 60, 2.4),
    Lesson((stages.LEVELS[2],), 88, 900_000, 45, None),
    Lesson((stages.FINISH, stages.LESIONS), 66, 600_000, 45, None),
)


@dataclass(frozen=True)
class Rows:
    features: np.ndarray
    truth: np.ndarray
    """`[rows, (organ, lesion)]`."""


class _LessonOverError(Exception):
    """The stages of this lesson have seen the scan, so the rest of the run is not needed."""


@dataclass(frozen=True)
class _Pupil(Appearance):
    """A cascade whose next stages, instead of judging, note what they see and what is true."""

    sample: Sample
    lesson: Lesson
    count: int
    rng: np.random.Generator
    rows: dict[str, Rows] = field(default_factory=dict)

    def judge(self, view: View) -> Evidence:
        if view.stage not in self.lesson.stages:
            evidence = super().judge(view)
            just_before = stages.STAGES[stages.STAGES.index(self.lesson.stages[0]) - 1]
            return self._unsettled(evidence) if view.stage == just_before else evidence
        if len(view.voxels):
            self.rows[view.stage.name] = self._note(view)
        if view.stage == self.lesson.stages[-1]:
            raise _LessonOverError
        return view.evidence(np.stack(view.last_odds))

    def _unsettled(self, evidence: Evidence) -> Evidence:
        """A stage errs less on its own training patients than on new ones. This makes up the difference."""
        grid = evidence.organ.grid
        drift = self.rng.uniform(0, 1.8) * augmentation.smooth_noise(
            grid, self.rng.uniform(5, 12) * grid.spacing[0], self.rng
        )
        near = np.minimum(20 * smooth(evidence.chance, 3 * grid.spacing[0]).array, 1)
        odds = np.clip(evidence.organ.array + drift * near, -CERTAIN, CERTAIN)
        return replace(evidence, organ=evidence.organ.holding(odds))

    def _note(self, view: View) -> Rows:
        organ, lesion = (
            resample(self.sample.image.holding(truth), view.grid) for truth in (self.sample.organ, self.sample.lesion)
        )
        # Hard voxels are picked by what a stage can see, not by the truth, or its odds would be biased.
        if view.stage.region == "scan":
            interest = 0.15 + smooth(organ, 40).array
        else:
            chance = expit(view.last_odds[view.stage.region == "organ"] / 1.5)
            interest = 0.12 + 4 * chance * (1 - chance)
        weights = interest.ravel()[view.voxels].astype(float)
        count = min(self.count, len(weights))
        voxels = np.sort(self.rng.choice(view.voxels, count, replace=False, p=weights / weights.sum()))
        truth = np.stack([share.array.ravel()[voxels] > 0.5 for share in (organ, lesion)], axis=1)
        return Rows(np.ascontiguousarray(view.features(voxels).T.astype(np.float16)), truth)


def take_lesson(
    model: Model,
    lesson: Lesson,
    original: Sample,
    landmarks: np.ndarray,
    seeds: Sequence[int],
    rows_a_scan: int,
) -> list[dict[str, Rows]]:
    """Rows for the lesson's stages, from one augmented copy of `original` for each seed."""
    original = original.cropped(original.image.grid.box(landmarks, lesson.margin))
    if lesson.bent_at is not None:
        original = original.on(coarsened(original.image, lesson.bent_at).grid)
    others = model.shapes.columns(model.shapes.subgroups[0][0])
    notes = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        sample = original
        if lesson.bent_at is not None and rng.random() < 0.85:
            sample = augmentation.reshaped(sample, landmarks, rng.choice(others), rng)
        sample = augmentation.varied(sample, model.organ, rng, diseased=0.6)
        pupil = _Pupil(model.appearance.resolution, model.appearance.networks, sample, lesson, rows_a_scan, rng)
        # Now and then a stage goes without the atlas or the shape prior, so that it does not hang on either.
        settings = (replace(DEFAULT, atlas="none"), replace(DEFAULT, shape_prior="none"), *[DEFAULT] * 10)[seed % 12]
        with suppress(_LessonOverError, OrganNotFoundError):
            fit_organ(sample.image, replace(model, appearance=pupil), settings)
        notes.append(pupil.rows)
    return notes


def train_network(rows: Sequence[Rows]) -> Network:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    features = np.concatenate([part.features for part in rows], dtype=np.float32)
    truth = np.concatenate([part.truth for part in rows])
    centre, spread = features[::16].mean(axis=0), features[::16].std(axis=0) + np.float32(0.05)
    features -= centre
    features /= spread
    classifier = MLPClassifier(
        _HIDDEN, alpha=3e-3, batch_size=min(_BATCH, len(truth)), max_iter=1, warm_start=True, epsilon=1e-6
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for seed, rate in enumerate(_SCHEDULE):
            classifier.set_params(learning_rate_init=rate, random_state=seed).fit(features, truth)
    weights = [np.ascontiguousarray(np.where(np.abs(layer) < 1e-12, 0, layer).T) for layer in classifier.coefs_]
    biases = list(classifier.intercepts_)
    weights[0] /= spread
    biases[0] = biases[0] - weights[0] @ centre
    return Network(tuple(weights), tuple(biases))
