"""Time each action of the panel on the test host, from the click until the scene and the panel are up to date.

    python Testing/benchmarks/panel_speed.py SCAN [--organ "Both lungs"] [--slices 150] [--runs 50]

`panel_tools.py` times the tools. Drawing the views is left out: the host has no graphics card. With --runs, Segment is
pressed that many times more, and the memory of the worker and of the application is given.
"""

import argparse
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from command_speed import enlarged

sys.path.insert(0, str(Path(__file__).parents[1]))

from lrsd.geometry.volume import Volume
from lrsd.io.reading import read_scan
from slicer_host.application import boot
from slicer_host.clinician import Clinician


@contextmanager
def timed(clinician, action):
    def clocks():
        worker = sum(sum(each.cpu_times()[:2]) for each in clinician.workers())
        return np.array([time.perf_counter(), time.process_time(), worker])

    start = clocks()
    yield
    print("| {} | {:.2f} | {:.2f} | {:.2f} |".format(action, *clocks() - start), flush=True)
    for name in ("segment", "steps", "inspect", "correct", "review"):
        label = getattr(clinician.ui, f"{name}Message")
        assert "#fbd5d5" not in label.styleSheet or not label.text, label.text


def time_actions(clinician, folder):
    def press(action, button, *paths):
        with timed(clinician, action):
            clinician.press(button, *paths)

    print("| Action | Seconds | CPU seconds in the application | In the worker |\n|---|---|---|---|")
    clinician.ui.stepsSection.collapsed = False
    press("Initialise only, worker starting", "initialiseButton")
    press("Step", "stepButton")
    landmarks = clinician.session.run.step.landmarks[0]
    clinician.press("pinButton")
    with timed(clinician, "Pin a point"):
        clinician.click_at(landmarks[landmarks[:, 1].argmin()] + (0, 5, 0))
    press("Run level", "levelButton")
    press("Segment, worker warm", "segmentButton")
    with timed(clinician, "Threshold"):
        clinician.slide("thresholdSlider", clinician.ui.thresholdSlider.value + 5)
    press("Lesion-corrected image", "correctedBox")
    press("Back to the lesion map", "correctedBox")
    press("Colour by uncertainty", "uncertaintyBox")
    press("Next doubtful spot", "doubtfulSpotButton")
    clinician.press("uncertaintyBox")
    vertices = clinician.case.surface().vertices
    clinician.press("editorButton")
    grid = clinician.case.scan_grid.cropped(clinician.case.scan_grid.box(vertices[:1], 10))
    clinician.paint(clinician.session.result.organIds[0], Volume(np.ones(grid.shape, bool), grid), wait=False)
    with timed(clinician, "Take in a brush stroke"):
        clinician.session.catchUp()
    clinician.wait()
    press("Approve", "approveButton")
    (folder / "result").mkdir()
    press("Save folder", "saveFolderButton", folder / "result")
    press("Save STL", "saveStlButton", folder / "surface.stl")
    press("Save report", "saveReportButton", folder / "report.html")
    press("Open result", "openFolderButton", folder / "result")


def watch_memory(clinician, runs):
    print("\n| After run | Worker (MB) | Application (MB) |\n|---|---|---|")
    for run in range(1, runs + 1):
        clinician.session.remove(clinician.session.result)
        clinician.press("segmentButton")
        if run in (1, 5, runs) or run % 10 == 0:
            worker, own = (each.memory_info().rss >> 20 for each in (*clinician.workers(), psutil.Process()))
            print(f"| {run} | {worker} | {own} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scan", type=Path)
    parser.add_argument("--organ", default="Liver", help="as the panel names it")
    parser.add_argument("--slices", type=int, help="first resample the scan to this many slices of 512 x 512")
    parser.add_argument("--runs", type=int, default=0)
    options = parser.parse_args()
    scan = read_scan(options.scan).volume
    scan = enlarged(scan, options.slices) if options.slices else scan
    print(f"{options.scan.name}, {' x '.join(map(str, scan.grid.shape[::-1]))} voxels\n")
    host = boot()
    with tempfile.TemporaryDirectory() as folder:
        host.use_folder(Path(folder))
        clinician = Clinician(host)
        try:
            clinician.load(scan)
            clinician.choose("organChoice", options.organ)
            time_actions(clinician, Path(folder))
            if options.runs:
                watch_memory(clinician, options.runs)
        finally:
            clinician.quit()


if __name__ == "__main__":
    main()
