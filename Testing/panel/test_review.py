"""Figures, approval, files, cohorts and saved scenes, on a phantom."""

import json
import shutil
import weakref
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
import slicer

from lrsd.export.folder import read_result, update_result, write_result
from lrsd.geometry.volume import Volume
from support import phantoms
from support.dicom import write_series
from support.scans import reordered

STATUS = slicer.vtkSlicerSegmentationsModuleLogic
STROKE = Volume(phantoms.ball(phantoms.GRID, (0, 45, 0), 8), phantoms.GRID)


def figure(clinician, column):
    (table,) = slicer.util.getNodesByClass("vtkMRMLTableNode")
    return table.GetTable().GetColumnByName(column).GetValue(0)


def status(clinician):
    return STATUS.GetSegmentStatus(clinician.node.GetSegmentation().GetSegment("liver"))


def ml(array):
    return array.sum() * phantoms.GRID.voxel_ml


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    write_result(phantoms.case(label="A good one"), folder / "a")
    write_result(phantoms.case("leak", label="B doubtful one"), folder / "b")
    return folder


@pytest.fixture
def cohort(clinician, saved, tmp_path):
    clinician.ui.cohortSection.collapsed = False
    clinician.host.qt.processEvents()
    return shutil.copytree(saved, tmp_path / "cohort")


def test_the_verdict_and_its_reasons_are_shown(phantom):
    assert phantom.ui.verdictLabel.text.startswith("Doubtful")
    assert "The border is unclear." in phantom.ui.verdictLabel.text


def test_the_table_follows_every_edit_even_while_another_module_is_open(phantom):
    phantom.pick_row(0)
    phantom.press("acceptButton")
    phantom.press("editorButton")
    phantom.widget.exit()
    phantom.paint("liver", STROKE)
    organ, lesion = ml(phantom.segment_array("liver")), ml(phantom.segment_array("lesion-1"))
    found = [figure(phantom, name) for name in ("Volume (ml)", "Lesion volume (ml)", "Burden (%)")]
    phantom.widget.enter()
    assert found == pytest.approx([organ, lesion, 100 * lesion / organ], abs=0.06)
    assert f"Liver: {organ:.0f} ml" in phantom.ui.measurementsLabel.text


def test_approval_is_slicers_segment_status_and_an_edit_withdraws_it(phantom):
    phantom.press("approveButton")
    assert (status(phantom), phantom.ui.statusLabel.text) == (STATUS.Completed, "Approved")
    phantom.press("editorButton")
    phantom.paint("liver", STROKE)
    assert (status(phantom), phantom.ui.approveButton.checked) == (STATUS.InProgress, False)
    phantom.press("flagButton")
    assert status(phantom) == STATUS.Flagged
    STATUS.SetSegmentStatus(phantom.node.GetSegmentation().GetSegment("liver"), STATUS.Completed)
    phantom.wait()
    assert phantom.case.status == "approved"


def test_a_folder_an_stl_and_a_report_are_saved_and_a_label_stays_text(phantom, tmp_path):
    phantom.type("labelEdit", "<b>x</b>/..")
    (tmp_path / "notes.txt").touch()
    phantom.press("saveFolderButton", tmp_path)
    phantom.press("saveStlButton", tmp_path / "liver.stl")
    phantom.press("saveReportButton", tmp_path / "<i>.html")
    folder = tmp_path / "_b_x__b____"
    assert phantoms.same_mask(read_result(folder), phantom.case)
    assert json.loads((folder / "report.json").read_text())["label"] == "<b>x</b>/.."
    assert (tmp_path / "liver.stl").read_bytes() == (folder / "surface.stl").read_bytes()
    assert "&lt;b&gt;x" in (tmp_path / "<i>.html").read_text()
    assert phantom.ui.reviewMessage.text.endswith("<i>.html")


def test_the_reviewer_and_the_date_go_with_the_approval_and_not_to_another_persons(phantom, tmp_path):
    phantom.press("approveButton")
    phantom.type("reviewerEdit", "R. <i>")
    phantom.type("reviewDateEdit", "4 May")
    assert "YYYY-MM-DD" in phantom.ui.reviewMessage.text
    phantom.type("reviewDateEdit", "2026-05-04")
    assert phantom.ui.statusLabel.text == "Approved, R. <i>, 2026-05-04"
    phantom.session.open(phantoms.case().with_status("flagged", reviewer="First"), phantom.session.volume)
    phantom.type("reviewerEdit", "Second")
    assert phantom.ui.statusLabel.text == "Flagged, First"
    phantom.type("reviewDateEdit", "")
    phantom.press("approveButton")
    assert phantom.ui.statusLabel.text == "Approved, Second"
    phantom.type("reviewerEdit", "")


