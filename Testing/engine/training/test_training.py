"""The parts of training, each without a whole training."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from lrsd import api
from lrsd.datasets import case as case_module
from lrsd.datasets.approved import crops_note
from lrsd.datasets.case import LabelledCase
from lrsd.datasets.cohort import Cohort, with_labels
from lrsd.datasets.finding import find_cases
from lrsd.errors import InputError, OrganNotFoundError
from lrsd.evaluation.running import measure
from lrsd.export.folder import write_result
from lrsd.geometry.volume import Grid, Volume
from lrsd.model.files import load_models
from lrsd.organs import LIVER, RIGHT_LUNG, Organ
from lrsd.predictors import stages
from lrsd.runtime import cache
from lrsd.runtime.progress import silent
from lrsd.settings import DEFAULT
from lrsd.training import augmentation, rows, runs, workflow
from lrsd.training.new_organ import measured_organ
from lrsd.training.preparation import Source
from lrsd.training.sample import Sample
from support import phantoms
from support.commands import write_dataset
from support.scans import phantom, phantom_labels


@pytest.fixture
def dataset(tmp_path):
    return write_dataset(tmp_path / "dataset")


@pytest.fixture
def approved(tmp_path):
    write_result(phantoms.case("leak").with_status("approved"), tmp_path / "approved" / "a")
    return tmp_path / "approved"


def measured(cases):
    with ThreadPoolExecutor(1) as executor:
        return measure(Cohort((LIVER,), tuple(cases)), "liver", None, DEFAULT, None, executor, silent).outcomes


def test_an_approved_result_is_measured_on_its_own_crop(approved, monkeypatch):
    found, seen = phantoms.case("leak"), []
    monkeypatch.setattr(api, "fit_organ", lambda scan, *_, **__: seen.append(scan) or found.fits[0])
    (outcome,) = measured(find_cases(approved, LIVER))
    assert outcome.scores.jaccard > 99
    assert np.array_equal(seen[0].array, found.ct.array)


def test_a_case_is_measured_on_the_series_that_it_names(dataset, monkeypatch):
    def read_scan(_path, series):
        raise InputError(f"Series {series}")

    monkeypatch.setattr(case_module, "read_scan", read_scan)
    assert measured([replace(find_cases(dataset, LIVER)[0], series=7)])[0].reasons == ("Series 7",)


def test_a_built_in_lesion_label_stays_one_among_the_labels_given():
    assert with_labels([LIVER], [2, 1]) == (LIVER,)
    assert with_labels([LIVER], [1])[0].lesion_labels == ()
    assert with_labels([LIVER], [1, 2], [3])[0].lesion_labels == (3,)


def test_lesions_are_unknown_only_for_an_organ_that_has_lesion_labels(dataset, tmp_path, monkeypatch):
    def unknown(organ, folder):
        sample = Source.of(find_cases(dataset, organ)[0], organ, tmp_path / folder).sample()
        return augmentation.another_scanner(sample, organ, np.random.default_rng(0)).lesions_unknown

    assert not unknown(LIVER, "labelled")
    assert not unknown(RIGHT_LUNG, "lung")
    labels = phantom_labels()
    monkeypatch.setattr(LabelledCase, "masks", lambda _: (labels.with_array(labels.array > 0), None))
    assert unknown(LIVER, "unlabelled")


def test_an_unlabelled_tumour_or_a_concavity_gives_no_rows_while_synthetic_masses_and_the_border_do():
    grid = Grid((30, 30, 50), (2.0, 2.0, 2.0), (0.0, 0.0, 0.0))
    organ, tumour, mass = np.zeros((3, *grid.shape), np.float32)
    organ[4:26, 4:26, 4:46], organ[5:25, 5:25, 5:45] = 0.6, 1
    tumour[10:20, 10:20, 10:20] = mass[10:20, 10:20, 30:40] = 1
    sample = Sample(Volume(200 * organ - 100 - 60 * (tumour + mass), grid), organ, mass, 100.0)
    features = SimpleNamespace(
        stage=stages.LOCATE,
        grid=grid,
        voxels=np.arange(organ.size),
        of=lambda at: np.stack(np.unravel_index(at, grid.shape)),
    )

    def trained_on(sample):
        chosen = rows.voxel_rows(features, sample, LIVER, organ.size, np.random.default_rng(0))
        used = np.zeros(grid.shape, bool)
        used[*chosen.features.T.astype(int)] = True
        return used

    assert trained_on(sample).all()
    used = trained_on(replace(sample, lesions_unknown=True))
    assert not used[11:19, 11:19, 11:19].any()
    assert used[(organ < 1) | (mass > 0)].all()
    assert used.sum() > organ.size - 1.5 * tumour.sum()

    across_border = np.zeros(grid.shape, bool)
    across_border[:8, 10:20, 10:20] = True
    assert np.array_equal(~trained_on(sample.unsure_of(Volume(across_border, grid))), across_border & (organ == 0))


def test_a_cases_key_tells_which_labels_are_lesions(dataset):
    assert find_cases(dataset, LIVER)[0].key() != find_cases(dataset, replace(LIVER, lesion_labels=()))[0].key()


def test_changed_training_code_reuses_no_cache_but_picks_the_same_template(dataset, tmp_path, monkeypatch):
    case = find_cases(dataset, LIVER)[0]
    monkeypatch.setattr(cache, "engine_hash", cache.engine_hash.__wrapped__)
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)

    def after_writing(name):
        (tmp_path / name).write_text("changed = True")
        return Source.of(case, LIVER, tmp_path), cache.engine_hash()

    (first, engine), (second, later_engine), (third, _) = map(after_writing, ("fit.py", "api.py", "pipeline.py"))
    assert first.key == second.key != third.key
    assert engine != later_engine
    assert first.rank == third.rank


@pytest.mark.parametrize(("missing", "other"), [("right", "left"), ("left", "right")])
def test_a_missing_lung_is_named_with_the_way_to_the_other(missing, other, monkeypatch):
    def fit(_scan, model, *_, **__):
        if model.organ.name == f"{missing}-lung":
            raise OrganNotFoundError(f"No {missing} lung was found.")

    monkeypatch.setattr(api, "fit_organ", fit)
    monkeypatch.setattr(api, "Search", fit)
    for run in (api.segment, api.first_step):
        with pytest.raises(OrganNotFoundError, match=f"^No {missing} lung.*{other} lung alone.*--organ {other}-lung"):
            run(phantom(), organ="lungs")


@pytest.fixture
def trainings(liver_model, monkeypatch):
    seen = []
    monkeypatch.setattr(runs, "train_model", lambda cases, *_, **__: seen.append(cases) or liver_model)
    return seen


def test_a_failure_while_measuring_leaves_the_model_and_says_why(dataset, trainings, tmp_path, monkeypatch, caplog):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device", "/scans/a-name")

    monkeypatch.setattr(api, "segment", full_disk)
    for _ in range(2):
        with ThreadPoolExecutor(1) as executor:
            workflow.train(dataset, tmp_path / "new.lrsd", executor=executor, replace=True)
    (model,) = load_models("liver", tmp_path / "new.lrsd")
    assert model.card.endswith("Not measured: measuring failed (No space left on device).\n")
    assert "saved, but its accuracy was not measured" in caplog.text
    assert len(trainings) == 1


def test_a_broken_ts_is_refused_before_any_training(dataset, trainings, tmp_path):
    (dataset / "labelsTs" / "case6.nii.gz").unlink()
    with pytest.raises(InputError, match=r"--no-measure.*\n.*case6: It has no file in labelsTs"):
        workflow.train(dataset, tmp_path / "new.lrsd")
    assert not trainings


def test_a_ts_patient_in_tr_by_another_spelling_or_the_same_scan_is_not_measured_on(dataset):
    def left_out():
        found = workflow._left_out(dataset, Cohort.find(dataset, [LIVER], "Tr", None), None)
        return found and [case.name for case in found.cases]

    assert left_out() == ["case5", "case6"]
    (dataset / "cases.csv").write_text("case,patient\ncase0,Patient A\ncase5,patient  a\n")
    assert left_out() == ["case6"]
    shutil.copy(dataset / "imagesTr" / "case1.nii.gz", dataset / "imagesTs" / "case6.nii.gz")
    assert left_out() is None
    shutil.rmtree(dataset / "labelsTs")
    assert left_out() is None


@pytest.mark.parametrize("share", [0.0, 0.3, 1.0])
def test_an_organ_that_barely_fills_a_voxel_can_be_augmented(share):
    grid = Grid((8, 8, 8), (5.0, 5.0, 5.0), (0.0, 0.0, 0.0))
    organ = np.zeros(grid.shape, np.float32)
    organ[3:5, 4, 4] = share
    sample = Sample(Volume(100 * organ, grid), organ, 0 * organ, 100.0)
    assert augmentation.with_enhancement(sample, 2.0).level_hu == 152
    assert augmentation.with_ends_cut(sample, 0.35, 0.35).organ.sum() == pytest.approx(2 * share)
    assert augmentation.with_field_of_view(sample, 5, np.random.default_rng(0)).organ.sum() == pytest.approx(2 * share)


def test_the_card_is_told_of_approved_results_crops(approved, dataset):
    whole = find_cases(dataset, LIVER)
    assert crops_note(whole) == ""
    assert "1 of the scans, and each holds only the CT within 90 mm" in crops_note(whole + find_cases(approved, LIVER))


def test_a_new_organ_is_measured_on_the_cases_that_can_be_read(dataset):
    (dataset / "imagesTr" / "case0.nii.gz").write_bytes(b"")
    given = Organ("small-blob", "small-blob", (-1000.0, 1000.0), (-1000.0, 1000.0), labels=(1, 2), lesion_labels=(2,))
    organ = measured_organ(given, find_cases(dataset, given))
    level = np.median(phantom().array[phantom_labels().array == 1])
    assert -1000 < organ.window[0] < organ.healthy_hu[0] < level < organ.healthy_hu[1] < organ.window[1] < 1000
    assert (organ.title, organ.labels, organ.lesion_labels) == ("Small blob", (1, 2), (2,))
    assert {type(value) for value in (*organ.window, *organ.healthy_hu)} == {float}
