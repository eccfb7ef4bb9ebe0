"""Liver segments and resections in a case, its files and its command."""

import io
import json
from dataclasses import replace

import numpy as np
import pydicom
import pytest

import lrsd
from lrsd.case.case import Case
from lrsd.case.couinaud.anatomy import NUMERALS
from lrsd.case.couinaud.plan import LiverPlan
from lrsd.case.edits import Edit
from lrsd.case.state import load_case, save_case
from lrsd.errors import ResultError
from lrsd.export.couinaud_tables import couinaud_notes, couinaud_tables
from lrsd.export.segmentation_file import read_segmentation
from lrsd.geometry.regions import reframe, union, volume_ml, without
from lrsd.geometry.volume import Volume
from lrsd.io.reading import read_labels, read_scan, write_volume
from lrsd.tools.couinaud import confirm_planes, estimate_planes, move_plane, remove_segments
from lrsd.tools.drag import drag
from lrsd.tools.paint import take_in
from lrsd.tools.resection import place_cut, resect
from support import phantoms
from support.commands import refusal, run, succeeds
from support.dicom import dciodvfy_errors, write_series
from support.liver_plans import PLACES, PLANES, divided

LIVER_ML = 4 / 3 * np.pi * phantoms.RADII.prod() / 1000
DARK_ML = 4 / 3 * np.pi * 12**3 / 1000
DARK, BRIGHT = 1, 2
NAME_FIELDS = ("SegmentLabel", "ROIName")


def after(case, tool, *inputs):
    return case.with_edit(tool(case, *inputs))


def derived(case):
    return {each.id: each for each in case.structures() if each.kind == "derived"}


def ball(centre, radius):
    return phantoms.ball(phantoms.GRID, centre, radius)


def test_the_segments_share_out_the_liver_whatever_is_edited_later():
    case = phantoms.painted(phantoms.painted(divided(), ball((-50, 0, 0), 9), 1), ball((48, 0, 0), 6), 0)
    for each in (divided(), case, case.undo()):
        regions = [each.on_scan_grid(structure.region).array for structure in derived(each).values()]
        assert len(regions) == 8 and np.array_equal(np.sum(regions, axis=0), phantoms.whole(each))
        assert all(derived(each)[f"couinaud-{n}"].region.at(place) == 1 for n, place in PLACES.items())


def test_the_remnant_is_a_share_of_the_liver_without_its_accepted_lesions():
    case = after(divided(), resect, "right-hepatectomy")
    assert case.liver_segments.remnant.percent == pytest.approx(50, abs=1)
    assert "2 undecided candidate(s)" in " ".join(couinaud_notes(case))
    case = case.with_lesion_decision(DARK, "accepted")
    segments = case.liver_segments
    assert segments.tumour_free_ml == pytest.approx(LIVER_ML - DARK_ML, rel=0.01)
    assert segments.remnant.percent == pytest.approx(100 * LIVER_ML / 2 / (LIVER_ML - DARK_ML), abs=0.6)
    kept = case.with_lesion_decision(BRIGHT, "accepted")
    assert kept.liver_segments.remnant.volume_ml == pytest.approx(segments.remnant.volume_ml - kept.lesion(2).volume_ml)
    assert volume_ml(derived(kept)["remnant"].region) == kept.liver_segments.remnant.volume_ml
    assert sum(each.percent for each in kept.liver_segments.volumes[:4]) == pytest.approx(
        kept.liver_segments.remnant.percent
    )


def test_each_lesion_has_its_segments_and_its_margin():
    dark, bright = after(divided(), resect, [5, 6, 7, 8]).liver_segments.lesion_places
    assert (dark.segments, dark.fate, bright.segments, bright.fate) == ((6, 7), "removed", (4,), "stays")
    assert dark.margin_mm == pytest.approx(20.25 - 12, abs=0.8) and bright.margin_mm is None
    assert dark.percents == pytest.approx((57.8, 42.2), abs=2)
    dark, _ = after(divided(), resect, [6]).liver_segments.lesion_places
    assert (dark.fate, dark.margin_mm) == ("cut", 0)
    assert [each.id for each in divided().with_lesion_decision(DARK, "rejected").liver_segments.lesion_places] == [2]


@pytest.mark.parametrize("normal", [(-1, 0, 0), (0, 0, 1), (-1, 1, 0.5)])
def test_the_margin_to_a_free_plane_is_the_distance_to_it(normal):
    unit = np.divide(normal, np.linalg.norm(normal))
    case = after(divided(), place_cut, phantoms.DARK[0] - 22 * unit, normal)
    assert case.liver_segments.lesion_places[0].margin_mm == pytest.approx(10, abs=1.5)


