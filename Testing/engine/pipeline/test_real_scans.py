"""The bundled models on real scans that they were not trained on. The bounds are floors, not today's figures."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import pydicom

import lrsd
from support.commands import succeeds
from support.result_checks import contents


def evaluated(dataset, name, organ, folder):
    for file in dataset.glob(f"*Ts/{name}.nii.gz"):
        (folder / file.parent.name).mkdir()
        shutil.copyfile(file, folder / file.parent.name / file.name)
    with ThreadPoolExecutor(1) as here:
        return lrsd.evaluate(folder, organ=organ, executor=here).outcomes


def test_a_liver_with_a_large_tumour_is_segmented_with_the_tumour_inside(shared_data, tmp_path):
    (liver,) = evaluated(shared_data / "liver", "liver_033", "liver", tmp_path)
    assert liver.scores.jaccard > 93
    assert liver.lesions.tumour_inside > 94
    assert liver.lesions.lesion_dice > 75
    assert liver.lesions.map_zero > 97 and liver.lesions.map_tumour > 75


def test_a_tumour_that_hangs_from_the_liver_is_offered_and_the_result_is_doubtful(shared_data, tmp_path):
    (liver,) = evaluated(shared_data / "liver", "liver_039", "liver", tmp_path)
    assert liver.lesions.tumour_covered > 75 and liver.lesions.lesion_dice > 75
    assert liver.verdict == "doubtful" and "hang from the liver" in liver.reasons[0]


def test_both_lungs_are_segmented_on_their_own_sides_with_the_mediastinal_tumour_inside(shared_data, tmp_path):
    right, left = evaluated(shared_data / "lung", "lung1_003", "lungs", tmp_path)
    assert (right.organ, left.organ) == ("right-lung", "left-lung")
    assert min(right.scores.jaccard, left.scores.jaccard) > 92
    assert left.lesions.tumour_inside > 80 and left.lesions.lesion_dice > 65


def test_an_untouched_dicom_series_gives_a_liver_and_no_identifier(shared_data, tmp_path):
    series = shared_data / "dicom" / "CRLM-CT-1004.zip"
    shown = succeeds("segment", series, "-o", tmp_path / "result", "--label", "Case")
    report = json.loads((tmp_path / "result" / "report.json").read_bytes())
    assert report["verdict"] == "good"
    assert 900 < report["volume_ml"] < 2500
    assert 70 < report["organs"][0]["mean_hu"] < 170
    with ZipFile(series) as archive, archive.open(max(archive.infolist(), key=lambda each: each.file_size)) as file:
        header = pydicom.dcmread(file, stop_before_pixels=True)
    for identifier in (header.PatientID, header.SeriesInstanceUID, header.StudyInstanceUID):
        assert not any(identifier.encode() in text for text in (shown.encode(), *contents(tmp_path).values()))
