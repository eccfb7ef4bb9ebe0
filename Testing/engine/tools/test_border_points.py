from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import ndimage

from lrsd.case.case import Case
from lrsd.errors import ResultError
from lrsd.geometry.metrics import compare
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.scan import Scan
from lrsd.tools.border.geodesic import Paths, cheapest_path
from lrsd.tools.border.shape_refit import landmarks_through
from support import phantoms
from support.meshes import is_closed, mm_to_face
from support.phantoms import GRID, LOBE_TIP, OBLIQUE, RADII, THICK, TIP, ball, changed_places, painted, same_mask


@pytest.fixture(scope="module")
def cases():
    return {fault: phantoms.case(fault) for fault in (None, "leak", "lobe")} | {
        name: phantoms.case(grid=grid) for name, grid in (("thick", THICK), ("oblique", OBLIQUE))
    }


def mm_to_border(case, point, value=1):
    return mm_to_face(case.organ_masks()[value - 1], point)


@pytest.mark.parametrize(
    ("fault", "point"),
    [
        ("leak", TIP),
        ("leak", (48.7, 7.0, 5.0)),
        ("lobe", LOBE_TIP),
        ("lobe", (-46.4, 15.0, 0.0)),
        ("lobe", (-46.4, 0.0, -13.4)),
    ],
)
def test_one_click_fixes_a_whole_leak_or_lobe_and_nothing_far_from_it(cases, fault, point):
    case = cases[fault].with_points([point])
    before, after = (compare(each.mask(), phantoms.truth()) for each in (cases[fault], case))
    assert before.msd > 18
    assert after.msd < 6
    assert after.voe < before.voe / 3
    assert np.linalg.norm(changed_places(case, cases[fault]) - point, axis=1).max() < 55


def in_a_body():
    """The phantom with a missed mass that reaches x = 110, within a wall of muscle, 20 mm of fat and then air."""
    grid = Grid.around(np.array([[-100.0, -110, -50], [170, 110, 50]]), 2.0)
    hu, points = phantoms.scan(grid).volume.array.copy(), grid.points()
    hu[ball(grid, (80, 0, 0), 30)] = 60
    outward = np.maximum(np.abs(points[..., 0] - 30) - 90, np.abs(points[..., 1]) - 50)
    for start, level in ((0, 45), (8, -100), (28, -1000)):
        hu[outward > start] = level
    return Case.of(Scan(Volume(hu, grid)), [phantoms.fit()], "Body")


def test_a_point_beyond_the_body_wall_is_refused_and_a_farther_one_on_a_mass_is_not():
    case = in_a_body()
    for mistyped in ((0, 68, 0), (0, -95, 10), (-75, 0, 0), (-95, 30, -10)):
        with pytest.raises(ResultError, match="beyond the body wall or outside the skin"):
            case.with_points([mistyped])
    assert mm_to_border(case.with_points([(110, 0, 0)]), (110, 0, 0)) <= 1
    with pytest.raises(ResultError, match="more than 90 mm from the organ"):
        case.with_points([(165, 0, 0)])


@pytest.mark.parametrize(("layer_hu", "is_refused"), [(-100, True), (600, True), (60, False)])
def test_a_far_point_in_muscle_is_refused_if_fat_or_bone_lies_between(layer_hu, is_refused):
    grid = Grid.around(np.array([[-100.0, -100, -50], [100, 130, 50]]), 2.0)
    hu, y = phantoms.scan(grid).volume.array.copy(), grid.points()[..., 1]
    hu[~phantoms.truth(grid).array] = 60
    hu[(y > 46) & (y < 58)] = layer_hu
    case, point = Case.of(Scan(Volume(hu, grid)), [phantoms.fit()], "Back"), (0, 80, 0)
    if is_refused:
        with pytest.raises(ResultError, match="beyond other fat or bone"):
            case.with_points([point])
    else:
        assert mm_to_border(case.with_points([point]), point) <= 1


directions = st.tuples(*[st.floats(-1, 1)] * 3).filter(lambda direction: np.linalg.norm(direction) > 0.3)


@settings(max_examples=14, deadline=None, derandomize=True)
@given(
    st.sampled_from([None, "thick", "oblique"]),
    st.lists(st.tuples(directions, st.floats(0.5, 1.3)), min_size=1, max_size=3),
)
@example(None, [((0, 1, 0), 1.1), ((0, 1, 0), 1.5)])
@example(None, [((0, 1, 0), 0.9), ((0, 1, 0), 0.2)])
@example("thick", [((0.1, 0, 1), 1.6)])
def test_the_border_meets_every_point_and_stays_one_closed_piece(cases, name, places):
    points = [RADII * direction / np.linalg.norm(direction) * share for direction, share in places]
    case = cases[name].with_points(points)
    for point in points:
        assert mm_to_border(case, point) <= 1
        assert np.linalg.norm(case.surface().vertices - point, axis=1).min() < 0.01
    assert is_closed(case.surface())
    assert ndimage.label(case.mask().array)[1] == ndimage.label(case.mask().array == 0)[1] == 1


def test_a_point_spares_a_large_candidate_that_looks_like_a_leak():
    hu, tumour, fit = phantoms.scan().volume.array.copy(), ((30, 0, 0), 26), phantoms.fit("leak")
    hu[ball(GRID, *tumour) | ball(GRID, *phantoms.NEIGHBOUR)] = 40
    fit = replace(fit, candidates=(phantoms.candidate(fit.logits.grid, *tumour, 200),))
    case = Case.of(Scan(Volume(hu, GRID)), [fit], "Tumour")
    assert case.with_points([(44.0, 0.0, 0.0)]).lesion(1).volume_ml > 0.95 * case.lesion(1).volume_ml


