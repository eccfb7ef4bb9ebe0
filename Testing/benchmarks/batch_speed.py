"""Scans an hour, and memory over the course of a batch.

python Testing/benchmarks/batch_speed.py [--scans 100] [--workers N]

The batch is the Ts livers over and over, so that each part of the run has the same work.
"""

import itertools
import shutil

from measuring import LRSD, parser, publish, timed

from lrsd.export.batch_folder.listing import list_cases
from lrsd.export.batch_folder.sheet import tally
from lrsd.runtime.tables import Table

PARTS = 5


def main():
    arguments = parser(__doc__, "batch")
    arguments.add_argument("--scans", type=int, default=100)
    arguments.add_argument("--workers", type=int)
    options = arguments.parse_args()
    scans, results = options.work / "scans", options.work / "results"
    for folder in (scans, results):
        shutil.rmtree(folder, ignore_errors=True)
    scans.mkdir(parents=True)
    sources = itertools.cycle(sorted((options.data / "liver" / "imagesTs").glob("*.nii.gz")))
    for number in range(options.scans):
        shutil.copyfile(next(sources), scans / f"scan{number:04}.nii.gz")

    run = timed(*LRSD, "batch", scans, "-o", results, *(("--workers", options.workers) if options.workers else ()))
    parts = [[size for at, size in run.memory if int(PARTS * at / run.seconds) == part] for part in range(PARTS)]
    publish(
        options.work,
        f"{tally(list_cases(results))} {run.seconds:.0f} s, or {3600 * options.scans / run.seconds:.0f} scans an hour.",
        Table(
            ["Fifth of the run", *(str(part + 1) for part in range(PARTS))],
            [["Peak GB, all processes", *map(max, parts)], ["Mean GB", *(sum(part) / len(part) for part in parts)]],
        ),
    )


if __name__ == "__main__":
    main()