def test_both_dicom_files_are_saved_from_the_database_or_from_a_chosen_slice(clinician, tmp_path, monkeypatch):
    scan = phantoms.scan(phantoms.COARSE).volume
    slices = sorted(write_series(scan, tmp_path / "ct").iterdir())
    volume = clinician.load(scan)
    clinician.session.open(phantoms.case(grid=phantoms.COARSE, spacing=4.0), volume)
    clinician.wait()
    other = write_series(scan.with_array(scan.array + 1), tmp_path / "other")
    clinician.press("saveRtstructButton", other / "003.dcm", tmp_path / "rt.dcm")
    assert "another scan" in clinician.ui.reviewMessage.text
    clinician.press("saveRtstructButton", slices[3], tmp_path / "rt.dcm")
    assert "patient's name" in clinician.ui.reviewMessage.text

    database = SimpleNamespace(fileForInstance=lambda uid: str(slices[int(uid)]))
    monkeypatch.setattr(slicer, "dicomDatabase", database, raising=False)
    volume.SetAttribute("DICOM.instanceUIDs", " ".join(map(str, range(len(slices)))))
    clinician.press("saveSegButton", tmp_path / "seg.dcm")
    assert pydicom.dcmread(tmp_path / "rt.dcm").StructureSetROISequence[0].ROIName == "Liver"
    assert pydicom.dcmread(tmp_path / "seg.dcm").SegmentSequence[0].SegmentLabel == "Liver"


def test_a_saved_result_is_replaced_only_with_consent(phantom, cohort):
    phantom.user.confirms = False
    phantom.press("saveFolderButton", cohort / "a")
    assert read_result(cohort / "a").label == "A good one"
    phantom.user.confirms = True
    phantom.press("saveFolderButton", cohort / "a")
    assert read_result(cohort / "a").label == "Phantom"


def test_another_patients_result_of_the_same_label_is_not_offered_for_replacing(phantom, tmp_path):
    other = phantoms.case(grid=phantoms.COARSE, spacing=4.0)
    write_result(other, tmp_path / "Phantom")
    for chosen in (tmp_path, tmp_path / "Phantom"):
        phantom.press("saveFolderButton", chosen)
        assert phantom.ui.reviewMessage.text.endswith(str(tmp_path / "Phantom-2"))
    assert read_result(tmp_path / "Phantom").fingerprint == other.fingerprint


def test_packages_for_files_are_asked_for_when_first_needed_and_slicers_own_are_held_still(phantom, tmp_path):
    phantom.user.missing_packages, phantom.user.confirms = {"matplotlib"}, False
    phantom.press("saveReportButton", tmp_path / "report.html")
    assert "Nothing was installed" in phantom.ui.reviewMessage.text and not list(tmp_path.iterdir())
    phantom.user.confirms = True
    phantom.press("saveReportButton", tmp_path / "report.html")
    ((_, held),) = phantom.user.installs
    assert {line.partition("==")[0].lower() for line in held} == {"numpy", "scipy", "simpleitk", "vtk"}
    assert (tmp_path / "report.html").is_file()


def test_a_result_folder_opens_on_its_scan_in_any_axis_order_and_on_no_other(clinician, saved):
    scan = phantoms.scan().volume
    clinician.load(scan.with_array(np.roll(scan.array, 3, axis=2)), "Another patient")
    before = clinician.node_ids()
    clinician.press("openFolderButton", saved / "a")
    assert "another scan" in clinician.ui.reviewMessage.text and clinician.node_ids() == before
    clinician.press("openFolderButton", saved)
    assert "holds no result" in clinician.ui.reviewMessage.text

    clinician.load(reordered(scan, (2, 0, 1), (0,)))
    clinician.press("openFolderButton", saved / "a")
    expected = reordered(clinician.case.on_scan_grid(clinician.case.mask()), (2, 0, 1), (0,))
    assert np.array_equal(clinician.segment_array("liver"), expected.array)


