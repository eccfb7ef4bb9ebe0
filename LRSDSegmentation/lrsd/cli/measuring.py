"""The command that measures accuracy."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lrsd.cli import options
from lrsd.cli.display import progress_bar, show_table
from lrsd.errors import InputError
from lrsd.runtime.outputs import check_new_file
from lrsd.runtime.progress import Progress, each_part
from lrsd.settings import Settings, choose_settings

if TYPE_CHECKING:
    from lrsd.evaluation.summary import Evaluation


def evaluate(
    dataset: options.Dataset,
    organ: options.Organ = "liver",
    method: options.Method = "lrsd",
    model: options.Model = None,
    preset: options.Preset = "default",
    changes: options.Changes = None,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Run again with this change, such as method=srdm, and test the two."),
    ] = None,
    against_model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run again with this model, and test the two.")
    ] = None,
    cross_validate: Annotated[
        bool, typer.Option("--cross-validate", help="Train and measure on Tr, in three folds by patient.")
    ] = False,
    effort: options.Effort = 1.0,
    population_only: options.PopulationOnly = False,
    lesion_network: options.LesionNetwork = False,
    labels: options.Labels = None,
    lesion_labels: options.LesionLabels = None,
    segment: options.Segment = None,
    lesion_segments: options.LesionSegments = None,
    ignore_segments: options.IgnoreSegments = None,
    keep_names: options.KeepNames = False,
    key: options.Key = None,
    csv: Annotated[
        Path | None, typer.Option("--csv", "--output", "-o", metavar="FILE", help="Write the tables as CSV too.")
    ] = None,
    cache: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep finished work here.  [default with --cross-validate: lrsd-cache]"),
    ] = None,
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    replace: options.Replace = False,
) -> None:
    """Measure accuracy on labelled scans. That is on Ts, or by cross-validation on Tr."""
    from lrsd.runtime.executors import open_executor

    if cross_validate and (model or against_model):
        raise InputError("Cross-validation trains its own models. Leave out either the model file or --cross-validate.")
    if not cross_validate and (population_only or lesion_network or effort != 1):
        raise InputError("--effort, --population-only and --lesion-network train, so they need --cross-validate.")
    settings = choose_settings(preset, method, changes or ())
    runs = [(model, settings)]
    if against or against_model:
        runs.append((against_model or model, choose_settings(settings, None, against or ())))
    parts = ["", "-summary", "-second", "-second-summary", "-t-test"][: 2 if len(runs) == 1 else None]
    files = [csv.with_stem(csv.stem + part) for part in parts] if csv and csv.name else []
    for file in files:
        check_new_file(file, replace=replace)
        if key is not None and key.resolve() == file.resolve():
            raise InputError(f"A table would replace the key, {key}. Choose another name for one of them.")

    with progress_bar() as progress, open_executor(scheduler, workers) as executor:
        from lrsd import api
        from lrsd.evaluation import running
        from lrsd.training import cross_validation

        def measured(model: Path | None, settings: Settings, progress: Progress) -> "Evaluation":
            shared: dict = {"organ": organ, "settings": settings, "executor": executor, "progress": progress}
            shared |= {"labels": labels or (), "lesion_labels": lesion_labels or (), "segment": segment}
            shared |= {"lesion_segments": lesion_segments or (), "ignore_segments": ignore_segments or ()}
            shared |= {"keep_names": keep_names, "key": key}
            if not cross_validate:
                return running.evaluate(dataset, model=model, cache=cache, **shared)
            folder = cache or Path("lrsd-cache")
            return cross_validation.cross_validate(
                dataset,
                cache=folder,
                effort=effort,
                population_only=population_only,
                lesion_network=lesion_network,
                **shared,
            )

        if not cross_validate:
            for path, _ in runs:
                api.models_for(organ, path)
        evaluations = [measured(*run, told) for run, told in each_part(runs, progress)]

    tables = []
    for title, evaluation in zip(("First run", "Second run"), evaluations, strict=False):
        if len(runs) > 1:
            typer.echo(f"{title}\n")
        _show(evaluation)
        tables += [evaluation.records(), evaluation.summary()]
    if len(runs) > 1:
        tables.append(evaluations[0].against(evaluations[1]))
        typer.echo("Paired t-test, two-sided\n")
        show_table(tables[-1])
    for file, table in zip(files, tables, strict=False):
        file.parent.mkdir(parents=True, exist_ok=True)
        table.write_csv(file)
        typer.echo(f"Wrote {file}.")


def _show(evaluation: "Evaluation") -> None:
    for table in filter(None, (evaluation.organ_table(), evaluation.lesion_table(), evaluation.summary())):
        show_table(table)
    for outcome in evaluation.outcomes:
        if outcome.reasons:
            typer.echo(f"{outcome.case}, {outcome.organ}: {outcome.verdict}. {' '.join(outcome.reasons)}")
    typer.echo("\n".join([*evaluation.counts(), ""]))
