"""Use each tool of the panel once on a real result, with a real mouse in the test host's views, and time it.

    python Testing/benchmarks/panel_tools.py RESULT [--pictures FOLDER]

The times are CPU seconds: from the last click until the outlines, the lesion map and the figures are up to date, and
until the 3-D surface is too, which follows once the slices are drawn. The tools run in the application, and the worker
takes no part. Drawing is left out: the host has no graphics card.
"""

import argparse
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import lrsd
from lrsd.geometry.contouring import mesh_of
from slicer_host.application import boot
from slicer_host.clinician import Clinician
from slicer_host.views import Window

FRAMES = 20


class Walk:
    def __init__(self, clinician, window, pictures):
        self.clinician, self.window, self.pictures = clinician, window, pictures
        self.red, self.three_d = window.views[:2]

    @contextmanager
    def timed(self, action):
        clinician, start = self.clinician, time.process_time()
        yield
        clinician.host.qt.processEvents()
        answered = time.process_time()
        clinician.wait()
        said = clinician.ui.correctMessage.text or clinician.ui.inspectMessage.text
        print(f"| {action} | {answered - start:.2f} | {time.process_time() - start:.2f} | {said} |", flush=True)
        clinician.ui.correctMessage.text = clinician.ui.inspectMessage.text = ""

    def picture(self, name):
        if self.pictures:
            self.window.picture(self.clinician.widget.parent).save(self.pictures / f"{name}.png")

    def use(self, tool, *points, on=""):
        button = self.clinician.find(f"{tool}Button")
        if not button.isChecked():
            self.clinician.press(f"{tool}Button")
        self.red.logic.SetSliceOffset(points[0][2])
        is_curve = len(points) > 2
        self.red.click(*(points if is_curve else points[:-1]))
        self.red.mouse(points[-1])
        with self.timed(button.accessibleName() + on):
            (self.red.right_click if is_curve else self.red.click)(points[-1])

    def drag(self, view, start, end, name):
        self.clinician.press("dragButton")
        self.red.logic.SetSliceOffset(start[2])
        view.mouse(start)
        view.picture()
        with self.timed(f"Grab {name}"):
            view.mouse(start, "LeftButtonPress")
        began = time.process_time()
        for point in np.linspace(start, end, FRAMES):
            view.mouse(point)
            self.clinician.named("Dragged surface").GetPolyDataConnection().GetProducer().Update()
        print(f"| One frame of that drag | {(time.process_time() - began) / FRAMES:.3f} | | |")
        self.picture(f"drag {name}")
        with self.timed("Its release"):
            view.mouse(end, "LeftButtonRelease")
        self.clinician.press("dragButton")

    def organ(self):
        case = self.clinician.case
        vertices = mesh_of(case.organ_masks()[0], case.scan_grid).vertices
        side, top = vertices[vertices[:, 0].argmin()], vertices[vertices[:, 2].argmax()]
        self.drag(self.red, side, np.add(side, (8, 0, 0)), "in a slice")
        with self.timed("Undo"):
            self.clinician.key("z", wait=False)
        self.drag(self.three_d, top - (0, 0, 4), np.add(top, (0, 0, 10)), "in 3-D")
        ring = vertices[np.abs(vertices[:, 2] - side[2]) < 2]
        outer = [ring[np.abs(ring[:, 1] - side[1] - y) < 2] for y in (-25, 25)]
        first, last = ((*each[each[:, 0].argmin()][:2], side[2]) for each in outer)
        for tool, points in {
            "points": [np.add(side, (6, 0, 0))],
            "redraw": [first, np.add(side, (8, 0, 0)), last],
            "part": [np.add(side, (-6, 0, 0))],
            "planeCut": np.add(side, [(8, -30, 0), (8, 30, 0)]),
            "curveCut": np.add(side, [(-12, -15, 0), (10, -15, 0), (10, 15, 0), (-12, 15, 0)]),
            "smooth": [side],
        }.items():
            done = len(self.clinician.case.log.done)
            self.use(tool, *points)
            if tool in ("redraw", "smooth"):
                self.picture(tool)
            if len(self.clinician.case.log.done) > done:
                self.clinician.key("z")

    def lesions(self):
        clinician = self.clinician
        with self.timed("Next candidate"):
            clinician.key("n", wait=False)
        self.picture("candidate")
        (lesion,) = clinician.session.result.selection.lesions
        with self.timed("Accept and go on"):
            clinician.key("a", wait=False)
        with self.timed("Reject and go on"):
            clinician.key("x", wait=False)
        ends = np.array([lesion.calipers.long.start, lesion.calipers.long.end])
        middle, half = ends.mean(axis=0), (ends[1] - ends[0]) / 2
        clinician.key("z" * len(clinician.case.log.done))
        # Beside the candidate, since a click on it would only accept it.
        self.use("addLesion", middle + half * (1 + 3 / np.linalg.norm(half)))
        clinician.key("z")
        self.use("diameter", *ends)
        self.use("refine", middle + half * (1 + 5 / np.linalg.norm(half)))
        self.use("points", middle - half * (1 + 4 / np.linalg.norm(half)), on=", on a lesion")
        first = clinician.session.result.selection.oneLesion().id
        self.use("split", middle - half / 2, middle + half / 2)
        self.picture("split")
        clinician.session.result.selection.chooseLesions([first, clinician.case.lesions()[-1].id])
        for action, name in (("Merge", "merge"), ("Accept by size", "acceptFrom10")):
            with self.timed(action):
                clinician.find(f"{name}Action").trigger()

    def meshes(self, folder):
        self.clinician.choose("targetChoice", self.clinician.case.structures()[0].name)
        with self.timed("Export the organ's mesh"):
            self.clinician.user.paths = [folder / "organ.stl"]
            self.clinician.find("exportMeshAction").trigger()
        self.clinician.key("z" * len(self.clinician.case.log.done))
        self.clinician.choose("targetChoice", self.clinician.case.structures()[0].name)
        with self.timed("Take a mesh in"):
            self.clinician.user.paths = [folder / "organ.stl"]
            self.clinician.find("importMeshAction").trigger()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("result", type=Path, help="a result folder with at least one candidate")
    parser.add_argument("--pictures", type=Path, help="a folder for pictures of the window")
    options = parser.parse_args()
    host = boot()
    sys.excepthook = host.note_error
    with tempfile.TemporaryDirectory() as folder:
        host.use_folder(Path(folder))
        window, clinician = Window(host), Clinician(host)
        try:
            clinician.session.worker.stop()
            clinician.session.open(lrsd.read_result(options.result), None)
            clinician.wait()
            walk = Walk(clinician, window, options.pictures)
            print("| Action | CPU seconds | With the 3-D surface | The panel says |\n|---|---|---|---|")
            walk.organ()
            walk.lesions()
            walk.meshes(Path(folder))
        finally:
            sys.excepthook = sys.__excepthook__
            clinician.quit()


if __name__ == "__main__":
    main()
