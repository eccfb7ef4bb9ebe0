"""Redraw the guide's pictures, on the test host and the synthetic patient: python Testing/make_screenshots.py"""

import tempfile
from pathlib import Path

from lrsd.datasets.synthetic import synthetic_patient
from lrsd.model.files import load_models
from slicer_host.application import boot
from slicer_host.clinician import Clinician
from slicer_host.views import Window

FOLDER = Path(__file__).parents[1] / "Resources" / "Screenshots"


def walk_through(clinician, window):
    def save(name):
        clinician.wait()
        window.picture(clinician.widget.parent).quantize(256).save(FOLDER / f"{name}.png", optimize=True)

    clinician.load(synthetic_patient(load_models("liver")).scan, "Synthetic patient")
    clinician.ui.stepsSection.collapsed = False
    clinician.press("initialiseButton")
    save("steps")

    clinician.press("endButton")
    clinician.ui.stepsSection.collapsed = True
    clinician.pick_row(0)
    save("inspect")

    clinician.press("acceptButton")
    for button in ("lesionMapBox", "doubtBox", "doubtfulSpotButton", "pointsButton"):
        clinician.press(button)
    save("correct")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    host = boot()
    with tempfile.TemporaryDirectory() as temporary:
        host.use_folder(Path(temporary))
        window, clinician = Window(host), Clinician(host)
        try:
            walk_through(clinician, window)
        finally:
            clinician.quit()
