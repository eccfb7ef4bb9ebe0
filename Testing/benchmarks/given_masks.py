"""Whether `--from-mask` takes the labels of the `Ts` livers, and refuses them when they are flipped or shifted.

python Testing/benchmarks/given_masks.py ../shared/data/liver
"""

import sys
from dataclasses import replace
from pathlib import Path
from time import process_time

import numpy as np

from lrsd import api
from lrsd.case.from_mask import case_from_mask
from lrsd.case.mask_roles import given_mask
from lrsd.errors import InputError
from lrsd.io.reading import read_labels
from lrsd.organs import LIVER
from lrsd.runtime.progress import silent
from lrsd.settings import DEFAULT

SHIFT_MM = 40


def outcome(scan, searches, labels):
    try:
        return case_from_mask(scan, searches, given_mask(labels, scan.volume.grid, [LIVER], (), (), ()), "", silent)
    except InputError:
        return None


def main(folder):
    for path in sorted((folder / "imagesTs").iterdir()):
        labels, started = read_labels(folder / "labelsTs" / path.name), process_time()
        first = api.first_step(path, settings=replace(DEFAULT, atlas="none"))
        scan, searches = first.scan, first.searches
        case, seconds = outcome(scan, searches, labels), process_time() - started
        kept = case is not None and np.array_equal(case.on_scan_grid(case.mask()).array, labels.array > 0)
        wrong = {f"flipped along {'kji'[axis]}": np.flip(labels.array, axis) for axis in range(3)}
        wrong[f"shifted by {SHIFT_MM} mm"] = np.roll(labels.array, round(SHIFT_MM / labels.grid.spacing[0]), 2)
        taken = {name: outcome(scan, searches, labels.with_array(array)) for name, array in wrong.items()}
        verdicts = {name: "refused" if each is None else each.verdict.level for name, each in taken.items()}
        print(path.name, f"{seconds:.1f} CPU s; kept: {kept};", case and case.verdict, verdicts, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
