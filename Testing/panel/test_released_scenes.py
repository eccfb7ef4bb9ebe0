"""A scene that a release saved opens whole, and correcting goes on."""

import numpy as np
import slicer

from support.formats import assert_as_released


def test_a_segment_of_the_users_in_a_released_scene_joins_the_case_and_approval_stands(clinician, version_1):
    assert slicer.mrmlScene.ReadFromMRB(str(version_1 / "scene.mrb"))
    (node,) = (
        each for each in slicer.util.getNodesByClass("vtkMRMLSegmentationNode") if each.GetAttribute("LRSD.Edits")
    )
    node.GetSegmentation().AddEmptySegment("mine", "Portal vein")
    clinician.wait()
    assert_as_released(clinician.case, version_1, "scene")
    assert clinician.case.structures()[-1].name == "Portal vein"


def test_a_scene_opens_whole_and_correcting_goes_on(clinician, version_1):
    assert slicer.mrmlScene.ReadFromMRB(str(version_1 / "scene.mrb"))
    clinician.wait()
    assert_as_released(clinician.case, version_1, "scene")

    lesion, vertices = clinician.segment_array("lesion-1"), clinician.case.surface().vertices
    clinician.press("pointsButton")
    clinician.click_at(vertices[vertices[:, 2].argmin()] + (0, 0, 6))
    case = clinician.case
    assert (len(case.points), case.status) == (3, "unreviewed")
    assert np.array_equal(clinician.segment_array("liver"), case.on_scan_grid(case.mask()).array)
    assert np.array_equal(clinician.segment_array("lesion-1"), lesion)
