"""What users stored with a release opens whole, and their work goes on."""

import csv
import shutil

import numpy as np

import lrsd
from lrsd.geometry.metrics import compare
from lrsd.io.reading import read_labels
from support.commands import run, succeeds
from support.formats import assert_as_released


def test_a_model_gives_the_mask_that_it_gave(version_1):
    case = lrsd.segment(version_1 / "blob-scan.nii.gz", organ="blob", model=version_1 / "blob.lrsd")
    assert compare(case.mask(), read_labels(version_1 / "blob-mask.nii.gz")).dice >= 99


def test_a_full_model_still_gives_its_population_copy(version_1):
    succeeds("population-copy", version_1 / "blob.lrsd", "-o", version_1 / "copy.lrsd")
    case = lrsd.segment(version_1 / "blob-scan.nii.gz", organ="blob", model=version_1 / "copy.lrsd")
    assert compare(case.mask(), read_labels(version_1 / "blob-mask.nii.gz")).dice >= 99


def test_a_result_opens_whole_and_is_written_again_unchanged(version_1):
    case = lrsd.read_result(version_1 / "result")
    assert_as_released(case, version_1, "result")
    lrsd.write_result(case, version_1 / "again")
    assert_as_released(lrsd.read_result(version_1 / "again"), version_1, "result")


def test_correcting_a_result_goes_on_and_keeps_the_earlier_work(version_1):
    before = lrsd.read_result(version_1 / "result")
    vertices = before.surface().vertices
    lrsd.correct(version_1 / "result", [vertices[vertices[:, 2].argmin()] + (0, 0, 6)])
    after = lrsd.read_result(version_1 / "result")
    assert (after.points[:2], len(after.points), after.status) == (before.points, 3, "unreviewed")
    assert [lesion.decision for lesion in after.lesions()] == ["accepted", "rejected", "candidate"]
    old, new = (case.on_scan_grid(case.mask()).array for case in (before, after))
    changed = before.scan_grid.points(np.argwhere(old != new))
    assert len(changed) and np.linalg.norm(changed - after.points[2], axis=1).max() < 60


def test_a_batch_resumes_without_redoing_a_scan(version_1):
    batch = version_1 / "batch"
    state = (batch / "patient" / "state.zip").read_bytes()
    shutil.copy(version_1 / "scans" / "empty.nii.gz", version_1 / "scans" / "new.nii.gz")
    run("batch", version_1 / "scans", "-o", batch, "--workers", 1)
    assert (batch / "patient" / "state.zip").read_bytes() == state
    assert_as_released(lrsd.read_result(batch / "patient"), version_1, "batch")
    with (batch / "summary.csv").open(encoding="utf-8-sig") as file:
        verdicts = sorted((row["case"], row["verdict"]) for row in csv.DictReader(file))
    assert verdicts == [("empty", "refused"), ("new", "refused"), ("patient", "good")]
