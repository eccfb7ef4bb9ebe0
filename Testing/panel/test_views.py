"""Real mouse events in a slice view that Slicer's displayable managers draw."""

import numpy as np
import pytest

from support import phantoms

CLICK = ("LeftButtonPress", "LeftButtonRelease")


@pytest.fixture
def red(phantom):
    from slicer_host.views import SliceView

    view = SliceView(phantom.host, phantom.host.slices["Red"], (300, 300))
    view.logic.FitSliceToBackground()
    view.logic.SetSliceOffset(0)
    view.picture()
    yield view
    view.close()


def test_a_dark_lesion_is_drawn_blue_and_the_fat_around_the_organ_is_left_grey(red):
    picture = np.array(red.picture(), int)[::-1]
    lesion, fat = (picture[red.pixel(point)[::-1]] for point in (phantoms.DARK[0], (-70, 0, 0)))
    assert lesion[2] > lesion[0] + 60 and np.ptp(fat) == 0


def test_the_border_follows_a_click_and_a_finished_drag_but_not_the_hovering_mouse(phantom, red):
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
    assert phantom.case.points == (point,) and not phantom.ui.pointsButton.checked

    red.picture()
    red.mouse(point, "LeftButtonPress")
    red.mouse((45, 0, 0))
    phantom.wait()
    assert phantom.case.points == (point,)
    red.mouse((45, 0, 0), "LeftButtonRelease")
    phantom.wait()
    assert phantom.case.points[0] == pytest.approx((45, 0, 0), abs=1.5)


def test_one_click_adds_a_lesion_and_gives_the_mouse_back(phantom, red):
    red.logic.SetSliceOffset(phantoms.UNNOTICED[0][2])
    phantom.press("addLesionButton")
    red.mouse(phantoms.UNNOTICED[0], *CLICK)
    phantom.wait()
    assert "Lesion 3" in [row[0] for row in phantom.rows()] and phantom.placing() is None
