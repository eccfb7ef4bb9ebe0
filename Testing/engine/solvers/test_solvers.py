"""The convex solvers against known answers and against cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lrsd.solvers.clustering import spectral_clusters, squared_distances
from lrsd.solvers.column import fit_column, self_scaling
from lrsd.solvers.fista import sparse_code
from lrsd.solvers.shrinkage import shrink_singular_values
from lrsd.solvers.spcp import decompose, default_weights
from lrsd.solvers.statistics import draw, population_mean, population_modes, project

seeds = st.integers(0, 2**32 - 1)
few = settings(max_examples=5, derandomize=True, deadline=None)
many = settings(max_examples=25, derandomize=True, deadline=None)


def corrupted(rng, rows, columns, rank, noise):
    low_rank = 10 * rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))
    sparse = (rng.random((rows, columns)) < 0.05) * rng.choice([-60.0, 60.0], (rows, columns))
    return low_rank, sparse, low_rank + sparse + rng.normal(0, noise, (rows, columns))


def relative_error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


@many
@given(seeds, st.floats(0.1, 12))
def test_thresholding_by_the_gram_matrix_equals_that_by_the_svd(seed, threshold):
    samples = np.random.default_rng(seed).normal(size=(6, 50))
    left, values, right = np.linalg.svd(samples, full_matrices=False)
    expected = left * np.maximum(values - threshold, 0) @ right
    np.testing.assert_allclose(shrink_singular_values(samples, threshold), expected, atol=1e-9)


@few
@given(seeds)
def test_spcp_recovers_low_rank_sparse_and_noisy_parts(seed):
    low_rank, sparse, samples = corrupted(np.random.default_rng(seed), 60, 400, rank=2, noise=1.0)
    parts = decompose(samples, *default_weights(samples.shape))
    assert relative_error(parts.low_rank + parts.sparse + parts.dense, samples) < 1e-6
    assert relative_error(parts.low_rank, low_rank) < 0.06
    np.testing.assert_array_equal(np.abs(parts.sparse) > 30, sparse != 0)
    assert 0.6 < parts.dense.std() < 1.1


@few
@given(seeds)
def test_without_the_frobenius_term_a_noiseless_matrix_is_recovered(seed):
    low_rank, _, samples = corrupted(np.random.default_rng(seed), 80, 200, rank=2, noise=0.0)
    parts = decompose(samples, default_weights(samples.shape)[0], np.inf)
    assert not parts.dense.any()
    assert relative_error(parts.low_rank, low_rank) < 1e-3


@few
@given(seeds, st.sampled_from([(1.0, 1.0), (1.8, 50.0)]))
def test_spcp_reaches_the_objective_of_an_independent_solver(seed, factors):
    samples = corrupted(np.random.default_rng(seed), 6, 20, rank=1, noise=1.0)[2]
    sparse_weight, dense_weight = np.multiply(default_weights(samples.shape), factors)
    low_rank, sparse = cp.Variable(samples.shape), cp.Variable(samples.shape)
    objective = (
        cp.normNuc(low_rank)
        + sparse_weight * cp.sum(cp.abs(sparse))
        + dense_weight * cp.sum_squares(samples - low_rank - sparse)
    )
    best = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    for growth, gap in ((1.2, 5e-3), (1.01, 1e-5)):
        parts = decompose(samples, sparse_weight, dense_weight, growth=growth)
        low_rank.value, sparse.value = parts.low_rank, parts.sparse
        assert objective.value == pytest.approx(best, rel=gap)


def test_spcp_of_nothing_is_nothing():
    parts = decompose(np.zeros((3, 8)), 0.3, 0.1)
    assert not np.any([parts.low_rank, parts.sparse, parts.dense])


@few
@given(seeds, st.floats(0.5, 60), st.floats(0.2, 6))
def test_fista_reaches_the_objective_of_an_independent_solver(seed, code_weight, error_weight):
    rng = np.random.default_rng(seed)
    atoms = rng.normal(size=(12, 90))
    sample = 2 * atoms[3] - atoms[8] + 20 * (rng.random(90) < 0.1) + rng.normal(0, 0.2, 90)
    code, error = cp.Variable(12), cp.Variable(90)
    objective = (
        cp.sum_squares(sample - code @ atoms - error) + code_weight * cp.norm1(code) + error_weight * cp.norm1(error)
    )
    best = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    found = sparse_code(sample, atoms, code_weight, error_weight, tolerance=1e-7)
    code.value, error.value = found.coefficients, found.sparse
    assert objective.value == pytest.approx(best, rel=1e-5)


@few
@given(seeds, st.sampled_from([1, 3]))
def test_the_one_column_form_matches_an_independent_solver(seed, width):
    rng = np.random.default_rng(seed)
    basis, weights = rng.normal(size=(4, 40, width)), rng.random(40)
    column = 3 * basis[0] + rng.normal(size=(40, width)) + 25 * (rng.random((40, 1)) < 0.15)
    scores, sparse = cp.Variable(4), cp.Variable((40, width))
    dense = column - cp.reshape(scores @ basis.reshape(4, -1), (40, width), order="C") - sparse
    loss = cp.sum(cp.square(dense / 2), axis=1) / 2 + cp.norm(sparse / 2, axis=1)
    cp.Problem(cp.Minimize(weights @ loss + 0.7 * cp.sum_squares(scores) / 2)).solve(cp.CLARABEL)
    fit = fit_column(column, basis, ridge=0.7, threshold=lambda _: 2.0, weights=weights, rounds=60)
    np.testing.assert_allclose(fit.coefficients, scores.value, atol=1e-3)
    np.testing.assert_allclose(fit.sparse, sparse.value, atol=2e-2)
    np.testing.assert_allclose(fit.low_rank + fit.dense + fit.sparse, column, atol=1e-9)


def test_the_one_column_form_clips_as_algorithm_1_does():
    rng = np.random.default_rng(0)
    basis = 10 * rng.normal(size=(3, 3000))
    column = basis[0] + rng.normal(size=3000) + 30 * (np.arange(3000) < 150)
    matrix = np.vstack([rng.normal(size=(40, 3)) @ basis, column])
    whole = decompose(matrix, 1.8 * default_weights(matrix.shape)[0], np.inf, growth=1.05)
    one = fit_column(column[:, None], basis[..., None], ridge=1e-3, threshold=self_scaling(1.8, np.ones(3000), 1e-3))
    assert relative_error(one.sparse[:, 0], whole.sparse[-1]) < 0.02


def test_pca_holds_each_mode_to_three_deviations_and_drops_the_rest():
    samples = np.array([[-2.0, 0.01, 5], [0, -0.02, 5], [2, 0.01, 5]])
    np.testing.assert_allclose(project(np.array([100.0, 7, 9]), samples), [6, 0, 5], atol=1e-9)


def test_a_patient_scanned_twice_counts_once_in_a_mean():
    assert population_mean(np.array([[0.0], [2], [7]]), ["a", "a", "b"]) == pytest.approx(4)


def test_modes_and_drawn_members_have_the_populations_spread():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(300, 2)) * (5, 2) @ np.eye(2, 20) + 3
    modes = population_modes(samples, [str(number) for number in range(300)], most=10)
    np.testing.assert_allclose(np.linalg.norm(modes, axis=1), (5, 2), rtol=0.1)
    drawn = draw(samples.mean(axis=0), modes, 400)
    np.testing.assert_allclose(drawn.mean(axis=0), samples.mean(axis=0), atol=1e-4)
    np.testing.assert_allclose(drawn.std(axis=0)[:2], (5, 2), rtol=0.2)
    np.testing.assert_array_equal(drawn, draw(samples.mean(axis=0), modes, 400))


@many
@given(seeds)
def test_clustering_finds_separate_groups(seed):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat([0, 1, 2], (6, 7, 9)))
    samples = 10 * np.eye(3)[truth] + rng.normal(size=(22, 3))
    found = spectral_clusters(squared_distances(samples), [str(number) for number in range(22)], 3)
    np.testing.assert_array_equal(found[:, None] == found, truth[:, None] == truth)


@many
@given(seeds, st.integers(1, 24))
def test_each_cluster_has_five_patients_and_all_their_scans(seed, count):
    rng = np.random.default_rng(seed)
    patients = np.concatenate([np.arange(count), rng.integers(0, count, 4)]).astype(str)
    found = spectral_clusters(squared_distances(rng.standard_cauchy((len(patients), 3))), patients, 3)
    groups = [set(patients[found == number]) for number in np.unique(found)]
    assert len(groups) == np.clip(count // 5, 1, 3)
    assert sum(map(len, groups)) == count
    assert min(map(len, groups)) >= min(count, 5)
