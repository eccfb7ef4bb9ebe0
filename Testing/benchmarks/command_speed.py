"""The time and peak memory of every command, cold, on a thick-slice, a usual and a very large scan.

python Testing/benchmarks/command_speed.py [--sizes thick usual large] [--train]

The thick-slice scan is liver_045. The others are real scans resampled to 512 x 512, with noise so that they
compress as originals do; they are kept in the work folder. --train adds `train` and `population-copy`.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from measuring import LRSD, parser, publish, timed

sys.path.insert(0, str(Path(__file__).parents[1]))

from lrsd.export.folder import read_result
from lrsd.geometry.metrics import border_points
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume, triple
from lrsd.io.reading import read_labels, read_scan, write_volume
from lrsd.runtime.tables import Table
from support.dicom import write_series

SIZES = {
    "thick": ("7.5 mm slices", "Ts", "liver_045", None),
    "usual": ("512 x 512 x 130", "Ts", "liver_031", 130),
    "large": ("512 x 512 x 1300", "Tr", "liver_018", 1300),
}
NOISE_HU = 12.0
SLAB = 10


def enlarged(volume, slices):
    low, high = volume.grid.corners.min(axis=0), volume.grid.corners.max(axis=0)
    grid = Grid((slices, 512, 512), triple((high - low) / (511, 511, slices - 1)), triple(low))
    array, rng = np.empty(grid.shape, np.int16), np.random.default_rng(0)
    for first in range(0, slices, SLAB):
        slab = grid.cropped((slice(first, first + SLAB), slice(0, 512), slice(0, 512)))
        array[first : first + SLAB] = resample(volume, slab).array + NOISE_HU * rng.standard_normal(slab.shape, "f4")
    return Volume(array, grid)


def prepare(liver, folder, split, name, slices):
    """A data set of one Ts scan, and that scan as DICOM."""
    if (folder / "ready").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    scan, labels = read_scan(liver / f"images{split}/{name}.nii.gz").volume, liver / f"labels{split}/{name}.nii.gz"
    scan = enlarged(scan, slices) if slices else scan
    for kind, volume in (("imagesTs", scan), ("labelsTs", read_labels(labels))):
        (folder / kind).mkdir(parents=True)
        write_volume(volume, folder / kind / "scan.nii.gz")
    write_series(scan, folder / "series")
    (folder / "ready").touch()


def beyond_the_border(result):
    mask = read_result(result).mask()
    border = border_points(mask.with_array(mask.array > 0))
    return ",".join(map(str, border[border[:, 1].argmax()] + (0, 8, 0)))


def commands_on(folder):
    out, scan = folder / "out", folder / "imagesTs" / "scan.nii.gz"
    shutil.rmtree(out, ignore_errors=True)
    yield "segment", ("segment", scan, "-o", out / "result")
    yield "segment, DICOM", ("segment", folder / "series", "-o", out / "from-dicom")
    yield "segment --method srdm", ("segment", scan, "-o", out / "srdm", "--method", "srdm")
    yield "correct", ("correct", out / "result", f"--point={beyond_the_border(out / 'result')}")
    yield "approve", ("approve", out / "result")
    yield "dicom-seg", ("dicom-seg", out / "from-dicom", folder / "series", "-o", out / "seg.dcm")
    yield "evaluate, one scan", ("evaluate", folder)
    yield "batch, one scan", ("batch", folder / "imagesTs", "-o", out / "batch")
    yield "batch, finished before", ("batch", folder / "imagesTs", "-o", out / "batch")
    yield "summarise", ("summarise", out / "batch")


def other_commands(options):
    out = options.work / "out"
    shutil.rmtree(out, ignore_errors=True)
    yield "--help", ("--help",)
    yield "card", ("card",)
    yield "demo", ("demo", "-o", out / "demo")
    chest = options.data / "lung" / "imagesTs" / "lung1_002.nii.gz"
    for organ in ("right-lung", "lungs"):
        yield f"segment --organ {organ}, lung1_002", ("segment", chest, "-o", out / organ, "--organ", organ)
    if options.train:
        yield "train --no-measure, liver", ("train", options.data / "liver", "-o", out / "full.lrsd", "--no-measure")
        yield "population-copy", ("population-copy", out / "full.lrsd", "-o", out / "copy.lrsd")


def measured(commands):
    figures = {}
    for title, arguments in commands:
        run = timed(*LRSD, *arguments)
        figures[title] = f"{run.seconds:.1f} s, {run.peak_gb:.2f} GB"
        print(f"{title}: {figures[title]}", file=sys.stderr)
    return figures


def main():
    arguments = parser(__doc__, "commands")
    arguments.add_argument("--sizes", nargs="+", default=list(SIZES), choices=SIZES)
    arguments.add_argument("--train", action="store_true")
    options = arguments.parse_args()
    columns = {}
    for size in options.sizes:
        heading, *source = SIZES[size]
        prepare(options.data / "liver", options.work / size, *source)
        columns[heading] = measured(commands_on(options.work / size))
    titles = next(iter(columns.values()))
    publish(
        options.work,
        Table(["Command", *columns], [[title, *(column[title] for column in columns.values())] for title in titles]),
        Table(["Command", "Time and peak memory"], list(measured(other_commands(options)).items())),
    )


if __name__ == "__main__":
    main()
