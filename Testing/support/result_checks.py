"""What tests and the kill benchmark ask of a result folder."""

import hashlib
import json

import numpy as np

from lrsd.export.folder import FILES, read_result
from lrsd.io.reading import read_labels


def contents(folder):
    """Every file below a folder, hidden ones too."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def is_whole(folder):
    """Whether the folder opens, and all of its files are of one and the same result."""
    case = read_result(folder)
    figures = json.loads((folder / "report.json").read_bytes())
    sums = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in FILES}
    return (
        figures["sha256"].items() <= sums.items()
        and len(figures["points_lps"]) == len(case.points)
        and not case.corrections.paint
        and np.array_equal(read_labels(folder / "mask.nii.gz").array, case.on_scan_grid(case.mask()).array)
    )
