"""The verdict of a rough model of a small organ."""

import numpy as np
import pytest
from scipy import ndimage

import lrsd
from lrsd.errors import OrganNotFoundError
from lrsd.geometry.metrics import compare
from support.commands import ORGAN
from support.scans import CENTRE, GRID, phantom, phantom_labels


@pytest.mark.parametrize("seed", range(7, 13))
def test_a_right_result_is_good(own_model, seed):
    case = lrsd.segment(phantom(seed=seed), organ=ORGAN, model=own_model)
    assert compare(case.mask(), phantom_labels(seed=seed)).dice > 95
    assert case.verdict.reasons == ()


def test_a_ball_in_the_organs_place_is_not_good(own_model):
    scan, organ = phantom(), ndimage.binary_dilation(phantom_labels().array > 0, iterations=2)
    ball = np.linalg.norm(GRID.points() - CENTRE - (30, 0, 0), axis=-1) < 30
    values = np.where(ball, 110, np.where(organ, 30, scan.array)) + np.random.default_rng(0).normal(0, 5, GRID.shape)
    try:
        level = lrsd.segment(scan.with_array(values), organ=ORGAN, model=own_model).verdict.level
    except OrganNotFoundError:
        level = "not found"
    assert level != "good"
