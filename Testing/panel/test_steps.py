"""Step through: the method's views, and pins and drags between the steps, through the real worker."""

import numpy as np
import pytest
import slicer
import vtk
from vtkmodules.util.numpy_support import vtk_to_numpy

from lrsd.settings import PAPER
from lrsd.tools.border.pinning import border_faces
from slicer_host.views import SliceView

RAS = np.array([-1, -1, 1])
FOUR_UP, CONVENTIONAL = (
    getattr(slicer.vtkMRMLLayoutNode, f"SlicerLayout{name}View") for name in ("FourUp", "Conventional")
)


@pytest.fixture
def views(clinician, patient):
    opened = [SliceView(clinician.host, logic, (300, 300)) for logic in clinician.host.slices.values()]
    clinician.load(patient.scan)
    clinician.ui.stepsSection.collapsed = False
    yield opened
    for view in opened:
        view.close()


def mesh(clinician):
    return slicer.util.arrayFromModelPoints(clinician.named("Contour")) * RAS


def gap(clinician, point):
    return np.linalg.norm(mesh(clinician) - point, axis=1).min()


def backgrounds(views):
    return [view.logic.GetBackgroundLayer().GetVolumeNode().GetName() for view in views]


def orientations(views):
    return [view.logic.GetSliceNode().GetOrientation() for view in views]


def captions(view):
    return [each.GetInput() for each in view.renderer.GetViewProps() if isinstance(each, vtk.vtkTextActor)]


def test_the_parts_lie_side_by_side_and_the_users_views_come_back(views, clinician, patient):
    layout, before, (red, green, yellow) = clinician.host.layout, clinician.node_ids(), views
    zoom = green.logic.GetSliceNode().GetFieldOfView()[:2]
    clinician.press("initialiseButton")
    assert layout.layout == CONVENTIONAL and orientations(views) == ["Axial"] * 3
    assert backgrounds(views) == ["Scan", "Low-rank part (computed)", "Sparse part"]
    assert "Sparse part: what was removed" in captions(yellow)

    tumour = patient.tumour.grid.points(np.argwhere(patient.tumour.array).mean(axis=0))
    yellow.logic.SetSliceOffset(tumour[2])
    clinician.session.volume.GetDisplayNode().SetWindowLevel(300, 60)
    clinician.wait()
    scan, low_rank, sparse = (np.array(view.picture().getpixel(flipped(view.pixel(tumour)))) for view in views)
    assert low_rank[0] > scan[0] + 20 and sparse[2] > sparse[0] + 100, "the tumour has gone into the sparse part"
    assert clinician.named("Low-rank part (computed)").GetDisplayNode().GetWindow() == 300

    for view in views:
        view.resize((200, 300))
    clinician.wait()
    assert all(0 < view.pixel(point)[0] < 200 for view in views for point in mesh(clinician)[:162])
    for view in views:
        view.resize((300, 300))

    clinician.press("stepButton")
    errors = vtk_to_numpy(clinician.named("Contour").GetPolyData().GetPointData().GetScalars())
    assert errors.max() > 0.5 and f"up to {errors.max():.1f} mm" in clinician.ui.grossErrorLabel.text
    clinician.choose("showingChoice", "Scan, chosen cluster")
    assert (
        backgrounds(views) == ["Scan", "Chosen cluster", "Scan"] and "Liver: cluster" in clinician.ui.clusterLabel.text
    )
    assert [view.logic.GetForegroundLayer().GetVolumeNode() for view in views] == [None, None, clinician.named("Atlas")]

    for leave, come_back in (
        (clinician.widget.exit, clinician.widget.enter),
        (lambda: clinician.choose("showingChoice", "My own"), lambda: clinician.choose("showingChoice", "Scan")),
        (lambda: clinician.widget.panel.segment.attempt(clinician.session.cancel), None),
    ):
        leave()
        assert layout.layout == FOUR_UP and orientations(views) == ["Axial", "Coronal", "Sagittal"]
        assert backgrounds(views) == ["Scan"] * 3 and "Scan" not in captions(red)
        assert green.logic.GetSliceNode().GetFieldOfView()[:2] == pytest.approx(zoom)
        if come_back is not None:
            come_back()
            assert layout.layout == CONVENTIONAL
    assert clinician.node_ids() == before


def flipped(pixel):
    return pixel[0], 299 - pixel[1]


def test_a_drag_and_a_pin_hold_to_the_result_and_going_back_takes_them_away(views, clinician):
    red, ui = views[0], clinician.ui
    clinician.press("initialiseButton")
    clinician.press("levelButton")
    before_drag, untouched = ui.stepSlider.value, mesh(clinician)
    surface = clinician.session.run.shapes[0].surface
    in_slice = surface[np.abs(surface[:, 2] - red.logic.GetSliceOffset()) < 1]
    start, pin = in_slice[in_slice[:, 1].argmin()], in_slice[in_slice[:, 0].argmin()] + (8, 0, 0)
    end = np.add(start, (0, 12, 0))

    clinician.press("meshDragButton")
    red.mouse(start)
    red.picture()
    red.mouse(start, "LeftButtonPress")
    red.mouse(end)
    assert np.abs(mesh(clinician) - untouched).max() > 9 and ui.stepSlider.value == before_drag
    red.mouse(end, "LeftButtonRelease")
    clinician.wait()
    before_pin = ui.stepSlider.value
    clinician.press("pinButton")
    clinician.click_at(np.array([0, 0, 5000]))
    assert "outside the scan" in ui.segmentMessage.text and ui.stepSlider.value == before_pin == before_drag + 1
    clinician.click_at(pin)
    clinician.press("stepButton")
    pins = clinician.session.run.step.pins
    assert np.array(pins) == pytest.approx(np.array([end, pin]), abs=1.5)
    assert max(gap(clinician, each) for each in pins) < 0.3

    clinician.press("endButton")
    node, display = clinician.node, clinician.node.GetDisplayNode()
    assert clinician.case.points == pins and all(len(border_faces(clinician.case.mask(), each)) for each in pins)
    assert clinician.host.layout.layout == FOUR_UP and clinician.named("Pins") is None

    clinician.slide("stepSlider", before_drag)
    assert np.array_equal(mesh(clinician), untouched) and clinician.named("Pins").GetNumberOfControlPoints() == 0
    assert not display.GetVisibility2D() and not ui.correctSection.enabled
    clinician.choose("resultSelector", node)
    assert display.GetVisibility2D() and display.GetVisibility3D() and clinician.named("Contour") is None

    own = tuple(in_slice[in_slice[:, 1].argmax()] - (0, 5, 0))
    clinician.press("pointsButton")
    clinician.click_at(np.array(own))
    clinician.slide("stepSlider", before_pin)
    clinician.press("endButton")
    assert clinician.node is node and clinician.case.points == (pins[0], own)


def test_the_papers_method_runs_with_the_bundled_model_and_keeps_a_pin(views, clinician, patient):
    clinician.choose("methodChoice", "LRSD as in the 2017 paper")
    clinician.press("initialiseButton")
    assert backgrounds(views)[2] == "Sparse part"
    pin = mesh(clinician)[mesh(clinician)[:, 1].argmin()] + (0, 8, 0)
    clinician.press("pinButton")
    clinician.click_at(pin)
    clinician.press("endButton")
    liver, truth = clinician.segment_array("liver"), patient.labels.array > 0
    assert clinician.case.fits[0].settings == PAPER and (liver & truth).sum() / (liver | truth).sum() > 0.85
    assert len(border_faces(clinician.case.mask(), tuple(pin))) and "drawn from" in clinician.ui.verdictLabel.text
