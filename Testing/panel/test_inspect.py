"""The lesion map, the corrected image and the candidates, on a phantom."""

from dataclasses import replace

import numpy as np
import pytest
import slicer

from lrsd.case.case import Case
from lrsd.geometry.volume import Volume
from slicer_host.pythonqt import unwrap
from support import phantoms

MASS = "~SCT^49755003^Morphologically Altered Structure~SCT^4147007^Mass~^^~"


def red(clinician):
    return clinician.host.slices["Red"].GetSliceCompositeNode()


def brush(centre, radius):
    return Volume(phantoms.ball(phantoms.GRID, centre, radius), phantoms.GRID)


def colour_at(node, hu):
    """The RGBA that Slicer's own display pipeline gives a value."""
    display = node.GetDisplayNode()
    share = (hu - display.GetWindowLevelMin()) / display.GetWindow()
    return display.GetColorNode().GetLookupTable().GetTableValue(round(255 * share))


def test_the_lesion_map_is_blue_where_darker_and_red_where_brighter_with_its_colour_bar_in_the_panel(phantom):
    overlay = red(phantom).GetNodeReference("foregroundVolume")
    assert np.array_equal(slicer.util.arrayFromVolume(overlay), phantom.case.lesion_map().array)
    darker, healthy, brighter = (colour_at(overlay, hu) for hu in (-60, 0, 60))
    assert darker[2] > darker[0] and brighter[0] > brighter[2]
    assert (darker[3], healthy[3], brighter[3]) == (1, 0, 1)
    assert slicer.modules.colors.logic().GetColorLegendDisplayNode(overlay) is None
    bar = unwrap(phantom.ui.colourBarGradient).grab().toImage()
    left, right = (bar.pixelColor(x, 2) for x in (1, bar.width() - 2))
    assert left.blue() > 200 > left.red() and right.red() > 200 > right.blue()
    assert (phantom.ui.colourBarLow.text, phantom.ui.colourBarHigh.text) == ("-100 HU", "+100 HU")

    phantom.press("lesionMapBox")
    assert red(phantom).GetForegroundVolumeID() is None and not phantom.ui.colourBar.visible


def test_the_slider_makes_the_map_sparser_at_once_and_leaves_the_candidates(phantom):
    def marked():
        return np.count_nonzero(slicer.util.arrayFromVolume(phantom.named("Lesion map")))

    rows, before = phantom.rows(), marked()
    phantom.ui.thresholdSlider.value = 70
    after = marked()
    assert 0 < after < 0.9 * before
    phantom.wait()
    assert (phantom.rows(), marked(), phantom.case.threshold_hu) == (rows, after, 70)
    assert "70 HU" in phantom.ui.thresholdLabel.text


def test_the_list_is_sorted_by_confidence_and_decisions_still_go_to_the_chosen_row(phantom):
    assert [(row[0], row[5]) for row in phantom.rows()] == [("Candidate 1", "22%"), ("Candidate 2", "75%")]
    unwrap(phantom.ui.lesionTable).horizontalHeader().sectionClicked.emit(5)
    phantom.pick_row(0)
    phantom.press("acceptButton")
    assert [row[0] for row in phantom.rows()] == ["Lesion 2", "Candidate 1"]


def test_the_corrected_image_takes_the_scans_place_and_gives_it_back(phantom):
    scan = phantom.session.volume
    phantom.press("correctedBox")
    shown = red(phantom).GetNodeReference("backgroundVolume")
    in_lesion = phantom.case.ct.with_array(slicer.util.arrayFromVolume(shown)).at(phantoms.DARK[0])
    assert in_lesion == pytest.approx(phantoms.ORGAN_HU, abs=25)
    assert shown.GetDisplayNode().GetWindow() == scan.GetDisplayNode().GetWindow()
    phantom.press("correctedBox")
    assert red(phantom).GetBackgroundVolumeID() == scan.GetID()


def test_a_row_gives_a_candidates_figures_and_a_click_on_it_goes_there(phantom):
    centre, radius, hu = phantoms.DARK
    name, ml, mm, mean, *_ = phantom.rows()[0]
    assert name == "Candidate 1"
    assert float(ml) == pytest.approx(4 / 3 * np.pi * radius**3 / 1000, rel=0.25)
    assert (float(mm), float(mean)) == pytest.approx((2 * radius, hu), abs=8)
    assert not phantom.ui.acceptButton.enabled
    phantom.pick_row(1)
    assert np.linalg.norm(phantom.slice_point() - phantoms.BRIGHT[0]) < 4
    phantom.pick_row(0)
    assert np.linalg.norm(phantom.slice_point() - centre) < 4


def test_an_accepted_lesion_is_a_mass_within_the_organ_that_no_threshold_changes(phantom):
    assert phantom.node.GetSegmentation().GetSegmentIDs() == ("liver",)
    phantom.pick_row(1)
    phantom.press("acceptButton")
    mass = phantom.segment_array("lesion-2")
    assert MASS in phantom.node.GetSegmentation().GetSegment("lesion-2").GetTerminology()
    assert mass.any() and phantom.segment_array("liver")[mass].all()

    phantom.slide("thresholdSlider", 90)
    assert [row[0] for row in phantom.rows()] == ["Candidate 1", "Lesion 2"]
    assert np.array_equal(phantom.segment_array("lesion-2"), mass)


