"""Clustering of the training images (section 3.3.1), and each cluster's atlas (Algorithm 2)."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from lrsd.atlas.groupwise import Placed, align, place
from lrsd.atlas.lesions import correct_images
from lrsd.atlas.model import Atlas, AtlasCase
from lrsd.geometry.example import Example
from lrsd.runtime.progress import Progress, part, silent
from lrsd.solvers.clustering import spectral_clusters, squared_distances

CLUSTERS = 3


def train_atlas(
    examples: Iterable[Example],
    mean: np.ndarray,
    *,
    executor: Executor | None = None,
    cache: Path | None = None,
    progress: Progress = silent,
    rounds: int = 3,
) -> Atlas:
    """`rounds` is the paper's N_max. With 0, cases are aligned by their landmarks alone."""
    progress("Building the atlas", 0)
    placed = place(examples, mean)
    squares = squared_distances(np.array([case.image.array[::2, ::2, ::2] for case in placed]))
    squares += squared_distances(np.array([case.shape for case in placed]))
    clusters = spectral_clusters(squares / 2, [case.patient for case in placed], CLUSTERS)

    cases: list[AtlasCase] = []
    for cluster in np.unique(clusters).tolist():
        members = [case for case, number in zip(placed, clusters, strict=True) if number == cluster]
        start = min(members, key=lambda case: case.lesion_ml)
        share = part(progress, len(cases) / len(placed), (len(cases) + len(members)) / len(placed))
        aligned = align(members, start, _corrected, rounds=rounds, executor=executor, cache=cache, progress=share)
        cases += [
            AtlasCase(case.patient, cluster, corrected.packed(), case.packed().image)
            for case, corrected in zip(aligned, _corrected(aligned), strict=True)
        ]
    return Atlas.of(cases, placed[0].image.grid, mean, placed[0].level_hu)


def _corrected(cases: Sequence[Placed]) -> list[Placed]:
    label = np.mean([case.label.array for case in cases], axis=0)
    images = correct_images(np.array([case.image.array.ravel() for case in cases]), label.ravel())
    return [case.showing(image.reshape(label.shape)) for case, image in zip(cases, images, strict=True)]
