import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from lrsd.geometry.metrics import border_points, compare
from lrsd.geometry.volume import Grid, Volume

GRID = Grid((40, 50, 60), (0.8, 1.0, 2.5), (-7.0, 3.0, 11.0))


def block(*box, grid=GRID):
    array = np.zeros(grid.shape, np.uint8)
    array[box] = 1
    return Volume(array, grid)


def ball(radius):
    grid = Grid((70, 70, 70), (0.5, 0.5, 0.5), (-17.25, -17.25, -17.25))
    return Volume(np.linalg.norm(grid.points(), axis=-1) <= radius, grid)


def test_a_mask_scores_100_against_itself():
    mask = block(*np.s_[5:20, 8:30, 10:40])
    scores = compare(mask, mask)
    assert (scores.jaccard, scores.dice, scores.score) == (100, 100, 100)
    assert (scores.voe, scores.rvd, scores.asd, scores.rmsd, scores.msd) == (0, 0, 0, 0, 0)


def test_a_slab_one_slice_too_thick_has_the_figures_worked_out_on_paper():
    # Both slabs run to the grid's edges, so each has a single plane of border, and the two lie 2.5 mm apart.
    scores = compare(block(np.s_[:21]), block(np.s_[:20]))
    assert scores.jaccard == pytest.approx(100 * 20 / 21)
    assert scores.dice == pytest.approx(100 * 40 / 41)
    assert scores.rvd == pytest.approx(5)
    assert (scores.asd, scores.rmsd, scores.msd) == pytest.approx((2.5, 2.5, 2.5))
    assert scores.score == pytest.approx((81.399 + 73.404 + 37.5 + 65.278 + 96.711) / 5, abs=1e-3)


def test_concentric_balls_are_the_difference_of_their_radii_apart():
    scores = compare(ball(12), ball(15))
    assert scores.jaccard == pytest.approx(100 * 0.8**3, abs=0.5)
    assert scores.rvd == pytest.approx(100 * (0.8**3 - 1), abs=0.5)
    assert scores.asd == pytest.approx(3, abs=0.3)


def test_a_voxel_with_background_across_an_edge_is_border_and_across_a_corner_is_not():
    array = np.ones((5, 5, 5), bool)
    array[2, 2, 2] = False
    assert len(border_points(Volume(array, Grid((5, 5, 5), (1, 1, 1), (0, 0, 0))))) == 18


def test_a_stray_voxel_sets_the_greatest_distance_and_earns_no_negative_points():
    truth = block(*np.s_[2:6, 8:30, 10:40])
    result = truth.with_array(truth.array.copy())
    result.array[39, 10, 20] = 1
    scores = compare(result, truth)
    assert scores.msd == pytest.approx(34 * 2.5)
    assert 70 < scores.score < 80


def test_a_cropped_and_flipped_result_is_compared_in_patient_space():
    truth, result = block(*np.s_[5:20, 8:30, 10:40]), block(*np.s_[6:23, 8:28, 10:41])
    crop = result.cropped(np.s_[6:25, 3:40, 8:50])
    origin = tuple(crop.grid.points([0, 0, crop.grid.shape[2] - 1]))
    flipped = Volume(crop.array[..., ::-1], Grid(crop.grid.shape, GRID.spacing, origin, (-1, 0, 0, 0, 1, 0, 0, 0, 1)))
    assert vars(compare(flipped, truth)) == pytest.approx(vars(compare(result, truth)))


def test_an_empty_result_earns_nothing_and_an_empty_reference_is_an_error():
    empty, mask = block(np.s_[:0]), block(*np.s_[5:20, 8:30, 10:40])
    scores = compare(empty, mask)
    assert (scores.jaccard, scores.score, scores.rvd) == (0, 0, -100)
    assert scores.asd == np.inf
    with pytest.raises(ValueError, match="empty"):
        compare(mask, empty)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 2**32 - 1))
def test_cropping_and_the_tree_give_what_all_pairs_of_border_voxels_give(seed):
    rng = np.random.default_rng(seed)
    grid = Grid((12, 12, 12), tuple(rng.uniform(0.5, 4, 3)), (0, 0, 0))
    first, second = (
        block(*(slice(start, start + rng.integers(1, 8)) for start in rng.integers(0, 9, 3)), grid=grid) for _ in "ab"
    )
    pairs = cdist(*(border_points(mask.with_array(mask.array > 0)) for mask in (first, second)))
    pooled = np.concatenate([pairs.min(axis=0), pairs.min(axis=1)])
    scores = compare(first, second)
    assert (scores.asd, scores.msd) == pytest.approx((pooled.mean(), pooled.max()))
