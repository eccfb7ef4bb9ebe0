"""What LRSD-PA and LRSD-SM add to the default, on the Ts livers as they are and made hard.

python Testing/benchmarks/paper_ablation.py ../shared/data/liver [--model FILE]

`liver_039` is left out of the means unless `--leave-out` says otherwise. Each scan's figures go to standard error.
"""

import argparse
import sys
from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np
import paper_variants as variants

from lrsd.api import models_for
from lrsd.datasets.finding import find_cases
from lrsd.organs import LIVER
from lrsd.runtime.executors import open_executor
from lrsd.runtime.tables import Table
from lrsd.settings import DEFAULT, choose_settings

PARTS = {
    "Default": [],
    "No LRSD atlas": ["atlas=none"],
    "No LRSD-SM": ["shape_prior=none"],
    "Neither": ["atlas=none", "shape_prior=none"],
}
HEADINGS = ["Jaccard %", "ASD mm", "Tumour inside %", "Jaccard % of the shape", "Gross errors %"]


def outcomes(case, change, model):
    scan, *truth = variants.scan_and_truth(case, change)
    search = variants.located(scan, *models_for(LIVER.name, model))
    found = {}
    for title, changes in PARTS.items():
        variant = variants.initialised(search, choose_settings(DEFAULT, None, changes))
        found[title] = astuple(variants.outcome(variant, scan, *truth))
        print(case.name, change, title, *np.round(found[title], 2), sep=", ", file=sys.stderr, flush=True)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument(
        "--changes", nargs="+", default=[variants.AS_IT_IS, *variants.TUMOURS], help="of the stress suite"
    )
    parser.add_argument("--leave-out", nargs="*", default=["liver_039"])
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    cases = [case for case in find_cases(options.dataset, LIVER, split="Ts") if case.name not in options.leave_out]
    rows = []
    with open_executor(workers=options.workers) as executor:
        for change in options.changes:
            found = list(executor.map(partial(outcomes, change=change, model=options.model), cases))
            rows += [[change, title, *np.nanmean([each[title] for each in found], axis=0).tolist()] for title in PARTS]
    print(Table(["Scans", "Parts", *HEADINGS], rows).markdown())


if __name__ == "__main__":
    main()
