"""A crop as a NIfTI file of the whole scan, written a slice at a time.

The whole volume is never in memory, and a full disk is an error: ITK's writer gives neither.
"""

from gzip import GzipFile
from pathlib import Path

import numpy as np

from lrsd.geometry.regions import overlap
from lrsd.geometry.volume import Grid, Volume

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def index_to_ras(grid: Grid) -> np.ndarray:
    """The 4 x 4 matrix from `(i, j, k)` to RAS millimetres."""
    matrix = np.eye(4)
    matrix[:3] = np.vstack([grid.steps[::-1], grid.origin]).T
    return _LPS_TO_RAS @ matrix


def write_on_grid(crop: Volume, grid: Grid, path: Path) -> None:
    """Write `crop`, a window of `grid`, with zeros around it."""
    from nibabel import Nifti1Header

    header = Nifti1Header()
    header.set_data_shape(grid.shape[::-1])
    header.set_data_dtype(crop.array.dtype)
    header.set_qform(index_to_ras(grid), code="scanner")
    header.set_sform(index_to_ras(grid), code="scanner")
    header.set_xyzt_units("mm")
    source, (planes, *in_plane) = overlap(crop.grid, grid)
    plane = np.zeros(grid.shape[1:], crop.array.dtype)
    with path.open("wb") as file, GzipFile("", "wb", 1, file, mtime=0) as packed:
        header.write_to(packed)
        for k in range(grid.shape[0]):
            plane[tuple(in_plane)] = crop.array[source][k - planes.start] if planes.start <= k < planes.stop else 0
            packed.write(plane.tobytes())
