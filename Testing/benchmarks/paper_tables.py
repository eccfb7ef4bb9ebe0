"""Redo the 2017 paper's tables with full models that were trained on Tr, measured on Ts.

python Testing/benchmarks/paper_tables.py DATA -o FOLDER --liver-model FILE --lung-model FILE

DATA holds the data sets `liver` and `lung`. The same command goes on where it was stopped. FOLDER gets `tables.md`,
`cases.csv` and `figure-9.csv`.
"""

import argparse
from functools import partial
from pathlib import Path

import paper_experiments as experiments
from paired import figures
from paper_variants import AS_IT_IS, TUMOURS

from lrsd.api import models_for
from lrsd.datasets.finding import find_cases
from lrsd.geometry.metrics import Scores
from lrsd.organs import LIVER, RIGHT_LUNG
from lrsd.runtime.cache import engine_hash, key_of, remembered
from lrsd.runtime.executors import open_executor
from lrsd.runtime.tables import Table

PRIORS = {
    "lrsd/none": ("No prior", None, None),
    "lrsd/pca": ("SSM", 89.43, 1.99),
    "lrsd/ssc": ("SSC", 91.68, 1.47),
    "lrsd/lrsd": ("LRSD-SM", 92.66, 1.27),
}
ATLASES = {"conventional/lrsd": ("Conventional PA", 90.76, 1.65), "lrsd/lrsd": ("LRSD-PA", 92.66, 1.27)}
TABLES = {
    ("2017, Table 4: shape priors", LIVER, AS_IT_IS): PRIORS,
    **{(f"2017, Table 4, with a {change}", LIVER, change): PRIORS for change in TUMOURS},
    ("2017, Table 5: initialisation", LIVER, AS_IT_IS): ATLASES,
    **{(f"2017, Table 5, with a {change}", LIVER, change): ATLASES for change in TUMOURS},
    ("2017, Table 6: the Frobenius term", LIVER, AS_IT_IS): {
        "hull": ("Input shape", 74.17, 6.09),
        "hull/lrsd-without-noise": ("Without the term", 78.96, 4.38),
        "hull/lrsd": ("With the term", 79.82, 4.12),
    },
    ("2017, Table 7: clustering, first shapes", LIVER, AS_IT_IS): {
        "conventional/first": ("Conventional PA", None, None),
        "unclustered/first": ("Without clustering", 85.68, 2.55),
        "lrsd/first": ("With clustering", 86.97, 2.23),
    },
    ("2017, Table 10: right lung", RIGHT_LUNG, AS_IT_IS): {
        "conventional/lrsd": ("Conventional PA", 94.80, 0.91),
        "lrsd/lrsd": ("LRSD-PA", 96.13, 0.63),
    },
}
"""Each variant's title, and the paper's mean Jaccard and ASD. A row is tested against its table's last."""


def scan_scores(case, change, file, cache):
    """All variants' scores on one scan."""
    (model,) = models_for(case.organ.name, file)
    if model.population_only:
        raise SystemExit(f"{file} is population-only. The paper's comparisons need a full model.")

    def compute():
        priors = {"lrsd": ["lrsd", "none", "pca", "ssc"] if case.organ == LIVER else ["lrsd"], "conventional": ["lrsd"]}
        if (case.organ, change) != (LIVER, AS_IT_IS):
            return experiments.searches(model, case, change, priors)
        scores = experiments.searches(model, case, change, priors | {"unclustered": []})
        return scores | experiments.hulls(model, case, cache)

    key = key_of(engine_hash(), Path(experiments.__file__).read_bytes(), model.hash, case.key(), change)
    return remembered(cache / "variants" / key, dict[str, Scores], compute)


def comparison(cases, rows):
    def cells(variant, name):
        return figures(*([getattr(case[each], name) for case in cases] for each in (variant, list(rows)[-1])))

    body = [
        [title, *cells(variant, "jaccard"), jaccard, *cells(variant, "asd"), asd]
        for variant, (title, jaccard, asd) in rows.items()
    ]
    return Table(["Method", "Jaccard %", "p", "Paper's", "ASD mm", "p", "Paper's"], body)


def write(folder, scores, quality):
    """Write the tables that are measured by now."""
    tables = {
        title: comparison(scores[organ, change].values(), rows)
        for (title, organ, change), rows in TABLES.items()
        if (organ, change) in scores
    }
    tables["The liver's shape model"] = Table(
        ["Modes", "Compactness %", "Generalisation mm", "Specificity mm"], quality
    )
    text = "\n\n".join(f"## {title}\n\n{table.markdown()}" for title, table in tables.items())
    (folder / "tables.md").write_text(f"{text}\n", encoding="utf-8")
    Table(
        ["organ", "change", "case", "variant", "jaccard", "asd"],
        [
            [organ.name, change, name, variant, score.jaccard, score.asd]
            for (organ, change), cases in scores.items()
            for name, case in cases.items()
            for variant, score in case.items()
        ],
    ).write_csv(folder / "cases.csv")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--liver-model", type=Path, required=True, help="a full model, trained on Tr alone")
    parser.add_argument("--lung-model", type=Path, required=True, help="the same, of the right lung or of both")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    cache = options.output.absolute() / "cache"
    cache.mkdir(parents=True, exist_ok=True)

    files, scores = {LIVER: options.liver_model, RIGHT_LUNG: options.lung_model}, {}
    cases = {
        organ: find_cases(options.data / folder, organ, split="Ts")
        for organ, folder in ((LIVER, "liver"), (RIGHT_LUNG, "lung"))
    }
    quality = []
    with open_executor(workers=options.workers) as executor:
        for organ, change in [(LIVER, AS_IT_IS), (RIGHT_LUNG, AS_IT_IS), *((LIVER, change) for change in TUMOURS)]:
            print(f"Measuring: {organ.name}, {change}", flush=True)
            found = executor.map(partial(scan_scores, change=change, file=files[organ], cache=cache), cases[organ])
            scores[organ, change] = {case.name: each for case, each in zip(cases[organ], found, strict=True)}
            quality = quality or experiments.shape_model_quality(models_for(LIVER.name, files[LIVER])[0].shapes)
            write(options.output, scores, quality)
    by_size = [
        [case.name, experiments.largest_lesion_mm(case), scores[LIVER, AS_IT_IS][case.name]["lrsd/lrsd"].jaccard]
        for case in cases[LIVER]
    ]
    by_size.sort(key=lambda row: row[1])
    Table(["case", "largest_lesion_mm", "jaccard"], by_size).write_csv(options.output / "figure-9.csv")
    print((options.output / "tables.md").read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
