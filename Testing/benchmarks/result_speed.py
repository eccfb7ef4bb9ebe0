"""Time all that follows a fit, on a phantom of a liver's size in a 512 x 512 scan.

python Testing/benchmarks/result_speed.py [--slices 150] [--thickness 2.5]
"""

import argparse
import resource
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from lrsd.case.case import Case
from lrsd.export.folder import read_result, write_result
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume, triple
from lrsd.io.scan import Scan
from support import phantoms

SCALE = 2.2


def enlarged(volume):
    spacing, origin = (triple(np.multiply(values, SCALE)) for values in (volume.grid.spacing, volume.grid.origin))
    return Volume(volume.array, replace(volume.grid, spacing=spacing, origin=origin))


def large_scan(slices, thickness):
    grid = Grid((slices, 512, 512), (0.75, 0.75, thickness), (-170.0, -192.0, -slices * thickness / 2))
    small, hu = enlarged(phantoms.scan().volume), np.empty(grid.shape, np.int16)
    noise = np.random.default_rng(0).normal(0, 15, (10, 512, 512)).astype(np.float32)
    for first in range(0, slices, 10):
        slab = grid.cropped((slice(first, min(first + 10, slices)), slice(0, 512), slice(0, 512)))
        hu[first : first + 10] = resample(small, slab).array + noise[: slab.shape[0]]
    return Scan(Volume(hu, grid))


def large_fit():
    fit = phantoms.fit("leak")
    volumes = {name: enlarged(getattr(fit, name)) for name in ("logits", "healthy", "lesion_logits")}
    for name in ("logits", "lesion_logits"):
        volumes[name] = resample(volumes[name], Grid.around(fit.landmarks * SCALE, 1.5, 50.0))
    return replace(fit, landmarks=fit.landmarks * SCALE, modes=fit.modes * SCALE, **volumes)


@contextmanager
def timing(name):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{name:28} {time.perf_counter() - wall:6.2f} s {time.process_time() - cpu:6.2f} CPU s {peak:5.2f} GB so far")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, default=150)
    parser.add_argument("--thickness", type=float, default=2.5)
    options = parser.parse_args()
    with timing("make the phantom"):
        scan, fit = large_scan(options.slices, options.thickness), large_fit()
    with timing("first mask"):
        case = Case.of(scan, [fit], "Phantom")
    with tempfile.TemporaryDirectory() as folder:
        with timing("write the folder, cold"):
            write_result(case, folder)
        with timing("read the folder"):
            read_result(folder)
    for name, point in (("a leak", phantoms.TIP), ("a small shift", (0, 42, 0))):
        with timing(f"click on {name}"):
            case = case.with_points([*case.points, np.multiply(point, SCALE)])
            case.mask()
        with timing("  lesions and figures"):
            case.measurements()
        with timing("  surface and uncertainty"):
            case.doubtful_spots()
    with timing("new threshold"):
        case.with_threshold(30).measurements()
    with timing("lesion map, corrected image"):
        case.corrected_image()


if __name__ == "__main__":
    main()
