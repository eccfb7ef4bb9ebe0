"""Border points, painting, undo and doubt, on a phantom whose fit has leaked into a neighbour."""

import numpy as np
import pytest
import slicer

from lrsd.geometry.volume import Volume
from support import phantoms


def brush(centre, radius):
    return Volume(phantoms.ball(phantoms.GRID, centre, radius), phantoms.GRID)


def wrong_voxels(clinician):
    return (clinician.segment_array("liver") != phantoms.truth().array).sum()


def agrees_with_case(clinician):
    return np.array_equal(clinician.segment_array("liver"), clinician.case.on_scan_grid(clinician.case.mask()).array)


def test_one_click_on_the_true_border_takes_a_leak_away_and_can_be_undone_and_redone(phantom):
    before = wrong_voxels(phantom)
    assert not phantom.ui.undoButton.enabled
    phantom.press("pointsButton")
    phantom.click_at(phantoms.TIP)
    after = wrong_voxels(phantom)
    assert after < 0.6 * before and agrees_with_case(phantom)
    assert phantom.ui.pointsButton.checked

    points = phantom.placing()
    phantom.press("undoButton")
    assert (wrong_voxels(phantom), points.GetNumberOfControlPoints()) == (before, 0)
    phantom.press("redoButton")
    assert (wrong_voxels(phantom), points.GetNumberOfControlPoints()) == (after, 1)


def test_a_point_can_be_dragged_and_deleted(phantom):
    before = phantom.segment_array("liver")
    phantom.press("pointsButton")
    points = phantom.placing()
    phantom.click_at((0, 44, 0))
    phantom.press("pointsButton")
    assert phantom.placing() is None
    phantom.drag_point(points, 0, (0, 35, 0))
    assert phantom.case.points == ((0, 35, 0),)
    assert np.linalg.norm(phantom.case.surface().vertices - (0, 35, 0), axis=1).min() < 1
    points.RemoveNthControlPoint(0)
    phantom.wait()
    assert np.array_equal(phantom.segment_array("liver"), before)


def test_a_point_that_cannot_be_met_is_taken_back_with_the_reason(phantom):
    phantom.press("pointsButton")
    phantom.click_at((0, 0, 400))
    assert "outside the scan" in phantom.ui.correctMessage.text
    assert phantom.placing().GetNumberOfControlPoints() == 0


def test_the_button_lets_go_when_slicer_stops_placing(phantom):
    phantom.press("pointsButton")
    phantom.host.logic.GetInteractionNode().SwitchToViewTransformMode()
    phantom.wait()
    assert not phantom.ui.pointsButton.checked


def test_segment_editor_opens_on_the_result_without_overwriting(phantom):
    phantom.press("editorButton")
    editor = phantom.host.editor.mrmlSegmentEditorNode()
    assert phantom.user.module == "SegmentEditor"
    assert (editor.GetSegmentationNode(), editor.GetSourceVolumeNode()) == (phantom.node, phantom.session.volume)
    assert editor.GetOverwriteMode() == editor.OverwriteNone


def test_painting_survives_a_click_that_follows_at_once_even_beyond_the_stored_crop(phantom):
    added, erased = brush((68, 0, 0), 5), brush((40, 0, 0), 4)
    far = Volume(np.zeros(phantoms.GRID.shape, bool), phantoms.GRID)
    far.array[:2, :2, -2:] = True
    phantom.press("editorButton")
    phantom.paint("liver", added, erase=True)
    phantom.press("pointsButton")
    for stroke, erase in ((added, False), (far, False), (erased, True)):
        phantom.paint("liver", stroke, erase=erase, wait=False)
    phantom.click_at(phantoms.TIP)
    liver = phantom.segment_array("liver")
    assert phantom.case.points and agrees_with_case(phantom)
    assert liver[added.array | far.array].all() and not liver[erased.array].any()


def test_names_colours_and_segments_that_the_user_gave_are_left_alone(phantom):
    segmentation = phantom.node.GetSegmentation()
    segmentation.GetSegment("liver").SetName("Leber")
    segmentation.AddEmptySegment("vessel")
    phantom.press("editorButton")
    phantom.paint("vessel", brush((55, 0, 0), 6))
    phantom.press("pointsButton")
    phantom.click_at(phantoms.TIP)
    assert segmentation.GetSegment("liver").GetName() == "Leber"
    assert np.array_equal(phantom.segment_array("vessel"), brush((55, 0, 0), 6).array)


def test_a_deleted_organ_stays_deleted_until_that_is_undone(phantom):
    before = phantom.segment_array("liver")
    phantom.node.RemoveSegment("liver")
    phantom.wait()
    assert phantom.node.GetSegmentation().GetNumberOfSegments() == 0
    assert "0 ml" in phantom.ui.measurementsLabel.text
    phantom.press("undoButton")
    assert np.array_equal(phantom.segment_array("liver"), before)


def test_painting_one_lung_over_the_other_takes_the_voxels_from_it(clinician):
    clinician.session.open(phantoms.pair(), clinician.load(phantoms.scan().volume))
    clinician.wait()
    stroke = brush((8, 0, 0), 6)
    clinician.press("editorButton")
    clinician.paint("right-lung", stroke)
    right, left = clinician.segment_array("right-lung"), clinician.segment_array("left-lung")
    assert right[stroke.array].all() and left.any() and not (right & left).any()


def test_doubt_colours_the_surface_and_the_button_goes_to_its_peak(phantom):
    phantom.press("doubtBox")
    model = phantom.named("Doubt")
    peak = slicer.util.arrayFromModelPoints(model)[slicer.util.arrayFromModelPointData(model, "Doubt").argmax()]
    assert peak[0] < -40 and model.GetDisplayNode().GetScalarVisibility()
    assert not phantom.node.GetDisplayNode().GetVisibility3D()
    phantom.press("doubtfulSpotButton")
    assert phantom.slice_point() == pytest.approx(phantom.case.doubtful_spots()[0].point, abs=0.01)
    phantom.press("doubtBox")
    assert phantom.named("Doubt") is None and phantom.node.GetDisplayNode().GetVisibility3D()


def test_a_segmentation_that_was_moved_off_its_scan_is_kept_and_no_longer_corrected(phantom):
    node = phantom.node
    shift = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(shift, np.eye(4) + 15 * np.eye(4, k=3))
    node.SetAndObserveTransformNodeID(shift.GetID())
    node.HardenTransform()
    hardened = phantom.segment_array("liver", node)
    phantom.wait()
    assert "moved or resampled" in phantom.ui.verdictLabel.text and not phantom.ui.correctSection.enabled
    assert np.array_equal(phantom.segment_array("liver", node), hardened)
    assert not slicer.util.getNodesByClass("vtkMRMLTableNode")
