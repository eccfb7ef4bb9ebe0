"""The order of the cascade's training: for each stage, gather rows from every case, then fit its ensemble.

A classifier errs far less on its training patients than on new ones, and a stage that learned from such output would
trust it blindly. So each member of an ensemble leaves out a share of the patients, and only that member predicts them
while later stages are trained.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from lrsd.errors import InputError
from lrsd.geometry.volume import Volume
from lrsd.model.model import Model
from lrsd.predictors import stages
from lrsd.predictors.cascade import Cascade, VoxelClassifier
from lrsd.predictors.orientation import OrientationClassifier
from lrsd.predictors.perceptron import Perceptron
from lrsd.runtime.cache import key_of, remembered
from lrsd.runtime.progress import Progress, part
from lrsd.shape.concavities import find_concavities, usual_organ
from lrsd.training.perceptron import train_perceptron
from lrsd.training.preparation import Source
from lrsd.training.rows import SAMPLINGS, Rows, Sampling, sample_rows

_MEMBERS = 4
_COPIES_A_JOB = 8
_CONCAVITY_SHARE = 0.86
"""Any lower, and the classifiers would see too few of the aortas that bulge into a lung."""

Ensembles = dict[str, tuple[Perceptron, ...]]
"""By the name of their stage."""


@dataclass(frozen=True)
class _Case:
    source: Source
    landmarks: np.ndarray
    member: int
    """The one that leaves this case out."""
    concavities: Volume | None
    """Where a lung's label may have left a mass out."""


def train_cascade(
    model: Model,
    sources: Sequence[Source],
    landmarks: Sequence[np.ndarray],
    *,
    executor: Executor,
    effort: float,
    progress: Progress,
) -> Model:
    """`model`, whose shapes and atlas are trained, with its classifiers. The cost does not grow with the cases."""
    patients = sorted({source.case.patient for source in sources})
    concavities: Iterable[Volume | None] = [None] * len(sources)
    if model.organ.holds_air:
        usual = usual_organ(model.shapes.mean, model.shapes.columns(model.shapes.subgroups[0][0]))
        concavities = executor.map(partial(label_concavities, model.shapes.mean, usual), sources, landmarks)
    cases = [
        _Case(source, shape, patients.index(source.case.patient) % _MEMBERS, found)
        for source, shape, found in zip(sources, landmarks, concavities, strict=True)
    ]
    key = key_of([(case.source.key, case.member) for case in cases], model.shapes.mean.tobytes(), model.organ, effort)
    ensembles: Ensembles = {}
    for number, sampling in enumerate(SAMPLINGS):
        key = key_of(key, sampling)
        reporting = part(progress, number / len(SAMPLINGS), (number + 1) / len(SAMPLINGS))
        train = partial(_train_stages, model, ensembles, number, cases, executor, effort, reporting)
        ensembles = ensembles | remembered(sources[0].cache / "ensembles" / key, Ensembles, train)
    return replace(model, **classifiers(model.resolution, ensembles))


def classifiers(resolution: float, ensembles: Ensembles) -> dict[str, Any]:
    """A model's fields that hold classifiers. Those without an ensemble are not trained yet."""

    def classifier(stage: stages.Stage) -> VoxelClassifier:
        return VoxelClassifier(stage.at(resolution), ensembles.get(stage.name, ()))

    levels = tuple(map(classifier, stages.LEVELS))
    return {
        "cascade": Cascade(classifier(stages.LOCATE), classifier(stages.COARSE), levels, classifier(stages.REFINEMENT)),
        "lesions": classifier(stages.LESIONS),
        "orientation": OrientationClassifier(stages.ORIENTATION, ensembles.get(stages.ORIENTATION.name, ())),
    }


def label_concavities(mean_shape: np.ndarray, usual: Volume, source: Source, landmarks: np.ndarray) -> Volume:
    """With a margin, since a mass reaches past its concavity to the pleura."""
    sample = source.sample()
    concavities = find_concavities(
        sample.image, sample.image.with_array(sample.organ), landmarks, mean_shape, usual, least_share=_CONCAVITY_SHARE
    )
    return concavities.with_array(ndimage.binary_dilation(concavities.array, iterations=2))


def _train_stages(
    model: Model,
    trained: Ensembles,
    number: int,
    cases: Sequence[_Case],
    executor: Executor,
    effort: float,
    progress: Progress,
) -> Ensembles:
    sampling, rng = SAMPLINGS[number], np.random.default_rng(number)
    seeds = rng.integers(2**31, size=max(round(sampling.scans * effort), 6))
    rows_a_scan = round(sampling.rows * min(max(effort, 0.1), 1.5) / len(seeds))
    jobs = []
    for turn, case in enumerate(cases[index] for index in rng.permutation(len(cases))):
        own = seeds[turn :: len(cases)].tolist()
        for first in range(0, len(own), _COPIES_A_JOB):
            job = executor.submit(
                _gather, model, trained, sampling, case, own[first : first + _COPIES_A_JOB], rows_a_scan
            )
            jobs.append((case.member, job))
    gathered = []
    for done, (member, job) in enumerate(jobs):
        progress(f"Training classifier {number + 1} of {len(SAMPLINGS)}", 0.7 * done / len(jobs))
        gathered += [(member, by_stage) for by_stage in job.result()]

    ensembles = {}
    for stage in sampling.stages:
        rows = [(member, by_stage[stage.name]) for member, by_stage in gathered if stage.name in by_stage]
        if not rows:
            raise InputError(
                f"The {model.organ.title.lower()} could not be learned from these cases: it was found in none of "
                "them. Check that the labels mark the same organ in every scan, or train with more effort."
            )
        shares = [
            [some for owner, some in rows if owner != member] or [some for _, some in rows]
            for member in range(_MEMBERS)
        ]
        ensembles[stage.name] = tuple(executor.map(train_perceptron, shares, range(_MEMBERS)))
    return ensembles


def _gather(
    model: Model, trained: Ensembles, sampling: Sampling, case: _Case, seeds: list[int], rows_a_scan: int
) -> list[dict[str, Rows]]:
    """Rows from a case, by the parts of the model that have not seen it."""
    members: Ensembles = {name: (ensemble[case.member],) for name, ensemble in trained.items()}
    atlas = model.atlas.without([case.source.case.patient])
    unseen = replace(model, atlas=atlas, **classifiers(model.resolution, members))
    sample = case.source.sample() if case.concavities is None else case.source.sample().unsure_of(case.concavities)
    return sample_rows(unseen, sampling, sample, case.landmarks, seeds, rows_a_scan)