def test_a_point_that_is_met_changes_nothing(cases):
    once = cases["leak"].with_points([TIP])
    assert same_mask(once.with_points([TIP, TIP, (0.0, -40.0, 0.0)]), once)
    assert once.with_points([np.add(TIP, 1e-9)]) is once


def test_removing_or_dragging_a_point_leaves_no_trace_of_it(cases):
    leak, far, near = cases["leak"], (-20.0, 44.0, 0.0), (44.0, 10.0, 0.0)
    case = leak.with_points([TIP, far, near])
    assert same_mask(case.with_points([]), leak)
    assert same_mask(case.with_points([far, near]), leak.with_points([far, near]))
    dragged = case.with_points([TIP, (-20.0, 30.0, 0.0), near])
    assert same_mask(dragged, leak.with_points([TIP, near, (-20.0, 30.0, 0.0)]))
    assert dragged.corrections.clicks[:2] == (case.corrections.clicks[0], case.corrections.clicks[2])


def test_a_point_deep_in_painted_work_is_refused(cases):
    case = painted(cases[None], ball(GRID, (0, 48, 0), 10), 1)
    with pytest.raises(ResultError, match="without undoing painted work"):
        case.with_points([(0, 49, 0)])


def test_a_point_goes_to_the_nearer_of_two_organs():
    pair, points = phantoms.pair(), [(22.0, 41.0, 0.0), (-22.0, -29.0, 0.0)]
    case = pair.with_points(points)
    assert mm_to_border(case, points[0], 2) <= 1
    assert mm_to_border(case, points[1], 1) <= 1
    assert is_closed(case.surface())
    assert set(case.surface().values) == {1, 2}


def test_the_surface_is_closed_where_the_scan_ends():
    case = phantoms.case(grid=replace(GRID, shape=(30, 110, 150))).with_points([(0, 45, 2.5)])
    vertices, faces = case.surface().vertices, case.surface().faces
    assert is_closed(case.surface())
    assert np.linalg.det(vertices[faces]).sum() / 6000 == pytest.approx(case.measurements()[0].volume_ml, rel=0.01)


def test_the_doubtful_spot_is_at_the_leak_until_a_point_corrects_it(cases):
    assert cases[None].doubtful_spots() == ()
    spot = cases["leak"].doubtful_spots()[0]
    assert spot.point[0] > 45
    assert spot.doubt > 0.9
    assert all(later.doubt < 0.4 for later in cases["leak"].with_points([TIP]).doubtful_spots())


def test_the_shape_model_moves_a_neighbourhood_along_its_modes():
    fit, point = phantoms.fit(), (0, 50, 0)
    moves = landmarks_through(fit, [point], 20.0) - fit.landmarks
    rigid = landmarks_through(replace(fit, modes=fit.modes * 0), [point], 20.0) - fit.landmarks
    distance = np.linalg.norm(fit.landmarks - (0, 40, 0), axis=1)
    assert moves[distance.argmin()] == pytest.approx((0, 10, 0), abs=0.2)
    assert np.abs(moves[distance > 70]).max() < 0.05
    ring = (distance > 20) & (distance < 30)
    assert moves[ring, 1].mean() > 2 * rigid[ring, 1].mean()


def test_a_path_goes_round_a_wall_if_it_can_and_else_pays_for_both_its_edges():
    image, seeds = np.zeros((6, 7, 8), np.float32), np.zeros((6, 7, 8), bool)
    image[3], seeds[0, 0, 0] = 1.0, True
    assert Paths(image, 0.1, 0.01).cost_from(seeds)[5, 0, 0] == pytest.approx(2 * 0.9 + 5 * 0.01)
    image[3, 6, 7] = 0.0
    assert Paths(image, 0.1, 0.01).cost_from(seeds)[5, 0, 0] == pytest.approx((5 + 2 * 6 + 2 * 7) * 0.01)


def test_the_cheapest_path_follows_a_bent_cleft_to_a_further_part_of_the_goal():
    cost, goal = np.ones((5, 9, 9), np.float32), np.zeros((5, 9, 9), bool)
    cost[2, 4, 4:] = cost[2, :5, 8] = 0.1
    goal[:, 0] = True
    path = cheapest_path(cost, (2, 4, 4), goal)
    assert path[[0, -1]].tolist() == [[2, 4, 4], [2, 0, 8]]
    assert cost[tuple(path.T)].max() < 1


def test_a_point_at_the_end_of_a_bent_fissure_opens_that_and_spares_the_organ_beside_it():
    hu, points = phantoms.scan().volume.array.copy(), GRID.points()
    x, y, z = np.moveaxis(points, -1, 0)
    fissure = (np.abs(x - 18 + np.abs(y + 30)) < 2.5) & (y < -18) & (np.abs(z + 10) < 6)
    hu[fissure] = phantoms.FAT_HU
    before = Case.of(Scan(Volume(hu, GRID)), [phantoms.fit()], "Fissure")
    removed = phantoms.whole(before) > phantoms.whole(before.with_points([(6.0, -18.0, -10.0)]))
    assert removed[fissure & phantoms.truth().array].mean() > 0.5
    assert removed[~fissure].sum() < removed[fissure].sum()
