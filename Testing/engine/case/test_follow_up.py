"""Pairing lesions across dates, and the response."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import lrsd
from lrsd.case.case import Case
from lrsd.case.follow_up.response import progression_from_mm, response_from_mm
from lrsd.errors import InputError, OtherPatientError, ResultError
from lrsd.geometry.alignment import Outline, align
from lrsd.geometry.volume import Grid, Volume
from lrsd.tools.lesion_calipers import move_calipers
from lrsd.tools.lesion_decision import accept_from_diameter
from support import phantoms
from support.dates import LEFT, MIDDLE, RIGHT, SHIFTS, TOP, dated, healthy, stranger


def kinds(follow_up):
    return [change.kind for change in follow_up.changes]


def course(*diameters):
    """One target, measured by hand at each date."""
    cases = []
    for number, mm in enumerate(diameters, 1):
        case = dated(number, {1: (LEFT, 12)}, targets=[1] * (number == 1))
        middle = np.add(LEFT, SHIFTS[number])
        cases.append(case.with_edit(move_calipers(case, 1, middle + np.outer([-0.5, 0.5], [0, mm, 0]))))
    return cases


@settings(max_examples=4, derandomize=True, deadline=None)
@given(st.integers(0, 1000))
def test_an_alignment_finds_the_inside_of_a_bent_and_turned_organ_and_undoes_itself(seed):
    random, grid = np.random.default_rng(seed), Grid((44, 50, 66), (3.0, 3.0, 3.0), (-98.0, -74.0, -65.0))
    turn, shift = Rotation.from_rotvec(random.uniform(-8, 8, 3), degrees=True).as_matrix(), random.uniform(-9, 9, 3)
    lobes = ((-30, 0, 0), (40, 40, 35)), ((30, -15, 10), (35, 20, 18)), ((0, 25, -20), (15, 22, 20))

    def source(points):
        return (points - shift) @ turn + 3 * np.sin(points[..., [1, 2, 0]] / 40)

    def outline(points):
        return Outline.of(Volume(np.max([phantoms.depth(points, *each) for each in lobes], axis=0) > 0, grid), grid)

    alignment, _ = align(outline(grid.points()), outline(source(grid.points())))
    later = np.array([centre for centre, _ in lobes]) + shift
    assert np.linalg.norm(alignment.to_later(source(later)) - later, axis=1).max() < 3
    assert alignment.to_later(alignment.to_earlier(later)) == pytest.approx(later, abs=0.05)


def test_lesions_are_paired_by_place_and_not_by_number_or_size():
    earlier = dated(1, {1: (LEFT, 12), 2: (RIGHT, 6), 3: (MIDDLE, 5)})
    later = dated(2, {1: (RIGHT, 11), 2: (LEFT, 6), 3: (TOP, 5)})
    follow_up = lrsd.compare(earlier, later)
    assert follow_up.pairs == ((1, 2), (2, 1), (3, None), (None, 3))
    assert kinds(follow_up) == ["paired", "paired", "gone", "new"]
    assert follow_up.changes[0].diameters_mm == pytest.approx((24, 12), abs=1)
    assert follow_up.steps[0].to_later(TOP) == pytest.approx(np.add(TOP, SHIFTS[2]), abs=1.5)
    assert follow_up.notes == []


def test_a_merged_target_counts_whole_and_once_and_a_split_one_by_its_parts():
    parts, whole = {1: ((-10, 0, 0), 7), 2: ((10, 0, 0), 6)}, {5: ((0, 0, 0), 18)}
    merged = lrsd.compare(dated(1, parts, targets=[1, 2]), dated(2, whole))
    assert (merged.pairs, kinds(merged)) == (((1, 5), (2, 5)), ["merged"])
    assert merged.response.sum_mm == pytest.approx(36, abs=1)
    split = lrsd.compare(dated(1, whole, targets=[5]), dated(2, parts))
    assert (split.pairs, kinds(split)) == (((5, 1), (5, 2)), ["split"])
    assert split.response.sum_mm == pytest.approx(14 + 12, abs=1.5) and split.response.new_lesions == ()


@pytest.mark.parametrize("landmarks", [lambda points: points[::-1], lambda points: points + 70])
def test_landmarks_that_do_not_correspond_do_no_harm(landmarks):
    (fit,) = healthy(2).fits
    other = Case(
        replace(healthy(2).automatic, fits=(replace(fit, landmarks=landmarks(fit.landmarks)),)), healthy(2).log
    )
    balls = {1: (LEFT, 6), 2: (RIGHT, 6), 3: (TOP, 6)}
    assert lrsd.compare(dated(1, balls), dated(2, balls, base=other)).pairs == ((1, 1), (2, 2), (3, 3))


@pytest.mark.parametrize(
    ("diameters", "category"),
    [
        ((30, 21), "partial response"),
        ((30, 21.1), "stable disease"),
        ((30, 35.9), "stable disease"),
        ((30, 36), "progressive disease"),
        ((20, 24.9), "stable disease"),
        ((20, 25), "progressive disease"),
        ((40, 20, 24), "partial response"),
        ((40, 20, 26), "progressive disease"),
    ],
)
def test_the_thresholds_of_recist(diameters, category):
    response = lrsd.compare(*course(*diameters)).response
    assert (response.category, response.sum_mm) == (category, diameters[-1])
    assert (response.reference_mm, response.smallest_mm) == (diameters[0], min(diameters[:-1]))


def test_a_sum_exactly_on_a_threshold_has_reached_it_whatever_the_rounding():
    assert all(response_from_mm(mm) == 7 * mm / 10 for mm in range(10, 300))
    assert all(progression_from_mm(mm) == 12 * mm / 10 for mm in range(25, 300))


def test_the_reference_can_be_a_later_date():
    first, second, third = course(20, 40, 27)
    second = dated(2, {}, targets=[1], base=second)
    follow_up = lrsd.compare(first, second, third, reference=2)
    assert (follow_up.response.category, follow_up.response.smallest_mm, follow_up.smallest) == (
        "partial response",
        40,
        3,
    )
    assert lrsd.compare(first, second, third).response.category == "progressive disease"


def test_a_new_lesion_is_progression_for_as_long_as_it_is_there():
    later = {1: (LEFT, 6), 7: (RIGHT, 4)}
    follow_up = lrsd.compare(dated(1, {1: (LEFT, 12)}, targets=[1]), dated(2, later), dated(3, later))
    assert [each.category for each in follow_up.responses.values()] == ["reference", *["progressive disease"] * 2]
    assert follow_up.response.new_lesions == (7,)


def test_a_target_that_comes_back_is_summed_again_and_is_progression_only_after_a_complete_response():
    first = dated(1, {1: (LEFT, 15), 2: (RIGHT, 6)}, targets=[1, 2])
    back = lrsd.compare(first, dated(2, {1: (LEFT, 10)}), dated(3, {1: (LEFT, 7), 2: (RIGHT, 4)})).response
    assert (back.category, back.targets, back.new_lesions) == ("partial response", (1, 2), ())
    relapse = lrsd.compare(first, healthy(2), dated(3, {1: (RIGHT, 2)}))
    assert [each.category for each in relapse.responses.values()][1:] == ["complete response", "progressive disease"]


def test_a_response_is_complete_only_when_nothing_is_left_or_undecided():
    first = dated(1, {1: (LEFT, 12), 2: (RIGHT, 6)}, targets=[1])
    rest = lrsd.compare(first, dated(2, {2: (RIGHT, 6)}))
    assert rest.response.category == "partial response" and "Target 1 of “Date 1” has no partner" in rest.notes[0]
    assert lrsd.compare(first, dated(2, {9: (TOP, 4)}, undecided=[9])).response.category == "not assessed"


def test_an_undecided_candidate_makes_a_lesion_neither_gone_nor_new():
    both = {1: (LEFT, 12), 2: (RIGHT, 6)}
    gone = lrsd.compare(dated(1, both, targets=[1]), dated(2, both, undecided=[1]))
    assert (gone.response.category, gone.response.sum_mm) == ("not assessed", None)
    assert "candidate 1 of “Date 2”" in gone.response.reason and gone.steps[0].undecided == (0, 1)
    new = lrsd.compare(dated(1, both, targets=[1], undecided=[2]), dated(2, both))
    assert (new.response.category, new.response.new_lesions) == ("not assessed", ())
    assert new.with_pairs([(None, 2)]).response.category == "progressive disease"


def test_a_target_beyond_the_later_scan_is_not_taken_for_gone():
    earlier = dated(1, {1: ((0, 0, 26), 6), 2: (LEFT, 8)}, targets=[1, 2])
    follow_up = lrsd.compare(earlier, dated(2, {4: (LEFT, 8)}, base=healthy(2, 29)))
    assert follow_up.pairs == ((1, None), (2, 4))
    assert follow_up.response.category == "not assessed" and "beyond the scan" in follow_up.response.reason


def test_the_users_pairs_hold_until_a_number_means_another_lesion():
    balls = {1: (LEFT, 8), 2: (RIGHT, 8), 3: (TOP, 5)}
    follow_up = lrsd.compare(dated(1, balls), dated(2, balls)).with_pairs([(1, 2)])
    assert follow_up.pairs == ((1, 2), (2, None), (3, 3), (None, 1))
    assert follow_up.with_pairs([(1, 1), (2, 1), (2, 2)]).changes[0].kind == "regrouped"
    (step,) = follow_up.steps
    assert step.with_cases(step.earlier, step.later.with_lesion_decision(3, "rejected")).pairs[0] == (1, 2)
    renumbered = step.with_cases(step.earlier, dated(2, {2: (LEFT, 8), 1: (RIGHT, 8), 3: (TOP, 5)}))
    assert renumbered.pairs == ((1, 2), (2, 1), (3, 3)) and "not used" in renumbered.notes[0]
    for pairs, cause in (([(1, 9)], "no accepted lesion 9"), ([(1, 2), (1, None)], "both"), ([(None, None)], "least")):
        with pytest.raises(ResultError, match=cause):
            follow_up.with_pairs(pairs)


def test_two_patients_are_refused_unless_the_user_insists():
    with pytest.raises(OtherPatientError, match="do not look like one patient"):
        lrsd.compare(healthy(1), stranger())
    assert (
        "Check that both results are one patient's" in lrsd.compare(healthy(1), stranger(), same_patient=True).notes[0]
    )


def test_only_the_organs_of_both_results_are_compared():
    both = phantoms.pair()
    with pytest.raises(ResultError, match="same organ"):
        lrsd.compare(healthy(1), both)
    left = Case.of(phantoms.scan(), both.fits[1:], "Left").with_lesion_decision(1, "accepted")
    follow_up = lrsd.compare(both.with_lesion_decision(1, "accepted").with_lesion_decision(2, "accepted"), left)
    assert follow_up.pairs == ((2, 1),) and any("has the right lung" in note for note in follow_up.notes)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"reference": 2}, "before the last"),
        ({"dates": [date(2026, 1, 1)]}, "one for each"),
        ({"dates": [date(2026, 2, 1), date(2026, 1, 1)]}, "not in order"),
    ],
)
def test_dates_that_do_not_fit_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        lrsd.compare(healthy(1), healthy(2), **options)


def test_two_results_with_one_label_are_told_apart():
    cases = (dated(number, {1: (LEFT, 8)}, undecided=[1]).with_label("scan") for number in (1, 2))
    notes = lrsd.compare(*cases).notes
    assert [note.split(" has")[0] for note in notes] == ["“scan” (the earlier)", "“scan” (the later)"]


def test_a_lesion_that_crosses_a_size_limit_is_neither_gone_nor_new():
    small = dated(2, {1: (LEFT, 4)}, undecided=[1])
    by_size, by_eye = small.with_edit(accept_from_diameter(small, 10)), small.with_lesion_decision(1, "rejected")
    earlier, later = dated(1, {1: (LEFT, 10)}, targets=[1]), dated(3, {1: (LEFT, 10)})
    for follow_up in (lrsd.compare(earlier, by_size), lrsd.compare(by_size, later)):
        assert follow_up.response.category == "not assessed" and "for its size" in follow_up.changes[0].doubt
    assert lrsd.compare(earlier, by_eye).response.category == "complete response"
    assert lrsd.compare(earlier, by_size).with_pairs([(1, None)]).response.category == "complete response"
