"""The commands that make and describe models."""

from pathlib import Path
from typing import Annotated

import typer

from lrsd.cli import options
from lrsd.cli.display import progress_bar


def train(
    dataset: options.Dataset,
    output: options.OutputFile,
    organ: Annotated[
        str, typer.Option("--organ", metavar="ORGAN", help="A built-in organ, or a new name with --label or --segment.")
    ] = "liver",
    labels: options.Labels = None,
    lesion_labels: options.LesionLabels = None,
    segment: options.Segment = None,
    lesion_segments: options.LesionSegments = None,
    ignore_segments: options.IgnoreSegments = None,
    keep_names: options.KeepNames = False,
    key: options.Key = None,
    effort: options.Effort = 1.0,
    measure: Annotated[bool, typer.Option(help="Put the accuracy on left-out cases in the model's card.")] = True,
    population_only: options.PopulationOnly = False,
    lesion_network: options.LesionNetwork = False,
    cache: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep finished work here.  [default: FILE.cache, removed on success]"),
    ] = None,
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    replace: options.Replace = False,
) -> None:
    """Train a model on a data set's Tr cases. Run it again to resume."""
    from lrsd.runtime.executors import open_executor

    with progress_bar() as progress, open_executor(scheduler, workers) as executor:
        from lrsd.training import workflow

        models = workflow.train(
            dataset,
            output,
            organ=organ,
            labels=labels or (),
            lesion_labels=lesion_labels or (),
            segment=segment,
            lesion_segments=lesion_segments or (),
            ignore_segments=ignore_segments or (),
            keep_names=keep_names,
            key=key,
            effort=effort,
            measure=measure,
            population_only=population_only,
            lesion_network=lesion_network,
            replace=replace,
            cache=cache,
            executor=executor,
            progress=progress,
        )
    for model in models:
        typer.echo(model.card)
    typer.echo(f"The model is in {output}.")


def card(
    model: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="By default, the bundled model.")] = None,
    organ: Annotated[
        str | None, typer.Option("--organ", metavar="ORGAN", help="By default all in the file, or else the liver.")
    ] = None,
) -> None:
    """Show what a model was trained on, and how well it does."""
    from lrsd.model.files import load_models

    for each in load_models(organ or (None if model else "liver"), model):
        typer.echo(f"{each.card}\nName: {each.name}. Organ: {each.organ.name}. Hash: {each.hash}.\n")


def population_copy(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A full model's file.")],
    output: options.OutputFile,
    replace: options.Replace = False,
) -> None:
    """Copy a model without its patients' images and shapes."""
    from lrsd.training.workflow import write_population_copy

    write_population_copy(model, output, replace=replace)
    typer.echo(f"The population-only copy is in {output}. It is not anonymous: see `lrsd card`.")
