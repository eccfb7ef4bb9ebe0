import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lrsd
from lrsd.case.case import Case
from lrsd.case.edits import Edit
from lrsd.case.structures import Structure
from lrsd.errors import ResultError
from lrsd.geometry.regions import intersects, same_region, tight, union, without
from lrsd.geometry.volume import Volume
from lrsd.io.reading import write_volume
from lrsd.io.scan import Scan
from lrsd.lesions.candidates import Candidate
from lrsd.tools.lesion_at import add_lesion_at
from lrsd.tools.lesion_decision import accept_from_diameter
from lrsd.tools.lesion_diameter import add_lesion_across
from lrsd.tools.lesion_merge import merge_lesions
from lrsd.tools.lesion_outline import add_painted_lesion, lesion_from_segment
from lrsd.tools.lesion_refinement import refine_lesion
from lrsd.tools.lesion_split import split_lesion
from lrsd.tools.paint import take_in
from support import phantoms
from support.commands import refusal, run, succeeds
from support.phantoms import BRIGHT, DARK, GRID, UNNOTICED, ball, same_mask, whole


@pytest.fixture(scope="module")
def plain():
    return phantoms.case()


def region(centre, radius):
    near = GRID.cropped(GRID.box(np.array([centre]), np.max(radius)))
    return tight(Volume(ball(near, centre, radius), near))


def using(case, tool, *arguments, **options):
    return case.with_edit(tool(case, *arguments, **options))


def dice(case, number, truth):
    ours, theirs = (case.on_scan_grid(each).array for each in (case.lesion(number).region, truth))
    return 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())


def holds(case, number, point):
    return bool(case.on_scan_grid(case.lesion(number).region).array[*np.round(GRID.indices(point)).astype(int)])


def decisions(case):
    return {lesion.id: lesion.decision for lesion in case.lesions()}


@pytest.mark.parametrize("way", [(1, 0, 0), (0.6, 0.8, 0), (0, 0, 1)])
def test_a_diameter_in_any_slice_outlines_a_lesion(plain, way):
    centre, radius, _ = UNNOTICED
    case = using(plain, add_lesion_across, centre - radius * np.array(way), centre + radius * np.array(way))
    assert decisions(case) == {1: "candidate", 2: "candidate", 3: "accepted"}
    assert dice(case, 3, region(centre, radius)) > 0.85


@pytest.mark.parametrize("lesion", [DARK, BRIGHT, UNNOTICED])
def test_one_click_off_centre_outlines_a_dark_or_a_bright_lesion(plain, lesion):
    centre, radius, _ = lesion
    edit = add_lesion_at(plain, np.add(centre, radius / 4))
    assert edit.inputs["lesion"] == [DARK, BRIGHT, UNNOTICED].index(lesion) + 1
    assert dice(plain.with_edit(edit), edit.inputs["lesion"], region(centre, radius)) > 0.85


def test_a_click_outside_the_mask_outlines_the_mass_and_the_organ_holds_it_until_it_is_rejected(plain):
    case = plain.with_lesion_at((66, 0, 0))
    assert dice(case, 3, region(*phantoms.NEIGHBOUR)) > 0.85
    assert np.array_equal(whole(case), whole(plain) | case.on_scan_grid(case.lesion(3).region).array)
    assert same_mask(case.with_lesion_decision(3, "rejected"), plain)


@pytest.mark.parametrize("point", [(10, -10, -15), (-10, -25, 10), (35, 10, 5)])
def test_a_click_in_healthy_tissue_gives_no_large_lesion(plain, point):
    assert plain.with_lesion_at(point).lesion(3).volume_ml < 4


def test_an_outline_does_not_depend_on_how_the_scans_axes_run():
    flipped = replace(GRID, origin=(110.0, 82.0, -70.0), direction=(-1, 0, 0, 0, -1, 0, 0, 0, 1))
    tilted = replace(GRID, origin=(-95.0, -68.0, -82.0), direction=(1, 0, 0, 0, 0.96, -0.28, 0, 0.28, 0.96))
    for grid in (flipped, tilted):
        lesion = phantoms.case(grid=grid).with_lesion_at(UNNOTICED[0]).lesion(3)
        assert lesion.volume_ml == pytest.approx(4.19e-3 * UNNOTICED[1] ** 3, rel=0.25)
        assert math.dist(lesion.centre, UNNOTICED[0]) < 2


