"""Results beside their true masks, for the scripts that measure and train the click.

Each row is a name, the case, the organ's value in its mask, and the truth.
"""

import lrsd
from lrsd.api import models_for
from lrsd.datasets.cohort import Cohort
from lrsd.export.folder import is_result, read_result
from lrsd.organs import ORGANS, members
from lrsd.runtime.executors import open_executor
from lrsd.runtime.progress import silent
from lrsd.training.runs import trained_file


def results_on(split, dataset, organ, model=None):
    models = models_for(organ, model)
    for labelled in Cohort.find(dataset, [each.organ for each in models], split, None).scans:
        yield from _rows(lrsd.segment(labelled[0].read(), model=models), labelled)


def held_out_results(dataset, organ, cache):
    """Each Tr scan, segmented by a model that has not seen its patient.

    `cache` is that of `lrsd evaluate --cross-validate`. A result folder `results/NAME` in it is used as it is.
    """
    cohort = Cohort.find(dataset, [ORGANS[name] for name in members(organ)], "Tr", None)
    for taught, left_out in cohort.folds():
        for labelled in left_out.scans:
            if is_result(folder := cache / "results" / labelled[0].name):
                case = read_result(folder)
            else:
                with open_executor() as executor:
                    model = trained_file(taught, cache.absolute(), executor, 1.0, True, silent)
                case = lrsd.segment(labelled[0].read(), organ=organ, model=model)
            yield from _rows(case, labelled)


def _rows(case, labelled):
    for value, each in enumerate(labelled, 1):
        yield each.name + (f" {each.organ.name}" if len(labelled) > 1 else ""), case, value, each.masks()[0]
