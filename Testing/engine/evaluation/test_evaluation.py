import csv
import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import lrsd
from lrsd import api
from lrsd.datasets import cohort
from lrsd.datasets.case import LabelledCase
from lrsd.errors import InputError
from lrsd.evaluation.lesion_scoring import LesionScores, score_lesions
from lrsd.evaluation.scoring import Outcome
from lrsd.evaluation.summary import Evaluation
from lrsd.geometry.metrics import FAILURE
from lrsd.geometry.regions import tight
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.reading import write_volume
from lrsd.model.files import load_models
from lrsd.organs import LEFT_LUNG, LIVER, RIGHT_LUNG
from lrsd.runtime import executors
from lrsd.runtime.tables import Table
from lrsd.training import runs
from support.commands import ORGAN, ROUGH_TRAINING, refusal, succeeds
from support.scans import phantom, phantom_labels

GRID = Grid((30, 60, 60), (1.0, 1.0, 2.0), (0.0, 0.0, 0.0))


def blocks(*boxes):
    array = np.zeros(GRID.shape, bool)
    for box in boxes:
        array[box] = True
    return Volume(array, GRID)


def evaluation(jaccards):
    scores = [replace(FAILURE, jaccard=float(jaccard), asd=1.0) for jaccard in jaccards]
    return Evaluation(tuple(Outcome(f"c{n}", "liver", "good", (), each, None, 1.0) for n, each in enumerate(scores)))


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.fixture(autouse=True)
def in_this_process(own_model, monkeypatch):
    monkeypatch.setattr(executors, "_LocalProcesses", lambda _workers: ThreadPoolExecutor(1))


@pytest.fixture
def dataset(own_dataset, tmp_path):
    return shutil.copytree(own_dataset, tmp_path / "dataset")


@pytest.fixture
def trainings(own_model, monkeypatch):
    """The patients of each training, which gives the ready model at once."""
    seen = []

    def train_model(cases, organ, **_options):
        seen.append({case.patient for case in cases})
        return load_models(ORGAN, own_model)[0]

    monkeypatch.setattr(runs, "train_model", train_model)
    return seen


def test_lesion_figures_of_blocks_are_those_worked_out_on_paper():
    found, missed, small = np.s_[2:7, 2:22, 2:22], np.s_[10:15, 30:50, 30:50], np.s_[20:22, 2:7, 2:7]
    hit, stray, on_small = np.s_[2:7, 2:22, 2:12], np.s_[25:27, 40:45, 40:45], np.s_[20:21, 2:7, 2:7]
    mask = blocks(np.s_[:, :, :45])
    candidates = [tight(blocks(box)) for box in (hit, stray, on_small)]
    scores = vars(
        score_lesions(blocks(found, missed, small), mask, candidates, blocks(missed, stray, np.s_[:1, :9, :45]))
    )
    assert scores.pop("diameter_errors") == pytest.approx([math.hypot(19, 9) - math.hypot(19, 19)], abs=0.05)
    assert scores == pytest.approx(
        {
            "tumour_ml": 8.1,
            "tumour_inside": 100 * 3550 / 4050,
            "lesion_dice": 200 * 1025 / (4050 + 1075),
            "lesions": 2,
            "lesions_found": 1,
            "false_candidates": 1,
            "tumour_covered": 100 * 3550 / 4050,
            "left_out": 0,
            "chained": 0,
            "map_zero": 100 - 100 * (50 + 405) / (81_000 - 3550),
            "map_tumour": 100 * 1500 / 3550,
            "lesions_marked": 1,
        }
    )


def test_a_tumour_outside_the_mask_is_left_out_unless_a_candidate_holds_it():
    mask, outside, beside = blocks(np.s_[:, :, :20]), np.s_[:20, :20, 30:50], np.s_[:10, 25:40, 30:50]
    assert score_lesions(blocks(outside, beside), mask, [], blocks()).left_out == 1
    held = score_lesions(blocks(outside, beside), mask, [tight(blocks(np.s_[:20, :40, 30:50]))], blocks())
    assert (held.tumour_inside, held.tumour_covered, held.left_out, held.chained) == (0, 100, 0, 1)


