"""Fixtures that the whole suite shares. A segmentation takes seconds, so each is made once."""

import os
import tarfile
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """No test, nor a process that it starts, writes to the user's own ~/.lrsd."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LRSD_HOME", str(tmp_path_factory.mktemp("lrsd-home")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The real scans, which lie beside the checkout. CI must have them."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the real scans are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def torch():
    """Only training a network needs it, so the README's commands do not install it. CI must have it."""
    return import_module("torch") if os.environ.get("CI") else pytest.importorskip("torch")


@pytest.fixture(scope="session")
def liver_model():
    from lrsd.model.files import load_models

    (model,) = load_models("liver")
    return model


@pytest.fixture(scope="session")
def patient(liver_model):
    from lrsd.datasets.synthetic import synthetic_patient

    return synthetic_patient([liver_model])


@pytest.fixture(scope="session")
def case(patient):
    import lrsd

    return lrsd.segment(patient.scan, label="Synthetic patient")


@pytest.fixture(scope="session")
def scan_file(patient, tmp_path_factory):
    from lrsd.io.reading import write_volume

    path = tmp_path_factory.mktemp("scan") / "patient.nii.gz"
    write_volume(patient.scan, path)
    return path


@pytest.fixture(scope="session")
def own_dataset(tmp_path_factory):
    """Tiny phantoms of an organ that the package does not know: five to train on and two to measure on."""
    from support.commands import write_dataset

    return write_dataset(tmp_path_factory.mktemp("dataset"))


@pytest.fixture(scope="session")
def own_model(own_dataset, tmp_path_factory):
    """The file of a full model of that organ, `support.commands.ORGAN`, made by `lrsd train`."""
    from support.commands import ROUGH_TRAINING, succeeds

    path = tmp_path_factory.mktemp("model") / "own.lrsd"
    succeeds("train", own_dataset, "-o", path, *ROUGH_TRAINING)
    return path


@pytest.fixture
def version_1(tmp_path):
    """A fresh copy of what the first release stored. `formats/README.md` lists it."""
    with tarfile.open(ROOT / "Testing" / "formats" / "version-1.tar.xz") as archive:
        archive.extractall(tmp_path / "version-1", filter="data")
    return tmp_path / "version-1"