def test_a_free_plane_adds_to_the_ticked_segments_and_may_miss_or_take_all():
    right = after(divided(), resect, "right-hepatectomy")
    assert after(right, place_cut, (0, 0, 1.25), (0, 0, -1)).liver_segments.remnant.percent == pytest.approx(24, abs=1)
    assert after(divided(), place_cut, (-60, 0, 0), (-1, 0, 0)).liver_segments.remnant.percent == pytest.approx(100)
    everything = after(divided(), place_cut, (-60, 0, 0), (1, 0, 0))
    assert everything.liver_segments.remnant.percent == 0
    assert couinaud_tables(everything)[2][1].rows[0][2] == "removed"


def is_marked(case):
    marks = {"estimate" in text for text in (*dict(couinaud_tables(case)), *(s.name for s in derived(case).values()))}
    assert marks == {"estimate" in couinaud_notes(case)[0]} == {not case.liver_segments.confirmed}
    assert "vessels" in couinaud_notes(case)[-1]
    return marks.pop()


def test_a_confirmation_lasts_as_long_as_its_planes_and_its_outline():
    case = after(divided(), confirm_planes)
    assert is_marked(divided()) and not is_marked(case) and is_marked(case.undo())
    assert not is_marked(after(case, resect, [2, 3]).with_lesion_decision(DARK, "accepted"))
    assert after(case, move_plane, "middle-vein", PLANES[1].point) is case
    for changed in (
        after(case, move_plane, "middle-vein", (5, 0, 0)),
        after(case, estimate_planes),
        after(case, drag, (0, 40, 0), (0, 46, 0)),
        phantoms.painted(case, ball((50, 0, 0), 4), 1),
        case.with_lesion_painted(DARK, Volume(ball((-48, 0, 0), 8), phantoms.GRID)),
    ):
        assert is_marked(changed) and not is_marked(changed.undo())
    assert is_marked(case.with_fits(phantoms.scan(), [phantoms.fit("lobe")]))


def test_the_plan_is_stored_with_its_undo_and_withdraws_approval():
    case = after(after(after(divided(), confirm_planes), resect, [4]), place_cut, (-30, 0, 0), (-2, 1, 0))
    save_case(after(case.with_status("approved"), remove_segments), stored := io.BytesIO())
    read = load_case(stored)
    assert read.liver_segments is None and not derived(read) and read.status == "unreviewed"
    assert read.undo().liver_segments.plan == case.liver_segments.plan and read.undo().liver_segments.confirmed


def test_a_normal_of_either_sign_leaves_each_segment_on_its_side():
    case = after(divided(), move_plane, "middle-vein", (-10, 0, 0), (-3, 0, 0))
    assert [case.liver_segments.labels.at((x, -20, -8)) for x in (-15, -5)] == [5, 4]


def test_the_estimate_is_the_same_whatever_the_landmarks_order():
    fit = phantoms.fit()
    own = replace(fit, landmarks=fit.landmarks[::-1], organ=replace(fit.organ, title="Leber"), model_name="own")
    case = Case.of(phantoms.scan(), [own], "Own")
    assert estimate_planes(case).changes == estimate_planes(divided()).changes


@pytest.mark.parametrize(
    ("tool", "inputs", "message"),
    [
        (resect, [range(1, 9)], "whole liver"),
        (resect, [[9]], "no segment 9"),
        (resect, ["right"], "right-hepatectomy"),
        (move_plane, ["middle", (0, 0, 0)], "middle-vein"),
        (move_plane, ["umbilical", (900, 0, 0)], "outside the scan"),
        (place_cut, [(0, 0, 0), (0, 0, 0)], "normal"),
        (place_cut, [(0, 0, 0), (1, np.nan, 0)], "normal"),
    ],
)
def test_bad_input_is_refused(tool, inputs, message):
    with pytest.raises(ResultError, match=message):
        tool(divided(), *inputs)


def test_only_a_liver_is_divided():
    lung = Case.of(phantoms.scan(), [phantoms.fit(organ=phantoms.RIGHT_LUNG)], "Lung")
    erased = phantoms.painted(divided(), phantoms.whole(divided()) > 0, 0)
    for case, tool, message in (
        (lung, estimate_planes, "has none"),
        (lung, confirm_planes, "Estimate them first"),
        (erased, estimate_planes, "too little"),
    ):
        with pytest.raises(ResultError, match=message):
            tool(case)
    assert after(erased, resect, [1]).liver_segments.remnant.percent == 0
    with pytest.raises(ValueError, match="plan"):
        divided().with_edit(Edit("Damaged", {}, (LiverPlan(PLANES[:3]),)))


def returned_with(case, **regions):
    """The case after an editor has returned its structures, with these regions changed."""
    given = case.structures()
    returned = [replace(each, region=regions.get(each.id.replace("-", "_"), each.region)) for each in given]
    return case.with_edit(take_in(case, given, returned))


