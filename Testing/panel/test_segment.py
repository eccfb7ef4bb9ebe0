"""From a click on Segment to a result, through the real worker."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer
import vtk
from scipy.spatial.transform import Rotation
from vtkmodules.util.numpy_support import numpy_to_vtk

from lrsd.datasets.synthetic import synthetic_patient
from lrsd.errors import LrsdError
from lrsd.geometry.volume import Volume
from lrsd.model.files import load_models, save_models
from support import phantoms
from support.docs import python_blocks

RAS = np.array([-1, -1, 1])


def jaccard(one, other):
    return (one & other).sum() / (one | other).sum()


def whole(case):
    return case.on_scan_grid(case.mask()).array > 0


def put_under(volume, matrix):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(node, matrix)
    volume.SetAndObserveTransformNodeID(node.GetID())


def contour(clinician):
    return slicer.util.arrayFromModelPoints(clinician.named("Contour")).copy()


def correct_and_approve(clinician):
    """A border point 4 mm in front of the first organ."""
    surface = clinician.case.surface()
    own = surface.vertices[surface.values == 1]
    point = own[own[:, 1].argmin()] - (0, 4, 0)
    clinician.press("pointsButton")
    clinician.click_at(point)
    assert np.linalg.norm(clinician.case.surface().vertices - point, axis=1).min() < 1
    clinician.press("approveButton")
    assert clinician.case.status == "approved" and clinician.named("Lesion map") is not None


def test_one_click_gives_the_engines_result_in_the_right_place_under_a_transform(clinician, patient, case):
    assert "Load a CT" in clinician.ui.segmentMessage.text and not clinician.ui.segmentButton.enabled
    volume = clinician.load(patient.scan, "<b>Patient</b>")
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([Rotation.from_euler("z", 40, degrees=True).as_matrix(), (30, -20, 10)])
    put_under(volume, matrix)

    shown = set()
    clinician.press("segmentButton", wait=False)
    assert clinician.ui.segmentButton.text == "Cancel"
    clinician.host.wait(lambda: shown.add(clinician.ui.progressBar.value) or not clinician.session.worker.busy)
    clinician.wait()
    assert len(shown) > 2

    assert np.array_equal(clinician.segment_array("liver"), whole(case))
    surface = vtk.vtkPolyData()
    slicer.vtkSlicerSegmentationsModuleLogic.GetSegmentClosedSurfaceRepresentation(clinician.node, "liver", surface)
    expected = (case.surface().vertices * RAS) @ matrix[:3, :3].T + matrix[:3, 3]
    assert surface.GetBounds() == pytest.approx(np.ravel([expected.min(axis=0), expected.max(axis=0)], "F"), abs=0.01)
    segment = clinician.node.GetSegmentation().GetSegment("liver")
    assert "~SCT^123037004^Anatomical Structure~SCT^10200004^Liver~^^~" in segment.GetTerminology()
    assert clinician.ui.labelEdit.text == "<b>Patient</b>" and clinician.named("Contour") is None

    clinician.pick_row(0)
    centre = matrix[:3, :3] @ (clinician.case.lesions()[0].centre * RAS) + matrix[:3, 3]
    assert clinician.slice_point() * RAS == pytest.approx(centre, abs=0.01)
    point = expected[expected[:, 0].argmax()] + (3, 0, 0)
    clinician.choose("targetChoice", "Liver")
    clinician.press("pointsButton")
    clinician.click_at(point * RAS)
    assert matrix[:3, :3] @ (clinician.case.points[0] * RAS) + matrix[:3, 3] == pytest.approx(point)


def test_a_later_transform_of_the_scan_is_followed_if_rigid_and_else_stops_edits(phantom):
    put_under(phantom.session.volume, np.eye(4) + 30 * np.eye(4, k=3))
    phantom.wait()
    phantom.press("pointsButton")
    phantom.click_at(np.subtract(phantoms.TIP, (30, 0, 0)))
    assert phantom.case.points == (phantoms.TIP,)
    put_under(phantom.session.volume, np.diag([1.2, 1, 1, 1]))
    phantom.wait()
    phantom.click_at((0, 43, 0))
    assert "moved apart" in phantom.ui.correctMessage.text and phantom.case.points == (phantoms.TIP,)


def test_drawing_the_selectors_is_not_taken_for_a_choice(phantom):
    phantom.widget.panel.segment.say("Cancelled.")
    phantom.session.notify()
    assert phantom.ui.segmentMessage.text == "Cancelled."


def deform(volume, shifts):
    """Put a volume under a grid transform with an RAS shift for each `[k, j, i]` corner of its slices."""
    grid, (_, rows, columns) = vtk.vtkImageData(), slicer.util.arrayFromVolume(volume).shape
    grid.SetDimensions(2, 2, len(shifts))
    grid.SetOrigin(volume.GetOrigin())
    grid.SetSpacing(np.multiply(volume.GetSpacing(), (columns, rows, 1)))
    grid.GetPointData().SetScalars(numpy_to_vtk(shifts.reshape(-1, 3), deep=True))
    transform, directions = slicer.vtkOrientedGridTransform(), vtk.vtkMatrix4x4()
    volume.GetIJKToRASDirectionMatrix(directions)
    transform.SetDisplacementGridData(grid)
    transform.SetGridDirectionMatrix(directions)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    node.SetAndObserveTransformToParent(transform)
    volume.SetAndObserveTransformNodeID(node.GetID())


@pytest.mark.parametrize("whole_slices", [True, False])
def test_a_transform_that_deforms_the_scan_is_applied_before_the_engine_sees_it(clinician, whole_slices):
    from LRSDSegmentationLib.scene.geometry import toWorld
    from LRSDSegmentationLib.scene.scans import rigidParent, scanOf

    volume = clinician.load(phantoms.scan().volume)
    shifts = np.zeros((phantoms.GRID.shape[0], 2, 2, 3))
    shifts[..., 1] = 0.5 * np.arange(len(shifts))[:, None, None]
    shifts[:, 1, :, 2] = 0 if whole_slices else 12
    deform(volume, shifts)

    seen = scanOf(volume).volume
    centre, radius, hu = phantoms.DARK
    expected = toWorld(centre, volume.GetParentTransformNode()) * RAS
    dark = seen.grid.points(np.argwhere(np.abs(seen.array - hu) < 10))
    near = dark[np.linalg.norm(dark - expected, axis=1) < radius + 5]
    assert np.linalg.norm(expected - centre) > 10
    assert np.median(near, axis=0) == pytest.approx(expected, abs=1.5)
    assert rigidParent(volume) is None
    assert np.array_equal(slicer.util.arrayFromVolume(volume), phantoms.scan().volume.array)


def test_slices_that_are_missing_within_the_organ_are_refused_as_slicer_loads_them(clinician, patient):
    """Slicer spaces the slices evenly, and adds a transform that moves each to its place."""
    count, step = patient.scan.grid.shape[0], patient.scan.grid.spacing[2]
    kept = np.delete(np.arange(count), range(count // 2, count // 2 + 8))
    grid = replace(patient.scan.grid, shape=(len(kept), *patient.scan.grid.shape[1:]))
    shifts = np.zeros((len(kept), 2, 2, 3))
    shifts[..., 2] = step * (kept - np.arange(len(kept)))[:, None, None]
    deform(clinician.load(Volume(patient.scan.array[kept], grid)), shifts)
    before = clinician.node_ids()
    clinician.press("segmentButton")
    assert "Slices are missing" in clinician.ui.segmentMessage.text and clinician.node_ids() == before


def test_stepping_to_the_end_equals_one_run_and_later_steps_keep_what_was_painted(clinician, patient, case):
    clinician.load(patient.scan)
    ui = clinician.ui
    ui.stepsSection.collapsed = False
    clinician.press("initialiseButton")
    first = contour(clinician)
    clinician.choose("showingChoice", "My own views, with the atlas")
    assert clinician.named("Atlas") and clinician.session.result is None
    clinician.press("stepButton")
    assert ui.stepLabel.text.startswith("Level 1, step 1.") and not np.array_equal(contour(clinician), first)
    clinician.press("levelButton")
    assert ui.stepLabel.text.startswith(f"Level 1, step {case.fits[0].settings.iterations}.")
    clinician.slide("stepSlider", 0)
    assert np.array_equal(contour(clinician), first)

    clinician.press("endButton", wait=False)
    clinician.press("pauseButton")
    assert clinician.session.result is None and ui.stepSlider.value > 0
    clinician.press("endButton")
    assert np.array_equal(clinician.segment_array("liver"), whole(case))
    assert clinician.named("Atlas") is None

    node, stroke = clinician.node, patient.tumour
    clinician.press("editorButton")
    clinician.paint("liver", stroke, erase=True)
    clinician.press("moveButton")
    slicer.util.updateTransformMatrixFromArray(
        clinician.named("Move the first shape"), np.eye(4) + 900 * np.eye(4, k=3)
    )
    clinician.press("stepButton")
    assert "outside the scan" in ui.segmentMessage.text
    clinician.press("moveButton")
    slicer.util.updateTransformMatrixFromArray(clinician.named("Move the first shape"), np.eye(4) + 8 * np.eye(4, k=3))
    clinician.press("moveButton")
    assert (
        contour(clinician) == pytest.approx(np.add(first, (8, 0, 0)))
        and clinician.named("Move the first shape") is None
    )
    clinician.press("endButton")
    liver = clinician.segment_array("liver")
    assert clinician.node is node and not liver[stroke.array].any()
    assert not np.array_equal(clinician.case.fits[0].landmarks, case.fits[0].landmarks)
    assert jaccard(liver | stroke.array, whole(case)) > 0.9


@pytest.mark.parametrize(("file", "label"), [("JohnSmith.dcm", "Case"), ("IM01", "Case"), ("a.nii.gz", "JohnSmith")])
def test_a_volume_that_was_loaded_from_a_dicom_file_does_not_name_the_case(clinician, patient, file, label):
    from LRSDSegmentationLib.session import _labelOf

    volume = clinician.load(patient.scan)
    volume.SetName("JohnSmith")
    volume.AddDefaultStorageNode(file)
    assert _labelOf(volume) == label


def test_pointing_to_the_organ_makes_a_new_result_and_leaves_the_earlier_one(clinician, patient, case):
    volume = clinician.load(patient.scan)
    volume.SetAttribute("DICOM.instanceUIDs", "1.2.3")
    earlier = clinician.session.open(case.with_status("approved"), volume)
    clinician.wait()
    clinician.press("insideButton")
    clinician.click_at(np.array([0, 0, 5000]))
    assert "outside the scan" in clinician.ui.segmentMessage.text
    clinician.press("insideButton")
    clinician.click_at(patient.tumour.grid.points(np.argwhere(patient.tumour.array).mean(axis=0)))
    assert clinician.node is not earlier.node and earlier.case.status == "approved"
    assert jaccard(clinician.segment_array("liver"), whole(case)) > 0.9
    assert clinician.case.label == "Case"


def test_both_lungs_are_two_segments_that_can_be_corrected(clinician):
    chest = synthetic_patient(load_models("lungs"), spacing=(2.5, 2.5, 4.0))
    clinician.load(chest.scan)
    clinician.choose("organChoice", "Both lungs")
    clinician.press("insideButton")
    for value, side in enumerate(("right", "left"), 1):
        assert f"{side} lung" in clinician.ui.segmentMessage.text
        clinician.click_at(chest.scan.grid.points(np.argwhere(chest.labels.array == value).mean(axis=0)))
    for value, side in enumerate(("Right", "Left"), 1):
        name = f"{side.lower()}-lung"
        assert jaccard(clinician.segment_array(name), chest.labels.array == value) > 0.85
        assert f"^{side}~" in clinician.node.GetSegmentation().GetSegment(name).GetTerminology()
    correct_and_approve(clinician)


def test_srdm_needs_no_package_and_gives_a_full_result(clinician, patient):
    clinician.load(patient.scan)
    clinician.choose("methodChoice", "SRDM")
    clinician.ui.stepsSection.collapsed = False
    clinician.press("initialiseButton")
    assert clinician.named("Contour") and not clinician.ui.showingChoice.visible, "it has no atlas to show"
    clinician.press("stepButton")
    assert not clinician.user.installs
    assert clinician.case.fits[0].settings.method == "srdm"
    assert jaccard(clinician.segment_array("liver"), patient.labels.array > 0) > 0.75
    correct_and_approve(clinician)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda hu: hu + 1024, "Hounsfield"),
        (lambda hu: (hu - hu.min()) / np.ptp(hu), "Hounsfield"),
        (lambda hu: hu[:1], "slice"),
        (lambda hu: np.random.default_rng(0).normal(-200, 400, hu.shape).astype(np.int16), "No liver"),
    ],
)
def test_a_scan_that_cannot_be_used_is_refused_with_the_cause(clinician, patient, change, cause):
    array = change(patient.scan.array)
    volume = clinician.load(Volume(array, replace(patient.scan.grid, shape=array.shape)))
    before = clinician.node_ids()
    with pytest.raises(LrsdError, match=cause):
        clinician.widget.logic.segment(volume)
    assert cause in clinician.ui.segmentMessage.text and clinician.node_ids() == before


def test_label_maps_are_not_on_offer_and_an_empty_volume_is_refused(clinician):
    slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    clinician.wait()
    clinician.press("segmentButton")
    assert clinician.ui.volumeSelector.nodeCount() == 1 and "no image" in clinician.ui.segmentMessage.text


def test_a_model_file_shows_its_card_as_text_and_a_damaged_one_is_refused(clinician, liver_model, patient, tmp_path):
    own, ui = tmp_path / "own.lrsd", clinician.ui
    save_models([replace(liver_model, card="<img src=x> ours")], own)
    ui.advancedSection.collapsed = False
    assert ui.cardText.plainText == liver_model.card
    clinician.press("chooseModelButton", own)
    assert (ui.cardText.plainText, ui.organChoice.count) == ("<img src=x> ours", 1)

    own.write_bytes(own.read_bytes()[:1000])
    clinician.load(patient.scan)
    clinician.press("segmentButton")
    assert "damaged" in ui.segmentMessage.text
    clinician.press("bundledModelButton")
    clinician.press("chooseModelButton", own)
    assert "damaged" in ui.advancedMessage.text and ui.modelEdit.text == ""


def test_the_guides_script_runs(clinician, patient, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clinician.load(patient.scan, "CT")
    (script,) = python_blocks(Path(__file__).parents[2] / "docs" / "guide.md")
    exec(script, {"slicer": slicer})
    assert jaccard(clinician.segment_array("liver"), patient.labels.array > 0) > 0.85
