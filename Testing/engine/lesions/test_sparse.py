"""The sparse lesion map, on a block of liver with a vessel and a lesion that no predictor has seen."""

import cvxpy as cp
import numpy as np
import pytest

from lrsd.geometry.volume import Grid, Volume
from lrsd.lesions.sparse import WeightedResidual, default_threshold_hu
from lrsd.organs import LIVER
from support.phantoms import depth

GRID = Grid((50, 60, 80), (1.5, 1.5, 1.5), (-60.0, -45.0, -37.0))
POINTS = GRID.points()
ORGAN, LESION = depth(POINTS, radii=np.array([55, 40, 33])), depth(POINTS, (-20, 0, 0), 9)
VESSEL = (np.hypot(POINTS[..., 0] - 15, POINTS[..., 2]) < 2.5) & (ORGAN > 0)
THRESHOLD = default_threshold_hu(LIVER)


def scan(lesion_hu):
    hu = np.where(ORGAN > 0, 100, -100) + 80 * VESSEL + lesion_hu * (LESION > 0)
    return Volume((hu + np.random.default_rng(0).normal(0, 12, GRID.shape)).astype(np.float32), GRID)


def residual(ct, logits=-8.0):
    flat, logits = (ct.with_array(np.full(GRID.shape, value, np.float32)) for value in (100, logits))
    return WeightedResidual.of(ct, ct.with_array(ORGAN > 0), flat, logits, LIVER)


def test_a_lesion_is_marked_without_a_predictor_and_vessels_and_the_rim_are_exactly_zero():
    sparse = residual(scan(-40)).sparse(THRESHOLD).array
    assert np.mean(sparse[LESION > 2] < 0) > 0.95
    assert not sparse[(LESION < -3) & (ORGAN > 0)].any()


def test_the_predictors_lesion_leaves_the_corrected_image_and_its_texture_and_the_vessel_stay():
    ct = scan(-40)
    corrected = ct.array - residual(ct, np.clip(3 * LESION, -8, 8)).sparse(THRESHOLD).array
    assert corrected[LESION > 2].mean() == pytest.approx(100, abs=2)
    assert corrected[LESION > 2].std() == pytest.approx(12, rel=0.15)
    assert np.array_equal(corrected[VESSEL], ct.array[VESSEL])


def test_the_map_minimises_equation_4_with_its_weights():
    weighted = residual(scan(-40))
    values, weights = weighted.hu.array[25, 30], weighted.weight[25, 30]
    sparse = cp.Variable(len(values))
    cp.Problem(cp.Minimize(THRESHOLD * weights @ cp.abs(sparse) + cp.sum_squares(values - sparse) / 2)).solve()
    assert np.abs(sparse.value).max() > 10
    assert weighted.sparse(THRESHOLD).array[25, 30] == pytest.approx(sparse.value, abs=0.05)