def test_a_click_adds_a_missed_part_or_removes_a_leak_and_does_nothing_else(plain):
    truth = region(*DARK[:2])
    half = plain.with_lesion_painted(1, without(truth, region((-8, 5, 0), 12)))
    grown = using(half, refine_lesion, 1, inside=[(-14, 5, 0)])
    assert dice(half, 1, truth) < 0.85 and dice(grown, 1, truth) > 0.92
    assert not without(half.lesion(1).region, grown.lesion(1).region).array.any()
    leaky = plain.with_lesion_painted(1, union(GRID, [truth, region((-20, -12, 0), 9)]))
    cut = using(leaky, refine_lesion, 1, outside=[(-20, -14, 0)])
    assert dice(leaky, 1, truth) < 0.87 and dice(cut, 1, truth) > 0.95
    assert not without(cut.lesion(1).region, leaky.lesion(1).region).array.any()


def test_a_click_mends_the_whole_outline_unless_that_was_drawn_by_hand(plain):
    fit, far_side = phantoms.fit(), (-20, -4, 0)
    ball_of = fit.candidates[0].score
    score = np.minimum(ball_of.array, 6 - np.abs(ball_of.grid.points()[..., 1] - 5))
    slab = Case.of(phantoms.scan(), [replace(fit, candidates=(Candidate(ball_of.with_array(score), 0.5),))], "Slab")
    drawn = plain.with_lesion_painted(1, slab.lesion(1).region)
    for case in (slab, slab.with_lesion_decision(1, "accepted"), drawn):
        assert not holds(case, 1, far_side)
        assert holds(using(case, refine_lesion, 1, inside=[(-20, 14, 0)]), 1, far_side) == (case is not drawn)


def test_a_candidate_keeps_its_number_when_a_small_lesion_at_its_fringe_is_outlined():
    fit = phantoms.fit()
    swollen = phantoms.candidate(fit.logits.grid, (-8, 10, -5), 23.5, 50)
    case = Case.of(phantoms.scan(), [replace(fit, candidates=(swollen,))], "Swollen")
    centre, radius, _ = UNNOTICED
    line = np.add(centre, [(-radius, 0, 0), (radius, 0, 0)])
    for edited in (case.with_lesion_at(centre), using(case, add_lesion_across, *line)):
        assert decisions(edited) == {1: "candidate", 2: "accepted"}
        assert dice(edited, 2, region(centre, radius)) > 0.8


def test_the_automatic_logits_sway_an_outline_only_if_they_show_the_same_lesion():
    def ml_given(centre, radius):
        fit = phantoms.fit()
        logits = fit.lesion_logits.with_array(3 * phantoms.depth(fit.lesion_logits.grid.points(), centre, radius))
        case = Case.of(phantoms.scan(), [replace(fit, lesion_logits=logits, candidates=())], "Opinion")
        return case.with_lesion_at(DARK[0]).lesion(1).volume_ml

    unseen = ml_given(*BRIGHT[:2])
    assert unseen == ml_given(*UNNOTICED[:2])
    assert ml_given(DARK[0], 10) < unseen < ml_given(DARK[0], 16)


def test_what_the_user_says_counts_where_the_image_does_not_show_it(plain):
    case = using(plain, add_lesion_across, (0, 18, -12), (20, 18, -12))
    assert case.lesion(3).diameter_mm == pytest.approx(20, abs=2)
    case = plain.with_lesion_decision(1, "accepted")
    assert using(case, refine_lesion, 1, inside=[(-20, -17, 0)]).lesion(1).volume_ml > case.lesion(1).volume_ml + 0.5


def test_a_diameter_redraws_a_listed_lesion_under_its_number(plain):
    case = using(plain.with_lesion_painted(1, region(DARK[0], 4)), add_lesion_across, (-32, 5, 0), (-8, 5, 0))
    assert decisions(case) == {1: "accepted", 2: "candidate"}
    assert dice(case, 1, region(*DARK[:2])) > 0.9


def test_a_new_outline_takes_nothing_from_an_accepted_lesion_or_an_erased_part(plain):
    case = using(plain, add_painted_lesion, region((10, 25, -12), 4))
    case = phantoms.painted(case, ball(GRID, (10, 11, -12), 4), 0)
    after = case.with_lesion_at(UNNOTICED[0])
    assert same_region(after.lesion(3).region, case.lesion(3).region) and same_mask(after, case)
    assert after.lesion(4).volume_ml > 0.8
    assert after.with_lesion_at((10, 25, -12)) is after


