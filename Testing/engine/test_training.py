"""The parts of training, each without a whole training."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from lrsd import api
from lrsd.errors import InputError
from lrsd.evaluation.cohort import Cohort, with_labels
from lrsd.evaluation.running import measure
from lrsd.imaging.volume import Grid, Volume
from lrsd.organs import LIVER, RIGHT_LUNG
from lrsd.progress import silent
from lrsd.results.folder import write_result
from lrsd.settings import DEFAULT
from lrsd.training import augmentation, cache, lessons
from lrsd.training.augmentation import Sample
from lrsd.training.datasets import LabelledCase, find_cases
from lrsd.training.datasets import case as case_module
from lrsd.training.preparation import Source
from support import phantoms
from support.commands import write_dataset
from support.scans import phantom_labels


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
    monkeypatch.setattr(LabelledCase, "masks", lambda _: (labels.holding(labels.array > 0), None))
    assert unknown(LIVER, "unlabelled")


def test_an_unlabelled_tumour_gives_no_rows_while_synthetic_masses_and_the_border_do():
    grid = Grid((30, 30, 50), (2.0, 2.0, 2.0), (0.0, 0.0, 0.0))
    organ, tumour, mass = np.zeros((3, *grid.shape), np.float32)
    organ[4:26, 4:26, 4:46], organ[5:25, 5:25, 5:45] = 0.6, 1
    tumour[10:20, 10:20, 10:20] = mass[10:20, 10:20, 30:40] = 1
    sample = Sample(Volume(200 * organ - 100 - 60 * (tumour + mass), grid), organ, mass, 100.0)
    view = SimpleNamespace(
        stage=lessons.LESSONS[0].stages[0],
        grid=grid,
        voxels=np.arange(organ.size),
        features=lambda at: np.stack(np.unravel_index(at, grid.shape)),
    )

    def taught(sample):
        pupil = lessons._Pupil(2.0, {}, sample, LIVER.window, lessons.LESSONS[0], organ.size, np.random.default_rng(0))
        rows = np.zeros(grid.shape, bool)
        rows[*pupil._note(view).features.T.astype(int)] = True
        return rows

    assert taught(sample).all()
    rows = taught(replace(sample, lesions_unknown=True))
    assert not rows[11:19, 11:19, 11:19].any()
    assert rows[(organ < 1) | (mass > 0)].all()
    assert rows.sum() > organ.size - 1.5 * tumour.sum()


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
