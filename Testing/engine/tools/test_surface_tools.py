import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import ndimage

from lrsd.case.case import Case
from lrsd.case.state import load_edits, save_edits
from lrsd.errors import ResultError
from lrsd.geometry.metrics import compare
from lrsd.geometry.regions import intersects, same_region, volume_ml, without
from lrsd.geometry.volume import Volume
from lrsd.io.scan import Scan
from lrsd.tools.border.view import radius
from lrsd.tools.border_points import add_points
from lrsd.tools.cut import cut_by_curve, cut_by_plane
from lrsd.tools.drag import Grab, drag
from lrsd.tools.lesion_diameter import add_lesion_across
from lrsd.tools.lesion_refinement import refine_lesion
from lrsd.tools.part import add_part, remove_part, toggle_part
from lrsd.tools.redraw import redraw_contour
from lrsd.tools.smooth import smooth_patch
from support import phantoms
from support.meshes import mm_to_face
from support.phantoms import DARK, GRID, OBLIQUE, RADII, THICK, ball, changed_places, painted, same_mask, whole

directions = st.tuples(*[st.floats(-1, 1)] * 3).filter(lambda each: np.linalg.norm(each) > 0.3)
grids = st.sampled_from([None, "thick", "oblique"])


@pytest.fixture(scope="module")
def cases():
    return {fault: phantoms.case(fault) for fault in (None, "leak", "lobe")} | {
        name: phantoms.case(grid=grid) for name, grid in (("thick", THICK), ("oblique", OBLIQUE))
    }


def after(case, tool, *inputs, **options):
    return case.with_edit(tool(case, *inputs, **options))


def on_organ(direction, share=1.0):
    return RADII * direction / np.linalg.norm(direction) * share


def is_one_solid(case):
    return ndimage.label(case.mask().array)[1] == ndimage.label(case.mask().array == 0)[1] == 1


def mm_to_line(points, start, end):
    way = np.subtract(end, start)
    share = np.clip((points - start) @ way / (way @ way), 0, 1)
    return np.linalg.norm(points - start - share[:, None] * way, axis=1)


def arc(first, last, z=0.0, radii=RADII, centre=(0, 0, 0)):
    """Along an ellipse in an axial slice, between two angles in degrees."""
    angles = np.radians(np.linspace(first, last, 13))
    return np.column_stack([radii[0] * np.cos(angles), radii[1] * np.sin(angles), np.full(13, z)]) + centre


def neck(x=48.0, radius=11.5):
    angles = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    return np.column_stack([np.full(8, x), radius * np.cos(angles), radius * np.sin(angles)])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(grids, directions, directions, st.floats(0.4, 1.5), st.floats(4, 40))
def test_a_drag_meets_its_end_and_changes_nothing_beyond_its_radius(cases, name, direction, aside, share, radius):
    case, end = cases[name], on_organ(direction, share) + 4 * np.array(aside)
    assume(case.scan_grid.contains(end))
    grab = Grab(case, on_organ(direction), radius)
    dragged = case.with_edit(grab.release(end))
    assert mm_to_face(dragged.organ_masks()[0], end) <= 1
    assert mm_to_line(changed_places(case, dragged), grab.start, end).max(initial=0) <= radius + 0.1
    assert is_one_solid(dragged)
    moved = grab.preview(end)
    assert np.linalg.norm(moved - end, axis=1).min() < 1e-6
    far = mm_to_line(grab.mesh.vertices, grab.start, end) > radius
    assert np.array_equal(moved[far], grab.mesh.vertices[far])


def test_the_mask_follows_the_preview(cases):
    grab = Grab(cases[None], (0, 40, 0), 25)
    moved, dragged = grab.preview((0, 55, 0)), cases[None].with_edit(grab.release((0, 55, 0)))
    shifted = moved[np.linalg.norm(moved - grab.mesh.vertices, axis=1) > 1]
    assert len(shifted) > 200
    assert max(mm_to_face(dragged.organ_masks()[0], vertex) for vertex in shifted[::20]) < 1.5


