"""The search and the check of its result, with the bundled models on the synthetic patient."""

from dataclasses import replace

import numpy as np
import pytest

from lrsd.errors import InputError, OrganNotFoundError
from lrsd.geometry import mesh
from lrsd.geometry.metrics import compare
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Volume
from lrsd.pipeline.runner import Search, fit_organ
from lrsd.settings import DEFAULT


def mask_of(fit, scan):
    return scan.with_array(resample(fit.logits, scan.grid, fill=-1).array > 0)


@pytest.fixture(scope="module")
def search(patient, liver_model):
    return Search(patient.scan, liver_model)


@pytest.fixture(scope="module")
def states(search):
    return list(search.states(search.first))


def test_the_organ_is_found_with_its_tumour_inside_and_marked(patient, case):
    (fit,) = case.fits
    mask, tumour = mask_of(fit, patient.scan), patient.tumour.array
    assert compare(mask, patient.labels).jaccard > 93
    assert mask.array[tumour].all()
    assert np.mean(resample(fit.lesion_logits, patient.scan.grid).array[tumour] > 0) > 0.85
    assert resample(fit.healthy, patient.scan.grid).array[tumour].mean() - patient.scan.array[tumour].mean() > 40
    assert fit.verdict.level == "good"
    assert not fit.verdict.incomplete


def test_stepping_to_the_end_equals_one_run(search, states, case):
    assert [(state.level, state.iteration) for state in states] == [(a, b) for a in range(3) for b in range(1, 5)]
    assert [state.finished for state in states] == [False] * 11 + [True]
    assert np.array_equal(search.finish(states[-1]).logits.array, case.fits[0].logits.array)


def test_going_back_leads_to_the_same_end(search, states):
    *_, again = search.states(states[6])
    assert np.array_equal(again.landmarks, states[-1].landmarks)


def test_the_search_recovers_from_a_first_shape_that_was_moved_aside(search, patient):
    start = search.moved(search.first.landmarks + np.array([15, 10, -15]))
    *_, end = search.states(start)
    before, after = (compare(mesh.rasterise(s.landmarks, patient.scan.grid), patient.labels) for s in (start, end))
    assert before.jaccard < 70 < 92 < after.jaccard


def test_a_click_chooses_between_two_bodies(patient, liver_model):
    grid = patient.scan.grid
    twins = Volume(np.tile(patient.scan.array, (2, 1, 1)), replace(grid, shape=(2 * grid.shape[0], *grid.shape[1:])))
    centre = grid.points(np.argwhere(patient.labels.array).mean(axis=0))
    for click in (centre, centre + grid.shape[0] * grid.steps[0]):
        first = Search(twins, liver_model, inside=tuple(click)).first
        assert np.linalg.norm(first.landmarks.mean(axis=0) - click) < 30


def test_a_click_outside_the_scan_is_refused(patient, liver_model):
    with pytest.raises(InputError, match="outside the scan"):
        Search(patient.scan, liver_model, inside=(0.0, 0.0, 5000.0))


def test_an_empty_scan_holds_no_organ(patient, liver_model):
    with pytest.raises(OrganNotFoundError, match="No liver"):
        Search(patient.scan.with_array(np.full_like(patient.scan.array, -1000)), liver_model)


def test_an_organ_far_larger_than_any_in_training_is_whole(patient, liver_model):
    grid = replace(patient.scan.grid, spacing=tuple(1.35 * np.array(patient.scan.grid.spacing)))
    scan = Volume(patient.scan.array, grid)
    assert compare(mask_of(fit_organ(scan, liver_model), scan), scan.with_array(patient.labels.array)).jaccard > 90


def test_srdm_finds_the_organ_too(patient, liver_model):
    fit = fit_organ(patient.scan, liver_model, replace(DEFAULT, method="srdm"))
    assert compare(mask_of(fit, patient.scan), patient.labels).jaccard > 85
