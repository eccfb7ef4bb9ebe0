"""Train the perceptron behind a border point, `lrsd/tools/border/clicks.lrsd`, on Tr scans.

    python -m lrsd.training.clicks LIVERS CACHE LUNGS [-o FILE]

LIVERS and LUNGS are data sets. CACHE is that of `lrsd evaluate LIVERS --cross-validate`; models that it lacks are
trained first.
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from lrsd.tools.border.refit import NETWORK_FILE, save_network
from lrsd.training.clicks.labelled_results import held_out_results, results_on
from lrsd.training.clicks.samples import Rows, rows_of, samples_from, train_click_perceptron

LUNG_SCANS = 16


def rows_by_scan(livers: Path, cache: Path, lungs: Path, rng: np.random.Generator) -> Iterator[tuple[str, list[Rows]]]:
    # The lung labels leave masses out, so the results' own errors there are no errors to learn from.
    for results, real, made in (
        (held_out_results(livers, "liver", cache), 30, 45),
        (islice(results_on("Tr", lungs, "right-lung"), LUNG_SCANS), 0, 15),
    ):
        for name, case, value, truth in results:
            samples = samples_from(case, value, truth, real, made, rng)
            yield name, [rows for sample in samples for rows in rows_of(sample, rng)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("livers", "cache", "lungs"):
        parser.add_argument(name, type=Path)
    parser.add_argument("-o", "--output", type=Path, default=NETWORK_FILE)
    options = parser.parse_args()
    rng, rows = np.random.default_rng(0), []
    for name, more in rows_by_scan(options.livers, options.cache, options.lungs, rng):
        print(name, flush=True)
        rows += more
    save_network(train_click_perceptron(rows, rng), options.output)


if __name__ == "__main__":
    main()
