"""The unbiased atlas and the deformation repository (section 3.1 of the SRDM paper)."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from lrsd.atlas.groupwise import align, place
from lrsd.atlas.model import blend
from lrsd.geometry.example import Example
from lrsd.runtime.progress import Progress, silent
from lrsd.solvers.statistics import patient_shares, population_mean, population_modes
from lrsd.srdm.controls import Controls
from lrsd.srdm.model import DeformationModel

_MOST_MODES = 40


def train_srdm(
    examples: Iterable[Example],
    mean: np.ndarray,
    *,
    shapes: Sequence[np.ndarray] = (),
    patients: Sequence[str] = (),
    executor: Executor | None = None,
    cache: Path | None = None,
    progress: Progress = silent,
    rounds: int = 3,
) -> DeformationModel:
    """The repository is of `shapes`, the landmarks of `patients` with or without images; by default the examples'."""
    progress("Building the atlas", 0)
    placed = place(examples, mean)
    # The most usual case, moved by its mean deformation to all others, is the minimal deformation target.
    start = min(placed, key=lambda case: np.square(case.shape - mean).sum())
    aligned = align(placed, start, rounds=rounds, executor=executor, cache=cache, progress=progress)
    imaged = tuple(case.patient for case in placed)
    atlas = blend([case.packed() for case in aligned], patient_shares(imaged))

    if not len(shapes):
        shapes, patients = [case.shape for case in placed], imaged
    controls = Controls(mean)
    repository = np.array([controls.fit(shape)[1] for shape in shapes])
    return DeformationModel(
        grid=start.image.grid,
        atlas=atlas,
        level_hu=start.level_hu,
        landmarks=mean,
        mean=population_mean(repository, patients),
        modes=population_modes(repository, patients, _MOST_MODES).astype(np.float16),
        repository=repository,
        patients=imaged,
    )
