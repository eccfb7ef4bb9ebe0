"""A header that has lost its voxel size."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

import lrsd
from lrsd import api
from lrsd.datasets.checks import check_cases
from lrsd.datasets.finding import find_cases
from lrsd.errors import InputError, VoxelSizeError
from lrsd.geometry.volume import Grid
from lrsd.io.reading import read_labels, read_scan, write_volume
from lrsd.io.voxel_size import has_lost_voxel_size, parse_voxel_size
from lrsd.organs import LIVER
from lrsd.runtime import executors
from support.commands import refusal, run, succeeds, write_dataset
from support.dicom import write_series
from support.scans import on_a_scanners_matrix, phantom, phantom_labels, reordered, without_geometry

INTACT = on_a_scanners_matrix(phantom())
LOST = without_geometry(INTACT)


@pytest.mark.parametrize("name", ["ct.nii", "ct.nrrd", "ct.mha", "ct.mhd", "ct.hdr", "series"])
def test_a_lost_size_is_refused_until_it_is_given_or_confirmed(tmp_path, name):
    path = tmp_path / name
    write_series(LOST, path) if name == "series" else sitk.WriteImage(LOST.to_sitk(), path)
    with pytest.raises(VoxelSizeError, match=r"lost its voxel size.*512 x 512"):
        read_scan(path)
    scan = read_scan(path, voxel_size=INTACT.grid.spacing)
    assert scan.volume.grid == replace(LOST.grid, spacing=INTACT.grid.spacing)
    assert scan.notes == ("The voxel size was given as 0.4 x 0.45 x 5 mm, in place of the header's 1 x 1 x 1.",)
    assert read_scan(path, voxel_size=(1, 1, 1)).volume.grid == LOST.grid


def test_an_identity_affine_and_a_header_without_geometry_are_lost_sizes_too(tmp_path):
    image = nibabel.Nifti1Image(LOST.array.T, np.eye(4))
    nibabel.save(image, tmp_path / "identity.nii")
    small = nibabel.Nifti1Image(phantom().array.T, np.eye(4))
    small.header.set_zooms(INTACT.grid.spacing)
    nibabel.save(small, tmp_path / "pixdim alone.nii")
    sitk.WriteImage(LOST.to_sitk(), bare := tmp_path / "bare.nrrd")
    bare.write_bytes(re.sub(rb"(?m)^space( \w+)?:.*\n", b"", bare.read_bytes()))
    for path in list(tmp_path.iterdir()):
        with pytest.raises(VoxelSizeError, match="voxel size"):
            read_scan(path)
        assert read_scan(path, voxel_size=(0.7, 0.8, 5)).volume.grid.spacing == (0.7, 0.8, 5)


def test_a_lost_size_shows_in_any_axis_order_and_on_any_scanners_matrix():
    assert has_lost_voxel_size(reordered(LOST, (2, 0, 1), (1, 2)).grid)
    assert all(has_lost_voxel_size(replace(LOST.grid, shape=(300, side, side))) for side in (768, 1024))


@pytest.mark.parametrize(
    "grid",
    [
        Grid((200, 380, 380), (1, 1, 1), (0, 0, 0)),
        Grid((512, 360, 360), (1, 1, 1), (0, 0, 0)),
        Grid((200, 512, 512), (1, 1, 1), (-256, -256, 0)),
        Grid((200, 512, 512), (0.977, 0.977, 1), (0, 0, 0)),
    ],
)
def test_a_scan_that_truly_has_voxels_of_about_1_mm_is_not_doubted(grid):
    assert not has_lost_voxel_size(grid)


@pytest.mark.parametrize("text", ["", "0.7", "0.7,0.7,0", "0.7,0.7,-1", "nan,1,1", "0,7 0,7 2,5", "a,b,c"])
def test_a_size_that_is_not_three_positive_numbers_is_refused(text):
    with pytest.raises(InputError, match="three positive numbers"):
        parse_voxel_size(text)


def test_python_refuses_an_image_with_a_lost_size_and_names_the_option():
    for image in (LOST, LOST.to_sitk()):
        with pytest.raises(InputError, match=r"lost its voxel size.*voxel_size"):
            lrsd.segment(image)


def test_the_command_line_measures_the_true_volume_once_the_size_is_given(tmp_path, patient):
    intact = on_a_scanners_matrix(patient.scan)
    write_volume(without_geometry(intact), path := tmp_path / "ct.nii")
    assert "--voxel-size" in refusal("segment", path, "-o", tmp_path / "result")
    assert not (tmp_path / "result").exists()
    succeeds("segment", path, "-o", tmp_path / "result", "--voxel-size", ",".join(map(str, intact.grid.spacing)))
    mask, truth = read_labels(tmp_path / "result" / "mask.nii.gz"), patient.labels
    assert mask.grid.shape == intact.grid.shape
    millilitres = np.count_nonzero(mask.array) * mask.grid.voxel_ml
    assert millilitres == pytest.approx(np.count_nonzero(truth.array) * truth.grid.voxel_ml, rel=0.05)
    assert "voxel size was given" in (tmp_path / "result" / "report.json").read_text()


def test_a_batch_gives_the_size_only_to_the_scans_that_lost_theirs(tmp_path, monkeypatch):
    seen = {}

    def segment(scan, label, **_):
        seen[label] = scan.volume.grid.spacing
        raise InputError("Seen.")

    monkeypatch.setattr(api, "segment", segment)
    monkeypatch.setattr(executors, "_LocalProcesses", ThreadPoolExecutor)
    (scans := tmp_path / "scans").mkdir()
    write_volume(LOST, scans / "lost.nii")
    write_volume(without_geometry(phantom()), scans / "resampled.nii")
    assert "--voxel-size" in run("batch", scans, "-o", tmp_path / "out").out
    assert seen == {"resampled": (1, 1, 1)}
    run("batch", scans, "-o", tmp_path / "out", "--voxel-size", "0.5,0.5,5")
    assert seen == {"resampled": (1, 1, 1), "lost": (0.5, 0.5, 5)}


@pytest.mark.parametrize("lost", [("imagesTr", "labelsTr"), ("imagesTr",), ("labelsTr",), ("shapesTr",)])
def test_training_data_with_a_lost_size_is_refused(tmp_path, lost):
    write_dataset(tmp_path, train=1, test=0)
    labels = without_geometry(on_a_scanners_matrix(phantom_labels()))
    for folder in lost:
        (tmp_path / folder).mkdir(exist_ok=True)
        name = "shape" if folder == "shapesTr" else "case0"
        write_volume(LOST if folder == "imagesTr" else labels, tmp_path / folder / f"{name}.nii.gz")
    with pytest.raises(InputError, match="lost its voxel size"):
        check_cases(find_cases(tmp_path, LIVER), LIVER)
