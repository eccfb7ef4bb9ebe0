"""The shape repository, its priors and the gradient profiles."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from lrsd.geometry.mesh import normals, rasterise
from lrsd.geometry.volume import Grid
from lrsd.organs import LIVER
from lrsd.predictors.prediction import Prediction
from lrsd.predictors.predictor import Guides, Subject
from lrsd.predictors.profiles import NormalLogits, train_profiles
from lrsd.settings import DEFAULT, Settings
from lrsd.shape.priors import refine
from lrsd.shape.repository import train_shapes
from lrsd.shape.search import posed_mean
from support.population import SPHERE, bump, example, examples, shape

ADMM = Settings(solver="admm")
BASELINES = [Settings(shape_prior=name) for name in ("lrsd-without-noise", "pca", "ssc")]


def trained(count):
    return train_shapes([shape(seed) for seed in range(count)], [str(seed) for seed in range(count)])


@pytest.fixture(scope="module")
def shapes():
    return trained(24)


def errors(refined, truth):
    return np.linalg.norm(refined.landmarks - truth, axis=1)


def test_level_l_has_l_plus_one_subgroups_that_share_out_the_shapes(shapes):
    assert [len(level) for level in shapes.subgroups] == [1, 2, 3]
    for level in shapes.subgroups:
        assert sorted(member for group in level for member in group.members) == list(range(24))


@pytest.mark.parametrize("chosen", [DEFAULT, ADMM, *BASELINES], ids=lambda each: f"{each.shape_prior}-{each.solver}")
@pytest.mark.parametrize("population_only", [False, True])
def test_every_prior_takes_out_a_leak(shapes, chosen, population_only):
    truth = shape(100)
    leaking, patch = bump(truth, 25)
    refined = refine(shapes.population() if population_only else shapes, leaking, 0, chosen)
    assert errors(refined, truth)[patch].mean() < 6
    assert errors(refined, truth)[~patch].mean() < 2


@pytest.mark.parametrize("chosen", [DEFAULT, ADMM], ids=["column", "admm"])
def test_lrsd_keeps_dense_detail_that_pca_loses_and_marks_the_leak(shapes, chosen):
    truth = shape(100) + 2 * np.sin(9 * SPHERE[:, :1]) * SPHERE
    leaking, patch = bump(truth, 25)
    refined = refine(shapes, leaking, 2, chosen)
    projected = refine(shapes, leaking, 2, Settings(shape_prior="pca"))
    assert errors(refined, truth)[~patch].mean() < 0.4 * errors(projected, truth)[~patch].mean()
    np.testing.assert_array_equal(refined.sparse > 10, patch)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 2**32 - 1), st.floats(0.8, 1.3))
def test_refining_commutes_with_a_change_of_pose(shapes, seed, scale):
    rng = np.random.default_rng(seed)
    turn, shift = scale * Rotation.random(rng=rng).as_matrix(), rng.uniform(-900, 900, 3)
    leaking = bump(shape(100), 25)[0]
    here, there = refine(shapes, leaking, 1, DEFAULT), refine(shapes, leaking @ turn + shift, 1, DEFAULT)
    np.testing.assert_allclose(there.landmarks, here.landmarks @ turn + shift, atol=0.01)
    np.testing.assert_allclose(there.sparse, scale * here.sparse, atol=0.01)


@pytest.mark.parametrize("chosen", [DEFAULT, ADMM, *BASELINES], ids=lambda each: f"{each.shape_prior}-{each.solver}")
def test_a_part_beyond_the_scan_is_filled_in_and_is_no_gross_error(shapes, chosen):
    truth = shape(101)
    edge = np.quantile(truth[:, 2], 0.7)
    seen = truth[:, 2] < edge
    refined = refine(shapes, np.minimum(truth, (np.inf, np.inf, edge)), 0, chosen, seen.astype(float))
    assert errors(refined, truth)[~seen].mean() < 1.5
    assert refined.sparse[~seen].max() < 0.01


def test_the_default_prior_is_the_same_with_a_population_only_model(shapes):
    leaking = bump(shape(100), 25)[0]
    full, copy = (refine(each, leaking, 2, DEFAULT).landmarks for each in (shapes, shapes.population()))
    np.testing.assert_array_equal(full, copy)


@pytest.mark.parametrize("count", [1, 3, 5])
@pytest.mark.parametrize("chosen", [DEFAULT, ADMM, *BASELINES], ids=lambda each: f"{each.shape_prior}-{each.solver}")
def test_a_few_shapes_make_a_working_model(count, chosen):
    assert errors(refine(trained(count), shape(0), 2, chosen), shape(0)).mean() < 2


def test_the_frobenius_term_takes_dense_noise_out_at_the_first_level(shapes):
    noisy = shape(100) + np.random.default_rng(0).normal(0, 1.5, SPHERE.shape)
    with_term, without = (
        errors(refine(shapes, noisy, 0, chosen), shape(100)).mean() for chosen in (ADMM, BASELINES[0])
    )
    assert with_term < 0.7 * without


@pytest.mark.parametrize(("seen_share", "most_mm"), [(1.0, 0.7), (0.8, 5.0)])
def test_the_mean_shape_takes_an_organs_centre_and_extent_also_where_the_scan_cuts_it(shapes, seen_share, most_mm):
    organ = shapes.mean * (1.25, 0.85, 1.0) + (40, -300, 900)
    whole = Grid.around(organ, 3.0, 9.0)
    scan = whole.cropped((slice(0, int(seen_share * whole.shape[0])), *(slice(0, size) for size in whole.shape[1:])))
    posed = posed_mean(shapes, scan.points(np.argwhere(rasterise(organ, scan).array)), scan)
    assert np.linalg.norm(posed - organ, axis=1).mean() < most_mm


@pytest.fixture(scope="module")
def profiles():
    return train_profiles(examples(6), [4.0])[0]


def moves(profiles, image, truth, off_mm):
    """How far outside the true border the targets lie, for landmarks that are `off_mm` outside it."""
    located = Prediction.of_shape(truth, image.grid, 6.0, 50.0, logit=4.0)
    targets = profiles.predict(Subject(LIVER, image, image), Guides(located, truth + off_mm * SPHERE)).targets
    return np.sum((targets - truth) * normals(truth), axis=1)


@pytest.mark.parametrize("off_mm", [-8.0, 8.0])
def test_profiles_draw_landmarks_to_the_border_from_either_side(profiles, off_mm):
    new = example(100, level_hu=50.0)
    assert np.abs(moves(profiles, new.image, new.landmarks, off_mm)).mean() < 1


def test_two_equally_likely_positions_put_the_target_between_them():
    logits = np.tile([-50.0, 0.0, 0.0], (len(SPHERE), 1))
    targets = NormalLogits(40 * SPHERE, np.array([-2.0, 0.0, 2.0]), logits).targets
    np.testing.assert_allclose(np.linalg.norm(targets, axis=1), 41, atol=0.01)


def test_a_surface_that_is_lost_in_even_fat_is_drawn_back(profiles):
    new = example(100)
    fat = new.image.with_array(np.full_like(new.image.array, -100))
    assert moves(profiles, fat, new.landmarks, 0.0).max() < -10
