"""The rows that a stage of the cascade learns from.

A stage learns from what the real pipeline hands it on freshly augmented scans, so it meets its forerunners' mistakes.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from lrsd.errors import OrganNotFoundError
from lrsd.geometry.resampling import coarsened, resample, smooth
from lrsd.geometry.volume import Volume
from lrsd.model.model import Model
from lrsd.organs import Organ
from lrsd.pipeline.search import fit_organ
from lrsd.predictors import stages
from lrsd.predictors.cascade import Appearance
from lrsd.predictors.features import View
from lrsd.predictors.orientation import mirrored_features, slab
from lrsd.predictors.prediction import Evidence, chance_of
from lrsd.settings import DEFAULT
from lrsd.shape.dents import DENSE_HU
from lrsd.training import augmentation
from lrsd.training.sample import Sample

_MOST_BULGE_MM = 28.0
_LESION_WEIGHT = 2.2
"""Leaving a tumour out is the worse mistake."""
_HEALTHY_WITHIN = 0.07
"""How far healthy tissue strays from its level, as a share of the window: 18 HU in the liver."""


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
    diseased: float = 0.65
    """The share of scans that get synthetic masses."""


LESSONS = (
    Lesson((stages.LOCATE,), 170, 450_000, 2000, 5.0),
    Lesson((stages.COARSE,), 220, 550_000, 110, 4.2),
    Lesson((stages.LEVELS[0],), 200, 650_000, 80, 3.3),
    Lesson((stages.LEVELS[1],), 140, 700_000, 60, 2.4),
    Lesson((stages.LEVELS[2],), 100, 600_000, 40, None),
    Lesson((stages.FINISH, stages.LESIONS), 80, 500_000, 40, None, diseased=0.8),
    Lesson((stages.ORIENTATION,), 66, 400_000, 2000, 5.0, diseased=0.4),
)


@dataclass(frozen=True)
class Rows:
    features: np.ndarray
    truth: np.ndarray
    """`[rows, (organ, lesion)]`, or for the orientation `[rows, (x, y, z)]`."""
    importance: np.ndarray


class _LessonOverError(Exception):
    """The stages of this lesson have seen the scan, so the rest of the run is not needed."""


@dataclass(frozen=True)
class _Pupil(Appearance):
    """A cascade whose next stages, instead of judging, note what they see and what is true."""

    sample: Sample
    organ: Organ
    lesson: Lesson
    count: int
    rng: np.random.Generator
    rows: dict[str, Rows] = field(default_factory=dict)

    def judge(self, view: View) -> Evidence:
        if view.stage not in self.lesson.stages:
            return super().judge(view)
        if len(view.voxels):
            self.rows[view.stage.name] = self._note(view)
        if view.stage == self.lesson.stages[-1]:
            raise _LessonOverError
        return view.evidence(np.stack(view.last_odds))

    def _note(self, view: View) -> Rows:
        organ, lesion = (
            resample(self.sample.image.with_array(truth), view.grid)
            for truth in (self.sample.organ, self.sample.lesion)
        )
        # Hard voxels are picked by what a stage can see, not by the truth, or its odds would be biased.
        if view.stage.region == "scan":
            interest = 0.15 + smooth(organ, 40).array
        else:
            chance = chance_of(view.last_odds[view.stage.region == "organ"] / 1.5)
            interest = 0.12 + 4 * chance * (1 - chance)
            if view.stage.region == "organ":
                oddness = np.abs(smooth(view.image, 2.0).array - view.level_hu) / view.unit_hu
                interest += np.minimum(2 * oddness, 1) ** 2 * np.maximum(
                    2 * smooth(organ.with_array(view.last_odds[0] > 0), 3.0).array - 1, 0.2
                )
            elif self.organ.holds_air:
                # Against air the border is plain. The hard part is the tissue in and around a mass.
                near_mass = smooth(organ.with_array(chance_of(view.last_odds[1])), 8.0).array
                interest += 1.5 * np.sqrt(near_mass) * (view.image.array > DENSE_HU)
        weights = interest.ravel()[view.voxels].astype(float)
        count = min(self.count, len(weights))
        voxels = np.sort(self.rng.choice(view.voxels, count, replace=False, p=weights / weights.sum()))
        voxels = voxels[(organ.array.ravel()[voxels] > 0.5) | (lesion.array.ravel()[voxels] <= 0.5)]
        if self.sample.lesions_unknown:
            voxels = voxels[
                resample(maybe_lesion(self.sample, self.organ.window), view.grid).array.ravel()[voxels] < 0.5
            ]
        truth = np.stack([share.array.ravel()[voxels] > 0.5 for share in (organ, lesion)], axis=1)
        return Rows(
            np.ascontiguousarray(view.features(voxels).T, np.float16), truth, np.where(truth[:, 1], _LESION_WEIGHT, 1)
        )


def maybe_lesion(sample: Sample, window: tuple[float, float]) -> Volume:
    """The organ's voxels, outside synthetic masses, that are too far from its level to be taught as healthy."""
    image = sample.image
    # Border voxels go by their inner neighbours: without their rows, the model would learn a smaller organ.
    inner = (sample.organ > 0.95) & (sample.lesion < 0.5)
    offset, weight = (
        smooth(image.with_array((inner * values).astype(np.float32)), max(2.0, *image.grid.spacing)).array
        for values in (image.array - np.clip(sample.level_hu, *window), 1)
    )
    far = np.abs(offset) > _HEALTHY_WITHIN * np.ptp(window) * weight
    return image.with_array(far & (sample.organ > 0.5) & (sample.lesion < 0.5))


def _orientation_rows(model: Model, sample: Sample, count: int) -> Rows:
    """The same scan as it is and mirrored in every way, so that nothing but the mirroring tells the rows apart."""
    image = slab(sample.image, sample.image.grid.points(np.argwhere(sample.organ >= 0.5 * sample.organ.max())))
    features, truth = [], []
    for flips in product((False, True), repeat=3):
        features.append(mirrored_features(image, flips, model.organ, count // 8).T.astype(np.float16))
        truth += [flips] * len(features[-1])
    return Rows(np.vstack(features), np.reshape(truth, (-1, 3)), np.ones(len(truth)))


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
        sample = augmentation.another_patient(original, model.organ, rng, diseased=lesson.diseased)
        if lesson.bent_at is not None and rng.random() < 0.9:
            bulge = 0.0 if model.organ.holds_air else rng.uniform(0, _MOST_BULGE_MM)
            sample = augmentation.reshaped(sample, landmarks, rng.choice(others), bulge, rng)
        sample = augmentation.another_scanner(sample, model.organ, rng)
        if lesson.stages == (stages.ORIENTATION,):
            notes.append({stages.ORIENTATION.name: _orientation_rows(model, sample, rows_a_scan)})
            continue
        pupil = _Pupil(
            model.appearance.resolution,
            model.appearance.committees,
            sample,
            model.organ,
            lesson,
            rows_a_scan,
            rng,
        )
        # Now and then a stage goes without the atlas or the shape prior, so that it does not hang on either.
        settings = (replace(DEFAULT, atlas="none"), replace(DEFAULT, shape_prior="none"), *[DEFAULT] * 10)[seed % 12]
        with suppress(_LessonOverError, OrganNotFoundError):
            fit_organ(sample.image, replace(model, appearance=pupil), settings)
        notes.append(pupil.rows)
    return notes
