"""LRSD-PA, trained on made-up patients and fitted to new ones."""

from dataclasses import replace

import numpy as np
import pytest

from lrsd.atlas import fitting
from lrsd.atlas.fitting import first_mask, fit_atlas
from lrsd.atlas.groupwise import place
from lrsd.atlas.likelihood import Gaussian
from lrsd.atlas.matching import healthy_image
from lrsd.atlas.training import train_atlas
from lrsd.geometry.registration import Plan
from lrsd.geometry.volume import Volume
from lrsd.settings import DEFAULT, PAPER, Settings
from lrsd.shape.alignment import align_shapes
from support.population import GRID, LESION, ORGAN_HU, ball, bump, example, examples, jaccard, shape

MEAN = align_shapes([shape(seed) for seed in range(15)])[1]
LOCATED = MEAN + np.array([8, -6, 5])
SICK = example(100, lesion_mm=18.0)
LESION_CORE = ball(LESION, 14)
HEALTHY = (SICK.mask.array > 0.999) & ~ball(LESION, 22)


@pytest.fixture(scope="module")
def atlas():
    return train_atlas(examples(15), MEAN, rounds=0)


@pytest.mark.parametrize("lesion_share", [0.0, 0.2, 0.4])
def test_the_healthy_level_is_not_moved_by_a_tumour(lesion_share):
    rng = np.random.default_rng(0)
    tissue = Gaussian.of(
        np.where(rng.random(20000) < lesion_share, rng.normal(35, 15, 20000), rng.normal(88, 8, 20000))
    )
    assert tissue.mean == pytest.approx(88, abs=1.5)
    assert tissue.deviation == pytest.approx(8, abs=2)


def test_placed_cases_share_one_level_and_the_lesioned_one_is_known():
    placed = place([example(1, level_hu=40.0), example(0, lesion_mm=28.0), example(2)], MEAN)
    for case in placed:
        assert np.percentile(case.image.array[case.label.array > 0.999], 75) == pytest.approx(ORGAN_HU, abs=4)
    assert np.argmax([case.lesion_ml for case in placed]) == 1


def test_training_takes_the_lesion_out_of_a_case(atlas):
    assert len(atlas.clusters) == 3
    (case,) = (case for case in atlas.cases if case.patient == "patient-0")
    lesion = (case.uncorrected < 40) & (case.corrected.label == 255)
    assert lesion.sum() > 200
    assert case.corrected.image[lesion].mean() == pytest.approx(ORGAN_HU, abs=6)


def test_registration_mends_the_alignment_of_poor_landmarks(tmp_path):
    cases = [replace(case, landmarks=bump(case.landmarks, 8 * (-1) ** n, 35)[0]) for n, case in enumerate(examples(5))]

    def disagreement(rounds):
        trained = train_atlas(cases, MEAN, rounds=rounds, cache=tmp_path)
        return np.var([case.corrected.label for case in trained.cases], axis=0).sum()

    assert disagreement(2) < 0.3 * disagreement(0)


def test_an_atlas_without_some_patients_holds_nothing_of_them(atlas):
    gone = {case.patient for case in atlas.cases if case.cluster == 0}
    rest = atlas.without(gone)
    assert {case.patient for case in rest.cases} == {case.patient for case in atlas.cases} - gone
    expected = np.mean([case.corrected.image.astype(float) for case in rest.cases], axis=0)
    np.testing.assert_allclose(rest.template.array, expected, atol=0.2)
    assert len(rest.clusters) == 2


@pytest.mark.parametrize("solver", ["column", "admm"])
@pytest.mark.parametrize(("level_hu", "lesion_hu"), [(100.0, 30.0), (100.0, 150.0), (30.0, 80.0)])
def test_a_lesion_goes_to_the_sparse_part_with_its_sign_and_a_fatty_organ_does_not(atlas, solver, level_hu, lesion_hu):
    new = example(100, level_hu, 18.0, lesion_hu)
    patient = fit_atlas(atlas, new.image, new.landmarks, Settings(solver=solver), level_hu=level_hu)
    assert patient.sparse.array[LESION_CORE].mean() == pytest.approx(lesion_hu - level_hu, abs=6)
    assert np.abs(patient.sparse.array[HEALTHY]).mean() < 1.5
    np.testing.assert_allclose(patient.corrected.array + patient.sparse.array, new.image.array, atol=1e-3)
    assert jaccard(first_mask(patient), new) > 0.9


def test_the_default_fit_is_the_same_with_a_population_only_atlas(atlas):
    full, copy = (
        fit_atlas(each, SICK.image, SICK.landmarks, DEFAULT, level_hu=ORGAN_HU) for each in (atlas, atlas.population())
    )
    np.testing.assert_array_equal(full.prior.array, copy.prior.array)
    np.testing.assert_array_equal(full.sparse.array, copy.sparse.array)


@pytest.mark.parametrize("kind", ["lrsd", "unclustered", "conventional"])
def test_one_registration_carries_each_kind_of_atlas_to_the_organ(atlas, kind):
    chosen = Settings(registration="template", atlas=kind)
    patient = fit_atlas(atlas, SICK.image, LOCATED, chosen, level_hu=ORGAN_HU)
    assert jaccard(LOCATED, SICK) < 0.75
    assert min(jaccard(found, SICK) for found in (patient.prior, patient.landmarks, first_mask(patient))) > 0.88
    assert (patient.sparse.array[LESION_CORE].mean() < -50) == (kind != "conventional")


@pytest.mark.parametrize("population_only", [False, True])
def test_the_paper_preset_registers_each_atlas(atlas, population_only, monkeypatch):
    monkeypatch.setattr(fitting, "_PLANS", (Plan((40.0,), 20), Plan((40.0,), 5)))
    monkeypatch.setattr(fitting, "_MOST_ATLASES", 3)
    patient = fit_atlas(atlas.population() if population_only else atlas, SICK.image, LOCATED, PAPER, level_hu=ORGAN_HU)
    assert jaccard(first_mask(patient), SICK) > 0.88
    assert patient.sparse.array[LESION_CORE].mean() < -50


def test_the_healthy_image_follows_a_gradient_but_not_the_lesion_or_the_rim(atlas):
    healthy = ORGAN_HU + 0.15 * GRID.points()[..., 1]
    image = SICK.image.with_array((SICK.image.array + SICK.mask.array * (healthy - ORGAN_HU)).astype(np.float32))
    found = healthy_image(atlas, image, SICK.landmarks, level_hu=ORGAN_HU, weights=SICK.mask).array
    assert np.abs(found - healthy)[SICK.mask.array > 0.5].max() < 4
    assert np.abs(found - ORGAN_HU).max() < 12


def test_with_no_healthy_tissue_the_healthy_image_is_the_level(atlas):
    nothing = Volume(np.zeros(GRID.shape, np.float32), GRID)
    np.testing.assert_array_equal(
        healthy_image(atlas, SICK.image, SICK.landmarks, level_hu=80, weights=nothing).array, 80
    )
