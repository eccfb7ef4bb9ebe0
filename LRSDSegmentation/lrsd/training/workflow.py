"""From labelled scans to a model file whose card says how well it does."""

import dataclasses
import logging
import shutil
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

from lrsd.datasets.cohort import FOLDS, Cohort
from lrsd.datasets.finding import NoCasesError
from lrsd.datasets.options import DatasetOptions
from lrsd.errors import InputError, LrsdError
from lrsd.evaluation.running import check_labels
from lrsd.evaluation.running import measure as measure_model
from lrsd.evaluation.summary import Evaluation
from lrsd.model.card import with_accuracy
from lrsd.model.files import load_models, save_models
from lrsd.model.model import Model
from lrsd.model.population import population_copy
from lrsd.runtime.executors import given_or_local
from lrsd.runtime.outputs import check_new_file
from lrsd.runtime.progress import Progress, part, silent
from lrsd.runtime.tables import markdown_text
from lrsd.settings import DEFAULT
from lrsd.solvers.statistics import FEWEST_PATIENTS
from lrsd.training.cross_validation import measure_folds
from lrsd.training.runs import Recipe, trained_file, training_cohort

_log = logging.getLogger(__name__)


def train(
    dataset: str | Path,
    output: str | Path,
    *,
    organ: str = "liver",
    labels: Sequence[int] = (),
    lesion_labels: Sequence[int] = (),
    segment: str | None = None,
    lesion_segments: Sequence[str] = (),
    ignore_segments: Sequence[str] = (),
    keep_names: bool = False,
    key: str | Path | None = None,
    effort: float = 1.0,
    measure: bool = True,
    population_only: bool = False,
    lesion_network: bool = False,
    replace: bool = False,
    cache: str | Path | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> tuple[Model, ...]:
    """Train on a data set's Tr cases and write the model file. After an interruption, the same call resumes.

    Args:
        dataset: A Decathlon or nnU-Net folder, a CSV of pairs, or a folder of approved results.
        output: The model file. Its name is the model's name.
        organ: A built-in organ, "lungs", or the name of a new organ.
        labels: The organ's values in the label maps. A new organ needs these, or `segment`.
        lesion_labels: The values of its lesions.
        segment: The organ's segment name, in place of values.
        lesion_segments: Other labels that are its lesions, by name or value.
        ignore_segments: Labels in or against the organ that are no lesions, by name or value.
        keep_names: Call DICOM cases by their folders' names in messages, not by codes. No model holds either.
        key: A CSV to write, from each case's code to its scan.
        effort: Below 1, a quicker and rougher model.
        measure: Put the accuracy in the card: on the Ts patients if there are any, else by cross-validation.
            If that fails, the model is written all the same, and its card and a logged warning say why.
        population_only: Write, and measure, the population-only copy.
        lesion_network: Also train the U-Nets that find lesions, as the bundled models have. It needs torch.
        replace: Overwrite `output`.
        cache: Where finished work is kept. By default a folder beside `output`, which is removed on success.
        executor: Where to work; by default in local processes.
        progress: Called with what is being done and the share that is over.
    """
    dataset, output = Path(dataset), Path(output).absolute()
    check_new_file(output, replace=replace)
    folder = output.with_name(f"{output.name}.cache") if cache is None else Path(cache).absolute()
    recipe = Recipe(effort, population_only, lesion_network)
    options = DatasetOptions.of(segment, lesion_labels, lesion_segments, ignore_segments, keep_names, key)
    cohort = training_cohort(
        dataset,
        organ,
        labels=labels,
        lesion_labels=lesion_labels,
        options=options,
        cache=folder,
        progress=part(progress, 0.0, 0.02),
    )
    left_out = _left_out(dataset, cohort, options) if measure else None
    folds = cohort.folds() if measure and left_out is None else []
    if population_only:
        _check_population([cohort, *(training for training, _ in folds)])

    failure = None
    trained_at = 0.35 if folds else 0.95
    with given_or_local(executor) as running:
        file = trained_file(cohort, recipe, folder, running, part(progress, 0.02, trained_at))
        models = tuple(dataclasses.replace(model, name=output.stem) for model in load_models(organ, file))
        measuring = part(progress, trained_at, 1.0)
        try:
            if left_out is not None:
                evaluation = measure_model(left_out, organ, file, DEFAULT, folder, running, measuring)
                models = _carded(models, evaluation, "On the data set's Ts patients, whom training did not see.")
            elif folds:
                evaluation = measure_folds(cohort, organ, DEFAULT, recipe, folder, running, measuring)
                method = f"Cross-validation in {FOLDS} folds by patient: each scan by a model trained without its fold."
                models = _carded(models, evaluation, method)
        except Exception as error:  # Whatever went wrong, the finished model is not withheld.
            failure = error
            models = tuple(with_accuracy(model, f"Not measured: {_reason(error)}") for model in models)
    output.parent.mkdir(parents=True, exist_ok=True)
    save_models(models, output)
    if failure is not None:
        _log.warning("The model is saved, but its accuracy was not measured. %s: %s", type(failure).__name__, failure)
    elif cache is None:
        shutil.rmtree(folder, ignore_errors=True)
    return models


def write_population_copy(model: str | Path, output: str | Path, *, replace: bool = False) -> tuple[Model, ...]:
    """Write the copy of a model file that holds statistics of its patients, and none of their images or shapes."""
    model, output = Path(model), Path(output)
    if output.exists() and model.exists() and output.samefile(model):
        raise InputError("The copy would overwrite the full model. Give it another name.")
    check_new_file(output, replace=replace)
    copies = tuple(population_copy(each) for each in load_models(None, model))
    output.parent.mkdir(parents=True, exist_ok=True)
    save_models(copies, output)
    return copies


def _left_out(dataset: Path, training: Cohort, options: DatasetOptions | None) -> Cohort | None:
    """The Ts cases of patients who are not also in Tr. Most data sets have none with labels."""
    try:
        cohort = Cohort.find(dataset, training.organs, "Ts", options).unseen_in(training)
        check_labels(cohort, silent)
    except NoCasesError:
        return None
    except InputError as error:
        raise InputError(f"The Ts cases cannot be measured on; --no-measure trains without them. {error}") from error
    return cohort if cohort.scans else None


def _reason(error: Exception) -> str:
    """For the card, which is shared: without a refusal's list of cases, or the paths in a system's message."""
    if isinstance(error, LrsdError):
        return markdown_text(str(error).partition("\n")[0])
    return f"measuring failed ({getattr(error, 'strerror', None) or type(error).__name__})."


def _check_population(cohorts: Sequence[Cohort]) -> None:
    patients = min(len({case.patient for case in cohort.cases if case.has_image}) for cohort in cohorts)
    if patients < FEWEST_PATIENTS:
        raise InputError(
            f"A population-only model needs scans of at least {FEWEST_PATIENTS} patients, and "
            f"{'a fold of the cross-validation' if len(cohorts) > 1 else 'the data set'} has {patients}."
        )


def _carded(models: Sequence[Model], evaluation: Evaluation, method: str) -> tuple[Model, ...]:
    carded = []
    for model in models:
        own = Evaluation(tuple(outcome for outcome in evaluation.outcomes if outcome.organ == model.organ.name))
        kind = "population-only copy" if model.population_only else "full model"
        carded.append(with_accuracy(model, f"{method} Measured with the {kind}.\n\n{own.markdown()}"))
    return tuple(carded)
