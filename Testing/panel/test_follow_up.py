"""The Measure and Follow-up sections."""

import json

import numpy as np
import pytest
import slicer
from PyQt5 import QtCore, QtTest

from lrsd.case.state import save_case
from slicer_host.pythonqt import unwrap
from support.dates import LEFT, RIGHT, SHIFTS, TOP, dated, scan, stranger

RAS = np.array([-1, -1, 1])


@pytest.fixture
def doctor(clinician):
    """Looking at the second date, with the first in the scene."""
    ui = clinician.ui
    ui.measureSection.collapsed = ui.followUpSection.collapsed = False
    for date, case in (
        (1, dated(1, {1: (LEFT, 15), 2: (RIGHT, 8)}, targets=[1])),
        (2, dated(2, {4: (LEFT, 9), 5: (RIGHT, 8)})),
    ):
        clinician.session.open(case, clinician.load(scan(date).volume, f"Scan {date}"))
    clinician.wait()
    yield clinician
    ui.measureSection.collapsed = ui.followUpSection.collapsed = True
    ui.plotBox.checked = False


def rows(table):
    return [[table.item(row, at).text() for at in range(table.columnCount)] for row in range(table.rowCount)]


def click(doctor, name, row):
    table = unwrap(getattr(doctor.ui, name))
    place = table.visualItemRect(table.item(row, 0)).center()
    QtTest.QTest.mouseClick(table.viewport(), QtCore.Qt.LeftButton, QtCore.Qt.NoModifier, place)
    doctor.wait()


def view(doctor, name):
    """The name of a view's scan, and the point of that scan in its middle."""
    logic = doctor.host.slices[name]
    volume, node = logic.GetBackgroundLayer().GetVolumeNode(), logic.GetSliceNode()
    middle = node.GetXYToRAS().MultiplyPoint((*np.divide(node.GetDimensions()[:2], 2), 0, 1))[:3]
    place = [0.0] * 3
    volume.TransformPointFromWorld(middle, place)
    return volume.GetName(), place * RAS


def test_a_dragged_caliper_is_the_measurement_and_one_dragged_astray_springs_back(doctor):
    click(doctor, "measureTable", 0)
    doctor.press("targetButton")
    line, long = (
        doctor.host.scene.GetFirstNode("Lesion 4", "vtkMRMLMarkupsLineNode"),
        doctor.case.lesion(4).calipers.long,
    )
    assert doctor.slice_point()[2] == pytest.approx(long.middle[2])
    assert line.GetLineLengthWorld() == pytest.approx(long.length_mm)
    doctor.drag_point(line, 1, long.start + np.subtract(long.end, long.start) * 22 / long.length_mm)
    assert rows(doctor.ui.measureTable)[0][1::2] == ["22.0", "moved"] and "22.0 mm" in doctor.ui.targetSumLabel.text
    doctor.drag_point(line, 1, np.add(long.end, (0, 0, 10)))
    assert "one axial slice" in doctor.ui.measureMessage.text and line.GetLineLengthWorld() == pytest.approx(22)
    doctor.press("resetCalipersButton")
    assert line.GetLineLengthWorld() == pytest.approx(long.length_mm)
    assert "parenchyma 112 HU" in doctor.ui.parenchymaLabel.text


