"""Border points, painting, undo and uncertainty, on a phantom whose fit has leaked into a neighbour."""

import numpy as np
import pytest
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy

from lrsd.geometry.contouring import mesh_of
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
    assert phantom.find("pointsButton").isChecked()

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
    assert "outside the scan" in phantom.ui.correctMessage.text and "typed" not in phantom.ui.correctMessage.text
    assert phantom.placing().GetNumberOfControlPoints() == 0


def test_the_button_lets_go_when_slicer_stops_placing(phantom):
    phantom.press("pointsButton")
    phantom.host.logic.GetInteractionNode().SwitchToViewTransformMode()
    phantom.wait()
    assert not phantom.find("pointsButton").isChecked()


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


def test_uncertainty_colours_the_surface_and_the_button_goes_to_its_peak(phantom):
    phantom.press("uncertaintyBox")
    model = phantom.named("Uncertainty")
    peak = slicer.util.arrayFromModelPoints(model)[slicer.util.arrayFromModelPointData(model, "Uncertainty").argmax()]
    assert peak[0] < -40 and model.GetDisplayNode().GetScalarVisibility()
    assert not phantom.node.GetDisplayNode().GetVisibility3D()
    assert phantom.ui.uncertaintyBar.visible and not slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode")
    phantom.press("doubtfulSpotButton")
    assert phantom.slice_point() == pytest.approx(phantom.case.doubtful_spots()[0].point, abs=0.01)
    phantom.press("uncertaintyBox")
    assert phantom.named("Uncertainty") is None and phantom.node.GetDisplayNode().GetVisibility3D()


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


def closed_surface(clinician, segment):
    surface = clinician.node.GetSegmentation().GetSegment(segment).GetRepresentation("Closed surface")
    return vtk_to_numpy(surface.GetPoints().GetData()) * (-1, -1, 1)


def test_the_3d_surface_is_the_engines_smooth_one_after_a_click_a_stroke_and_loading(phantom, restart, tmp_path):
    def is_the_engines(clinician):
        (liver,) = clinician.case.organ_masks()
        return np.array_equal(closed_surface(clinician, "liver"), mesh_of(liver, phantoms.GRID).vertices)

    phantom.press("pointsButton")
    phantom.click_at(phantoms.TIP)
    assert is_the_engines(phantom)
    phantom.press("editorButton")
    phantom.paint("liver", brush((0, 40, 0), 8))
    assert is_the_engines(phantom)
    path = phantom.host.save_dialog(tmp_path)
    again = restart()
    again.host.load_scene(path)
    again.wait()
    assert is_the_engines(again)


def test_a_3d_surface_that_the_user_switched_off_stays_off(phantom):
    phantom.node.RemoveClosedSurfaceRepresentation()
    phantom.press("pointsButton")
    phantom.click_at(phantoms.TIP)
    assert phantom.case.points and not phantom.node.GetSegmentation().ContainsRepresentation("Closed surface")


def test_an_edit_leaves_the_segments_that_it_does_not_change_untouched(phantom):
    def stamps():
        liver = phantom.node.GetSegmentation().GetSegment("liver")
        return [liver.GetRepresentation(name).GetMTime() for name in ("Binary labelmap", "Closed surface")]

    before = stamps(), phantom.named("Lesion map").GetImageData().GetMTime()
    phantom.key("na")
    assert phantom.case.corrections.accepted
    assert (stamps(), phantom.named("Lesion map").GetImageData().GetMTime()) == before


def test_the_lungs_differ_in_colour_though_their_fits_and_an_old_scene_have_the_same(clinician, restart, tmp_path):
    def lungs(clinician):
        return [clinician.node.GetSegmentation().GetSegment(name) for name in ("right-lung", "left-lung")]

    def apart(clinician):
        return np.linalg.norm(np.subtract(*(lung.GetColor() for lung in lungs(clinician))))

    case = phantoms.pair()
    assert case.fits[0].organ.colour == case.fits[1].organ.colour
    clinician.session.open(case, clinician.load(phantoms.scan().volume))
    assert apart(clinician) > 0.3
    for lung in lungs(clinician):
        lung.SetColor(np.divide(case.fits[0].organ.colour, 255))
    path = clinician.host.save_dialog(tmp_path)
    again = restart()
    again.host.load_scene(path)
    again.wait()
    assert apart(again) > 0.3


def test_paint_opens_on_the_selected_lesion_and_what_is_painted_beyond_the_lung_is_tumour_only(clinician):
    def without_tumour():
        return [each.volume_ml - each.lesion_ml for each in clinician.case.measurements()]

    clinician.session.open(phantoms.pair(), clinician.load(phantoms.scan().volume))
    clinician.wait()
    clinician.choose("targetChoice", "Left lung")
    clinician.press("editorButton")
    editor = clinician.host.editor.mrmlSegmentEditorNode()
    assert editor.GetSelectedSegmentID() == "left-lung"
    clinician.pick_row(0)
    clinician.press("editorButton")
    assert editor.GetSelectedSegmentID() == "lesion-1"
    before, beyond = without_tumour(), brush((-22, 45, 0), 7)
    clinician.paint("lesion-1", beyond)
    assert clinician.segment_array("lesion-1")[beyond.array].all()
    assert without_tumour() == pytest.approx(before)
