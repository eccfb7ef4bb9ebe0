"""The lesion tools, with a real mouse in a slice view of the phantom."""

import numpy as np
import slicer
from PyQt5 import QtCore

from lrsd.geometry.regions import nearest_voxel
from lrsd.geometry.volume import Volume
from support import phantoms

CENTRE, RADIUS, _ = phantoms.UNNOTICED


def holds(clinician, segment, centre, radius=2):
    return clinician.segment_array(segment)[phantoms.ball(phantoms.GRID, centre, radius)].all()


def names(clinician):
    return [row[0] for row in clinician.rows()]


def markups():
    return sorted(node.GetName() for node in slicer.util.getNodesByClass("vtkMRMLMarkupsNode"))


def test_one_click_outlines_and_selects_a_lesion_and_the_tool_stays_until_a_right_click(red, phantom):
    before = markups()
    red.logic.SetSliceOffset(CENTRE[2])
    phantom.press("addLesionButton")
    assert "inside a lesion" in phantom.ui.toolHelp.text
    red.click(CENTRE)
    phantom.wait()
    assert holds(phantom, "lesion-3", CENTRE, RADIUS - 2)
    assert phantom.selected_rows() == ["Lesion 3"] and phantom.ui.targetChoice.currentText == "Lesion 3"
    assert phantom.find("addLesionButton").isChecked()
    red.right_click(CENTRE)
    phantom.wait()
    assert not phantom.find("addLesionButton").isChecked() and phantom.placing() is None
    phantom.choose("targetChoice", "Liver")
    assert markups() == before


def test_a_diameter_outlines_a_lesion_and_one_that_is_given_up_changes_nothing(red, phantom):
    red.logic.SetSliceOffset(CENTRE[2])
    ends = np.add(CENTRE, [(-RADIUS, 0, 0), (RADIUS, 0, 0)])
    phantom.press("diameterButton")
    red.click(ends[0])
    red.right_click(CENTRE)
    phantom.wait()
    assert not phantom.case.log.done and phantom.find("diameterButton").isChecked()
    for end in ends:
        red.click(end)
        phantom.wait()
    assert holds(phantom, "lesion-3", CENTRE, RADIUS - 2)


def test_one_tool_is_in_hand_at_a_time_and_escape_puts_it_down(phantom):
    def in_hand():
        return [name for name in ("addLesion", "points", "diameter") if phantom.find(f"{name}Button").isChecked()]

    before = markups()
    for name in ("addLesion", "points", "diameter"):
        phantom.press(f"{name}Button")
        assert in_hand() == [name]
    phantom.key(QtCore.Qt.Key_Escape)
    assert in_hand() == [] and phantom.placing() is None and markups() == before


def test_refining_needs_a_lesion_and_takes_a_click_in_or_out_by_where_it_falls(phantom):
    phantom.press("refineButton")
    assert "Select one lesion" in phantom.ui.correctMessage.text and phantom.placing() is None
    phantom.pick_row(0)
    phantom.press("refineButton")
    assert "Candidate 1" in phantom.ui.toolHelp.text
    beyond, within = (-20, 20, 0), (-29, 5, 0)
    phantom.click_at(beyond)
    phantom.click_at(within)
    lesion = Volume(phantom.segment_array("lesion-1"), phantoms.GRID)
    assert [bool(lesion.array[nearest_voxel(lesion.grid, point)].item()) for point in (beyond, within)] == [True, False]


def test_a_lesion_is_split_by_a_click_in_each_part_and_merged_again(red, phantom):
    phantom.pick_row(0)
    phantom.press("acceptButton")
    whole = phantom.case.lesion(1).volume_ml
    phantom.press("splitButton")
    red.click((-26, 5, 0), (-14, 5, 0))
    phantom.wait()
    assert holds(phantom, "lesion-1", (-26, 5, 0)) and holds(phantom, "lesion-3", (-14, 5, 0))
    phantom.pick_row(0)
    phantom.pick_from_menu("merge")
    assert "two or more" in phantom.ui.inspectMessage.text
    phantom.pick_row(2, also=True)
    assert phantom.ui.targetChoice.currentText == "2 lesions"
    phantom.pick_from_menu("merge")
    assert names(phantom) == ["Lesion 1", "Candidate 2"] and phantom.case.lesion(1).volume_ml == whole


def test_all_candidates_are_decided_by_size_in_one_step(phantom):
    phantom.pick_from_menu("acceptFrom20")
    assert names(phantom) == ["Lesion 1", "Rejected 2"]
    phantom.press("undoButton")
    assert names(phantom) == ["Candidate 1", "Candidate 2"]


def test_a_painted_segment_is_made_a_lesion_and_counts_in_the_burden(phantom):
    stroke = Volume(phantoms.ball(phantoms.GRID, CENTRE, RADIUS), phantoms.GRID)
    phantom.pick_from_menu("makeLesion")
    assert "paint a segment" in phantom.ui.correctMessage.text
    phantom.node.GetSegmentation().AddEmptySegment("own", "Mine")
    phantom.press("editorButton")
    phantom.paint("own", stroke)
    phantom.choose("targetChoice", "Mine")
    phantom.pick_from_menu("makeLesion")
    assert np.array_equal(phantom.segment_array("lesion-3"), stroke.array)
    assert phantom.node.GetSegmentation().GetSegment("own") is None
    (organ,), figures = phantom.case.measurements(), phantom.ui.measurementsLabel.text
    assert "1 accepted" in figures and f"lesions: {organ.volume_ml - organ.lesion_ml:.0f} ml" in figures
    assert f"Lesion 3: {organ.lesion_ml:.1f} ml" in phantom.ui.correctMessage.text
    phantom.press("rejectButton")
    assert phantom.ui.correctMessage.text == ""


def test_every_tool_in_the_row_has_an_icon_and_a_line_of_help_that_fits(phantom):
    from LRSDSegmentationLib.tools import registry

    label = phantom.find("toolHelp")
    for tool in (tool for group in registry.ROW for tool in group):
        button = phantom.find(f"{tool.name}Button")
        assert not button.icon().pixmap(22).isNull() and button.toolTip(), tool.name
        assert label.fontMetrics().horizontalAdvance(tool.help.format(target="Candidate 12")) < label.width(), tool.name
