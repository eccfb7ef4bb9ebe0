"""Clustering of the training images (section 3.3.1), and each cluster's atlas (Algorithm 2)."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from lrsd.atlas.lesions import correct_images
from lrsd.atlas.likelihood import Tissue
from lrsd.atlas.model import FULL, MARGIN_MM, SPACING_MM, Atlas, AtlasCase, LabelledImage, surroundings
from lrsd.imaging.example import Example
from lrsd.imaging.masks import otsu
from lrsd.imaging.registration import Plan, register_spline
from lrsd.imaging.transforms import Spline
from lrsd.imaging.volume import Grid, Volume
from lrsd.imaging.warps import landmark_warp
from lrsd.progress import Progress, part, silent
from lrsd.shape.alignment import similarity
from lrsd.solvers.clustering import spectral_clusters, squared_distances

CLUSTERS = 3
_PLAN = Plan((20.0,), iterations=60, step_mm=1.0)
"""The landmarks have done the work of the paper's two coarser levels."""


@dataclass(frozen=True)
class Placed:
    """A training case in the mean shape's space, with its organ's healthy level taken off."""

    patient: str
    image: Volume
    label: Volume
    shape: np.ndarray
    level_hu: float
    lesion_ml: float

    def at_level(self, level_hu: float) -> Volume:
        return self.image.holding(self.image.array + np.float32(level_hu) * self.label.array)


def template_grid(mean: np.ndarray) -> Grid:
    return Grid.around(mean, SPACING_MM, MARGIN_MM)


def place(example: Example, mean: np.ndarray) -> Placed:
    """Bring a case to the mean shape by its landmarks, and judge its lesions by section 4.3's rule."""
    warp = landmark_warp(template_grid(mean), mean, example.landmarks)
    image, label = warp.pull(example.image), warp.pull(example.mask)
    values = image.array[label.array >= 0.9 * label.array.max()]
    tissue = Tissue.of(values)
    likelihood = tissue.likelihood(values)
    return Placed(
        example.patient,
        image.holding(image.array - np.float32(tissue.mean) * label.array),
        label,
        similarity(mean, example.landmarks).undo(example.landmarks),
        tissue.mean,
        float(np.mean(likelihood < otsu(likelihood)) * example.mask.array.sum()) * example.mask.grid.voxel_ml,
    )


def train_atlas(
    examples: Iterable[Example],
    mean: np.ndarray,
    *,
    executor: Executor | None = None,
    cache: Path | None = None,
    progress: Progress = silent,
    rounds: int = 3,
) -> Atlas:
    """`rounds` is the paper's N_max. With 0, cases are aligned by their landmarks alone, without elastix."""
    progress("Building the atlas", 0)
    placed = [place(example, mean) for example in examples]
    level_hu = float(np.median([case.level_hu for case in placed]))
    squares = squared_distances(np.array([case.image.array[::2, ::2, ::2] for case in placed]))
    squares += squared_distances(np.array([case.shape for case in placed]))
    clusters = spectral_clusters(squares / 2, [case.patient for case in placed], CLUSTERS)

    cases: list[AtlasCase] = []
    for cluster in np.unique(clusters).tolist():
        members = [case for case, number in zip(placed, clusters, strict=True) if number == cluster]
        reporting = part(progress, len(cases) / len(placed), (len(cases) + len(members)) / len(placed))
        for case, corrected in zip(*_align(members, level_hu, rounds, executor, cache, reporting), strict=True):
            label = np.round(FULL * np.clip(case.label.array, 0, 1)).astype(np.uint8)
            uncorrected = case.at_level(level_hu).array.astype(np.float16)
            cases.append(
                AtlasCase(case.patient, cluster, LabelledImage(corrected.astype(np.float16), label), uncorrected)
            )
    return Atlas.of(cases, template_grid(mean), mean, level_hu)


def _align(
    members: Sequence[Placed],
    level_hu: float,
    rounds: int,
    executor: Executor | None,
    cache: Path | None,
    progress: Progress,
) -> tuple[Sequence[Placed], np.ndarray]:
    """Algorithm 2: one cluster's cases aligned with each other, and their lesion-corrected images."""
    # The outline stays the members' mean in every round, so that the atlas does not drift from the mean shape.
    outline = members[0].label.holding(np.mean([case.label.array for case in members], axis=0))
    start = min(members, key=lambda case: case.lesion_ml)
    contrast = 2 * float(start.at_level(level_hu).array.std())

    def masked(image: np.ndarray, label: Volume) -> Volume:
        # Rounding keeps the cache valid on a machine whose arithmetic differs in the last bit.
        return label.holding(
            np.round(label.array * (contrast + np.clip(image - level_hu, -contrast / 2, contrast / 2)))
        )

    def correct(cases: Sequence[Placed]) -> np.ndarray:
        images = np.array([case.at_level(level_hu).array for case in cases])
        return correct_images(images.reshape(len(cases), -1), outline.array.ravel()).reshape(images.shape)

    aligned, region = members, surroundings(outline, 12.0)
    moves: list[Spline] = []
    for number in range(rounds):
        progress("Building the atlas", number / rounds)
        images = correct(aligned) if number else np.array([case.at_level(level_hu).array for case in members])
        template = images.mean(axis=0) if number else start.at_level(level_hu).array
        register = partial(register_spline, masked(template, outline), region=region, plan=_PLAN, cache=cache)
        moving = [masked(image, case.label) for image, case in zip(images, aligned, strict=True)]
        steps = list((executor.map if executor else map)(register, moving))
        # The steps are small, so their sum stands for their chain, and each case is resampled only once.
        moves = (
            [replace(a, offsets=a.offsets + b.offsets) for a, b in zip(moves, steps, strict=True)] if moves else steps
        )
        aligned = [_moved(case, move) for case, move in zip(members, moves, strict=True)]
    return aligned, correct(aligned)


def _moved(case: Placed, spline: Spline) -> Placed:
    warp = spline.warp(case.image.grid)
    return replace(case, image=warp.pull(case.image), label=warp.pull(case.label))
