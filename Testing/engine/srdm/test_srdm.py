"""SRDM, trained on made-up patients and fitted to new ones."""

from typing import get_args, get_type_hints

import numpy as np
import pytest

from lrsd.errors import InputError
from lrsd.geometry.mesh import rasterise
from lrsd.settings import Settings
from lrsd.shape.alignment import align_shapes
from lrsd.srdm import fitting
from lrsd.srdm.controls import Controls
from lrsd.srdm.fitting import AtlasRegistration, fit_srdm
from lrsd.srdm.priors import PRIORS, compose
from lrsd.srdm.training import train_srdm
from support.population import GRID, LESION, ball, bump, example, examples, jaccard, shape

MEAN = align_shapes([shape(seed) for seed in range(15)])[1]
LOCATED = MEAN + np.array([8, -6, 5])
SICK = example(100, lesion_mm=18.0)


@pytest.fixture(scope="module")
def model():
    others = range(24)
    return train_srdm(examples(5), MEAN, shapes=list(map(shape, others)), patients=list(map(str, others)), rounds=1)


def fitted(model, image, prior="srdm", start=LOCATED):
    return fit_srdm(model, image, start, Settings(method="srdm", deformation_prior=prior))


def test_control_points_reproduce_a_shape():
    controls = Controls(MEAN)
    affine, offsets = controls.fit(shape(100))
    assert np.abs(affine.apply(controls.spline(offsets).apply(MEAN)) - shape(100)).max() < 0.5


def test_every_value_of_the_setting_has_its_priors():
    assert set(PRIORS) == set(get_args(get_type_hints(Settings)["deformation_prior"]))


@pytest.mark.parametrize("prior", ["srdm", "sdm"])
@pytest.mark.parametrize("population_only", [False, True])
def test_a_prior_takes_out_a_gross_registration_error(model, prior, population_only):
    registration, (leaking, patch) = (
        AtlasRegistration(model.population() if population_only else model),
        bump(shape(100), 30),
    )
    regularised = registration.regularised(leaking, PRIORS[prior][0])
    assert np.linalg.norm(regularised - shape(100), axis=1)[patch].mean() < 8


def test_eq_5_finds_the_few_deformations_beneath_gross_errors():
    rng = np.random.default_rng(0)
    repository = rng.normal(0, 5, (40, 6000)).astype(np.float32)
    wanted = 0.7 * repository[3] - 0.5 * repository[20]
    composed = compose(wanted + 80 * (rng.random(6000) < 0.05), repository)
    assert np.flatnonzero(np.abs(np.linalg.lstsq(repository.T, composed)[0]) > 0.03).tolist() == [3, 20]
    assert np.abs(composed - wanted).mean() < 0.15


@pytest.mark.parametrize("prior", ["srdm", "ffd"])
def test_the_atlas_is_carried_to_the_organ_with_its_lesion(model, prior):
    landmarks = fitted(model.population(), SICK.image, prior)
    assert jaccard(LOCATED, SICK) < 0.7
    assert jaccard(landmarks, SICK) > 0.93
    assert rasterise(landmarks, GRID).array[ball(LESION, 14)].all()


def test_as_published_the_result_is_d_x_of_the_free_registration(model, monkeypatch):
    monkeypatch.setattr(fitting, "ROUNDS", fitting.ROUNDS[:3])
    free, published, ours = (fitted(model, SICK.image, prior) for prior in ("ffd", "srdm-published", "srdm"))
    controls = Controls(MEAN)
    affine, offsets = controls.fit(free)
    np.testing.assert_allclose(published, affine.apply(controls.spline(compose(offsets, model.repository)).apply(MEAN)))
    assert min(np.abs(ours - other).max() for other in (free, published)) > 0.1


def test_where_the_scan_ends_the_organ_goes_on_as_the_prior_has_it(model):
    kept = (slice(0, 27), slice(0, GRID.shape[1]), slice(0, GRID.shape[2]))
    assert SICK.mask.array[27:].sum() > 0.1 * SICK.mask.array.sum()
    assert jaccard(fitted(model, SICK.image.cropped(kept)), SICK) > 0.88


def test_a_start_beside_the_scan_is_refused(model):
    with pytest.raises(InputError, match="could not be registered"):
        fitted(model, SICK.image, start=LOCATED + 900)