def test_without_a_tumour_every_candidate_is_false():
    scores = score_lesions(blocks(), blocks(np.s_[:9]), [tight(blocks(np.s_[2:4, 2:5, 2:5]))], blocks())
    assert scores == LesionScores(0.0, false_candidates=1, map_zero=100.0)


def test_the_paired_test_gives_students_figures_for_his_sleep_data():
    first = evaluation([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0])
    second = evaluation([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4])
    table = {row[0]: row[1:] for row in first.against(second).rows}
    assert table["Jaccard %"][:5] == pytest.approx([10, 0.75, 2.33, -1.58, -4.0621], abs=1e-4)
    assert table["Jaccard %"][5] == "0.00283"
    assert table["ASD mm"][4:] == table["MSD mm"][4:] == [None, None]
    with pytest.raises(InputError, match="same cases"):
        first.against(evaluation([1, 2]))


def test_folds_keep_a_patients_scans_and_masks_together(tmp_path):
    patients = [0, 0, 1, 2, 3, 4, 4, 5]
    scans = [LabelledCase(f"s{n}", f"p{patient}", LIVER, tmp_path, tmp_path) for n, patient in enumerate(patients)]
    masks = [LabelledCase(f"m{patient}", f"p{patient}", LIVER, None, tmp_path) for patient in (1, 9)]
    folds = cohort.Cohort((LIVER,), (*scans, *masks)).folds()
    assert len(folds) == 3
    assert sorted(case.name for _, left_out in folds for (case,) in left_out.scans) == [case.name for case in scans]
    for trained, left_out in folds:
        assert not trained.patients & left_out.patients
        assert "p9" in trained.patients
        assert len(trained.cases) + len(left_out.cases) == 10


def test_each_lung_takes_one_label():
    assert [organ.labels for organ in cohort.with_labels([RIGHT_LUNG, LEFT_LUNG], [4, 3])] == [(4,), (3,)]
    with pytest.raises(InputError, match="one label for each"):
        cohort.with_labels([RIGHT_LUNG, LEFT_LUNG], [1])


def test_users_text_stays_text_in_tables(tmp_path):
    table = Table(["case", "rvd"], [["=1+1", -2.5], ["<b>|*x*", math.inf], ["liver_033", None]])
    table.write_csv(tmp_path / "table.csv")
    assert rows(tmp_path / "table.csv")[0] == {"case": "'=1+1", "rvd": "-2.5"}
    assert table.markdown().splitlines()[3:] == [r"| \<b\>\|\*x\* | inf |", "| liver_033 |  |"]


def test_a_refused_scan_counts_as_a_failure_in_every_table(dataset, own_model, tmp_path):
    (dataset / "imagesTs" / "case6.nii.gz").write_bytes(b"")
    for kind in ("imagesTs", "labelsTs"):
        (dataset / kind / "case6.nii.gz").rename(dataset / kind / "[red]x.nii.gz")
    options = "--organ", ORGAN, "--model", own_model, "--against", "shape_prior=pca", "--csv", tmp_path / "e.csv"
    shown = succeeds("evaluate", dataset, *options)
    refused, good = rows(tmp_path / "e.csv")
    assert (refused["verdict"], refused["jaccard"], refused["tumour_inside"]) == ("refused", "0.0", "0.0")
    assert float(good["jaccard"]) > 85
    summary = {row["Measure"]: row for row in rows(tmp_path / "e-summary.csv")}
    assert float(summary["Jaccard %"]["Mean"]) == pytest.approx(float(good["jaccard"]) / 2, abs=1e-3)
    assert summary["ASD mm"]["Mean"] == "inf"
    assert rows(tmp_path / "e-t-test.csv")[0]["Pairs"] == "2"
    assert shown.count("\n[red]x  ") == 4
    assert "1 refused" in shown
    assert "--replace" in refusal("evaluate", dataset, *options)