def test_clicks_are_met_and_earlier_ones_hold_until_they_are_contradicted(plain, tmp_path):
    case = using(plain.with_lesion_decision(1, "accepted"), refine_lesion, 1, inside=[(-20, 20, 0)])
    lrsd.write_result(case, tmp_path / "result")
    case = using(lrsd.read_result(tmp_path / "result"), refine_lesion, 1, outside=[(-20, 17, 0)])
    assert holds(case, 1, (-20, 20, 0)) and not holds(case, 1, (-20, 17, 0)) and holds(case, 1, DARK[0])
    case = using(case, refine_lesion, 1, outside=[(-20, 20, 0)])
    assert not holds(case, 1, (-20, 20, 0))
    assert using(case, refine_lesion, 1, inside=[DARK[0]]) is case


def test_a_split_follows_the_neck_wherever_the_parts_are_clicked(plain):
    large, small = region((-10, -15, -10), 13), region((8, -15, -10), 7)
    case = using(plain, add_painted_lesion, union(GRID, [large, small]))
    for points in (
        [(-10, -15, -10), (8, -15, -10)],
        [(-1, -15, -10), (13, -15, -10)],
        [(-21, -15, -10), (5, -15, -10)],
    ):
        parts = using(case, split_lesion, 3, points)
        assert dice(parts, 3, large) > 0.97 and dice(parts, 4, small) > 0.9


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.integers(-2, 2)] * 3), min_size=2, max_size=4, unique=True))
def test_a_split_keeps_every_voxel_and_a_merge_takes_it_back(plain, offsets):
    points = DARK[0] + 2.8 * np.array(offsets)
    case = using(plain, split_lesion, 1, points)
    numbers = [1, *range(3, len(points) + 2)]
    assert decisions(case) == dict.fromkeys([2, *numbers], "candidate")
    assert all(holds(case, number, point) for number, point in zip(numbers, points, strict=True))
    assert sum(case.lesion(number).volume_ml for number in numbers) == pytest.approx(plain.lesion(1).volume_ml)
    merged = using(case, merge_lesions, numbers[::-1])
    assert decisions(merged) == {1: "accepted", 2: "candidate"}
    assert same_region(merged.lesion(1).region, plain.lesion(1).region)


def test_a_lesion_without_a_neck_is_split_halfway(plain):
    case = using(plain, split_lesion, 1, [(-26, 5, 0), (-14, 5, 0)])
    assert case.lesion(1).volume_ml == pytest.approx(case.lesion(3).volume_ml, rel=0.25)


def test_a_number_is_never_given_to_another_lesion(plain):
    for gone in (using(plain, merge_lesions, [1, 2]), phantoms.painted(plain, ball(GRID, BRIGHT[0], 9), 0)):
        assert list(decisions(gone)) == [1]
        assert list(decisions(gone.with_lesion_at(UNNOTICED[0]))) == [1, 3]


def test_taking_a_decision_back_keeps_the_users_outline_and_its_number(plain):
    parts = using(plain.with_lesion_decision(1, "accepted"), split_lesion, 1, [(-26, 5, 0), (-14, 5, 0)])
    case = parts.with_lesion_decision(1, "candidate").with_lesion_decision(3, "candidate")
    assert decisions(case) == dict.fromkeys([1, 2, 3], "candidate")
    assert all(same_region(case.lesion(number).region, parts.lesion(number).region) for number in (1, 3))


def test_accepting_by_size_decides_every_candidate_in_one_step_and_nothing_else(plain):
    case = using(plain, accept_from_diameter, 15)
    assert decisions(case) == {1: "accepted", 2: "rejected"} and decisions(case.undo()) == decisions(plain)
    assert decisions(using(plain.with_lesion_decision(1, "rejected"), accept_from_diameter, 5)) == {
        1: "rejected",
        2: "accepted",
    }


def test_a_painted_segment_becomes_a_lesion_that_counts_and_grows_the_organ(plain):
    segment = Structure("Segment_1", "segment", "Mass", (1, 2, 3), None, region((0, 42, 0), 8))
    before = plain.with_edit(Edit("Paint", {}, (segment,)))
    case = using(before, lesion_from_segment, "Mass")
    assert [each.id for each in case.structures()] == ["liver", "lesion-3"]
    assert case.measurements()[0].lesion_ml == pytest.approx(case.lesion(3).volume_ml)
    assert np.array_equal(whole(case), whole(plain) | ball(GRID, (0, 42, 0), 8))
    twins = before.with_edit(Edit("Paint", {}, (replace(segment, id="Segment_2"),)))
    with pytest.raises(ResultError, match="Several segments"):
        lesion_from_segment(twins, "Mass")


