"""The order of the cascade's training: for each lesson, gather rows from every case, then fit its stages."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np

from lrsd.appearance.cascade import Appearance
from lrsd.appearance.network import Network
from lrsd.errors import InputError
from lrsd.model.model import Model
from lrsd.progress import Progress, part
from lrsd.training.cache import key_of, remembered
from lrsd.training.lessons import LESSONS, Lesson, Rows, take_lesson, train_network
from lrsd.training.preparation import Source

_COPIES_A_JOB = 8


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
    key = key_of([source.key for source in sources], key_of(model.shapes.mean.tobytes()), model.organ, effort)
    for number, lesson in enumerate(LESSONS):
        key = key_of(key, lesson)
        reporting = part(progress, number / len(LESSONS), (number + 1) / len(LESSONS))
        teach = partial(_teach, model, lesson, number, sources, landmarks, executor, effort, reporting)
        taught = remembered(sources[0].cache / "classifiers" / key, dict[str, Network], teach)
        model = replace(model, appearance=replace(model.appearance, networks=model.appearance.networks | taught))
    return model.appearance


def _teach(
    model: Model,
    lesson: Lesson,
    number: int,
    sources: Sequence[Source],
    landmarks: Sequence[np.ndarray],
    executor: Executor,
    effort: float,
    progress: Progress,
) -> dict[str, Network]:
    rng = np.random.default_rng(number)
    copies = max(round(lesson.scans * effort), 6)
    seeds = rng.integers(2**31, size=copies)
    jobs = []
    for turn, case in enumerate(rng.permutation(len(sources))):
        own = seeds[turn :: len(sources)].tolist()
        for first in range(0, len(own), _COPIES_A_JOB):
            rows_a_scan = round(lesson.rows * max(effort, 0.1) / copies)
            arguments = (sources[case], landmarks[case], own[first : first + _COPIES_A_JOB], rows_a_scan)
            jobs.append(executor.submit(_gather, model, lesson, *arguments))
    notes = []
    for done, job in enumerate(jobs):
        progress(f"Teaching classifier {number + 1} of {len(LESSONS)}", 0.7 * done / len(jobs))
        notes += job.result()
    jobs.clear()

    networks = {}
    for stage in lesson.stages:
        rows = [note.pop(stage.name) for note in notes if stage.name in note]
        if not rows:
            raise InputError(
                f"The {model.organ.title.lower()} could not be learned from these cases: it was found in none of "
                "them. Check that the labels mark the same organ in every scan, or train with more effort."
            )
        networks[stage.name] = train_network(rows)
    return networks


def _gather(
    model: Model, lesson: Lesson, source: Source, landmarks: np.ndarray, seeds: list[int], rows_a_scan: int
) -> list[dict[str, Rows]]:
    # A patient's own image in the atlas would make the sparse map look better than it will for anyone else.
    others = replace(model, atlas=model.atlas.without([source.case.patient]))
    return take_lesson(others, lesson, source.sample(), landmarks, seeds, rows_a_scan)
