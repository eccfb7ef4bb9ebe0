"""Segmenting labelled scans and scoring the results."""

import time
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

from lrsd import api
from lrsd.datasets.case import LabelledCase, refuse_cases
from lrsd.datasets.cohort import Cohort, with_labels
from lrsd.datasets.options import DatasetOptions
from lrsd.errors import InputError, OrganNotFoundError
from lrsd.evaluation.scoring import Outcome, score_refusal, score_result
from lrsd.evaluation.summary import Evaluation
from lrsd.runtime.cache import engine_hash, key_of, remembered
from lrsd.runtime.executors import given_or_local
from lrsd.runtime.progress import Progress, each_part, part, silent
from lrsd.settings import DEFAULT, Settings, choose_settings


def evaluate(
    dataset: str | Path,
    *,
    organ: str = "liver",
    model: str | Path | None = None,
    settings: Settings | str = DEFAULT,
    labels: Sequence[int] = (),
    lesion_labels: Sequence[int] = (),
    segment: str | None = None,
    lesion_segments: Sequence[str] = (),
    ignore_segments: Sequence[str] = (),
    keep_names: bool = False,
    key: str | Path | None = None,
    cache: str | Path | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Measure a model, by default the bundled one, on a data set's Ts cases. With a `cache`, a run resumes."""
    settings, file = choose_settings(settings), _absolute(model)
    organs = with_labels([each.organ for each in api.models_for(organ, file)], labels, lesion_labels)
    options = DatasetOptions.of(segment, lesion_labels, lesion_segments, ignore_segments, keep_names, key)
    cohort = Cohort.find(Path(dataset), organs, "Ts", options)
    check_labels(cohort, part(progress, 0.0, 0.05))
    cohort.log_passed_over()
    with given_or_local(executor) as running:
        return measure(cohort, organ, file, settings, _absolute(cache), running, part(progress, 0.05, 1.0))


def measure(
    cohort: Cohort,
    organ: str,
    model: Path | None,
    settings: Settings,
    cache: Path | None,
    executor: Executor,
    progress: Progress,
) -> Evaluation:
    scans = cohort.scans
    outcomes: list[Outcome] = []
    progress(f"Measuring on {len(scans)} scans", 0.0)
    job = partial(_outcomes, organ=organ, model=model, settings=settings, cache=cache)
    for done, scored in enumerate(executor.map(job, scans), 1):
        outcomes += scored
        progress(f"Measuring on {len(scans)} scans", done / len(scans))
    return Evaluation(tuple(outcomes))


def check_labels(cohort: Cohort, progress: Progress) -> None:
    """Refuse labels that nothing can be measured against. Faults of the scans are the product's to find."""
    faults = []
    for case, told in each_part([case for scan in cohort.scans for case in scan], progress):
        told("Checking the labels", 0.0)
        try:
            if not case.masks()[0].array.any():
                faults.append((case.name, f"Its label is empty: it holds no {case.organ.title.lower()}."))
        except InputError as fault:
            faults.append((case.name, str(fault)))
    refuse_cases(faults)


def _outcomes(
    cases: Sequence[LabelledCase], *, organ: str, model: Path | None, settings: Settings, cache: Path | None
) -> tuple[Outcome, ...]:
    """The job for one scan."""
    models = api.models_for(organ, model)

    def scored() -> tuple[Outcome, ...]:
        start = time.perf_counter()
        try:
            result = api.segment(cases[0].read(), model=models, settings=settings, label=cases[0].name)
        except (InputError, OrganNotFoundError) as refusal:
            return tuple(score_refusal(str(refusal), case, time.perf_counter() - start) for case in cases)
        result.lesions()
        seconds = time.perf_counter() - start
        return tuple(score_result(result, value, case, seconds) for value, case in enumerate(cases, 1))

    if cache is None:
        return scored()
    labelled = [(case.name, case.organ, case.key()) for case in cases]
    key = key_of(engine_hash(), settings, [each.hash for each in models], labelled)
    return remembered(cache / "scores" / key, tuple[Outcome, ...], scored)


def _absolute(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path).absolute()