def test_an_empty_label_is_refused_by_name(dataset, own_model):
    empty = phantom_labels()
    write_volume(empty.with_array(empty.array * 0), dataset / "labelsTs" / "case6.nii.gz")
    assert "case6: Its label is empty" in refusal("evaluate", dataset, "--organ", ORGAN, "--model", own_model)


def test_a_new_organ_needs_a_name_and_a_label_and_its_card_tells_its_accuracy(own_model):
    card = succeeds("card", own_model)
    assert "Ts patients" in card
    jaccard = next(line for line in card.splitlines() if line.startswith("| Jaccard")).split("|")
    assert int(jaccard[2]) == 2
    assert float(jaccard[3]) > 85
    assert [path.name for path in own_model.parent.iterdir()] == ["own.lrsd"]


def test_training_without_ts_cross_validates_and_resumes_after_an_interruption(
    dataset, trainings, tmp_path, monkeypatch
):
    shutil.rmtree(dataset / "labelsTs")
    segment, segmented = api.segment, []

    def interrupted_once(scan, **options):
        segmented.append(options["label"])
        if len(segmented) == 4:
            raise KeyboardInterrupt
        return segment(scan, **options)

    monkeypatch.setattr(api, "segment", interrupted_once)
    options = {"organ": ORGAN, "labels": [1], "lesion_labels": [2], "effort": 0.05}
    with pytest.raises(KeyboardInterrupt):
        lrsd.train(dataset, tmp_path / "new.lrsd", **options)
    assert not (tmp_path / "new.lrsd").exists()
    (model,) = lrsd.train(dataset, tmp_path / "new.lrsd", cache=tmp_path / "new.lrsd.cache", **options)
    assert "Cross-validation in 3 folds" in model.card
    assert "| Jaccard % | 5 |" in model.card

    shown = succeeds("evaluate", dataset, "--cross-validate", "--cache", tmp_path / "new.lrsd.cache", *ROUGH_TRAINING)
    assert all(f"case{number}" in shown for number in range(5))
    assert [len(patients) for patients in trainings] == [5, 3, 3, 4]
    assert len(segmented) == 6


def test_measuring_can_be_skipped(own_dataset, trainings, tmp_path, monkeypatch):
    monkeypatch.setattr(api, "segment", lambda *_, **__: pytest.fail("a scan was measured"))
    succeeds("train", own_dataset, "-o", tmp_path / "new.lrsd", "--no-measure", *ROUGH_TRAINING)
    assert load_models(ORGAN, tmp_path / "new.lrsd")[0].name == "new"
    assert len(trainings) == 1


def test_training_refuses_before_its_long_work(dataset, own_model, trainings, tmp_path):
    output = tmp_path / "new.lrsd"
    assert "--label" in refusal("train", dataset, "-o", output, "--organ", "kidney")
    assert "--replace" in refusal("train", dataset, "-o", own_model, *ROUGH_TRAINING)
    assert "effort" in refusal("train", dataset, "-o", output, "--effort", 0)
    write_volume(phantom_labels().with_array(phantom_labels().array * 0), dataset / "labelsTr" / "case1.nii.gz")
    write_volume(phantom(seed=2).with_array(phantom(seed=2).array + 1024), dataset / "imagesTr" / "case2.nii.gz")
    message = refusal("train", dataset, "-o", output, *ROUGH_TRAINING)
    assert "case1: " in message and "case2: " in message and "case0" not in message
    for kind in ("imagesTr", "labelsTr"):
        (dataset / kind / "case1.nii.gz").unlink()
    assert "at least 5" in refusal("train", dataset, "-o", output, *ROUGH_TRAINING)
    assert not trainings
    assert list(tmp_path.iterdir()) == [dataset]


def test_one_command_makes_a_population_only_copy(own_model, tmp_path):
    succeeds("population-copy", own_model, "-o", tmp_path / "copy.lrsd")
    assert load_models(ORGAN, tmp_path / "copy.lrsd")[0].population_only
    assert "overwrite the full model" in refusal("population-copy", own_model, "-o", own_model, "--replace")
