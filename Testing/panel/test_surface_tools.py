"""The surface tools, with a real mouse in the views of a phantom whose fit has leaked into a neighbour."""

import numpy as np
import pytest
import slicer
from PyQt5 import QtCore

from lrsd.geometry.regions import nearest_voxel
from support import phantoms

RAS = np.array([-1, -1, 1])
IN_LEAK = (68, 0, 0)


def holds(clinician, point, segment="liver"):
    return bool(clinician.segment_array(segment)[nearest_voxel(phantoms.GRID, point)].item())


def gap(vertices, point):
    return np.linalg.norm(vertices - point, axis=1).min()


def dragged(clinician):
    return slicer.util.arrayFromModelPoints(clinician.named("Dragged surface")) * RAS


def shown_in_3d(clinician):
    return clinician.node.GetDisplayNode().GetSegmentVisibility3D("liver")


def drag(clinician, view, start, end):
    view.mouse(start)
    view.picture()
    view.mouse(start, "LeftButtonPress")
    view.mouse(np.add(start, end) / 2)
    view.mouse(end)
    clinician.wait()


def test_in_a_slice_the_mesh_follows_the_mouse_and_the_mask_follows_on_release(red, phantom):
    before, start, end = phantom.segment_array("liver"), (0, 40, 0), (0, 50, 0)
    phantom.press("dragButton")
    phantom.slide("radiusSlider", 12)
    drag(phantom, red, start, end)
    assert gap(dragged(phantom), end) < 2 and not phantom.case.log.done and not shown_in_3d(phantom)
    red.mouse(end, "LeftButtonRelease")
    phantom.wait()
    assert holds(phantom, (0, 47, 0)) and "Liver +" in phantom.ui.correctMessage.text
    changed = phantoms.GRID.points(np.argwhere(phantom.segment_array("liver") != before))
    assert np.hypot(changed[:, 0], changed[:, 2]).max() < 12 + 1.5
    assert phantom.named("Dragged surface") is None and shown_in_3d(phantom)
    phantom.key("z")
    assert np.array_equal(phantom.segment_array("liver"), before)


def test_in_the_3d_view_a_drag_on_the_organ_pulls_it_and_one_beside_it_turns_the_view(three_d, phantom):
    camera = three_d.renderer.GetActiveCamera()
    position = camera.GetPosition()
    phantom.press("dragButton")
    drag(phantom, three_d, (0, 0, 34), (0, 0, 48))
    assert dragged(phantom)[:, 2].max() > 42
    three_d.mouse((0, 0, 48), "LeftButtonRelease")
    phantom.wait()
    assert phantom.case.surface().vertices[:, 2].max() > 42 and camera.GetPosition() == position

    drag(phantom, three_d, (-60, 0, -60), (-30, 0, -60))
    three_d.mouse((-30, 0, -60), "LeftButtonRelease")
    phantom.wait()
    assert len(phantom.case.log.done) == 1 and camera.GetPosition() != position


def test_a_drag_away_from_the_border_or_given_up_changes_nothing(red, phantom):
    phantom.press("dragButton")
    drag(phantom, red, (10, 10, 0), (10, 20, 0))
    red.mouse((10, 20, 0), "LeftButtonRelease")
    drag(phantom, red, (0, 40, 0), (0, 50, 0))
    phantom.key(QtCore.Qt.Key_Escape)
    red.mouse((0, 50, 0), "LeftButtonRelease")
    phantom.wait()
    assert not phantom.case.log.done and phantom.named("Dragged surface") is None and shown_in_3d(phantom)
    assert not phantom.ui.radiusRow.visible


def test_a_drag_lands_in_the_right_place_under_a_transform(red, phantom):
    shift = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(shift, np.eye(4) + 30 * np.eye(4, k=3))
    phantom.session.volume.SetAndObserveTransformNodeID(shift.GetID())
    phantom.wait()
    phantom.press("dragButton")
    drag(phantom, red, (-30, 40, 0), (-30, 50, 0))
    red.mouse((-30, 50, 0), "LeftButtonRelease")
    phantom.wait()
    assert gap(phantom.case.surface().vertices, (0, 50, 0)) < 2.5


