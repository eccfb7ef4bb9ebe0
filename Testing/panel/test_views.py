"""Real mouse events in a slice view that Slicer's displayable managers draw."""

import numpy as np
import pytest
import slicer
from PyQt5 import QtWidgets

from lrsd.case.structures import CANDIDATE_COLOUR
from lrsd.organs import LIVER
from support import phantoms

CLICK = ("LeftButtonPress", "LeftButtonRelease")
SELECTED_COLOUR = (255, 51, 230)


def test_a_dark_lesion_is_drawn_blue_and_the_fat_around_the_organ_is_left_grey(red):
    picture = np.array(red.picture(), int)[::-1]
    lesion, fat = (picture[red.pixel(point)[::-1]] for point in (phantoms.DARK[0], (-70, 0, 0)))
    assert lesion[2] > lesion[0] + 60 and np.ptp(fat) == 0


def window(node):
    return node.GetDisplayNode().GetWindow(), node.GetDisplayNode().GetLevel()


def drag_window(clinician, view):
    interaction = clinician.host.logic.GetInteractionNode()
    interaction.SetCurrentInteractionMode(interaction.AdjustWindowLevel)
    view.mouse(phantoms.DARK[0], "LeftButtonPress")
    view.mouse(np.add(phantoms.DARK[0], (10, 10, 0)), "LeftButtonRelease")
    interaction.SwitchToViewTransformMode()
    clinician.wait()


def test_a_window_and_level_drag_changes_the_ct_and_not_the_lesion_map(red, phantom):
    ct, overlay = phantom.session.volume, phantom.named("Lesion map")
    before = window(ct), window(overlay)
    drag_window(phantom, red)
    assert window(ct) != before[0] and window(overlay) == before[1]


def test_a_preset_from_the_right_click_menu_goes_to_the_ct(red, phantom):
    overlay = phantom.named("Lesion map").GetDisplayNode()
    before = overlay.GetWindow(), overlay.GetColorNodeID()
    # What the menu does: it asks the view for a layer, with no regard to the drag's setting.
    under_mouse = red.logic.GetEditableLayerAtWorldPosition(list(np.multiply(phantoms.DARK[0], (-1, -1, 1))))
    assert red.logic.GetLayerVolumeNode(under_mouse).GetDisplayNode() is overlay
    overlay.SetWindowLevel(1400, -500)
    overlay.SetAndObserveColorNodeID("vtkMRMLColorTableNodeGrey")
    phantom.wait()
    assert window(phantom.session.volume) == (1400, -500)
    assert (overlay.GetWindow(), overlay.GetColorNodeID()) == before


def test_a_window_chosen_on_the_corrected_image_stays_when_the_scan_comes_back(red, phantom):
    before = window(phantom.session.volume)
    phantom.press("correctedBox")
    drag_window(phantom, red)
    chosen = window(red.logic.GetBackgroundLayer().GetVolumeNode())
    phantom.press("correctedBox")
    assert window(phantom.session.volume) == chosen != before


@pytest.mark.parametrize("map_off", [False, True], ids=["chosen over the map", "after the map"])
def test_the_drag_changes_the_users_own_foreground_as_ever(red, phantom, map_off):
    if map_off:
        phantom.press("lesionMapBox")
    ct = phantom.session.volume
    own = slicer.modules.volumes.logic().CloneVolume(slicer.mrmlScene, ct, "PET")
    slicer.util.setSliceViewerLayers(foreground=own, foregroundOpacity=0.5)
    phantom.wait()
    before = window(ct), window(own)
    drag_window(phantom, red)
    assert window(ct) == before[0] and window(own) != before[1]


