"""From logits to candidates, on balls in a block of liver."""

import numpy as np
import pytest

from lrsd.geometry.volume import Grid, Volume
from lrsd.lesions.candidates import CandidateRule, find_candidates
from lrsd.organs import LIVER
from lrsd.predictors.predictor import Subject
from support.phantoms import depth

GRID = Grid((50, 50, 90), (1.5, 1.5, 1.5), (-66.0, -37.0, -37.0))
POINTS = GRID.points()
ORGAN = POINTS[..., 0] < 30
RULE = CandidateRule(seed_logit=2.0, border_logit=-1.0, least_ml=0.08, least_contrast=0.045)


def ball(x, radius):
    return depth(POINTS, (x, 0, 0), radius)


def candidates(logits, contrast_hu=-40.0):
    scan = Volume(np.float32(100) + (logits > -1) * np.float32(contrast_hu), GRID)
    healthy = scan.with_array(np.full(GRID.shape, 100, np.float32))
    logits = scan.with_array(np.clip(logits, -8, 8).astype(np.float32))
    return find_candidates(logits, ORGAN, Subject(LIVER, scan, scan), healthy, RULE)


def ml(candidate):
    return np.count_nonzero(candidate.score.array > 0) * GRID.voxel_ml


def test_a_candidate_needs_a_sure_seed_and_reaches_to_the_border_logit():
    (found,) = candidates(np.maximum(ball(-40, 10), np.minimum(ball(0, 10), 1.5)))
    assert ml(found) == pytest.approx(4.19 * 1.1**3, rel=0.05)


def test_a_surer_candidate_has_more_confidence():
    faint, sure = candidates(np.maximum(np.minimum(ball(-40, 12), 3), 3 * ball(0, 8)))
    assert 0.5 < faint.confidence < 0.9 < sure.confidence < 1


def test_lesions_that_only_touch_are_not_chained():
    found = candidates(np.maximum(ball(-30, 10), ball(-9, 10)))
    assert [ml(each) for each in found] == pytest.approx([5.6, 5.6], rel=0.08)


def test_confluent_lesions_stay_one_even_with_a_faint_plane_between():
    logits = np.maximum(ball(-25, 14), ball(-11, 14))
    assert len(candidates(np.where(np.abs(POINTS[..., 0] + 18) < 2, np.minimum(logits, 0), logits))) == 1


def test_shading_is_no_candidate_however_large_but_a_mosaic_is():
    assert candidates(ball(-20, 25), 4.0) == ()
    assert len(candidates(ball(-20, 25), 30 * np.sign(POINTS[..., 1]))) == 1


def test_a_mass_across_the_border_reaches_beyond_it_and_a_rind_does_not():
    assert [each.beyond_border for each in candidates(ball(40, 15), 0.0)] == [True]
    assert [each.beyond_border for each in candidates(ball(20, 10))] == [False]
    assert [each.beyond_border for each in candidates(np.minimum(ball(20, 35), 32 - POINTS[..., 0]))] == [False]
    assert candidates(ball(50, 5)) == ()
