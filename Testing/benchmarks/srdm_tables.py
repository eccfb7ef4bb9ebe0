"""Redo the 2015 paper's tables on the Ts livers, as they are and with a tumour put in.

python Testing/benchmarks/srdm_tables.py ../shared/data/liver MODEL --leave-out liver_039

MODEL is a full model that was trained on Tr alone. Each variant's own surface is scored, with no refinement.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from paired import figures
from paper_variants import AS_IT_IS, TUMOURS, scan_and_truth

from lrsd.datasets.cohort import Cohort
from lrsd.geometry.mesh import rasterise
from lrsd.geometry.metrics import compare
from lrsd.model.files import load_models
from lrsd.organs import LIVER
from lrsd.pipeline import locate
from lrsd.pipeline.run import Run
from lrsd.runtime.executors import open_executor
from lrsd.runtime.tables import Table
from lrsd.settings import Settings
from lrsd.solvers.statistics import project
from lrsd.srdm.fitting import ROUNDS, AtlasRegistration, fit_srdm, srdm_grid
from lrsd.srdm.priors import PRIORS, compose

ROWS = {
    "ffd 40": ("FFD to 40 mm", None),
    "ffd 20": ("FFD to 20 mm", None),
    "ffd 10": ("FFD to 10 mm", 2.17),
    "sdm-published": ("SDM as published", 1.91),
    "srdm-published": ("SRDM as published", 1.72),
    "sdm": ("SDM between the rounds", None),
    "srdm": ("SRDM between the rounds", None),
}
"""Each variant's title, and the paper's ASD. A row is tested against the last."""


def surfaces(model, scan):
    """Each variant's landmarks. The published priors and the coarser lattices share one free registration."""
    run = Run(model, model.subject(scan), Settings(method="srdm"))
    start = model.shapes.mean + locate.in_scan(run).coarse.centre
    image, registration = run.subject.denoised(srdm_grid(start, run.grid)), AtlasRegistration(model.srdm)
    found, free = {}, start
    for plan in ROUNDS:
        free = found[f"ffd {plan.spacing:.0f}"] = registration.improved(image, free, plan, None)
    for prior in ("sdm", "srdm"):
        found[f"{prior}-published"] = registration.regularised(free, PRIORS[f"{prior}-published"][1])
        found[prior] = fit_srdm(model.srdm, image, start, Settings(method="srdm", deformation_prior=prior))
    return found


def scores(model, scan, truth):
    found = surfaces(model, scan)
    return {
        name: compare(rasterise(found[name], truth.grid.cropped(truth.grid.box(found[name]))), truth) for name in ROWS
    }


def scan_scores(case, file):
    (model,) = load_models(LIVER.name, file)
    return {change: scores(model, *scan_and_truth(case, change)[:2]) for change in (AS_IT_IS, *TUMOURS)}


def accuracy(cases):
    def cells(variant, name):
        return figures(*([getattr(case[each], name) for case in cases] for each in (variant, "srdm")))

    rows = [[title, *cells(name, "jaccard"), *cells(name, "asd"), asd] for name, (title, asd) in ROWS.items()]
    return Table(["Method", "Jaccard %", "p", "ASD mm", "p", "Paper's"], rows)


def generalisation(model):
    """Eq. 6, leaving out one patient at a time."""
    repository, patients, misses = model.srdm.repository, model.shapes.patients, []
    for row, patient in zip(repository, patients, strict=True):
        others = repository[np.not_equal(patients, patient)]
        misses.append([prior(row, others) - row for prior in (project, compose)])
    sdm, srdm = np.sqrt(np.square(misses).mean(axis=2)).T
    rows = [["SDM", *figures(sdm, srdm), 2.31], ["SRDM", *figures(srdm, srdm), 2.19]]
    return Table(["Method", "RMSD mm", "p", "Paper's"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--leave-out", nargs="+", default=[], metavar="CASE")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    (model,) = load_models(LIVER.name, options.model)
    if model.population_only:
        parser.error("The tables need a full model.")
    print(f"## Table 1\n\n{generalisation(model).markdown()}", flush=True)

    cases = [
        case for case in Cohort.find(options.data, [LIVER], "Ts", None).cases if case.name not in options.leave_out
    ]
    with open_executor(workers=options.workers) as executor:
        found = list(executor.map(partial(scan_scores, file=options.model), cases))
    for change in found[0]:
        print(f"\n## Table 2: {change}\n\n{accuracy([each[change] for each in found]).markdown()}")


if __name__ == "__main__":
    main()
