"""Our default and our paper preset beside two multi-atlas tools, on three Ts livers.

python Testing/benchmarks/peers.py --full-model FILE

The peers are picsl-greedy with a vote and antspyx with joint label fusion, each with seven Tr atlases. They are
installed into the work folder. They get a box 20 mm round the true liver, windowed and resampled to 2 mm beforehand,
free of charge. Ours gets the whole file and writes its whole result folder. Every run is a new process, and all are
scored on the scan's own grid. Finished runs are kept: --redo names the methods to run again.
"""

import json
import shutil
import subprocess
from dataclasses import asdict
from pathlib import Path

import numpy as np
from measuring import LRSD, parser, publish, timed

from lrsd.datasets.finding import find_cases
from lrsd.geometry.metrics import compare
from lrsd.geometry.regions import tight
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.reading import read_labels, write_volume
from lrsd.organs import LIVER
from lrsd.runtime.tables import Table

SCANS = ("liver_030", "liver_033", "liver_036")
ATLASES = ("liver_003", "liver_005", "liver_007", "liver_011", "liver_012", "liver_014", "liver_018")
"""Seven patients with 2 mm slices and little tumour."""
METHODS = {
    "default": "Ours, default",
    "paper": "Ours, paper preset",
    "greedy": "greedy, vote",
    "ants": "ANTs, joint label fusion",
}
PEERS = ("picsl-greedy==1.4.0.3", "antspyx==0.6.3", "SimpleITK")
BOX_MARGIN_MM = 20.0


def peers_python(work):
    python = work / "peers" / "bin" / "python"
    if not python.exists():
        subprocess.run(["uv", "venv", "--quiet", "--python", LRSD[0], work / "peers"], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", python, *PEERS], check=True)
    return python


def boxed(case, work, spacing):
    path = work / f"{case.name}.nii"
    if not path.exists():
        mask = tight(case.masks()[0])
        grid = Grid.around(mask.grid.corners, spacing, BOX_MARGIN_MM)
        image = resample(case.scan(), grid, window=LIVER.window)
        write_volume(resample(mask, grid, fill=0.0), path.with_suffix(".label.nii"))
        write_volume(image.with_array(image.array - LIVER.window[0]), path)
    return path


def run_once(method, case, atlases, options, work):
    truth = case.masks()[0]
    if method in ("default", "paper"):
        folder = work / f"{case.name}-{method}"
        shutil.rmtree(folder, ignore_errors=True)
        preset = ("--preset", "paper", "--model", options.full_model) if method == "paper" else ()
        run = timed(*LRSD, "segment", case.image, "-o", folder, *preset)
        mask = read_labels(folder / "mask.nii.gz")
    else:
        import SimpleITK as sitk

        output = work / f"{case.name}-{method}.nii"
        target, *boxes = (boxed(each, work, options.spacing) for each in (case, *atlases))
        script = Path(__file__).with_name("peer_methods.py")
        run = timed(peers_python(options.work), script, method, target, output, *boxes)
        probability = resample(Volume.of(sitk.ReadImage(output)), truth.grid, fill=0.0)
        mask = probability.with_array(probability.array > 0.5)
    return asdict(compare(mask, truth)) | {"seconds": run.seconds, "peak_gb": run.peak_gb}


def main():
    arguments = parser(__doc__, "peers")
    arguments.add_argument("--full-model", type=Path, help="a full liver model, for the paper preset")
    arguments.add_argument("--scans", nargs="+", default=SCANS)
    arguments.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    arguments.add_argument("--redo", nargs="+", default=(), choices=METHODS)
    arguments.add_argument("--spacing", type=float, default=2.0, help="the peers' voxel size in mm")
    options = arguments.parse_args()
    if "paper" in options.methods and not options.full_model:
        arguments.error("give --full-model, or leave paper out of --methods")
    work = options.work / f"{options.spacing:g}mm"
    work.mkdir(parents=True, exist_ok=True)
    atlases = [case for case in find_cases(options.data / "liver", LIVER) if case.name in ATLASES]
    cases = {case.name: case for case in find_cases(options.data / "liver", LIVER, split="Ts")}

    found = {method: [] for method in options.methods}
    for name in options.scans:
        for method in options.methods:
            kept = work / f"{name}-{method}.json"
            if method in options.redo or not kept.exists():
                kept.write_text(json.dumps(run_once(method, cases[name], atlases, options, work)))
            found[method].append(json.loads(kept.read_text()))

    def mean(method, figure):
        return float(np.mean([run[figure] for run in found[method]]))

    first = options.methods[0]
    headings = ["Method", *(f"Jaccard, {name}" for name in options.scans), "Mean Jaccard", "ASD mm", "Peak GB"]
    rows = [
        [
            METHODS[method],
            *(run["jaccard"] for run in runs),
            *(mean(method, figure) for figure in ("jaccard", "asd", "peak_gb", "seconds")),
            mean(method, "seconds") / mean(first, "seconds"),
        ]
        for method, runs in found.items()
    ]
    publish(
        options.work,
        Table([*headings, "Seconds", "Time against the first"], rows),
        f"The peers had {len(atlases)} atlases and a box round the true liver, at {options.spacing:g} mm.",
    )


if __name__ == "__main__":
    main()
