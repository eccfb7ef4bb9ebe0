"""Automatic results beside their true masks, to train and to measure the click."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from lrsd.api import ModelSource, models_for, segment
from lrsd.case.case import Case
from lrsd.datasets.case import LabelledCase
from lrsd.datasets.cohort import Cohort
from lrsd.export.folder import is_result, read_result
from lrsd.geometry.volume import Volume
from lrsd.model.model import Model
from lrsd.pipeline.methods import parts_of
from lrsd.pipeline.outgrowths import as_found
from lrsd.pipeline.runner import Search
from lrsd.predictors.cascade import Cascade, VoxelClassifier
from lrsd.settings import DEFAULT

_FOLDERS = {"liver": (("liver", "liver-more"), ("liver", "liver-more")), "lungs": (("lung",), ("lung-more",))}
"""Those that the bundled cascade learned from, and those with scans of full resolution."""
_FOR_TUNING = {"002", "006", "011", "022", "035", "041", "056", "lctsc_55546", "lctsc_27988"}


class LabelledResult(NamedTuple):
    name: str
    case: Case
    value: int
    """The organ's value in the case's mask."""
    truth: Volume
    labelled: LabelledCase
    draft: Volume | None = None
    """The logits of organ after the search's first level."""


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


def held_out_results(data: Path, organ: str, *, for_tuning: bool) -> Iterator[LabelledResult]:
    """The Tr scans of full resolution, each segmented by the bundled cascade's member that left its patient out.

    The mask takes in no lesions, since the lesion network has seen every patient. `for_tuning` chooses the
    patients on whom the tools' settings are chosen, or else the others, from whom the tools learn.
    """
    models = models_for(organ)
    taught, shown = (
        [scan for folder in folders for scan in Cohort.find(data / folder, [m.organ for m in models], "Tr", None).scans]
        for folders in _FOLDERS[organ]
    )
    patients = sorted({labelled[0].patient for labelled in taught})
    parts = replace(parts_of(DEFAULT), take_in=as_found)
    for labelled in shown:
        if labelled[0].patient in patients and (labelled[0].patient in _FOR_TUNING) == for_tuning:
            scan, fits, drafts = labelled[0].read(), [], []
            for model in models:
                search = Search(scan.volume, _one_member(model, patients.index(labelled[0].patient))).using(parts)
                states = list(search.states(search.first))
                fits.append(search.finish(states[-1]))
                drafts.append(states[DEFAULT.iterations - 1].estimate.prediction.organ.scaled(1 / search.run.scale))
            rows = _rows(Case.of(scan, fits, labelled[0].name), labelled)
            yield from (row._replace(draft=draft) for row, draft in zip(rows, drafts, strict=True))


def _one_member(model: Model, patient: int) -> Model:
    def member(classifier: VoxelClassifier) -> VoxelClassifier:
        return replace(classifier, ensemble=(classifier.ensemble[patient % len(classifier.ensemble)],))

    whole = model.cascade
    cut = Cascade(
        member(whole.locate), member(whole.coarse), tuple(map(member, whole.levels)), member(whole.refinement)
    )
    return replace(model, cascade=cut)


def _rows(case: Case, labelled: Sequence[LabelledCase]) -> Iterator[LabelledResult]:
    for value, each in enumerate(labelled, 1):
        name = f"{each.name} {each.organ.name}" if len(labelled) > 1 else each.name
        yield LabelledResult(name, case, value, each.masks()[0], each)