def test_a_mass_is_rejected_by_the_button_or_by_deleting_its_segment(phantom):
    phantom.pick_row(0)
    phantom.pick_row(1, also=True)
    phantom.press("acceptButton")
    assert phantom.node.GetSegmentation().GetSegmentIDs() == ("liver", "lesion-1", "lesion-2")
    phantom.pick_row(1)
    phantom.press("rejectButton")
    phantom.node.RemoveSegment("lesion-1")
    phantom.wait()
    assert [row[0] for row in phantom.rows()] == ["Rejected 1", "Rejected 2"]
    assert phantom.node.GetSegmentation().GetSegmentIDs() == ("liver",)


def test_keys_step_through_the_candidates_and_decide_on_them(phantom):
    phantom.key("a")
    assert "Press N" in phantom.ui.inspectMessage.text and not phantom.case.log.done
    visited = []
    for key in "nnnp":
        phantom.key(key)
        visited += phantom.selected_rows()
    assert visited == ["Candidate 1", "Candidate 2", "Candidate 1", "Candidate 2"]
    assert np.linalg.norm(phantom.slice_point() - phantoms.BRIGHT[0]) < 4
    phantom.key("x")
    assert phantom.selected_rows() == ["Candidate 1"]
    phantom.key("a")
    assert [row[0] for row in phantom.rows()] == ["Lesion 1", "Rejected 2"]
    assert phantom.ui.targetChoice.currentText == "Liver" and "All candidates" in phantom.ui.inspectMessage.text
    phantom.key("zz")
    assert phantom.selected_rows() == ["Candidate 2"] and np.linalg.norm(phantom.slice_point() - phantoms.BRIGHT[0]) < 4
    phantom.key("ym")
    assert [row[0] for row in phantom.rows()] == ["Candidate 1", "Rejected 2"] and phantom.named("Lesion map") is None


@pytest.mark.parametrize("distance", [260, 120])
def test_the_3d_view_goes_to_a_lesion_and_keeps_the_whole_organ_unless_it_was_zoomed_in(three_d, phantom, distance):
    camera = three_d.renderer.GetActiveCamera()
    camera.SetFocalPoint(0, 0, 0)
    camera.SetPosition(0, distance, 0)
    phantom.key("n")
    assert three_d.pixel(phantom.case.lesion(1).centre) == pytest.approx((100, 100), abs=1)
    if distance == 120:
        assert camera.GetDistance() == pytest.approx(distance)
    else:
        assert all(0 < along < 200 for point in phantom.case.fits[0].landmarks for along in three_d.pixel(point))


def test_one_key_accepts_a_candidate_outside_the_border_and_the_organ_takes_it_in(clinician):
    fit = phantoms.fit()
    mass = phantoms.candidate(phantoms.GRID, (58, 0, 0), 10, 85, beyond_border=True)
    case = Case.of(phantoms.scan(), [replace(fit, candidates=(mass,))], "Phantom")
    clinician.session.open(case, clinician.load(phantoms.scan().volume))
    clinician.wait()
    assert clinician.rows()[0][4] == "outside"
    clinician.key("na")
    assert clinician.segment_array("liver")[brush((58, 0, 0), 9).array].all()
    assert "Liver +" in clinician.ui.inspectMessage.text


def test_the_keys_are_left_to_a_text_box_and_to_other_modules(phantom):
    phantom.pick_row(0)
    unwrap(phantom.ui.labelEdit).setFocus()
    phantom.key("ax")
    assert phantom.ui.labelEdit.text.endswith("ax") and not phantom.case.corrections.lesions
    unwrap(phantom.ui.lesionTable).setFocus()
    phantom.widget.exit()
    phantom.key("a")
    phantom.widget.enter()
    assert not phantom.case.corrections.lesions


def test_the_map_follows_a_new_outline(phantom):
    before = phantom.case.lesion_map().array
    phantom.press("editorButton")
    phantom.paint("liver", brush(phantoms.DARK[0], 16), erase=True)
    shown = slicer.util.arrayFromVolume(phantom.named("Lesion map"))
    assert np.array_equal(shown, phantom.case.lesion_map().array) and not np.array_equal(shown, before)


@pytest.mark.parametrize("overwrite", ["OverwriteNone", "OverwriteAllSegments"])
def test_painting_a_mass_grows_it_and_leaves_the_organ_under_it(phantom, overwrite):
    phantom.pick_row(0)
    phantom.press("acceptButton")
    organ, mass, stroke = phantom.segment_array("liver"), phantom.segment_array("lesion-1"), brush((-8, 5, 0), 7)
    phantom.press("editorButton")
    editor = phantom.host.editor.mrmlSegmentEditorNode()
    editor.SetOverwriteMode(getattr(editor, overwrite))
    phantom.paint("lesion-1", stroke)
    phantom.slide("thresholdSlider", 70)
    assert np.array_equal(phantom.segment_array("lesion-1"), mass | stroke.array)
    assert np.array_equal(phantom.segment_array("liver"), organ)
    assert phantom.case.lesions()[0].region.array.sum() == (mass | stroke.array).sum()


def test_the_warning_stays_as_long_as_the_corrected_image_is_shown(phantom):
    phantom.press("correctedBox")
    phantom.slide("thresholdSlider", 50)
    assert "not the scan" in phantom.ui.inspectMessage.text
    phantom.press("correctedBox")
    assert phantom.ui.inspectMessage.text == ""
