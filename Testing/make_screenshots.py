"""Redraw the guide's pictures, on the test host and the synthetic patient: python Testing/make_screenshots.py"""

import tempfile
from pathlib import Path

import numpy as np

from lrsd.datasets.synthetic import synthetic_patient
from lrsd.model.files import load_models
from slicer_host.application import boot
from slicer_host.clinician import Clinician
from slicer_host.views import Window

FOLDER = Path(__file__).parents[1] / "Resources" / "Screenshots"


def walk_through(clinician, window):
    def save(name):
        window.arrange()
        clinician.wait()
        window.picture(clinician.widget.parent).quantize(256).save(FOLDER / f"{name}.png", optimize=True)

    patient = synthetic_patient(load_models("liver"))
    clinician.load(patient.scan, "Synthetic patient")
    clinician.ui.stepsSection.collapsed = False
    clinician.press("initialiseButton")
    clinician.press("stepButton")
    window.views[0].logic.SetSliceOffset(patient.scan.grid.points(np.argwhere(patient.tumour.array).mean(axis=0))[2])
    save("steps")

    clinician.press("endButton")
    clinician.ui.stepsSection.collapsed = True
    window.views[1].renderer.GetActiveCamera().Dolly(0.85)
    clinician.key("n")
    save("inspect")

    (lesion,) = clinician.session.result.selection.lesions
    clinician.key("a")
    for button in ("lesionMapBox", "uncertaintyBox", "doubtfulSpotButton", "pointsButton"):
        clinician.press(button)
    save("uncertainty")

    for button in ("uncertaintyBox", "dragButton"):
        clinician.press(button)
    clinician.pick_row(lesion.id - 1)
    clinician.choose("targetChoice", "Liver")
    red, vertices = window.views[0], clinician.case.surface().vertices
    in_slice = vertices[np.abs(vertices[:, 2] - lesion.centre[2]) < 2]
    start = in_slice[in_slice[:, 1].argmax()]
    red.mouse(start)
    red.picture()
    red.mouse(start, "LeftButtonPress")
    red.mouse(np.add(start, (0, 12, 0)))
    save("correct")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    host = boot()
    with tempfile.TemporaryDirectory() as temporary:
        host.use_folder(Path(temporary))
        window, clinician = Window(host, (540, 540)), Clinician(host)
        try:
            walk_through(clinician, window)
        finally:
            clinician.quit()
