"""A run of training: from a data set to its checked cohort, and from that to a model file in the cache."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from lrsd.datasets.checks import check_cases
from lrsd.datasets.cohort import Cohort, with_labels
from lrsd.datasets.options import DatasetOptions
from lrsd.errors import InputError
from lrsd.model.files import load_models, save_models
from lrsd.model.model import Model
from lrsd.model.population import population_copy
from lrsd.organs import ORGANS, Organ, members
from lrsd.runtime.cache import key_of, remembered
from lrsd.runtime.outputs import check_folder
from lrsd.runtime.progress import Progress, each_part, part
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
    progress: Progress,
) -> Cohort:
    """The Tr cases, after all that training can refuse. An organ that is not built in gets its window from them."""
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


@dataclass(frozen=True)
class Recipe:
    """What kind of model to make of a cohort."""

    effort: float = 1.0
    population_only: bool = False
    lesion_network: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.effort < math.inf:
            raise InputError(f"The effort must be a number above 0, not {self.effort}.")
        if self.lesion_network and find_spec("torch") is None:
            raise InputError('Training a lesion network needs torch. Install it with: pip install "torch>=2.9"')


def trained_file(cohort: Cohort, recipe: Recipe, cache: Path, executor: Executor, progress: Progress) -> Path:
    """The file in `cache` with the cohort's models, trained now unless they were before."""
    outlined_at = 0.4 if recipe.lesion_network else 1.0

    def outlines() -> list[Model]:
        options: dict = {"cache": cache, "executor": executor, "effort": recipe.effort, "credit": cohort.credit}
        organs = each_part(cohort.organs, part(progress, 0.0, outlined_at))
        return [train_model(cohort.of(organ), organ, progress=told, **options) for organ, told in organs]

    def with_network() -> Sequence[Model]:
        from lrsd.training.networks.training import with_lesion_network

        told = part(progress, outlined_at, 1.0)
        return with_lesion_network(
            load_models(None, file), cohort.cases, cache=cache, effort=recipe.effort, progress=told
        )

    file = _kept(cache / "models" / f"{key_of(cohort.key(), recipe.effort)}.lrsd", outlines)
    if recipe.lesion_network:
        file = _kept(file.with_suffix(".network.lrsd"), with_network)
    if recipe.population_only:
        file = _kept(file.with_suffix(".population.lrsd"), lambda: list(map(population_copy, load_models(None, file))))
    return file


def _kept(path: Path, make: Callable[[], Sequence[Model]]) -> Path:
    if not path.exists():
        models = make()
        path.parent.mkdir(parents=True, exist_ok=True)
        save_models(models, path)
    return path
