import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk

import lrsd
from lrsd import api
from lrsd.errors import InputError
from lrsd.geometry.metrics import border_points, distances_to
from lrsd.io.reading import read_labels, write_volume
from lrsd.settings import PAPER, Settings, choose_settings
from support.commands import ORGAN, refusal, run, succeeds
from support.dicom import write_series
from support.result_checks import contents
from support.scans import phantom

LABEL = "[red]=1+1[/red] :smile: 肝"


@pytest.fixture(scope="module")
def scan(own_dataset):
    return own_dataset / "imagesTs" / "case5.nii.gz"


@pytest.fixture(scope="module")
def own(own_model):
    return "--organ", ORGAN, "--model", own_model


@pytest.fixture(scope="module")
def first_result(scan, own, tmp_path_factory):
    folder = tmp_path_factory.mktemp("result") / "résultat 1"
    shown = succeeds("segment", scan, "-o", folder, "--label", LABEL, *own)
    assert "Automatic check: good." in shown
    return folder


@pytest.fixture
def result(first_result, tmp_path):
    return shutil.copytree(first_result, tmp_path / "moved")


@pytest.fixture
def no_fitting(monkeypatch):
    monkeypatch.setattr(api, "fit_organ", lambda *_, **__: pytest.fail("the long work began"))


def report(folder):
    return json.loads((folder / "report.json").read_bytes())


def test_help_loads_no_numerical_library():
    ran = subprocess.run([sys.executable, "-X", "importtime", "-m", "lrsd", "--help"], capture_output=True, text=True)
    assert ran.returncode == 0
    assert all(command in ran.stdout for command in ("demo", "segment", "correct", "train", "evaluate", "batch"))
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "SimpleITK", "vtkmodules", "itk", "matplotlib"}


def test_every_public_name_can_be_imported():
    assert all(callable(getattr(lrsd, name)) for name in lrsd.__all__)
    assert succeeds("--version") == f"lrsd {lrsd.__version__}\n"


def test_the_command_a_simpleitk_image_and_stepping_give_one_mask(first_result, scan, own_model):
    written = read_labels(first_result / "mask.nii.gz").array
    shares = []
    whole = lrsd.segment(
        sitk.ReadImage(str(scan)), organ=ORGAN, model=own_model, progress=lambda _, share: shares.append(share)
    )
    stepped = api.first_step(scan, organ=ORGAN, model=own_model, label="stepped").next().result()
    for case in (whole, stepped):
        np.testing.assert_array_equal(case.on_scan_grid(case.mask()).array, written)
    assert shares == sorted(shares) and 0 <= shares[0] < shares[-1] <= 1


def test_options_reach_the_result(scan, own, result):
    options = "--method", "lrsd", "--set", "shape-prior=pca", "--inside=-32,15,163", "--replace"
    succeeds("segment", scan, "-o", result, *options, *own)
    assert report(result)["settings"]["shape_prior"] == "pca"
    assert report(result)["label"] == "case5"


def test_a_label_stays_text_in_the_terminal(result):
    assert succeeds("approve", result) == f"{LABEL}: approved.\n"
    assert report(result)["status"] == "approved"


def test_points_add_up_withdraw_approval_and_may_be_given_twice(result):
    border = border_points((mask := read_labels(result / "mask.nii.gz")).with_array(mask.array > 0))
    points = np.array([border[border[:, 0].argmin()] - (8, 0, 0), border[border[:, 1].argmax()] + (0, 9, 0)])
    first, second = (f"--point={','.join(map(str, point))}" for point in points)
    succeeds("correct", result, first)
    succeeds("approve", result)
    assert "Border points: 1. Status: approved." in succeeds("correct", result, first)
    assert "Border points: 2. Status: unreviewed." in succeeds("correct", result, second)
    mask = read_labels(result / "mask.nii.gz")
    assert distances_to(border_points(mask.with_array(mask.array > 0)), points).max() <= max(mask.grid.spacing)


