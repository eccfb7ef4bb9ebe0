"""Whatever may be a scan is found, and nothing else."""

import json

from lrsd.batch.finding import find_scans
from support.dicom import save, slices_of, write_series
from support.scans import phantom

SCAN = phantom()


def touch(folder, *names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).write_text("x")


def found(folder, **options):
    return [path.relative_to(folder).as_posix() for path in find_scans(folder, **options)]


def test_a_folder_yields_its_files_zips_and_series_and_nothing_else(tmp_path):
    touch(tmp_path, "a.NII.GZ", "b.mhd", "b.raw", "c.zip", "._a.nii.gz", "notes.txt", "a.seg.nrrd")
    write_series(SCAN, tmp_path / "d" / "study" / "ct")
    save(slices_of(SCAN, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]), tmp_path / "d" / "study" / "scout")
    save(slices_of(SCAN, Modality="RTDOSE"), tmp_path / "d" / "study" / "dose")
    for phase in ("arterial", "portal"):
        write_series(SCAN, tmp_path / "e" / phase)
    touch(tmp_path / "result", "report.json", "mask.nii.gz")
    assert found(tmp_path) == ["a.NII.GZ", "b.mhd", "c.zip", "d", "e/arterial", "e/portal"]


def test_scans_beside_and_below_a_result_are_found_and_its_own_files_are_not(tmp_path):
    touch(tmp_path, "batch.zip", "summary.csv")
    touch(tmp_path / "a", "ct.nii.gz", "mask.nii.gz", "mask.edited-2.nii.gz", "state.zip", "couinaud.nii.gz")
    (tmp_path / "a" / "report.json").write_text(json.dumps({"sha256": {"couinaud.nii.gz": ""}}))
    write_series(SCAN, tmp_path / "a" / "series")
    touch(tmp_path / "output", "b.nii")
    assert found(tmp_path, outside=tmp_path / "output") == ["a/ct.nii.gz", "a/series"]


def test_a_series_that_will_be_refused_is_found(tmp_path):
    write_series(SCAN, tmp_path / "mri", Modality="MR")
    save(slices_of(SCAN)[:2], tmp_path / "short")
    touch(tmp_path / "spoilt", "1.dcm", "2.dcm")
    assert found(tmp_path) == ["mri", "short", "spoilt"]
