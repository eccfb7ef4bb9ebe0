"""The liver's lesion network in three folds by patient, on the outlines of the bundled model.

python Testing/benchmarks/lesion_folds.py ../shared/data --cache ../lrsd-cache

The bundled outline has seen most of these patients, so only the lesions' figures are those of left-out ones.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lrsd.datasets.cohort import Cohort
from lrsd.evaluation.running import measure
from lrsd.evaluation.summary import Evaluation
from lrsd.model.files import load_models, save_models
from lrsd.runtime.progress import silent
from lrsd.settings import DEFAULT
from lrsd.training.bundled import BUNDLES
from lrsd.training.networks.training import with_lesion_network


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--effort", type=float, default=0.35)
    options = parser.parse_args()
    models, outcomes = load_models("liver"), []
    cohort = Cohort((models[0].organ,), tuple(BUNDLES["liver"].network_cases(options.data, [models[0].organ])))
    for number, (training, left_out) in enumerate(cohort.folds()):
        file = options.cache / f"lesion-fold-{number}.lrsd"
        if not file.exists():
            shared = {"cache": options.cache, "effort": options.effort, "progress": silent}
            save_models(with_lesion_network(models, training.cases, **shared), file)
        outcomes += measure(left_out, "liver", file, DEFAULT, None, ThreadPoolExecutor(1), silent).outcomes
    evaluation = Evaluation(tuple(outcomes))
    print(evaluation.lesion_table().markdown(), evaluation.markdown(), sep="\n\n")
    print(*(f"{each.case}: {' '.join(each.reasons)}" for each in outcomes if each.reasons), sep="\n")


if __name__ == "__main__":
    main()