def test_the_border_follows_a_click_and_a_finished_drag_but_not_the_hovering_mouse(red, phantom):
    phantom.press("pointsButton")
    red.mouse((0, 30, 0))
    phantom.wait()
    assert phantom.placing().GetNumberOfControlPoints() == 1 and phantom.case.points == ()

    red.mouse(phantoms.TIP, *CLICK)
    red.mouse((0, 30, 0))
    phantom.wait()
    (point,) = phantom.case.points
    assert point == pytest.approx(phantoms.TIP, abs=1)
    phantom.press("undoButton")
    phantom.press("redoButton")
    red.mouse((0, 30, 0), "RightButtonPress", "RightButtonRelease")
    phantom.wait()
    assert phantom.case.points == (point,) and not phantom.find("pointsButton").isChecked()

    red.picture()
    red.mouse(point, "LeftButtonPress")
    red.mouse((45, 0, 0))
    phantom.wait()
    assert phantom.case.points == (point,)
    red.mouse((45, 0, 0), "LeftButtonRelease")
    phantom.wait()
    assert phantom.case.points[0] == pytest.approx((45, 0, 0), abs=1.5)


def test_a_right_click_on_a_border_point_offers_to_delete_it(red, phantom):
    phantom.press("pointsButton")
    for point in (phantoms.TIP, (0, 35, 0)):
        phantom.click_at(point)
    phantom.press("pointsButton")
    red.picture()
    red.mouse((0, 35, 0), "RightButtonPress", "RightButtonRelease")
    menu = QtWidgets.QApplication.activePopupWidget()
    (delete,) = menu.actions()
    delete.trigger()
    menu.close()
    phantom.wait()
    assert phantom.case.points == (phantoms.TIP,)


def test_a_candidate_is_outlined_in_yellow_at_its_border(red):
    centre, radius, _ = phantoms.DARK
    picture = np.array(red.picture(), int)[::-1]
    rows, columns = np.nonzero(np.abs(picture - CANDIDATE_COLOUR).max(axis=-1) < 10)
    x, y = red.pixel(centre)
    pixels = np.hypot(columns - x, rows - y)
    mm = pixels * radius / abs(red.pixel(np.add(centre, (radius, 0, 0)))[0] - x)
    near = mm[mm < 2 * radius]
    assert len(near) > 50 and np.abs(near - radius).max() < 3


def colour_at(view, point):
    return np.array(view.picture(), int)[::-1][view.pixel(point)[::-1]]


def test_the_organ_is_an_outline_over_the_plain_ct(red, phantom):
    phantom.press("lesionMapBox")
    assert np.ptp(colour_at(red, (10, 20, 0))) == 0
    assert (np.abs(np.array(red.picture(), int) - LIVER.colour).max(axis=-1) < 10).sum() > 200


def test_the_selected_lesion_stands_out_in_the_slice(red, phantom):
    def pixels(colour):
        return (np.abs(np.array(red.picture(), int) - colour).max(axis=-1) < 10).sum()

    assert pixels(SELECTED_COLOUR) == 0
    phantom.pick_row(0)
    assert pixels(SELECTED_COLOUR) > 100 and pixels(CANDIDATE_COLOUR) == 0


def test_lesions_show_through_the_organ_and_the_3d_view_goes_to_the_selected_one(three_d, phantom):
    centre = phantoms.DARK[0]
    r, g, b = colour_at(three_d, centre)
    assert min(r, g) > b + 60
    phantom.pick_row(0)
    assert three_d.pixel(centre) == pytest.approx((100, 100), abs=4)
    phantom.press("acceptButton")
    r, g, b = colour_at(three_d, centre)
    assert min(r, b) > g + 30
    phantom.choose("targetChoice", "Liver")
    r, g, b = colour_at(three_d, centre)
    assert g > max(r, b)


def test_a_view_that_is_zoomed_in_pans_to_a_lesion_out_of_sight(red, phantom):
    node = red.logic.GetSliceNode()
    node.SetFieldOfView(30, 30, node.GetFieldOfView()[2])
    node.JumpSliceByCentering(-60, 0, 0)
    phantom.pick_row(0)
    assert red.pixel(phantoms.DARK[0]) == pytest.approx((150, 150), abs=25)