def test_the_shape_model_carries_a_drag_further_where_its_modes_do():
    fit = phantoms.fit()
    tilting = np.array([np.outer(6 + 0.3 * fit.landmarks[:, 0], (0, 1, 0))])
    grab = Grab(Case.of(phantoms.scan(), [replace(fit, modes=tilting)], "Tilt"), (0, 40, 0), 25)
    moves = (grab.preview(grab.start + np.array([0, 10, 0])) - grab.mesh.vertices)[:, 1]
    with_mode, against = (moves[grab.target.distances((x, 38.5, 0)).argmin()] for x in (14, -14))
    assert with_mode > 1.5 * against > 0


@pytest.mark.parametrize(
    ("fault", "tool", "inputs", "options"),
    [
        ("leak", cut_by_plane, [(50, 0, 0), (1, 0, 0)], {}),
        ("leak", cut_by_plane, [(50, 0, 0), (-2, 0, 0)], {}),
        ("leak", cut_by_curve, [neck()], {}),
        ("leak", cut_by_curve, [[(50, -24, 0), (90, -24, 0), (90, 24, 0), (50, 24, 0)]], {}),
        ("leak", cut_by_curve, [[(49, 99, -30), (56, 99, -30), (56, 99, 30), (49, 99, 30)]], {"direction": (0, 1, 0)}),
        ("leak", remove_part, [(66, 4, 3)], {}),
        ("leak", toggle_part, [(75, 0, 0)], {}),
        ("lobe", add_part, [(-38, 8, 5)], {}),
        ("lobe", toggle_part, [(-45, 0, 0)], {}),
    ],
)
def test_one_step_takes_a_whole_leak_or_lobe_and_can_be_stored_and_undone(cases, fault, tool, inputs, options):
    case = after(cases[fault], tool, *inputs, **options)
    before, now = (compare(each.mask(), phantoms.truth()) for each in (cases[fault], case))
    assert now.msd < 5
    assert now.voe < before.voe / 3
    assert is_one_solid(case)
    save_edits(case, stored := io.BytesIO())
    stored.seek(0)
    opened = load_edits(cases[fault], stored)
    assert same_mask(opened, case)
    assert same_mask(opened.undo(), cases[fault])


def test_a_plane_spares_the_other_pieces_that_it_passes_through_and_can_keep_the_smaller_side(cases):
    horns = [ball(GRID, (x, 40, 0), 11) for x in (-14, 14)]
    case = painted(cases[None], horns[0] | horns[1], 1)
    cut = after(case, cut_by_plane, (14, 42, 0), (0, 1, 0))
    assert changed_places(case, cut)[:, 0].min() > 0
    assert not whole(cut)[horns[1] & (GRID.points()[..., 1] > 42)].any()
    kept = after(cases[None], cut_by_plane, (30, 0, 0), (1, 0, 0), keep=(40, 0, 0))
    assert GRID.points(np.argwhere(whole(kept)))[:, 0].min() > 30


def test_a_mass_on_a_missed_stalk_of_organ_is_added_with_it():
    hu, mass = phantoms.scan().volume.array.copy(), ball(GRID, (0, 66, 0), 12)
    hu[mm_to_line(GRID.points().reshape(-1, 3), (0, 38, 0), (0, 54, 0)).reshape(GRID.shape) < 7] = phantoms.ORGAN_HU
    hu[mass] = 40
    case = after(Case.of(Scan(Volume(hu, GRID)), [phantoms.fit()], "Stalk"), add_part, (0, 66, 0))
    assert whole(case)[mass].mean() > 0.9
    assert is_one_solid(case)


def test_healthy_organ_is_never_added_to_a_lesion_as_a_part(monkeypatch):
    monkeypatch.setattr("lrsd.tools.part.part_logits", lambda _view, adding: 5 - 10.0 * (radius() > 8))
    with pytest.raises(ResultError, match="No missed part"):
        add_part(phantoms.case(), (-6, 5, 0), lesion=1)


