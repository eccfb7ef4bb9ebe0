"""The packages that Slicer lacks, each asked for when its feature is first used. Segmenting needs none."""

import subprocess
import tempfile
from importlib.metadata import distributions
from pathlib import Path

import slicer
import slicer.packaging
from slicer.i18n import tr as _

from lrsd.errors import LrsdError

TRAINING = ["nibabel>=5.2", "pydicom>=3.0", "scikit-learn>=1.7", "threadpoolctl>=3.1"]
FILES = ["matplotlib>=3.9", "nibabel>=5.2"]
"""For result folders and reports."""
BATCH = [*FILES, "pydicom>=3.0", "threadpoolctl>=3.1"]
RTSTRUCT = ["contourpy>=1.2", "pydicom>=3.0"]
DICOM_SEG = ["highdicom>=0.28", "pydicom>=3.0"]


def ensure(requirements: list[str]) -> None:
    """Install what is missing, if the user agrees, without moving the packages that Slicer itself was built with."""
    if slicer.packaging.pip_check(requirements):
        return
    names = ", ".join(each.partition(">")[0] for each in requirements)
    with tempfile.TemporaryDirectory(dir=slicer.app.temporaryPath) as folder:
        constraints = Path(folder) / "constraints.txt"
        constraints.write_text("\n".join(_installed(("numpy", "scipy", "SimpleITK", "vtk"))))
        try:
            slicer.packaging.pip_ensure(requirements, constraints=constraints, requester="LRSD Segmentation")
        except subprocess.CalledProcessError as error:
            message = _("Installing {packages} failed. Check the network connection, and try again.")
            raise LrsdError(message.format(packages=names)) from error
        except RuntimeError as error:
            message = _("Nothing was installed or changed. This needs {packages}: try again to install.")
            raise LrsdError(message.format(packages=names)) from error


def _installed(names: tuple[str, ...]) -> list[str]:
    return [f"{each.name}=={each.version}" for name in names for each in distributions(name=name)]
