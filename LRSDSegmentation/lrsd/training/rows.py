"""The rows of features and labels that a stage of the cascade is trained on.

A stage is given what the real pipeline hands it on freshly augmented scans, so it meets the earlier stages' mistakes.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from lrsd.errors import OrganNotFoundError
from lrsd.geometry.resampling import coarsened, resample, smooth
from lrsd.geometry.volume import Volume
from lrsd.model.model import Model
from lrsd.organs import Organ
from lrsd.pipeline import lesions, locate, refinement, search
from lrsd.pipeline.methods import parts_of
from lrsd.pipeline.run import Run
from lrsd.predictors import stages
from lrsd.predictors.features import Features
from lrsd.predictors.prediction import sigmoid
from lrsd.predictors.predictor import Guides
from lrsd.settings import DEFAULT
from lrsd.shape.concavities import DENSE_HU
from lrsd.training import augmentation
from lrsd.training.sample import Sample

_MOST_BULGE_MM = 28.0
_LESION_WEIGHT = 2.2
"""Leaving a tumour out is the worse mistake."""
_HEALTHY_WITHIN = 0.07
"""How far healthy tissue strays from its level, as a share of the window: 18 HU in the liver."""
_SETTINGS = (replace(DEFAULT, atlas="none"), replace(DEFAULT, shape_prior="none"), *[DEFAULT] * 10)
"""Now and then a stage goes without the atlas or the shape prior, so that it does not depend on either."""


@dataclass(frozen=True)
class Sampling:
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


SAMPLINGS = (
    Sampling((stages.LOCATE,), 170, 450_000, 2000, 5.0),
    Sampling((stages.COARSE,), 220, 550_000, 110, 4.2),
    Sampling((stages.LEVELS[0],), 200, 650_000, 80, 3.3),
    Sampling((stages.LEVELS[1],), 140, 700_000, 60, 2.4),
    Sampling((stages.LEVELS[2],), 100, 600_000, 40, None),
    Sampling((stages.REFINEMENT, stages.LESIONS), 80, 500_000, 40, None, diseased=0.8),
    Sampling((stages.ORIENTATION,), 66, 400_000, 2000, 5.0, diseased=0.4),
)


@dataclass(frozen=True)
class Rows:
    features: np.ndarray
    labels: np.ndarray
    """`[rows, (organ, lesion)]`, or for the orientation `[rows, (x, y, z)]`."""
    weights: np.ndarray


def sample_rows(
    model: Model,
    sampling: Sampling,
    original: Sample,
    landmarks: np.ndarray,
    seeds: Sequence[int],
    rows_a_scan: int,
) -> list[dict[str, Rows]]:
    """Rows by the name of their stage, from one augmented copy of `original` for each seed."""
    original = original.cropped(original.image.grid.box(landmarks, sampling.margin))
    if sampling.bent_at is not None:
        original = original.on(coarsened(original.image, sampling.bent_at).grid)
    others = model.shapes.columns(model.shapes.subgroups[0][0])
    found = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        sample = augmentation.another_patient(original, model.organ, rng, diseased=sampling.diseased)
        if sampling.bent_at is not None and rng.random() < 0.9:
            bulge = 0.0 if model.organ.holds_air else rng.uniform(0, _MOST_BULGE_MM)
            sample = augmentation.reshaped(sample, landmarks, rng.choice(others), bulge, rng)
        sample = augmentation.another_scanner(sample, model.organ, rng)
        if sampling.stages == (stages.ORIENTATION,):
            found.append({stages.ORIENTATION.name: _orientation_rows(model, sample, rows_a_scan)})
        else:
            run = Run(model, model.subject(sample.image), _SETTINGS[seed % len(_SETTINGS)])
            found.append(_stage_rows(run, sampling, sample, rows_a_scan, rng))
    return found


def _stage_rows(run: Run, sampling: Sampling, sample: Sample, count: int, rng: np.random.Generator) -> dict[str, Rows]:
    rows = {}
    # The stages trained so far lose the organ in some augmented scans, which then give no rows.
    with suppress(OrganNotFoundError):
        for stage, guides in stage_guides(run):
            if stage in sampling.stages:
                features = Features(stage.at(run.model.resolution), run.subject.windowed, run.model.organ, guides)
                if len(features.voxels):
                    rows[stage.name] = voxel_rows(features, sample, run.model.organ, count, rng)
            if stage == sampling.stages[-1]:
                break
    return rows


def stage_guides(run: Run) -> Iterator[tuple[stages.Stage, Guides]]:
    """Each stage with the guides that the default method gives it. A stage runs only once the next is asked for."""
    yield stages.LOCATE, Guides()
    rough = locate.roughly(run)
    yield stages.COARSE, Guides(rough)
    estimate = parts_of(run.settings).initialise(run, locate.around(run, rough), None)
    for level, stage in enumerate(stages.LEVELS):
        yield stage, run.guides(estimate)
        for done in range(run.settings.iterations):
            estimate = search.by_cascade(run, estimate, level, done)
    yield stages.REFINEMENT, run.guides(estimate)
    # The lesions share their scans with the refinement, so they get the organ as the search left it.
    unrefined = Features(
        run.model.cascade.refinement.stage, run.subject.windowed, run.model.organ, run.guides(estimate)
    )
    organ = refinement.solid(unrefined.prediction(np.stack(unrefined.previous_logits)), estimate.landmarks)
    healthy = lesions.low_rank_image(run, organ, estimate.landmarks)
    yield stages.LESIONS, lesions.guides(run, organ, estimate.landmarks, healthy)


def voxel_rows(features: Features, sample: Sample, organ: Organ, count: int, rng: np.random.Generator) -> Rows:
    """Up to `count` of a stage's voxels, the hard ones more often, and none whose label is unknown."""
    inside, lesion = (resample(sample.image.with_array(each), features.grid) for each in (sample.organ, sample.lesion))
    weights = _difficulty(features, inside, organ).ravel()[features.voxels].astype(float)
    voxels = np.sort(rng.choice(features.voxels, min(count, len(weights)), replace=False, p=weights / weights.sum()))
    voxels = voxels[(inside.array.ravel()[voxels] > 0.5) | (lesion.array.ravel()[voxels] <= 0.5)]
    if sample.lesions_unknown:
        voxels = voxels[resample(maybe_lesion(sample, organ.window), features.grid).array.ravel()[voxels] < 0.5]
    labels = np.stack([share.array.ravel()[voxels] > 0.5 for share in (inside, lesion)], axis=1)
    values = np.ascontiguousarray(features.of(voxels).T, np.float16)
    return Rows(values, labels, np.where(labels[:, 1], _LESION_WEIGHT, 1))


