"""Results beside their true masks, for the scripts that measure and train the click."""

from pathlib import Path

import lrsd
from lrsd.api import models_for
from lrsd.results.folder import is_result, read_result
from lrsd.training.datasets import find_cases


def add_options(parser, split):
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--organ", default="liver")
    parser.add_argument("--split", default=split)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--results", type=Path, help="result folders to use, named as the cases")


def labelled_results(options):
    """The name, the case, the organ's value in its mask, and the truth, for each organ of each scan."""
    models = models_for(options.organ, options.model)
    for labelled in zip(
        *(find_cases(options.dataset, model.organ, split=options.split) for model in models), strict=True
    ):
        if not labelled[0].has_image:
            continue
        folder = options.results and options.results / labelled[0].name
        case = read_result(folder) if folder and is_result(folder) else lrsd.segment(labelled[0].image, model=models)
        for value, each in enumerate(labelled, 1):
            yield each.name + (f" {each.organ.name}" if len(models) > 1 else ""), case, value, each.masks()[0]
