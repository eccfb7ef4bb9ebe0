"""Time and memory of reading and checking a scan, beside SimpleITK's bare read of the same files.

python Testing/benchmarks/reading.py [SLICES ...]      slices of 512 x 512; by default 130 and 1300
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import SimpleITK as sitk

sys.path.insert(0, str(Path(__file__).parents[1]))

from lrsd.geometry.volume import Volume
from lrsd.io.reading import read_scan, write_volume
from support.dicom import compressed, save, slices_of
from support.scans import GRID, phantom, save_nifti

KINDS = ("ct.nii.gz", "intercept.nii.gz", "ct.nrrd", "dicom", "jpeg-lossless")


def write_scans(folder, count):
    grid = replace(GRID, shape=(1, 512, 512), spacing=(0.38, 0.35, 1.0))
    plane = phantom(grid)
    volume = Volume(np.repeat(plane.array, count, axis=0), replace(grid, shape=(count, 512, 512)))
    write_volume(volume, folder / "ct.nii.gz")
    write_volume(volume, folder / "ct.nrrd")
    save_nifti(folder / "intercept.nii.gz", volume.array + 1024, volume.grid, scl_slope=1, scl_inter=-1024)
    slices = slices_of(volume)
    save(slices, folder / "dicom")
    packed = compressed(slices[0], "JPEG")
    for each in slices:
        each.file_meta.TransferSyntaxUID, each["PixelData"] = packed.file_meta.TransferSyntaxUID, packed["PixelData"]
    save(slices, folder / "jpeg-lossless")


def bare_read(path):
    source = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else path
    return sitk.GetArrayFromImage(sitk.ReadImage(source))


def measure(read, path):
    """CPU seconds, and the megabytes that the peak of memory rose by, in the units of Linux."""
    memory, start = psutil.Process().memory_info().rss / 1024, time.process_time()
    read(path)
    return time.process_time() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory) / 1000


def main(counts):
    print("| Slices | Input | CPU s | MB | SimpleITK: CPU s | MB |\n|---|---|---|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for count in counts:
            with tempfile.TemporaryDirectory() as folder:
                pool.apply(write_scans, (Path(folder), count))
                for kind in KINDS:
                    runs = [pool.apply(measure, (read, Path(folder, kind))) for read in (read_scan, bare_read)]
                    cells = " | ".join(f"{seconds:.2f} | {megabytes:.0f}" for seconds, megabytes in runs)
                    print(f"| {count} | {kind} | {cells} |", flush=True)


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [130, 1300])