def test_erasing_the_liver_within_a_segment_counts_and_an_editors_undo_of_that_paints_nothing():
    stroke, liver = Volume(ball(PLACES[4], 5), phantoms.GRID), divided().structures()[0].region
    erased = returned_with(divided(), liver=without(liver, stroke))
    assert np.array_equal(phantoms.whole(erased), phantoms.whole(divided()) & ~stroke.array)
    back = returned_with(erased, liver=liver, couinaud_4=derived(divided())["couinaud-4"].region)
    assert phantoms.same_mask(back, divided()) and not back.corrections.structures


def test_a_stroke_on_a_segment_changes_neither_it_nor_the_liver_and_is_kept():
    stroke, liver = Volume(ball(PLACES[8], 5), phantoms.GRID), divided().structures()[0].region
    grown = union(phantoms.GRID, [derived(divided())["couinaud-4"].region, stroke])
    case = returned_with(divided(), liver=without(liver, stroke), couinaud_4=grown)
    assert case.liver_segments.volumes == divided().liver_segments.volumes
    (own,) = case.corrections.structures
    assert np.array_equal(reframe(own.region, phantoms.GRID).array, stroke.array)


def test_the_command_writes_the_segments_and_every_later_write_keeps_the_files_true(tmp_path):
    lrsd.write_result(phantoms.case(), tmp_path)
    path, figures = tmp_path / "couinaud.nii.gz", lambda: json.loads((tmp_path / "report.json").read_text())["couinaud"]
    assert figures() is None and not path.exists()
    out = succeeds("couinaud", tmp_path, "--plane=middle-vein=0.25,0,0:1,0,0", "--resect", "V,vi,7,VIII")
    assert "Resection (estimate)" in out and "Right hepatectomy" in out and "vessels" in out and figures()["estimate"]

    mask = read_labels(tmp_path / "mask.nii.gz")
    write_volume(mask.with_array(mask.array * ~ball((-45, 0, 0), 10)), tmp_path / "mask.nii.gz")
    assert "estimate" not in succeeds("couinaud", tmp_path, "--confirm", "--cut=40,0,0:1,0,0")
    labels, case = read_labels(path), lrsd.read_result(tmp_path)
    assert labels.grid.shape == phantoms.GRID.shape and np.array_equal(labels.array > 0, phantoms.whole(case))
    assert figures()["planes"]["middle-vein"] == {"point_lps": [0.25, 0, 0], "normal_lps": [1, 0, 0]}
    left = np.isin(labels.array, [1, 2, 3, 4]) & (phantoms.GRID.points()[..., 0] <= 40)
    assert figures()["resection"]["remnant_ml"] == pytest.approx(left.sum() * phantoms.GRID.voxel_ml, abs=0.01)
    saved = {each.name: each for each in read_segmentation(tmp_path / "segmentation.seg.nrrd", case).segments}
    assert saved["Segment IV"].terminology.type.value == "277958008" and "Remnant" in saved

    succeeds("couinaud", tmp_path, "--reset", "--resect=none", "--cut=none")
    assert figures()["estimate"] and figures()["resection"] is None
    assert figures()["planes"]["middle-vein"]["normal_lps"] != [1, 0, 0]

    write_volume(labels.with_array(labels.array // 2), path)
    succeeds("couinaud", tmp_path, "--remove")
    assert figures() is None and not path.exists()
    assert read_labels(tmp_path / "couinaud.edited-1.nii.gz").array.max() == 4
    assert "no segment 9" in refusal("couinaud", tmp_path, "--resect", "9")
    path.write_text("the user's own")
    lrsd.approve(tmp_path)
    assert path.read_text() == "the user's own"


@pytest.mark.parametrize("command", ["dicom-seg", "rtstruct"])
def test_the_dicom_exports_hold_the_segments_and_the_remnant_as_estimates(command, tmp_path):
    grid = replace(phantoms.GRID, shape=(28, 55, 75), spacing=(3.0, 3.1, 5.0))
    write_series(phantoms.scan(grid).volume, tmp_path / "series")
    case = Case.of(read_scan(tmp_path / "series"), [phantoms.fit()], "Case")
    lrsd.write_result(case.with_edit(Edit("Plan", {}, (LiverPlan(PLANES, resected=(2, 3)),))), tmp_path / "result")
    assert "2 undecided candidate(s) are left out" in succeeds(
        command, tmp_path / "result", tmp_path / "series", "-o", tmp_path / "out.dcm"
    )
    names = [each.value for each in pydicom.dcmread(tmp_path / "out.dcm").iterall() if each.keyword in NAME_FIELDS]
    assert names == ["Liver", *(f"Segment {each} (estimate)" for each in NUMERALS.values()), "Remnant (estimate)"]
    assert dciodvfy_errors(tmp_path / "out.dcm") == []


@pytest.mark.parametrize("options", ["--plane=umbilical", "--cut=1,2,3", "--resect=5;6", "--remove --confirm"])
def test_a_mistake_in_the_commands_form_is_told(options, tmp_path):
    assert run("couinaud", tmp_path, *options.split()).code == 2
