"""How often the check of training cases names the one case in twenty whose scan and label were flipped together.

python Testing/benchmarks/mirrored_cases.py ../shared/data
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from lrsd.datasets import checks
from lrsd.datasets.checks import check_cases
from lrsd.datasets.finding import find_cases
from lrsd.organs import LEFT_LUNG, LIVER, RIGHT_LUNG


def named_alone(summaries, index, axis):
    flipped = replace(summaries[index], silhouette=np.flip(summaries[index].silhouette, axis))
    named = [name for name, _ in checks._mirrored([*summaries[:index], flipped, *summaries[index + 1 :]])]
    return named == [flipped.case.name]


for folder, organ in (("liver", LIVER), ("lung", LEFT_LUNG), ("lung", RIGHT_LUNG)):
    cases = [case for split in ("Tr", "Ts") for case in find_cases(Path(sys.argv[1], folder), organ, split=split)]
    check_cases(cases, organ)
    twenty = [checks._summary(case, organ) for case in cases[:20]]
    counts = [sum(named_alone(twenty, index, axis) for index in range(20)) for axis in range(3)]
    print(f"{organ.title}: no fault in {len(cases)} cases; named after a flip along x, y, z: {counts} of 20")