def test_a_lesion_belongs_to_one_of_two_organs():
    pair = phantoms.pair()
    case = using(pair, add_lesion_across, (-6, -15, -10), (16, -15, -10))
    added = case.lesions()[-1]
    assert added.value == 2 and not intersects(added.region, pair.organ_masks()[0])
    with pytest.raises(ResultError, match="different organs"):
        merge_lesions(case, [1, added.id])


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        (add_lesion_across, [(0, 0, 0), (0, 0.5, 0)], "0.5 mm long"),
        (add_lesion_across, [(0, 0, 0), (0, np.nan, 0)], "three finite numbers"),
        (add_lesion_across, [(110, 0, 0), (120, 0, 0)], "more than 20 mm"),
        (refine_lesion, [9, [(0, 0, 0)]], "no lesion number 9"),
        (refine_lesion, [1, [(0, 0, 0)], [(0, 0, 0)]], "both inside and outside"),
        (refine_lesion, [1, [BRIGHT[0]]], "merge them"),
        (refine_lesion, [1, [(120, 0, 0)]], "far from lesion 1"),
        (split_lesion, [1, [DARK[0]]], "two or more"),
        (split_lesion, [1, [DARK[0], DARK[0]]], "different points"),
        (split_lesion, [1, [DARK[0], BRIGHT[0]]], "not in lesion 1"),
        (merge_lesions, [[1, 1]], "two or more"),
        (accept_from_diameter, [np.nan], "0 mm or more"),
        (add_painted_lesion, [union(GRID, [])], "Nothing is painted"),
        (lesion_from_segment, ["Liver"], "None of your own"),
    ],
)
def test_bad_input_is_refused_by_its_cause(plain, tool, arguments, cause):
    with pytest.raises(ResultError, match=cause):
        tool(plain.with_lesion_decision(2, "accepted"), *arguments)


def test_the_command_outlines_refines_splits_merges_and_decides(plain, tmp_path):
    folder = tmp_path / "result"
    lrsd.write_result(plain, folder)
    write_volume(plain.on_scan_grid(region((0, -20, -15), 5)), tmp_path / "drawn.nii.gz")
    assert succeeds("lesion", folder).count("candidate ") >= 2
    succeeds(
        "lesion", folder, "--at=10,18,-12", "--outside=10,23,-12", "--split", 1, "--part=-26,5,0", "--part=-14,5,0"
    )
    assert "no lesion number 9" in refusal("lesion", folder, "--accept", 1, "--reject", 9)
    case = lrsd.read_result(folder)
    assert decisions(case) == {1: "candidate", 2: "candidate", 3: "accepted", 4: "candidate"}
    assert holds(case, 3, (10, 18, -12)) and not holds(case, 3, (10, 23, -12))
    options = "--diameter=3,18,-12:17,18,-12", "--merge", "4,1", "--reject", 3, "--accept-from", 20
    assert "Merge lesions 1, 4" in succeeds("lesion", folder, *options, "--from-mask", tmp_path / "drawn.nii.gz")
    assert decisions(lrsd.read_result(folder)) == {1: "accepted", 2: "rejected", 3: "rejected", 5: "accepted"}


@pytest.mark.parametrize(
    "options",
    [
        "--at=1,2",
        "--diameter=1,2,3",
        "--inside=1,2,3",
        "--refine 1",
        "--split 1",
        "--accept x",
        "--accept 1 --reject 1",
    ],
)
def test_a_mistake_in_the_commands_form_is_named_before_the_result_is_read(options):
    assert run("lesion", "missing", *options.split()).code == 2


def test_a_mass_that_looks_like_the_organ_is_outlined_whole_after_it_was_added_to_the_organ():
    mass, scan = ball(GRID, *phantoms.NEIGHBOUR) & ~phantoms.truth().array, phantoms.scan().volume
    hu = scan.array + (phantoms.ORGAN_HU - phantoms.NEIGHBOUR_HU) * mass - 50 * ball(GRID, (66, 0, 0), 4)
    case = Case.of(Scan(scan.with_array(hu.astype(np.int16))), [phantoms.fit()], "Scar")
    assert dice(phantoms.painted(case, mass, 1).with_lesion_at((66, 0, 0)), 3, Volume(mass, GRID)) > 0.8


def test_a_lesion_in_a_lobe_that_the_user_added_is_not_taken_for_that_lobe():
    case = phantoms.painted(phantoms.case("lobe"), phantoms.truth().array, 1)
    assert case.with_lesion_at((-31, 5, 0)).lesion(1).volume_ml < 9


def test_what_is_erased_from_a_lesion_does_not_return_as_a_candidate(plain):
    case = plain.with_lesion_decision(1, "accepted")
    organ, lesion = case.structures()
    half = replace(lesion, region=without(lesion.region, region((-6, 5, 0), 16)))
    assert decisions(using(case, take_in, [organ, lesion], [organ, half], None, "Erase")) == decisions(case)
