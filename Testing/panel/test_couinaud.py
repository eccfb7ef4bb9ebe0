"""The section for liver segments: real clicks, and real drags of a plane's handles."""

import numpy as np
import pytest
import slicer

from lrsd.geometry.volume import Volume
from support import phantoms
from support.liver_plans import PLACES, divided

PLANE = "vtkMRMLMarkupsPlaneNode"


@pytest.fixture
def surgeon(clinician):
    clinician.session.open(divided(), clinician.load(phantoms.scan().volume))
    clinician.ui.couinaudSection.collapsed = False
    clinician.wait()
    yield clinician
    clinician.ui.couinaudSection.collapsed = True


@pytest.fixture
def red(clinician, request):
    from slicer_host.views import SliceView

    view = SliceView(clinician.host, clinician.host.slices["Red"], (400, 400))
    request.getfixturevalue("surgeon")
    view.logic.FitSliceToBackground()
    yield view
    view.close()


def names(surgeon):
    segmentation = surgeon.node.GetSegmentation()
    return [segmentation.GetSegment(each).GetName() for each in segmentation.GetSegmentIDs()]


def assert_scene_is_true(surgeon):
    structures = surgeon.case.structures()
    assert sorted(names(surgeon)) == sorted(each.name for each in structures)
    for each in structures:
        assert np.array_equal(surgeon.segment_array(each.id), surgeon.case.on_scan_grid(each.region).array), each.id


def drag(surgeon, view, start, end):
    view.picture()
    view.mouse(start, "LeftButtonPress")
    view.mouse(end, "LeftButtonRelease")
    surgeon.wait()


def test_figures_are_estimates_until_confirmed_and_again_after_the_outline_is_painted(surgeon):
    ui = surgeon.ui
    surgeon.choose("couinaudResectionChoice", "Right hepatectomy")
    assert [getattr(ui, f"couinaudBox{n}").checked for n in range(1, 9)] == [False] * 4 + [True] * 4
    assert ui.couinaudRemnant.text.startswith("Remnant (estimate): 1") and "vessels" in ui.couinaudNotes.text
    assert ui.couinaudLesionTable.item(0, 2).text().endswith(" mm")
    surgeon.press("couinaudConfirmButton")
    surgeon.press("couinaudBox4")
    assert ui.couinaudResectionChoice.currentText.startswith("Extended right")
    assert "estimate" not in " ".join([*names(surgeon), ui.couinaudState.text, ui.couinaudRemnant.text])

    surgeon.press("editorButton")
    editor = surgeon.host.editor.mrmlSegmentEditorNode()
    editor.SetOverwriteMode(editor.OverwriteAllSegments)
    before = surgeon.case.liver_segments.volumes[3].volume_ml
    surgeon.paint("liver", Volume(phantoms.ball(phantoms.GRID, PLACES[4], 6), phantoms.GRID), erase=True)
    assert surgeon.case.liver_segments.volumes[3].volume_ml == pytest.approx(before - 0.9, abs=0.1)
    assert "outline has changed" in ui.couinaudState.text and ui.couinaudConfirmButton.enabled
    surgeon.paint("liver", Volume(phantoms.ball(phantoms.GRID, (-48, 0, 0), 8), phantoms.GRID))
    surgeon.node.RemoveSegment("couinaud-2")
    surgeon.wait()
    assert not surgeon.case.corrections.structures
    assert_scene_is_true(surgeon)

    surgeon.press("couinaudRemoveButton")
    assert names(surgeon) == ["Liver"] and surgeon.node.GetDisplayNode().GetSegmentVisibility3D("liver")
    surgeon.press("couinaudEstimateButton")
    assert len(names(surgeon)) == 9


def test_a_drag_moves_or_turns_a_plane_in_one_step_of_undo(red, surgeon):
    surgeon.choose("couinaudPlaneChoice", "Middle hepatic vein")
    steps = len(surgeon.case.log.done)
    drag(surgeon, red, (0.25, 0, 0), (0.25, 0, 0))
    drag(surgeon, red, (0.25, 0, 0), (-12, 0, 0))
    assert len(surgeon.case.log.done) == steps + 1 and surgeon.segment_array("couinaud-4")[28, 55, 58]
    assert surgeon.case.liver_segments.plan.planes[1].point == pytest.approx((-12, 0, 0), abs=1)
    surgeon.press("undoButton")
    assert surgeon.named("Middle hepatic vein").GetCenter() == pytest.approx((-0.25, 0, 0))

    picture = np.array(red.picture(), int)[::-1]
    x, y = red.pixel((0.25, 0, 0))
    ring = np.flatnonzero(np.abs(picture[y, x:] - (90, 175, 90)).max(axis=-1) < 25).mean()
    radius = ring * 30 / (red.pixel((30.25, 0, 0))[0] - x)
    drag(surgeon, red, (0.25 + radius, 0, 0), (0.25 + radius, -radius / 2, 0))
    assert surgeon.case.liver_segments.plan.planes[1].normal == pytest.approx((0.894, -0.447, 0), abs=0.03)


def test_a_free_plane_starts_behind_the_lesion_and_is_saved_with_the_scene(surgeon, restart, tmp_path):
    surgeon.session.result.edit(lambda case: case.with_lesion_decision(1, "accepted"))
    surgeon.press("couinaudCutBox")
    assert surgeon.case.liver_segments.lesion_places[0].margin_mm == pytest.approx(10, abs=1.5)
    percent = surgeon.case.liver_segments.remnant.percent
    surgeon.press("couinaudFlipButton")
    assert surgeon.case.liver_segments.remnant.percent == pytest.approx(100 - percent, abs=0.1)
    surgeon.press("couinaudConfirmButton")
    plan, path = surgeon.case.liver_segments.plan, surgeon.host.save_dialog(tmp_path)
    surgeon.session.notify()
    surgeon.wait()
    assert surgeon.host.unsaved() == set() and "Free plane" not in path.read_text()
    surgeon.ui.couinaudSection.collapsed = True
    assert not slicer.util.getNodesByClass(PLANE)

    again = restart()
    again.host.load_scene(path)
    again.wait()
    assert again.case.liver_segments.plan == plan and again.case.liver_segments.confirmed
    assert len(again.case.log.done) == 5
    assert_scene_is_true(again)


def test_ticking_the_last_segment_is_refused_and_unticked(surgeon):
    surgeon.choose("couinaudResectionChoice", "Extended left")
    for number in (6, 7, 1):
        surgeon.press(f"couinaudBox{number}")
    assert "whole liver" in surgeon.ui.couinaudMessage.text and not surgeon.ui.couinaudBox1.checked
