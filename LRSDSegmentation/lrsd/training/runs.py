"""A run of training: from a data set to its checked cohort, and from that to a model file in the cache."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

from lrsd.datasets.checks import check_cases
from lrsd.datasets.cohort import Cohort, with_labels
from lrsd.datasets.options import DatasetOptions
from lrsd.errors import InputError
from lrsd.model.files import load_models, save_models
from lrsd.model.population import population_copy
from lrsd.organs import ORGANS, Organ, members
from lrsd.runtime.cache import key_of, remembered
from lrsd.runtime.outputs import check_folder
from lrsd.runtime.progress import Progress, each_part
from lrsd.training.new_organ import measured_organ
from lrsd.training.train import train_model

FEWEST_SCANS = 5


def training_cohort(
    dataset: Path,
    organ: str,
    *,
    labels: Sequence[int],
    lesion_labels: Sequence[int],
    options: DatasetOptions,
    cache: Path,
    effort: float,
    progress: Progress,
) -> Cohort:
    """The Tr cases, after all that training can refuse. An organ that is not built in gets its window from them."""
    if not 0 < effort < math.inf:
        raise InputError(f"The effort must be a number above 0, not {effort}.")
    check_folder(cache)
    is_new = not set(members(organ)) <= ORGANS.keys()
    if is_new and not labels and options.segment is None:
        raise InputError(
            f"“{organ}” is none of the built-in organs ({', '.join(ORGANS)}, lungs). "
            "For a new organ, name its value in the label maps with --label, or its segment with --segment."
        )
    unmeasured = Organ(organ, organ, window=(-1000.0, 1000.0), healthy_hu=(-1000.0, 1000.0))
    organs = with_labels([ORGANS.get(name, unmeasured) for name in members(organ)], labels, lesion_labels)
    cohort = Cohort.find(dataset, organs, "Tr", options)
    if len(cohort.scans) < FEWEST_SCANS:
        raise InputError(f"Training needs at least {FEWEST_SCANS} labelled scans, and there are {len(cohort.scans)}.")

    def checked_organs() -> tuple[Organ, ...]:
        progress("Checking the cases", 0.0)
        measured = (measured_organ(organs[0], cohort.cases),) if is_new else organs
        for (given, each), told in each_part(list(zip(organs, measured, strict=True)), progress):
            check_cases(cohort.of(given), each, told)
        return measured

    checked = remembered(cache / "checks" / cohort.key(), tuple[Organ, ...], checked_organs)
    cohort.log_passed_over()
    return Cohort.find(dataset, checked, "Tr", options) if is_new else cohort


def trained_file(
    cohort: Cohort, cache: Path, executor: Executor, effort: float, population_only: bool, progress: Progress
) -> Path:
    """The file in `cache` with the cohort's models, trained now unless they were before."""
    full = cache / "models" / f"{key_of(cohort.key(), effort)}.lrsd"
    if not full.exists():
        models = [
            train_model(
                cohort.of(organ),
                organ,
                cache=cache,
                executor=executor,
                effort=effort,
                credit=cohort.credit,
                progress=told,
            )
            for organ, told in each_part(cohort.organs, progress)
        ]
        full.parent.mkdir(parents=True, exist_ok=True)
        save_models(models, full)
    if not population_only:
        return full
    copy = full.with_suffix(".population.lrsd")
    if not copy.exists():
        save_models([population_copy(model) for model in load_models(None, full)], copy)
    return copy