def _difficulty(features: Features, inside: Volume, organ: Organ) -> np.ndarray:
    """Past the first stage this goes by what a stage can see and not by the label, which would bias its logits."""
    if features.stage.region == "scan":
        return 0.15 + smooth(inside, 40).array
    organ_logits, lesion_logits = features.previous_logits
    probability = sigmoid((lesion_logits if features.stage.region == "organ" else organ_logits) / 1.5)
    difficulty = 0.12 + 4 * probability * (1 - probability)
    if features.stage.region == "organ":
        contrast = np.abs(smooth(features.image, 2.0).array - features.level_hu) / features.unit_hu
        depth = np.maximum(2 * smooth(inside.with_array(organ_logits > 0), 3.0).array - 1, 0.2)
        difficulty += np.minimum(2 * contrast, 1) ** 2 * depth
    elif organ.holds_air:
        # Against air the border is plain. The hard part is the tissue in and around a mass.
        near_mass = smooth(inside.with_array(sigmoid(lesion_logits)), 8.0).array
        difficulty += 1.5 * np.sqrt(near_mass) * (features.image.array > DENSE_HU)
    return difficulty


def maybe_lesion(sample: Sample, window: tuple[float, float]) -> Volume:
    """The organ's voxels, outside synthetic masses, that are too far from its level to be trained on as healthy."""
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
    points = sample.image.grid.points(np.argwhere(sample.organ >= 0.5 * sample.organ.max()))
    slab = model.orientation.slab(sample.image, points)
    features, labels = [], []
    for flips in product((False, True), repeat=3):
        features.append(model.orientation.features(slab, flips, model.organ, count // 8).T.astype(np.float16))
        labels += [flips] * len(features[-1])
    return Rows(np.vstack(features), np.reshape(labels, (-1, 3)), np.ones(len(labels)))
