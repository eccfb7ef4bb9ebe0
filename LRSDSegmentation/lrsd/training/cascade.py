"""The order of the cascade's training: for each lesson, gather rows from every case, then fit its committees.

A classifier errs far less on its training patients than on new ones, and a stage that learned from such output would
trust it blindly. So each member of a committee leaves out a share of the patients, and only that member judges them
while later stages are taught.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage

from lrsd.errors import InputError
from lrsd.geometry.volume import Volume
from lrsd.model.model import Model
from lrsd.predictors.cascade import Appearance
from lrsd.predictors.perceptron import Perceptron
from lrsd.runtime.cache import key_of, remembered
from lrsd.runtime.progress import Progress, part
from lrsd.shape.dents import find_dents, usual_organ
from lrsd.training.lessons import LESSONS, Lesson, Rows, take_lesson
from lrsd.training.perceptron import train_network
from lrsd.training.preparation import Source

_MEMBERS = 4
_COPIES_A_JOB = 8
_DENT_SHARE = 0.86
"""Any lower, and the classifiers would see too few of the aortas that bulge into a lung."""

Committees = dict[str, tuple[Perceptron, ...]]


@dataclass(frozen=True)
class _Case:
    source: Source
    landmarks: np.ndarray
    member: int
    """The one that leaves this case out."""
    dents: Volume | None
    """Where a lung's label may have left a mass out."""


def train_cascade(
    model: Model,
    sources: Sequence[Source],
    landmarks: Sequence[np.ndarray],
    *,
    executor: Executor,
    effort: float,
    progress: Progress,
) -> Appearance:
    """The appearance model for `model`, whose shapes and atlas are trained. Its cost does not grow with the cases."""
    patients = sorted({source.case.patient for source in sources})
    dents: Iterable[Volume | None] = [None] * len(sources)
    if model.organ.holds_air:
        usual = usual_organ(model.shapes.mean, model.shapes.columns(model.shapes.subgroups[0][0]))
        dents = executor.map(partial(_dents, model.shapes.mean, usual), sources, landmarks)
    cases = [
        _Case(source, shape, patients.index(source.case.patient) % _MEMBERS, found)
        for source, shape, found in zip(sources, landmarks, dents, strict=True)
    ]
    key = key_of([(case.source.key, case.member) for case in cases], model.shapes.mean.tobytes(), model.organ, effort)
    for number, lesson in enumerate(LESSONS):
        key = key_of(key, lesson)
        reporting = part(progress, number / len(LESSONS), (number + 1) / len(LESSONS))
        teach = partial(_teach, model, number, cases, executor, effort, reporting)
        committees = model.appearance.committees | remembered(sources[0].cache / "committees" / key, Committees, teach)
        model = replace(model, appearance=replace(model.appearance, committees=committees))
    return model.appearance


def _dents(mean_shape: np.ndarray, usual: Volume, source: Source, landmarks: np.ndarray) -> Volume:
    """With a margin, since a mass reaches past its dent to the pleura."""
    sample = source.sample()
    dents = find_dents(
        sample.image, sample.image.with_array(sample.organ), landmarks, mean_shape, usual, least_share=_DENT_SHARE
    )
    return dents.with_array(ndimage.binary_dilation(dents.array, iterations=2))


def _teach(
    model: Model, number: int, cases: Sequence[_Case], executor: Executor, effort: float, progress: Progress
) -> Committees:
    lesson, rng = LESSONS[number], np.random.default_rng(number)
    seeds = rng.integers(2**31, size=max(round(lesson.scans * effort), 6))
    rows_a_scan = round(lesson.rows * min(max(effort, 0.1), 1.5) / len(seeds))
    jobs = []
    for turn, case in enumerate(cases[index] for index in rng.permutation(len(cases))):
        own = seeds[turn :: len(cases)].tolist()
        for first in range(0, len(own), _COPIES_A_JOB):
            job = executor.submit(_gather, model, lesson, case, own[first : first + _COPIES_A_JOB], rows_a_scan)
            jobs.append((case.member, job))
    notes = []
    for done, (member, job) in enumerate(jobs):
        progress(f"Teaching classifier {number + 1} of {len(LESSONS)}", 0.7 * done / len(jobs))
        notes += [(member, note) for note in job.result()]

    committees = {}
    for stage in lesson.stages:
        rows = [(member, note[stage.name]) for member, note in notes if stage.name in note]
        if not rows:
            raise InputError(
                f"The {model.organ.title.lower()} could not be learned from these cases: it was found in none of "
                "them. Check that the labels mark the same organ in every scan, or train with more effort."
            )
        shares = [
            [some for owner, some in rows if owner != member] or [some for _, some in rows]
            for member in range(_MEMBERS)
        ]
        committees[stage.name] = tuple(executor.map(train_network, shares, range(_MEMBERS)))
    return committees


def _gather(model: Model, lesson: Lesson, case: _Case, seeds: list[int], rows_a_scan: int) -> list[dict[str, Rows]]:
    """Rows from a case, by the parts of the model that have not seen it."""
    committees: Committees = {name: (members[case.member],) for name, members in model.appearance.committees.items()}
    unseen = replace(
        model,
        atlas=model.atlas.without([case.source.case.patient]),
        appearance=replace(model.appearance, committees=committees),
    )
    sample = case.source.sample() if case.dents is None else case.source.sample().unsure_of(case.dents)
    return take_lesson(unseen, lesson, sample, case.landmarks, seeds, rows_a_scan)