def test_a_cohort_is_walked_doubtful_first_and_each_case_is_saved_as_it_is_left(clinician, cohort):
    empty, untouched = clinician.node_ids(), (cohort / "a" / "state.zip").stat().st_mtime_ns
    clinician.press("openCohortButton", cohort)
    assert (clinician.ui.labelEdit.text, clinician.ui.cohortLabel.text) == ("B doubtful one", "Case 1 of 2")
    clinician.press("approveButton")
    assert read_result(cohort / "b").status == "approved"
    clinician.press("pointsButton")
    clinician.click_at(phantoms.TIP)
    clinician.press("nextCaseButton")
    assert (read_result(cohort / "b").points, clinician.case.label) == ((phantoms.TIP,), "A good one")
    clinician.press("nextCaseButton")
    assert clinician.node_ids() == empty and not clinician.ui.cohortBar.visible
    assert (cohort / "a" / "state.zip").stat().st_mtime_ns == untouched


def test_a_segment_painted_over_the_organ_leaves_it_whole_and_is_saved_with_the_case(clinician, cohort):
    clinician.press("openCohortButton", cohort)
    clinician.press("approveButton")
    liver, tumour = clinician.segment_array("liver"), phantoms.ball(phantoms.GRID, (10, 0, 0), 12)
    clinician.press("editorButton")
    editor = clinician.host.editor.mrmlSegmentEditorNode()
    editor.SetOverwriteMode(editor.OverwriteAllSegments)
    clinician.node.GetSegmentation().AddEmptySegment("mine", "Tumor")
    # The second stroke adds nothing to the segment, and erases the organ under it all the same.
    for stroke in (tumour, phantoms.ball(phantoms.GRID, (10, 0, 0), 6)):
        clinician.paint("mine", Volume(stroke, phantoms.GRID))
        assert np.array_equal(clinician.segment_array("liver"), liver)
    assert clinician.case.status == "unreviewed"
    clinician.press("nextCaseButton")
    clinician.press("previousCaseButton")
    assert clinician.node.GetSegmentation().GetSegment("mine").GetName() == "Tumor"
    assert np.array_equal(clinician.segment_array("mine"), tumour)
    assert np.array_equal(clinician.segment_array("liver"), liver)
    clinician.press("undoButton")
    assert clinician.node.GetSegmentation().GetSegmentIDs() == ("liver",)


def test_approve_asks_while_candidates_are_undecided(phantom):
    phantom.user.confirms = False
    phantom.press("approveButton")
    assert (phantom.case.status, phantom.ui.approveButton.checked) == ("unreviewed", False)
    assert "burden not assessed" in phantom.ui.measurementsLabel.text
    assert figure(phantom, "Burden assessed") == "not assessed"
    phantom.pick_row(0)
    phantom.pick_row(1, also=True)
    phantom.press("acceptButton")
    phantom.press("approveButton")
    assert (phantom.case.status, figure(phantom, "Burden assessed")) == ("approved", "yes")


def test_a_cohort_case_is_saved_when_the_module_is_left_or_the_scene_closes(clinician, cohort):
    clinician.press("openCohortButton", cohort)
    clinician.slide("thresholdSlider", 50)
    clinician.press("editorButton")
    clinician.widget.exit()
    threshold = read_result(cohort / "b").threshold_hu
    clinician.paint("liver", STROKE, wait=False)
    slicer.mrmlScene.Clear()
    clinician.widget.enter()
    assert (threshold, len(read_result(cohort / "b").corrections.paint)) == (50, 1)
    clinician.press("nextCaseButton")
    clinician.slide("thresholdSlider", 40)
    slicer.mrmlScene.RemoveNode(clinician.node)
    clinician.press("nextCaseButton")
    assert "not saved: A good one" in clinician.ui.cohortMessage.text


def test_a_cohort_case_that_was_changed_elsewhere_is_not_saved_over(clinician, cohort):
    clinician.press("openCohortButton", cohort)
    update_result(cohort / "b", lambda case: case.with_status("flagged"))
    clinician.slide("thresholdSlider", 50)
    clinician.press("nextCaseButton")
    assert "changed elsewhere" in clinician.ui.cohortMessage.text
    assert (read_result(cohort / "b").status, clinician.case.threshold_hu) == ("flagged", 50)