def test_the_response_follows_edits_and_the_users_pairs_and_a_saved_scene_keeps_them(doctor, tmp_path):
    ui = doctor.ui
    doctor.choose("earlierChoice", "Date 1")
    assert [row[:3] for row in rows(ui.changeTable)] == [["1", "4", "paired"], ["2", "5", "paired"]]
    assert "partial response" in ui.responseLabel.text
    doctor.choose("earlierLesionChoice", "2")
    doctor.press("setPairButton")
    assert "progressive disease" in ui.responseLabel.text
    doctor.choose("earlierLesionChoice", "1")
    doctor.choose("laterLesionChoice", "5")
    doctor.press("joinPairButton")
    assert [row[:3] for row in rows(ui.changeTable)] == [["1", "4 + 5", "split, by you"], ["2", "", "gone, by you"]]
    assert "stable disease" in ui.responseLabel.text

    click(doctor, "changeTable", 1)
    saved = doctor.host.save_dialog(tmp_path / "scene")
    doctor.session.notify()
    doctor.wait()
    assert doctor.host.unsaved() == set()
    doctor.host.scene.Clear()
    doctor.host.load_scene(saved)
    doctor.wait()
    assert rows(ui.changeTable)[0][:3] == ["1", "4 + 5", "split, by you"]
    assert view(doctor, "Red")[0] == "Scan 2" and abs(view(doctor, "Red")[1][0]) < 200
    doctor.press("resetPairsButton")
    doctor.session.result.edit(lambda case: case.with_lesion_decision(4, "rejected"))
    doctor.press("saveComparisonButton", tmp_path)
    assert json.loads((tmp_path / "comparison.json").read_text())["pairs"][0] == {"earlier": 1, "later": None}


def test_side_by_side_each_view_follows_the_other_and_all_is_put_back(doctor):
    doctor.choose("earlierChoice", "Date 1")
    before, layout = doctor.node_ids(), doctor.host.layout.layout
    click(doctor, "changeTable", 1)
    assert doctor.host.layout.layout == slicer.vtkMRMLLayoutNode.SlicerLayoutSideBySideView
    assert [view(doctor, name)[0] for name in ("Red", "Yellow")] == ["Earlier: Date 1", "Scan 2"]
    assert view(doctor, "Red")[1] == pytest.approx(RIGHT, abs=3)
    red, yellow = doctor.host.slices["Red"], doctor.host.slices["Yellow"]
    for move in (
        lambda: red.SetSliceOffset(red.GetSliceOffset() + 15),
        lambda: yellow.GetSliceNode().SetSliceOrigin(20, -10, 0),
        lambda: doctor.session.result.goToLesions([4]),
    ):
        old = view(doctor, "Red")[1]
        move()
        doctor.wait()
        assert np.linalg.norm(view(doctor, "Red")[1] - old) > 10
        assert view(doctor, "Yellow")[1] - view(doctor, "Red")[1] == pytest.approx(SHIFTS[2], abs=3)
    place = view(doctor, "Yellow")[1]
    doctor.session.result.selection.chooseLesions(())
    doctor.press("sideBySideBox")
    assert (doctor.node_ids(), doctor.host.layout.layout) == (before, layout)
    assert yellow.GetSliceNode().GetOrientation() == "Sagittal"
    assert view(doctor, "Red") == ("Scan 2", pytest.approx(place, abs=1))


def test_a_third_date_is_plotted_and_the_reference_can_be_chosen(doctor):
    doctor.choose("earlierChoice", "Date 1")
    third = dated(3, {1: (LEFT, 13), 2: (RIGHT, 8), 3: (TOP, 4)}, undecided=[3])
    doctor.session.open(third, doctor.load(scan(3).volume, "Scan 3"))
    doctor.wait()
    doctor.choose("earlierChoice", "Date 2")
    doctor.press("plotBox")
    assert [row[3] for row in rows(doctor.ui.sumTable)][1:] == ["partial response, smallest", "progressive disease"]
    assert doctor.ui.plotLabel.visible and "1 undecided" in doctor.ui.cautionLabel.text
    doctor.choose("referenceChoice", "2")
    assert "no target" in doctor.ui.responseLabel.text and not doctor.ui.plotLabel.visible


def test_another_patients_folder_is_compared_only_if_the_user_insists(doctor, tmp_path):
    save_case(stranger(), tmp_path / "state.zip")
    before, later = doctor.node_ids(), doctor.node
    doctor.user.confirms = False
    doctor.press("openEarlierButton", tmp_path)
    assert "do not look like one patient" in doctor.user.questions[-1]
    assert (doctor.node_ids(), doctor.node) == (before, later) and not doctor.ui.followUpDetails.visible
    doctor.user.confirms = True
    doctor.press("openEarlierButton", tmp_path)
    assert doctor.node is later and "one patient's" in doctor.ui.cautionLabel.text
