"""Time the result folder and both DICOM exports of a real series, and read the exports back with other programs.

python Testing/benchmarks/exports.py ../shared/data/dicom/CRLM-CT-1004.zip [--keep FOLDER]

Needs plastimatch and dciodvfy. The case is tried as segmented, and then with 100 lesions and 20 holes put into it.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from time import process_time

import highdicom
import numpy as np
import SimpleITK as sitk

sys.path.insert(0, str(Path(__file__).parents[1]))

import lrsd
from lrsd.case.edits import Edit, LesionOutline, Paint
from lrsd.export.html_report import html_report
from lrsd.geometry.regions import reframe, tight
from lrsd.geometry.volume import Grid, Volume
from support.dicom import dciodvfy_errors


def riddled(case):
    (organ,), random = case.organ_masks(), np.random.default_rng(0)

    def ball():
        centre, radius = organ.grid.points(random.choice(inside)), random.uniform(3, 10)
        grid = case.scan_grid.cropped(case.scan_grid.box(centre[None], radius))
        return tight(Volume(np.linalg.norm(grid.points() - centre, axis=-1) < radius, grid))

    inside = np.argwhere(organ.array)
    holes = [Paint(0, ball()) for _ in range(20)]
    return case.with_edit(Edit("Add", {}, (*holes, *(LesionOutline(n, 1, "accepted", ball()) for n in range(1, 101)))))


def seconds(function, *arguments):
    started = process_time()
    function(*arguments)
    return f"{process_time() - started:.2f}"


def dice(read, region):
    found = reframe(read, region.grid).array > 0
    return 2 * (found & region.array).sum() / (np.count_nonzero(read.array) + region.array.sum())


def measure(case, series, folder):
    times = {"folder": seconds(lrsd.write_result, case, folder), "page": seconds(html_report, case, b"")}
    times["RTSTRUCT"] = seconds(lrsd.export_rtstruct, case, series, folder / "rt.dcm")
    times["SEG"] = seconds(lrsd.export_dicom_seg, case, series, folder / "seg.dcm")
    print("CPU s:", times, "dciodvfy:", [dciodvfy_errors(folder / name) for name in ("rt.dcm", "seg.dcm")])

    command = ["plastimatch", "convert", "--input", folder / "rt.dcm", "--fixed", folder / "mask.nii.gz"]
    subprocess.run([*command, "--output-ss-img", folder / "read.nrrd"], check=True, capture_output=True)
    bits, seg = bit_planes(folder / "read.nrrd"), highdicom.seg.segread(folder / "seg.dcm")
    structures = case.structures()
    scores = [dice(bits(number), each.region) for number, each in enumerate(structures)]
    voxels = int(seg.get_volume(segment_numbers=[1]).array.sum()) - int(structures[0].region.array.sum())
    print(f"Dice of the organ {scores[0]:.5f}, least of {len(scores)} {min(scores):.5f}; SEG off by {voxels} voxels")


def bit_planes(path):
    """Plastimatch packs one structure into each bit."""
    image = sitk.ReadImage(path)
    grid = Grid.of(image)
    packed = sitk.GetArrayFromImage(image).reshape(*grid.shape, -1)
    return lambda number: Volume(packed[..., number // 8] & 1 << number % 8, grid)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", type=Path)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    case = lrsd.segment(options.series)
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        lrsd.write_result(lrsd.Case(case.automatic, case.log), folder / "imports")
        print(case.scan_grid.shape, case.scan_grid.spacing)
        for name, each in (("plain", case), ("riddled", riddled(case))):
            measure(each, options.series, folder / name)


if __name__ == "__main__":
    main()
