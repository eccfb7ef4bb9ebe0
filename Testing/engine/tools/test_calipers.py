"""Calipers and target lesions."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from lrsd.case.edits import Edit, LesionOutline
from lrsd.case.state import load_edits, save_edits
from lrsd.case.targets import target_lines, target_sum_mm, targets
from lrsd.errors import ResultError
from lrsd.geometry.calipers import axial_calipers
from lrsd.geometry.regions import union
from lrsd.geometry.volume import Grid, Volume
from lrsd.tools.lesion_calipers import move_calipers, reset_calipers
from lrsd.tools.lesion_targets import mark_targets
from support import phantoms
from support.phantoms import DARK, GRID, ball, painted

LONG = ((-30.0, 5.0, 0.0), (-10.0, 5.0, 0.0))
SHORT = ((-20.0, -2.0, 0.0), (-20.0, 12.0, 0.0))
SAGITTAL = (0.0, 0.0, -1.0, 1.0, 0.0, 0.0, 0.0, -1.0, 0.0)


@pytest.fixture(scope="module")
def plain():
    return phantoms.case()


@pytest.fixture(scope="module")
def moved(plain):
    return plain.with_edit(move_calipers(plain, 1, LONG, SHORT))


@pytest.mark.parametrize("direction", [Grid.direction, SAGITTAL])
@pytest.mark.parametrize("degrees", [0, 25, 45, 110])
def test_an_ellipsoid_gives_its_axial_axes_though_it_is_longer_from_head_to_foot(degrees, direction):
    grid = Grid((60, 70, 64), (0.8, 0.7, 0.9), (0.0, 0.0, 0.0), direction)
    turn = Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    offsets = (grid.points() - grid.corners.mean(axis=0)) @ turn
    calipers = axial_calipers(Volume(np.linalg.norm(offsets / (17, 9, 22), axis=-1) < 1, grid))
    assert (calipers.long.length_mm, calipers.short.length_mm) == pytest.approx((34, 18), abs=0.8)
    assert abs(np.subtract(calipers.long.end, calipers.long.start) @ turn[:, 0]) > 0.97 * calipers.long.length_mm


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sets(st.tuples(st.integers(0, 2), st.integers(0, 7), st.integers(0, 7)), min_size=1))
def test_any_voxels_give_the_longest_line_of_any_slice_and_a_shorter_one_across_it(voxels):
    region = Volume(np.zeros((3, 8, 8), bool), Grid((3, 8, 8), (0.7, 0.9, 5.0), (3.0, -8.0, 100.0)))
    region.array[tuple(np.transpose(list(voxels)))] = True
    longest = max(pdist(region.grid.points()[k][region.array[k]]).max(initial=0) for k in range(3))
    calipers = axial_calipers(region)
    long, short = (np.subtract(each.end, each.start) for each in (calipers.long, calipers.short))
    assert calipers.long.length_mm == pytest.approx(longest + 0.4, abs=0.01)
    assert 0 < calipers.short.length_mm <= calipers.long.length_mm + 1e-9
    assert (long @ short, long[2], short[2]) == pytest.approx((0, 0, 0), abs=1e-6)
    assert calipers.long.start[2] == pytest.approx(calipers.short.start[2])


def test_moved_calipers_are_the_measurement_and_are_stored_undone_and_reset(plain, moved):
    save_edits(moved, stored := io.BytesIO())
    lesion = load_edits(plain, stored).lesion(1)
    assert (lesion.diameter_mm, lesion.short_axis_mm, lesion.decision) == (20, 14, "accepted")
    assert moved.undo().lesion(1).calipers == plain.lesion(1).calipers
    assert moved.with_edit(reset_calipers(moved, 1)).lesion(1).calipers == plain.lesion(1).calipers


def test_a_placed_short_axis_stays_while_it_lies_across_the_long_one(moved):
    nudged = moved.with_edit(move_calipers(moved, 1, (LONG[0], (-9, 6, 0.4))))
    assert nudged.lesion(1).short_axis_mm == 14 and nudged.lesion(1).calipers.long.end[2] == 0
    turned = moved.with_edit(move_calipers(moved, 1, SHORT)).lesion(1)
    # The ball has 15 voxels from left to right.
    assert turned.short_axis_mm == pytest.approx(15 * 1.5, abs=1) and not turned.calipers.short.moved


def test_moved_calipers_go_when_the_outline_changes_and_only_then(moved):
    assert moved.with_lesion_decision(2, "accepted").lesion(1).diameter_mm == 20
    assert painted(moved, ball(GRID, (40, 0, 0), 5), 0).lesion(1).diameter_mm == 20
    grown = moved.with_lesion_painted(1, Volume(ball(GRID, DARK[0], 16), GRID))
    assert grown.lesion(1).diameter_mm == pytest.approx(32, abs=1)
    assert grown.undo().lesion(1).diameter_mm == 20
    assert not painted(moved, ball(GRID, (-30, 5, 0), 6), 0).lesion(1).calipers.moved
    assert not moved.with_lesion_decision(1, "rejected").with_lesion_decision(1, "accepted").lesion(1).calipers.moved


@pytest.mark.parametrize(
    ("long", "short", "cause"),
    [
        (((-30, 5, -5), (-10, 5, 5)), None, "one axial slice"),
        (((30, -5, 0), (10, -5, 0)), None, "within 15 mm"),
        (((-30, 5, 40), (-10, 5, 40)), None, "a slice of lesion 1"),
        ((LONG[0], LONG[0]), None, "apart"),
        ((LONG[0], (np.nan, 0, 0)), None, "two points"),
        (LONG, LONG, "right angle"),
        (SHORT, LONG, "the longest diameter only 14.0"),
        (LONG, ((-20, -2, 5), (-20, 12, 5)), "the slice of the longest"),
    ],
)
def test_a_misplaced_caliper_is_refused(plain, long, short, cause):
    with pytest.raises(ResultError, match=cause):
        move_calipers(plain, 1, long, short)


def test_targets_are_summed_as_they_are_now_measured(plain, moved):
    assert target_sum_mm(plain) is None and target_lines(plain) == []
    approved = moved.with_status("approved")
    both = approved.with_edit(mark_targets(approved, [1, 2]))
    assert target_sum_mm(both) == pytest.approx(20 + 12, abs=1) and both.status == "unreviewed"
    assert len(target_lines(both)) == 1
    assert target_sum_mm(both.with_edit(mark_targets(both, [2], is_target=False))) == 20
    rejected = both.with_lesion_decision(2, "rejected")
    assert target_sum_mm(rejected) == 20
    with pytest.raises(ResultError, match="Lesion 2 is rejected"):
        mark_targets(rejected, [2])


def test_a_merged_target_hands_on_its_mark(plain):
    case = plain.with_edit(mark_targets(plain, [2]))
    whole = union(GRID, [lesion.region for lesion in case.lesions()])
    merged = case.with_edit(Edit("Merge", {}, (LesionOutline(1, 1, "accepted", whole),)))
    assert [lesion.id for lesion in targets(merged)] == [1]


def test_a_choice_of_targets_against_recist_is_told(plain):
    tiny = LesionOutline(3, 1, "accepted", Volume(ball(GRID, (30, 10, 0), 3), GRID))
    case = plain.with_edit(Edit("Add", {}, (tiny,)))
    _, count, size = target_lines(case.with_edit(mark_targets(case, [1, 2, 3])))
    assert "3 are marked" in count and "Lesion 3 is under the 10 mm" in size


def test_a_target_that_is_measured_across_healthy_tissue_says_so(plain):
    both = ball(GRID, (-20, 5, 0), 8) | ball(GRID, (10, 5, 0), 8)
    apart = plain.with_lesion_painted(1, Volume(both, GRID))
    apart, single = (each.with_edit(mark_targets(each, [1])) for each in (apart, plain))
    assert "lie apart" in target_lines(apart)[1] and len(target_lines(single)) == 1
    assert len(target_lines(apart.with_edit(move_calipers(apart, 1, LONG)))) == 1
