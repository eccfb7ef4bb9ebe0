"""Three folds by patient: each scan is measured by a model that was trained without it."""

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

from lrsd.datasets.cohort import Cohort
from lrsd.datasets.options import DatasetOptions
from lrsd.evaluation.running import measure
from lrsd.evaluation.scoring import Outcome
from lrsd.evaluation.summary import Evaluation
from lrsd.runtime.executors import given_or_local
from lrsd.runtime.progress import Progress, each_part, part, silent
from lrsd.settings import DEFAULT, Settings, choose_settings
from lrsd.training.runs import Recipe, trained_file, training_cohort


def cross_validate(
    dataset: str | Path,
    *,
    cache: str | Path,
    organ: str = "liver",
    settings: Settings | str = DEFAULT,
    labels: Sequence[int] = (),
    lesion_labels: Sequence[int] = (),
    segment: str | None = None,
    lesion_segments: Sequence[str] = (),
    ignore_segments: Sequence[str] = (),
    keep_names: bool = False,
    key: str | Path | None = None,
    effort: float = 1.0,
    population_only: bool = False,
    lesion_network: bool = False,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Train on two thirds of the Tr patients and measure on the rest, three times.

    `cache` keeps the three models and the scores, so a run resumes, and other `settings` need no training.
    """
    settings, folder = choose_settings(settings), Path(cache).absolute()
    recipe = Recipe(effort, population_only, lesion_network)
    options = DatasetOptions.of(segment, lesion_labels, lesion_segments, ignore_segments, keep_names, key)
    cohort = training_cohort(
        Path(dataset),
        organ,
        labels=labels,
        lesion_labels=lesion_labels,
        options=options,
        cache=folder,
        progress=part(progress, 0.0, 0.02),
    )
    with given_or_local(executor) as running:
        return measure_folds(cohort, organ, settings, recipe, folder, running, part(progress, 0.02, 1))


def measure_folds(
    cohort: Cohort,
    organ: str,
    settings: Settings,
    recipe: Recipe,
    cache: Path,
    executor: Executor,
    progress: Progress,
) -> Evaluation:
    outcomes: list[Outcome] = []
    for (training, left_out), told in each_part(cohort.folds(), progress):
        model = trained_file(training, recipe, cache, executor, part(told, 0.0, 0.9))
        outcomes += measure(left_out, organ, model, settings, cache, executor, part(told, 0.9, 1.0)).outcomes
    return Evaluation(tuple(sorted(outcomes, key=lambda outcome: outcome.case)))
