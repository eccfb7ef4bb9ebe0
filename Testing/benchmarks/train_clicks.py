"""Train the network behind a border point, `lrsd/correction/clicks.lrsd`, on held-out results of the Tr scans.

    python Testing/benchmarks/train_clicks.py --liver DATASET CACHE [--lungs DATASET CACHE] [-o FILE]

Each CACHE is that of `lrsd evaluate DATASET --cross-validate`. Models that it lacks are trained first.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from lrsd.correction.refit import NETWORK_FILE, save_network
from support.click_lessons import lessons_from, rows_of, trained
from support.labelled_results import held_out_results

CLICKS = {"liver": (30, 55), "lungs": (2, 4)}
"""On each organ of each scan: clicks on its own errors, and on errors that are put into it."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for organ in CLICKS:
        parser.add_argument(f"--{organ}", nargs=2, type=Path, metavar=("DATASET", "CACHE"), required=organ == "liver")
    parser.add_argument("-o", "--output", type=Path, default=NETWORK_FILE)
    options = parser.parse_args()
    rng, rows = np.random.default_rng(0), []
    for organ, clicks in CLICKS.items():
        if given := getattr(options, organ):
            for name, case, value, truth in held_out_results(given[0], organ, given[1]):
                for lesson in lessons_from(case, value, truth, *clicks, rng):
                    rows += rows_of(lesson, rng)
                print(name, flush=True)
    save_network(trained(rows, rng), options.output)


if __name__ == "__main__":
    main()
