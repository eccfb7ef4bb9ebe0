"""Automatic results beside their true masks, to train and to measure the click."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from lrsd.api import ModelSource, models_for, segment
from lrsd.case.case import Case
from lrsd.datasets.case import LabelledCase
from lrsd.datasets.cohort import Cohort
from lrsd.export.folder import is_result, read_result
from lrsd.geometry.volume import Volume
from lrsd.organs import ORGANS, members
from lrsd.runtime.executors import open_executor
from lrsd.runtime.progress import silent
from lrsd.training.runs import Recipe, trained_file


class LabelledResult(NamedTuple):
    name: str
    case: Case
    value: int
    """The organ's value in the case's mask."""
    truth: Volume


def results_on(
    split: Literal["Tr", "Ts"], dataset: Path, organ: str, model: ModelSource = None, stored: Path | None = None
) -> Iterator[LabelledResult]:
    """A scan that has a result folder of its name in `stored` is not segmented again."""
    models = models_for(organ, model)
    for labelled in Cohort.find(dataset, [each.organ for each in models], split, None).scans:
        if stored is not None and is_result(stored / labelled[0].name):
            yield from _rows(read_result(stored / labelled[0].name), labelled)
        else:
            yield from _rows(segment(labelled[0].read(), model=models), labelled)


def held_out_results(dataset: Path, organ: str, cache: Path) -> Iterator[LabelledResult]:
    """Each Tr scan, segmented by a model that has not seen its patient.

    `cache` is that of `lrsd evaluate --cross-validate`. A result folder `results/NAME` in it is used as it is.
    """
    cohort = Cohort.find(dataset, [ORGANS[name] for name in members(organ)], "Tr", None)
    for training, left_out in cohort.folds():
        for labelled in left_out.scans:
            if is_result(folder := cache / "results" / labelled[0].name):
                case = read_result(folder)
            else:
                with open_executor() as executor:
                    model = trained_file(training, Recipe(population_only=True), cache.absolute(), executor, silent)
                case = segment(labelled[0].read(), organ=organ, model=model)
            yield from _rows(case, labelled)


def _rows(case: Case, labelled: Sequence[LabelledCase]) -> Iterator[LabelledResult]:
    for value, each in enumerate(labelled, 1):
        name = f"{each.name} {each.organ.name}" if len(labelled) > 1 else each.name
        yield LabelledResult(name, case, value, each.masks()[0])
