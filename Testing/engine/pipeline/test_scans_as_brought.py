"""What only a whole segmentation can show of a scan as users bring it."""

import gzip
import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import lrsd
from lrsd.errors import OrganNotFoundError
from lrsd.geometry.metrics import compare
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.reading import read_labels, read_scan, write_volume
from support.commands import refusal, run, succeeds
from support.dicom import identifiers_in, save, slices_of
from support.scans import assert_same, reordered, turned

SAME, SAME_AFTER_RESAMPLING = 99, 97


def dice(mask, case):
    return compare(mask, case.mask()).dice


def liver_slices(patient):
    return np.flatnonzero(patient.labels.array.any(axis=(1, 2)))


def slab(volume, start, stop):
    return volume.cropped((slice(start, stop), *(slice(0, size) for size in volume.grid.shape[1:])))


def test_another_axis_order_gives_the_same_mask_on_the_grid_of_the_file(tmp_path, patient, case):
    stored = reordered(patient.scan, (2, 0, 1), (0, 1))
    write_volume(stored, tmp_path / "患者 é.nrrd")
    succeeds("segment", tmp_path / "患者 é.nrrd", "-o", tmp_path / "结果 é")
    mask = read_labels(tmp_path / "结果 é" / "mask.nii.gz")
    assert_same(stored.with_array(mask.array), mask)
    assert dice(mask, case) >= SAME


def test_an_oblique_scan_gives_the_same_mask(patient, case):
    around = Grid.around(patient.scan.grid.corners, (1.5, 1.5, 2.0))
    oblique = resample(patient.scan, turned(around, Rotation.from_euler("xz", (14, 25), degrees=True)), fill=-1000)
    assert dice(lrsd.segment(oblique).mask(), case) >= SAME_AFTER_RESAMPLING


def test_padding_metal_and_a_few_nan_give_the_same_mask(patient, case):
    values = np.where(patient.scan.array < -900, -3024, patient.scan.array).astype(np.float32)
    values[2:8, 100:106, 100:106] = 30000
    values.flat[np.random.default_rng(0).integers(values.size, size=200)] = np.nan
    assert dice(lrsd.segment(patient.scan.with_array(values).to_sitk()).mask(), case) >= SAME


def test_a_scan_clipped_to_a_soft_tissue_window_gives_the_same_mask(patient, case):
    assert dice(lrsd.segment(patient.scan.with_array(patient.scan.array.clip(-125, 275))).mask(), case) >= SAME


def test_slices_of_10_mm_work(patient):
    grid = Grid.around(patient.scan.grid.corners, (1.5, 1.5, 10.0))
    assert compare(lrsd.segment(resample(patient.scan, grid)).mask(), patient.labels).dice >= 93


def test_an_organ_cut_by_the_scans_edge_gives_its_visible_part_marked_incomplete(patient, case):
    start, stop = int(np.quantile(liver_slices(patient), 0.5)), patient.scan.grid.shape[0]
    cut = lrsd.segment(slab(patient.scan, start, stop))
    assert compare(cut.mask(), slab(patient.labels, start, stop)).dice >= 95
    assert cut.verdict.incomplete
    assert not case.verdict.incomplete


def test_noise_is_refused_and_nothing_is_written(tmp_path, patient):
    noise = np.random.default_rng(0).normal(0, 200, patient.scan.grid.shape).astype(np.int16)
    write_volume(patient.scan.with_array(noise), tmp_path / "noise.nii")
    assert "No liver was found" in refusal("segment", tmp_path / "noise.nii", "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_pelvis_holds_no_liver(shared_data):
    scan = read_scan(shared_data / "liver" / "imagesTr" / "liver_018.nii.gz").volume
    labels = read_labels(shared_data / "liver" / "labelsTr" / "liver_018.nii.gz")
    lowest = np.flatnonzero(labels.array.any(axis=(1, 2)))[0]
    with pytest.raises(OrganNotFoundError):
        lrsd.segment(slab(scan, 0, lowest - 20))


@pytest.mark.parametrize("signs", [(-1, 1, 1), (1, 1, -1)], ids=["mirrored", "upside down"])
def test_a_header_flipped_against_the_anatomy_is_never_called_good(patient, signs):
    flipped = replace(patient.scan.grid, direction=tuple(np.diag(signs).ravel().astype(float)))
    try:
        level = lrsd.segment(Volume(patient.scan.array, flipped)).verdict.level
    except OrganNotFoundError:
        level = "not found"
    assert level in ("doubtful", "not found")


def unpacked(path):
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def test_a_zipped_series_with_a_gap_is_reported_and_no_identifier_reaches_an_output(tmp_path, patient, case):
    slices, middle = slices_of(patient.scan), int(np.median(liver_slices(patient)))
    archive = shutil.make_archive(tmp_path / "ct", "zip", save(slices[:middle] + slices[middle + 2 :], tmp_path / "ct"))
    ran = run("segment", archive, "-o", tmp_path / "out")
    assert dice(read_labels(tmp_path / "out" / "mask.nii.gz"), case) >= SAME
    assert "Slices are missing" in json.loads((tmp_path / "out" / "report.json").read_text())["notes"][0]
    assert "Slices are missing" in ran.out
    assert identifiers_in(unpacked(tmp_path / "ct.zip"))
    assert identifiers_in(b"".join([(ran.out + ran.err).encode(), *map(unpacked, (tmp_path / "out").iterdir())])) == []


def test_a_long_gap_in_the_organ_is_refused(tmp_path, patient):
    slices, middle = slices_of(patient.scan), int(np.median(liver_slices(patient)))
    series = save(slices[:middle] + slices[middle + 6 :], tmp_path / "ct")
    assert "a gap of 15 mm" in refusal("segment", series, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_command_line_and_python_refuse_a_bad_scan_in_the_same_words(tmp_path, patient):
    shifted = patient.scan.with_array(patient.scan.array + 1024)
    write_volume(shifted, tmp_path / "ct.nii")
    said = refusal("segment", tmp_path / "ct.nii", "-o", tmp_path / "out")
    for source in (shifted, sitk.JoinSeries([shifted.to_sitk()])):
        with pytest.raises(lrsd.LrsdError, match="not Hounsfield units") as error:
            lrsd.segment(source)
        assert str(error.value) in said