def test_a_scene_is_saved_and_loaded_after_a_restart_and_correcting_goes_on(phantom, restart, tmp_path):
    phantom.pick_row(0)
    phantom.press("acceptButton")
    phantom.choose("targetChoice", "Liver")
    phantom.press("pointsButton")
    phantom.click_at(phantoms.TIP)
    phantom.press("approveButton")
    phantom.press("correctedBox")
    phantom.press("uncertaintyBox")
    case, rows = phantom.case, phantom.rows()
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))

    again = restart()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    again.wait()
    assert phantoms.same_mask(again.case, case) and again.rows() == rows
    assert (again.case.points, again.case.status) == (case.points, "approved")
    assert again.node.GetDisplayNode().GetVisibility3D()
    assert again.host.slices["Red"].GetSliceCompositeNode().GetBackgroundVolumeID() == again.session.volume.GetID()

    again.press("undoButton")
    again.press("undoButton")
    assert (again.case.points, again.case.status) == ((), "unreviewed")
    again.press("redoButton")
    again.press("redoButton")
    assert phantoms.same_mask(again.case, case) and again.case.status == "approved"

    mass = again.segment_array("lesion-1")
    again.press("pointsButton")
    again.click_at((0, 35, 0))
    assert (len(again.case.points), again.case.status) == (2, "unreviewed")
    assert np.array_equal(again.segment_array("liver"), again.case.on_scan_grid(again.case.mask()).array)
    assert np.array_equal(again.segment_array("lesion-1"), mass)


@pytest.mark.parametrize("flips", [(), (0,)], ids=["right-handed", "left-handed"])
def test_a_stroke_made_just_before_the_scene_was_saved_is_kept(clinician, tmp_path, flips):
    stroke = reordered(STROKE, (0, 1, 2), flips)
    clinician.session.open(phantoms.case(grid=stroke.grid), clinician.load(phantoms.scan(stroke.grid).volume))
    clinician.wait()
    clinician.press("editorButton")
    clinician.paint("liver", stroke, wait=False)
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    clinician.wait()
    assert clinician.case.on_scan_grid(clinician.case.mask()).array[stroke.array].all()
    assert len(clinician.case.corrections.paint) == 1


def test_a_scene_whose_state_is_damaged_keeps_its_segments_and_says_so(phantom, restart, tmp_path):
    liver = phantom.segment_array("liver")
    (state,) = slicer.util.getNodesByClass("vtkMRMLTextNode")
    state.SetText(state.GetText()[:4000])
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    again = restart()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    again.wait()
    assert "damaged" in again.ui.verdictLabel.text and not again.ui.correctSection.enabled
    assert np.array_equal(again.segment_array("liver", again.session.selected), liver)


def test_deleting_a_result_takes_its_nodes_and_its_memory_with_it(clinician):
    volume = clinician.load(phantoms.scan().volume)
    before = clinician.node_ids()
    clinician.session.open(phantoms.case(), volume)
    clinician.wait()
    clinician.press("uncertaintyBox")
    held = weakref.ref(clinician.node), weakref.ref(clinician.case)
    slicer.mrmlScene.RemoveNode(clinician.node)
    clinician.wait()
    assert [each() for each in held] == [None, None]
    assert clinician.node_ids() == before and not clinician.ui.approveButton.enabled


def test_the_users_clone_of_a_results_table_outlives_the_result(phantom):
    (table,) = slicer.util.getNodesByClass("vtkMRMLTableNode")
    clone = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode")
    clone.CopyContent(table)
    assert clone.GetAttributeNames() == table.GetAttributeNames()
    slicer.mrmlScene.RemoveNode(phantom.node)
    phantom.wait()
    assert slicer.util.getNodesByClass("vtkMRMLTableNode") == [clone]


def test_a_result_outlives_its_scan(phantom):
    node = phantom.node
    slicer.mrmlScene.RemoveNode(phantom.session.volume)
    phantom.wait()
    phantom.choose("resultSelector", node)
    assert np.array_equal(slicer.util.arrayFromVolume(phantom.session.volume), phantom.case.ct.array)


def test_a_result_is_never_shown_over_another_scan(phantom):
    node, first = phantom.node, phantom.session.volume
    second = phantom.load(phantoms.scan().volume, "Next patient")
    assert phantom.ui.volumeSelector.currentNode() is second
    assert not node.GetDisplayVisibility() and not phantom.ui.inspectSection.enabled
    assert phantom.named("Lesion map") is None
    phantom.choose("volumeSelector", first)
    assert phantom.ui.resultSelector.currentNode() is node and node.GetDisplayVisibility()