def test_removing_a_leak_spares_a_candidate_beside_it_that_looks_the_same():
    hu, fit, tumour = phantoms.scan().volume.array.copy(), phantoms.fit("leak"), ((39, 0, 0), 11)
    hu[ball(GRID, *tumour)] = hu[ball(GRID, *phantoms.NEIGHBOUR) & ~phantoms.truth().array] = 40
    fit = replace(fit, candidates=(phantoms.candidate(fit.logits.grid, *tumour, 200),))
    before = Case.of(Scan(Volume(hu, GRID)), [fit], "Tumour")
    case = after(before, remove_part, (66, 0, 0))
    assert same_region(case.lesion(1).region, before.lesion(1).region)
    assert compare(case.mask(), phantoms.truth()).msd < 6


def test_a_part_that_is_a_large_candidate_is_removed_only_once_that_is_rejected():
    fit = phantoms.fit("leak")
    fit = replace(fit, candidates=(phantoms.candidate(fit.logits.grid, *phantoms.NEIGHBOUR, 200),))
    case = Case.of(phantoms.scan(), [fit], "Tumour")
    with pytest.raises(ResultError, match="ml of lesion 1 out of the liver"):
        remove_part(case, (66, 0, 0))
    case = after(case.with_lesion_decision(1, "rejected"), remove_part, (66, 0, 0))
    assert compare(case.mask(), phantoms.truth()).msd < 5


@pytest.mark.parametrize("point", [(0, -30, 0), (-42, 0, 0), (0, 10, 26)])
def test_a_click_in_healthy_organ_under_a_true_border_removes_nothing(cases, point):
    with pytest.raises(ResultError, match="No leak"):
        remove_part(cases[None], point)


def test_a_bump_with_no_neck_or_edge_is_removed(cases):
    case = painted(cases[None], ball(GRID, (0, 38, 0), 15), 1)
    hu = case.ct.with_array(np.full_like(case.ct.array, phantoms.ORGAN_HU))
    case = after(Case(replace(case.automatic, ct=hu), case.log), remove_part, (0, 47, 0))
    assert compare(case.mask(), phantoms.truth()).msd < 6


@settings(max_examples=12, deadline=None, derandomize=True)
@given(grids, st.floats(0, 360), st.sampled_from([-9.0, 7.0]), st.booleans())
def test_a_redrawn_stretch_becomes_the_contour_and_its_neighbours_follow(cases, name, angle, bulge, backwards):
    case = cases[name]
    z = case.scan_grid.points(np.round(case.scan_grid.indices((0, 0, 0))))[2]
    curve = arc(angle - 35, angle + 35, z)
    curve[:, :2] *= 1 + bulge / 45 * np.sin(np.linspace(0, np.pi, 13))[:, None]
    redrawn = after(case, redraw_contour, curve[::-1] if backwards else curve, 20)
    assert max(mm_to_face(redrawn.organ_masks()[0], point) for point in curve) <= 1.1
    assert np.sign(int(whole(redrawn).sum()) - int(whole(case).sum())) == np.sign(bulge)
    distances, counts = np.unique(np.abs(changed_places(case, redrawn)[:, 2] - z).round(), return_counts=True)
    assert 8 <= distances.max() <= 20
    assert counts[-1] < counts[1] or len(counts) == 2
    assert is_one_solid(redrawn)


@pytest.mark.parametrize("tilt", [0.0, 0.5, np.pi / 2])
def test_a_stroke_across_a_leak_removes_it_in_a_slice_of_any_direction(cases, tilt):
    stroke = [(49.5, side * np.cos(tilt), side * np.sin(tilt)) for side in (-20, 20)]
    case = after(cases["leak"], redraw_contour, stroke, normal=(0, -np.sin(tilt), np.cos(tilt)))
    before, now = (compare(each.mask(), phantoms.truth()) for each in (cases["leak"], case))
    assert now.voe < before.voe / 3
    assert mm_to_face(case.organ_masks()[0], (49.5, 0, 0)) <= 1.5


def test_slices_that_are_right_do_not_follow_a_redrawn_one(cases):
    notch = ball(GRID, (0, 40, 0), 12) & (GRID.points()[..., 2] == 0)
    case = after(painted(cases[None], notch, 0), redraw_contour, arc(65, 115), 8)
    assert compare(case.mask(), cases[None].mask()).msd < 2.2