def test_with_a_lesion_selected_the_drag_and_border_points_correct_it_and_leave_the_organ(red, phantom):
    liver = phantom.segment_array("liver")
    phantom.pick_row(0)
    red.logic.SetSliceOffset(0)
    phantom.press("dragButton")
    drag(phantom, red, (-20, 17, 0), (-20, 24, 0))
    red.mouse((-20, 24, 0), "LeftButtonRelease")
    phantom.wait()
    assert holds(phantom, (-20, 21, 0), "lesion-1") and phantom.selected_rows() == ["Lesion 1"]
    phantom.press("pointsButton")
    phantom.click_at((-2, 5, 0))
    assert holds(phantom, (-5, 5, 0), "lesion-1") and phantom.placing().GetNumberOfDefinedControlPoints() == 0
    phantom.click_at(phantoms.TIP)
    assert "Lesion 1 is selected" in phantom.ui.correctMessage.text and len(phantom.case.log.done) == 2
    assert np.array_equal(phantom.segment_array("liver"), liver)


@pytest.mark.parametrize(
    ("tool", "clicks"),
    [
        ("part", [IN_LEAK]),
        ("planeCut", [(51, -25, 0), (51, 25, 0)]),
        ("curveCut", [(51, -22, 0), (85, -22, 0), (85, 22, 0), (51, 22, 0)]),
        ("redraw", [(41, -23, 0), (48, -11, 0), (50, 0, 0), (48, 11, 0), (41, 23, 0)]),
    ],
)
def test_each_of_these_takes_the_leak_out_of_a_slice(red, phantom, tool, clicks):
    phantom.press(f"{tool}Button")
    for click in clicks:
        assert holds(phantom, IN_LEAK)
        red.click(click)
        phantom.wait()
    if len(clicks) > 2:
        red.right_click(clicks[-1])
        phantom.wait()
    assert not holds(phantom, IN_LEAK) and holds(phantom, (40, 0, 0)), phantom.ui.correctMessage.text
    assert len(phantom.case.log.done) == 1 and phantom.find(f"{tool}Button").isChecked()


def test_a_line_in_the_3d_view_cuts_along_the_line_of_sight(three_d, phantom):
    phantom.press("planeCutButton")
    three_d.click((52, 0, 30), (52, 0, -30))
    phantom.wait()
    assert not holds(phantom, IN_LEAK) and holds(phantom, (44, 0, 0)), phantom.ui.correctMessage.text


def test_smoothing_reaches_as_far_as_the_radius(red, phantom):
    before, crease = phantom.segment_array("liver"), (47.5, 11.5, 0)
    phantom.press("smoothButton")
    phantom.slide("radiusSlider", 10)
    red.mouse(crease)
    ring = slicer.util.arrayFromModelPoints(phantom.named("Radius")) * RAS
    assert np.linalg.norm(ring - crease, axis=1) == pytest.approx(10, abs=1)
    red.click(crease)
    phantom.wait()
    changed = phantoms.GRID.points(np.argwhere(phantom.segment_array("liver") != before))
    assert len(changed) and np.linalg.norm(changed - crease, axis=1).max() < 12


def test_a_lesions_mesh_is_exported_and_taken_back_in_once_edited(phantom, tmp_path):
    path = tmp_path / "lesion.stl"
    phantom.pick_row(0)
    phantom.press("acceptButton")
    before = phantom.case.lesion(1).volume_ml
    phantom.pick_from_menu("exportMesh", path)
    assert str(path) in phantom.ui.correctMessage.text
    phantom.pick_from_menu("importMesh", path)
    assert "change nothing" in phantom.ui.correctMessage.text

    stl = bytearray(path.read_bytes())
    corners = np.frombuffer(stl, [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("", "<u2")], offset=84)["corners"]
    corners[:] = phantoms.DARK[0] + 1.2 * (corners - phantoms.DARK[0])
    path.write_bytes(stl)
    phantom.pick_from_menu("importMesh", path)
    assert phantom.case.lesion(1).volume_ml == pytest.approx(before * 1.2**3, rel=0.05)
