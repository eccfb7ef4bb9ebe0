"""The log of edits: undo, redo, storage, and what a new tool gets without asking."""

import io

import numpy as np
import pytest
import SimpleITK as sitk

import lrsd
from lrsd.case.edits import Edit, LesionOutline, Paint
from lrsd.case.state import load_case, save_case
from lrsd.case.structures import Structure
from lrsd.errors import ResultError
from lrsd.export.report import report
from lrsd.geometry.regions import tight
from lrsd.geometry.volume import Volume
from support import phantoms
from support.commands import succeeds
from support.formats import assert_as_released
from support.phantoms import COARSE, ball, painted, same_mask, whole


@pytest.fixture(scope="module")
def plain():
    return phantoms.case(grid=COARSE, spacing=4.0)


def region(centre, radius):
    return tight(Volume(ball(COARSE, centre, radius), COARSE))


def reopened(case):
    file = io.BytesIO()
    save_case(case, file)
    return load_case(file)


def test_every_kind_of_edit_is_undone_and_redone_after_reopening(plain):
    vein = Structure("vein", "segment", "Vein", (0, 0, 255), None, region((0, 0, 0), 9))
    cases = [plain]
    for step in (
        lambda case: case.with_points([(0, 48, 0)]),
        lambda case: case.with_lesion_decision(1, "accepted"),
        lambda case: painted(case, ball(COARSE, (-30, 5, 0), 9), 0),
        lambda case: case.with_status("approved"),
        lambda case: case.with_points([(0, -33, 0)]),
        lambda case: case.with_edit(Edit("Add a vein", {}, (vein,))),
        lambda case: case.with_threshold(50),
        lambda case: case.with_lesion_decision(1, "candidate"),
        lambda case: case.with_label("Other"),
    ):
        cases.append(step(cases[-1]))
    case = cases[-1]
    for expected in cases[-2::-1]:
        case = reopened(case).undo()
        assert same_mask(case, expected) and report(case) == report(expected)
    with pytest.raises(ResultError, match="nothing to undo"):
        case.undo()
    for expected in cases[1:]:
        case = reopened(case).redo()
        assert same_mask(case, expected) and report(case) == report(expected)
    with pytest.raises(ResultError, match="nothing to redo"):
        case.undo().with_threshold(40).redo()


def test_a_new_tool_is_stored_undone_and_withdraws_approval_with_no_registration(plain):
    def erase_ball(_case, centre, radius_mm):
        return Edit("Erase a ball", {"centre": centre, "radius_mm": radius_mm}, (Paint(0, region(centre, radius_mm)),))

    approved = plain.with_status("approved")
    case = reopened(approved.with_edit(erase_ball(approved, (0.0, 30.0, 0.0), 12.5)))
    assert np.array_equal(whole(case), whole(plain) & ~ball(COARSE, (0, 30, 0), 12.5))
    assert (case.status, case.log.done[-1].inputs) == ("unreviewed", {"centre": (0, 30, 0), "radius_mm": 12.5})
    assert same_mask(case.undo(), plain) and case.undo().status == "approved"


def test_no_step_of_undo_or_redo_approves_another_fit(plain):
    case = plain.with_status("flagged").with_status("approved").with_points([(0, 48, 0)]).with_status("approved")
    case = case.undo().with_fits(phantoms.scan(COARSE), [phantoms.fit("leak", spacing=4.0)])
    assert (case.log.undone, case.status, case.undo().status) == ((), "unreviewed", "unreviewed")
    assert case.undo().undo().status == "flagged"
    assert same_mask(case.undo(), phantoms.case("leak", COARSE, spacing=4.0))


def test_a_lesion_outside_the_organ_joins_it_only_while_accepted_and_its_number_is_not_used_again(plain):
    outside = region((0, 50, 0), 7)
    case = plain.with_edit(Edit("Offer", {}, (LesionOutline(7, 1, "candidate", outside),)))
    assert case.lesion(7).decision == "candidate" and same_mask(case, plain)
    case = case.with_lesion_decision(7, "accepted")
    assert whole(case)[case.on_scan_grid(outside).array].all()
    assert case.with_lesion_decision(7, "candidate").with_lesion_at(phantoms.UNNOTICED[0]).lesions()[-1].id == 8


def test_a_simpleitk_image_is_painted_like_a_volume_and_a_bare_array_is_refused(plain):
    wanted = Volume(whole(plain) | ball(COARSE, (0, 42, 0), 9), COARSE)
    assert np.array_equal(whole(plain.with_painted(wanted.to_sitk())), wanted.array)
    lesion = region((0, 0, 0), 9)
    assert np.array_equal(plain.with_lesion_painted(1, lesion.to_sitk()).lesion(1).region.array, lesion.array)
    with pytest.raises(ResultError, match="not a ndarray"):
        plain.with_painted(wanted.array)
    with pytest.raises(ResultError, match="does not lie where the scan does"):
        plain.with_painted(sitk.GetImageFromArray(wanted.array))


def test_the_commands_undo_and_redo_the_work_in_a_released_result(version_1):
    folder = version_1 / "result"
    assert "Undone: Mark as approved" in succeeds("undo", folder)
    case = lrsd.read_result(folder)
    while case.log.done:
        case = case.undo()
    assert np.array_equal(whole(case), case.on_scan_grid(case.automatic.mask).array)
    assert "Redone: Mark as approved" in succeeds("redo", folder)
    assert_as_released(lrsd.read_result(folder), version_1, "result")


def test_a_candidate_keeps_its_number_when_a_lesion_of_a_given_mask_is_merged_away(plain):
    def outline(number, *centres):
        region = np.any([phantoms.ball(plain.scan_grid, centre, 4) for centre in centres], axis=0)
        return LesionOutline(number, 1, "accepted", tight(Volume(region, plain.scan_grid)))

    places = (20, 20, 0), (30, 10, 0)
    given = plain.with_edit(Edit("Accept", {}, (outline(1, places[0]), outline(2, places[1]))))
    merged = given.with_edit(Edit("Merge", {}, (outline(1, *places),)))
    assert [each.id for each in given.lesions()] == [1, 2, 3, 4]
    assert [each.id for each in merged.lesions()] == [1, 3, 4]
