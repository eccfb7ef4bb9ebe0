"""Redo the 2017 paper's tables with full models that were trained on Tr, measured on Ts.

python Testing/benchmarks/paper_tables.py DATA -o FOLDER [--liver-model FILE] [--lung-model FILE]

DATA holds the data sets `liver` and `lung`. A model that is not given is trained. The same command goes on where it
was stopped. FOLDER gets `runtime.tables.md`, `cases.csv` and `figure-9.csv`.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np
import paper_experiments as experiments
from scipy.stats import ttest_rel

from lrsd import api
from lrsd.datasets.cohort import Cohort
from lrsd.evaluation.running import measure
from lrsd.geometry.metrics import Scores
from lrsd.organs import LIVER, RIGHT_LUNG
from lrsd.runtime.cache import engine_hash, key_of, remembered
from lrsd.runtime.executors import open_executor
from lrsd.runtime.progress import silent
from lrsd.runtime.tables import Table
from lrsd.settings import PAPER, PRESETS
from lrsd.training.runs import Recipe, trained_file

sys.path.insert(0, str(Path(__file__).parents[1]))
from lrsd.training.bundled import SOURCES

TABLES = {
    ("2017, Table 4: shape priors", LIVER): {
        "lrsd/pca": ("SSM", 89.43, 1.99),
        "lrsd/ssc": ("SSC", 91.68, 1.47),
        "lrsd/lrsd": ("LRSD-SM", 92.66, 1.27),
    },
    ("2017, Table 5: initialisation", LIVER): {
        "conventional/lrsd": ("Conventional PA", 90.76, 1.65),
        "lrsd/lrsd": ("LRSD-PA", 92.66, 1.27),
    },
    ("2017, Table 6: the Frobenius term", LIVER): {
        "hull": ("Input shape", 74.17, 6.09),
        "hull/lrsd-without-noise": ("Without the term", 78.96, 4.38),
        "hull/lrsd": ("With the term", 79.82, 4.12),
    },
    ("2017, Table 7: clustering, first shapes", LIVER): {
        "conventional/first": ("Conventional PA", None, None),
        "unclustered/first": ("Without clustering", 85.68, 2.55),
        "lrsd/first": ("With clustering", 86.97, 2.23),
    },
    ("2017, Table 10: right lung", RIGHT_LUNG): {
        "conventional/lrsd": ("Conventional PA", 94.80, 0.91),
        "lrsd/lrsd": ("LRSD-PA", 96.13, 0.63),
    },
    ("Presets", LIVER): {"paper": ("paper", 92.66, 1.27), "default": ("default", None, None)},
}
"""Each variant's title, and the paper's mean Jaccard and ASD. A row is tested against its table's last."""


def scan_scores(case, file, cache):
    """All variants' scores on one scan."""
    (model,) = api.models_for(case.organ.name, file, PAPER)

    def compute():
        if case.organ != LIVER:
            return experiments.searches(model, case, {"lrsd": ["lrsd"], "conventional": ["lrsd"]})
        variants = {"lrsd": ["lrsd", "pca", "ssc"], "conventional": ["lrsd"], "unclustered": []}
        scores = experiments.searches(model, case, variants)
        return scores | experiments.hulls(model, case, cache)

    key = key_of(engine_hash(), Path(experiments.__file__).read_bytes(), model.hash, case.key())
    return remembered(cache / "variants" / key, dict[str, Scores], compute)


def figures(values, last):
    """The mean and standard deviation, and the p of a paired t-test against `last`."""
    if not np.isfinite([values, last]).all():
        return [f"{np.mean(values):.2f}", ""]
    p = f"{ttest_rel(values, last).pvalue:.2g}" if np.ptp(np.subtract(values, last)) else ""
    return [f"{np.mean(values):.2f} ± {np.std(values, ddof=1):.2f}", p]


def comparison(cases, rows):
    def cells(variant, name):
        return figures(*([getattr(case[each], name) for case in cases] for each in (variant, list(rows)[-1])))

    body = [
        [title, *cells(variant, "jaccard"), jaccard, *cells(variant, "asd"), asd]
        for variant, (title, jaccard, asd) in rows.items()
    ]
    return Table(["Method", "Jaccard %", "p", "Paper's", "ASD mm", "p", "Paper's"], body)


def model_tables(model):
    return {
        "The liver's shape model": Table(
            ["Modes", "Compactness %", "Generalisation mm", "Specificity mm"],
            experiments.shape_model_quality(model.shapes),
        ),
    }


def write(folder, scores, diameters, of_model):
    """Write the tables whose rows are all measured by now."""
    tables = {
        title: comparison(scores[organ].values(), rows)
        for (title, organ), rows in TABLES.items()
        if scores.get(organ) and all(rows.keys() <= case.keys() for case in scores[organ].values())
    }
    text = "\n\n".join(f"## {title}\n\n{table.markdown()}" for title, table in (tables | of_model).items())
    (folder / "tables.md").write_text(f"{text}\n", encoding="utf-8")
    Table(
        ["organ", "case", "variant", "jaccard", "asd"],
        [
            [organ.name, name, variant, score.jaccard, score.asd]
            for organ, cases in scores.items()
            for name, case in cases.items()
            for variant, score in case.items()
        ],
    ).write_csv(folder / "cases.csv")
    Table(
        ["case", "largest_lesion_mm", "jaccard_profiles", "jaccard_default"],
        [
            [name, diameters[name], *(scores[LIVER][name][variant].jaccard for variant in ("lrsd/lrsd", "default"))]
            for name in sorted(diameters, key=diameters.get)
        ],
    ).write_csv(folder / "figure-9.csv")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--liver-model", type=Path, help="a full model, trained on Tr alone")
    parser.add_argument("--lung-model", type=Path, help="the same, of the right lung or of both")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--skip-paper-preset", action="store_true", help="leave out the slowest row")
    options = parser.parse_args()
    cache = options.output.absolute() / "cache"
    cache.mkdir(parents=True, exist_ok=True)

    files, cohorts, scores = {LIVER: options.liver_model, RIGHT_LUNG: options.lung_model}, {}, {}
    with open_executor(workers=options.workers) as executor:
        for organ in files:
            name, _, effort = SOURCES[organ.name]
            if files[organ] is None:
                print(f"Training: {organ.name}", flush=True)
                training = Cohort.find(options.data / name, [organ], "Tr", None)
                files[organ] = trained_file(training, Recipe(effort), cache, executor, silent)
            print(f"Measuring the variants: {organ.name}", flush=True)
            cohorts[organ] = Cohort.find(options.data / name, [organ], "Ts", None)
            cases = cohorts[organ].cases
            found = executor.map(partial(scan_scores, file=files[organ], cache=cache), cases)
            scores[organ] = {case.name: each for case, each in zip(cases, found, strict=True)}

        of_model = model_tables(*api.models_for(LIVER.name, files[LIVER], PAPER))
        diameters = {case.name: experiments.largest_lesion_mm(case) for case in cohorts[LIVER].cases}
        for name in ["default"] if options.skip_paper_preset else ["default", "paper"]:
            print(f"Measuring the preset: {name}", flush=True)
            evaluation = measure(cohorts[LIVER], LIVER.name, files[LIVER], PRESETS[name], cache, executor, silent)
            for outcome in evaluation.outcomes:
                scores[LIVER][outcome.case][name] = outcome.scores
            write(options.output, scores, diameters, of_model)
    print((options.output / "tables.md").read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
