"""Train the network behind a border point, `lrsd/tools/border/clicks.lrsd`, on Tr scans.

    python Testing/benchmarks/train_clicks.py LIVERS CACHE LUNGS [-o FILE]

LIVERS and LUNGS are data sets. CACHE is that of `lrsd evaluate LIVERS --cross-validate`; models that it lacks are
trained first.
"""

import argparse
import sys
from itertools import islice
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from lrsd.tools.border.refit import NETWORK_FILE, save_network
from support.click_lessons import lessons_from, rows_of, trained
from support.labelled_results import held_out_results, results_on

LUNG_SCANS = 16


def taught_rows(livers, cache, lungs, rng):
    """For each scan, its name and what it teaches."""
    # The lung labels leave masses out, so the results' own errors there would teach the wrong thing.
    for results, real, made in (
        (held_out_results(livers, "liver", cache), 30, 45),
        (islice(results_on("Tr", lungs, "right-lung"), LUNG_SCANS), 0, 15),
    ):
        for name, case, value, truth in results:
            lessons = lessons_from(case, value, truth, real, made, rng)
            yield name, [rows for lesson in lessons for rows in rows_of(lesson, rng)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("livers", "cache", "lungs"):
        parser.add_argument(name, type=Path)
    parser.add_argument("-o", "--output", type=Path, default=NETWORK_FILE)
    options = parser.parse_args()
    rng, rows = np.random.default_rng(0), []
    for name, taught in taught_rows(options.livers, options.cache, options.lungs, rng):
        print(name, flush=True)
        rows += taught
    save_network(trained(rows, rng), options.output)


if __name__ == "__main__":
    main()