@settings(max_examples=10, deadline=None, derandomize=True)
@given(grids, directions, st.floats(16, 25))
def test_smoothing_flattens_a_spike_and_keeps_the_volume(cases, name, direction, radius):
    """Detail up to half the radius goes, and on the thick grid a spike is 8 mm thick."""
    grid, base = cases[name].scan_grid, on_organ(direction)
    # On top of a flat, thick slice there is no concavity that could take the spike's voxels.
    assume(name != "thick" or abs(base[2]) < 0.7 * RADII[2])
    spike = mm_to_line(grid.points().reshape(-1, 3), 0.8 * base, 1.15 * base).reshape(grid.shape) < 3
    case = painted(cases[name], spike, 1)
    # It may also fall between such slices.
    assume(volume_ml(case.mask()) > volume_ml(cases[name].mask()) + 0.1)
    smoothed = after(case, smooth_patch, base, radius)
    centre = smoothed.log.done[-1].inputs["point"]
    assert volume_ml(smoothed.mask()) == pytest.approx(volume_ml(case.mask()), abs=0.03)
    assert np.linalg.norm(changed_places(case, smoothed) - centre, axis=1).max() < radius
    assert (whole(smoothed) > whole(cases[name]))[spike].sum() < 0.7 * (whole(case) > whole(cases[name])).sum()


LESION_EDITS = {
    "drag": (drag, [(-8, 5, 0), (-2, 5, 0), 20], 1),
    "points": (add_points, [[(-20, 12, 0), (-13, 5, 0)]], -1),
    "redraw": (redraw_contour, [[(-14, -5, 0), (-2, 5, 0), (-14, 15, 0)]], 1),
    "plane": (cut_by_plane, [(-14, 5, 0), (1, 0, 0)], -1),
    "curve": (cut_by_curve, [[(-14, -15, 0), (5, -15, 0), (5, 25, 0), (-14, 25, 0)]], -1),
}


@pytest.mark.parametrize("name", LESION_EDITS)
def test_a_tool_corrects_the_chosen_lesion_and_leaves_the_organ_and_its_far_side(cases, name):
    (tool, inputs, sign), before = LESION_EDITS[name], cases[None]
    case = after(before, tool, *inputs, lesion=1)
    assert sign * (case.lesion(1).volume_ml - before.lesion(1).volume_ml) > 0.2
    assert (case.lesion(1).decision, case.points) == ("accepted", ())
    assert mm_to_face(case.lesion(1).region, (-32, 5, 0)) <= 1.5
    assert same_mask(case, before)
    assert same_region(case.undo().lesion(1).region, before.lesion(1).region)


def test_a_lesion_loses_a_leak_and_regains_a_missed_part(cases):
    lesion = ball(GRID, *DARK[:2])
    for wrong, point in (
        (lesion | ball(GRID, (-4, 5, 0), 8), (-2, 5, 0)),
        (lesion & ~ball(GRID, (-5, 5, 0), 13), (-13, 5, 0)),
    ):
        case = after(cases[None].with_lesion_painted(1, Volume(wrong, GRID)), toggle_part, point, lesion=1)
        assert compare(case.lesion(1).region, Volume(lesion, GRID)).dice > 94


def test_a_lesions_points_hold_and_one_beyond_the_organ_grows_that(cases):
    points, case = [(-20, 21, 0), (-14, 12, 0), (-54, 5, 0)], cases[None]
    for point in points:
        case = after(case, add_points, [point], lesion=1)
    assert max(mm_to_face(case.lesion(1).region, point) for point in points) <= 1
    assert mm_to_face(case.organ_masks()[0], points[2]) <= 1
    assert after(case, add_points, points, lesion=1) is case


def test_an_organs_tools_spare_accepted_lesions(cases):
    case = cases[None].with_lesion_decision(1, "accepted")
    with pytest.raises(ResultError, match="an accepted lesion"):
        drag(case, (-50, 5, 0), (-22, 5, 0), 15)
    cut = after(case, cut_by_plane, (-25, 0, 0), (1, 0, 0))
    assert same_region(cut.lesion(1).region, case.lesion(1).region)
    assert whole(cut)[ball(GRID, DARK[0], 10)].all()