def test_a_result_of_a_dicom_series_exports_as_dicom_seg(result, tmp_path):
    import pydicom

    write_series(phantom(seed=5), tmp_path / "series")
    succeeds("dicom-seg", result, tmp_path / "series", "-o", tmp_path / "seg.dcm")
    assert pydicom.dcmread(tmp_path / "seg.dcm").Modality == "SEG"
    assert "--replace" in refusal("dicom-seg", result, tmp_path / "series", "-o", tmp_path / "seg.dcm")


@pytest.mark.usefixtures("no_fitting")
def test_an_earlier_result_is_refused_before_the_work_and_stays_as_it_was(scan, own, result):
    before = contents(result)
    assert "already holds a result" in refusal("segment", scan, "-o", result, *own)
    assert "already holds a result" in refusal("demo", "-o", result)
    assert "outside the scan" in refusal("correct", result, "--point=900,0,0")
    assert contents(result) == before


@pytest.mark.usefixtures("no_fitting")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--organ", "[/kidney]"], "[/kidney]"),
        (["--model", "missing.lrsd"], "missing.lrsd"),
        (["--set", "prior=pca"], "shape_prior"),
        (["--inside=1,2,3", "--inside=4,5,6"], "one in the liver"),
    ],
)
def test_bad_options_are_refused_before_the_work(scan, tmp_path, options, message):
    assert message in refusal("segment", scan, "-o", tmp_path / "out", *options)
    assert not any(tmp_path.iterdir())


@pytest.mark.usefixtures("no_fitting")
def test_a_model_of_another_organ_and_a_place_that_is_a_file_are_refused(scan, own, own_model, tmp_path):
    assert "not of liver" in refusal("segment", scan, "-o", tmp_path / "out", "--model", own_model)
    assert "is a file" in refusal("segment", scan, "-o", scan / "out", *own)


@pytest.mark.parametrize("point", ["1,2", "1,2,3,4", "a,b,c", "nan,0,0", ""])
def test_what_is_no_point_is_a_mistake_of_form(result, point):
    ran = run("correct", result, f"--point={point}")
    assert ran.code == 2
    assert "X,Y,Z" in ran.err


def test_a_scan_without_the_organ_leaves_nothing(own, tmp_path):
    body = phantom()
    write_volume(body.with_array(np.where(abs(body.array - 100) < 60, 30, body.array)), tmp_path / "scan.nrrd")
    assert "No blob" in refusal("segment", tmp_path / "scan.nrrd", "-o", tmp_path / "out", *own)
    assert not (tmp_path / "out").exists()


def test_a_refusal_of_the_real_process_is_one_line_without_a_traceback(tmp_path):
    command = [sys.executable, "-m", "lrsd", "card", tmp_path / "[bold]none.lrsd"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (1, "", 1)
    assert "[bold]none.lrsd" in ran.stderr


def test_a_bare_array_is_refused_with_the_remedy(own_model):
    with pytest.raises(InputError, match="GetImageFromArray"):
        lrsd.segment(phantom().array, organ=ORGAN, model=own_model)


def test_settings_are_chosen_in_words():
    assert choose_settings("paper") == PAPER
    assert choose_settings("default", "srdm", ["deformation_prior=ffd"]) == Settings("srdm", deformation_prior="ffd")
    assert choose_settings("default", None, ["iterations=2"]) == Settings(iterations=2)
    assert choose_settings(Settings(atlas="none"), None, ["preset=paper"]) == PAPER
    for change in ("iterations=0", "iterations=two", "atlas", "atlas=big", "preset=fast"):
        with pytest.raises(InputError):
            choose_settings("default", None, [change])


def test_a_setting_that_the_method_would_ignore_is_refused():
    with pytest.raises(InputError, match="needs the method srdm"):
        choose_settings("default", None, ["deformation_prior=ffd"])
    with pytest.raises(InputError, match="needs the method lrsd"):
        choose_settings("default", None, ["shape_prior=pca", "method=srdm"])