def test_the_later_edit_wins_but_a_point_spares_a_drag_that_it_is_not_on(cases):
    case = after(painted(cases[None], ball(GRID, (0, 42, 0), 8), 1), drag, (0, 50, 0), (0, 33, 0), 14)
    assert mm_to_face(case.organ_masks()[0], (0, 33, 0)) <= 1
    beside = case.with_points([(27, 39, 0)])
    dragged = whole(case) != whole(case.undo())
    assert np.array_equal(whole(beside)[dragged], whole(case)[dragged])
    on_it = case.with_points([(0, 37, 0)])
    assert mm_to_face(on_it.organ_masks()[0], (0, 37, 0)) <= 1
    assert same_mask(on_it.with_points([]), case)


def test_a_tool_takes_the_nearer_of_two_organs():
    pair = phantoms.pair()
    case = after(pair, drag, (22, 35, 0), (22, 44, 0))
    assert mm_to_face(case.organ_masks()[1], (22, 44, 0)) <= 1
    assert same_region(case.organ_masks()[0], pair.organ_masks()[0])


@pytest.mark.parametrize(
    ("tool", "inputs", "options", "message"),
    [
        (drag, [(0, 40, 0), (0, 45, 0), np.nan], {}, "radius must be from 1 to 200 mm"),
        (drag, [(0, 78, 0), (0, 70, 0)], {}, "38 mm from the surface of the liver"),
        (drag, [(0, 40, 0), (0, 900, 0)], {}, "outside the scan"),
        (drag, [(0, 40, 0), (0, 45, 0)], {"lesion": 9}, "no lesion number 9"),
        (cut_by_plane, [(70, 0, 0), (1, 0, 0)], {}, "does not pass through the liver"),
        (cut_by_plane, [(0, 0, 0), (0, 0, 0)], {}, "not all 0"),
        (cut_by_curve, [[(0, 0, 0), (1, 1, 1), (9, 9, 9)]], {}, "lie on one line"),
        (cut_by_curve, [[(70, 0, 0), (80, 0, 0), (80, 9, 0)]], {}, "encloses nothing of the liver"),
        (cut_by_curve, [arc(0, 330, 0, (25, 25), DARK[0])], {"lesion": 1}, "leave nothing of lesion 1"),
        (redraw_contour, [[(0, 40, 0), (0, 40, 0)]], {}, "at least 2 different points"),
        (redraw_contour, [[(0, 40, 0), (1, 2)]], {}, "each three finite numbers"),
        (redraw_contour, [[(0, 40, 0), (0, 0, 0)]], {}, "mm from the contour"),
        (redraw_contour, [[(0, 40, 50), (9, 40, 50)]], {}, "shows no contour"),
        (redraw_contour, [[(0, 40, 0), (20, 40, 0), (20, 10, 0), (10, 30, 25)]], {}, "not lie in one slice"),
        (add_part, [(0, 0, 0)], {}, "already part of the liver"),
        (add_part, [(0, 70, 0)], {}, "No missed part"),
        (remove_part, [(0, 60, 0)], {}, "not in the liver"),
        (remove_part, [(10, 0, -5)], {}, "No leak"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cases, tool, inputs, options, message):
    with pytest.raises(ResultError, match=message):
        tool(cases[None], *inputs, **options)


@pytest.mark.parametrize(
    ("tool", "inputs"),
    [(drag, [(-8, 5, 0), (-21, 5, 0), 30]), (cut_by_plane, [(-18, 5, 0), (1, 0, 0)]), (add_points, [[(-19, 5, 0)]])],
)
def test_what_was_taken_off_a_lesion_returns_neither_as_a_candidate_nor_with_a_new_outline(cases, tool, inputs):
    before, stored = cases[None], io.BytesIO()
    save_edits(after(before, tool, *inputs, lesion=1), stored)
    case = load_edits(before, io.BytesIO(stored.getvalue()))
    taken = without(before.lesion(1).region, case.lesion(1).region)
    assert volume_ml(taken) > 1 and [each.id for each in case.lesions()] == [1, 2]
    assert not intersects(after(case, add_lesion_across, (-28, -3, 0), (-28, 13, 0)).lesion(1).region, taken)
    assert intersects(after(case, refine_lesion, 1, [(-13, 5, 0)]).lesion(1).region, taken)
