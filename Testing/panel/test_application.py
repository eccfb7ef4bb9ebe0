"""What the application adds to its libraries: the hierarchy, node lists, the Save dialog, exit and Reload."""

import gc
import weakref
from dataclasses import replace

import pytest
import slicer

from lrsd.organs import Organ
from support import phantoms
from support.formats import assert_as_released

VOLUMES = "vtkMRMLScalarVolumeNode"


def place_point(clinician):
    clinician.press("pointsButton")
    clinician.click_at(phantoms.TIP)


def save(clinician, folder, kind):
    if kind == "mrml":
        return clinician.host.save_dialog(folder)
    assert slicer.mrmlScene.WriteToMRB(str(folder / "scene.mrb"))
    return folder / "scene.mrb"


def assert_state_is_out_of_sight(host):
    (state,) = slicer.util.getNodesByClass("vtkMRMLTextNode")
    assert state.GetText() and not host.hierarchy.item(state) and host.listed("vtkMRMLTextNode") == []


def test_the_state_is_in_neither_the_hierarchy_nor_a_node_list(phantom):
    assert_state_is_out_of_sight(phantom.host)


@pytest.mark.parametrize("kind", ["mrml", "mrb"])
def test_a_saved_scene_holds_the_state_wherever_it_is_saved_next(phantom, restart, tmp_path, kind):
    place_point(phantom)
    case = phantom.case
    path = save(phantom, tmp_path, kind)
    again = restart()
    again.host.load_scene(path)
    again.wait()
    path = again.host.save_dialog(tmp_path / "elsewhere")
    assert [each.suffix for each in (path.parent / "scene_Private").iterdir()] == [".txt"]
    again = restart()
    again.host.load_scene(path)
    again.wait()
    assert phantoms.same_mask(again.case, case) and again.case.points == case.points
    assert_state_is_out_of_sight(again.host)


@pytest.mark.parametrize("with_item", [False, True])
def test_a_version_1_scene_does_not_freeze_even_before_the_panel_is_opened(
    clinician, restart, version_1, tmp_path, with_item
):
    host, path = clinician.host, version_1 / "scene.mrb"
    clinician.quit()
    if with_item:
        # As the application itself saved it: with the state listed, and an item for it.
        host.load_scene(path)
        (state,) = slicer.util.getNodesByClass("vtkMRMLTextNode")
        state.SetHideFromEditors(False)
        tree = host.scene.GetSubjectHierarchyNode()
        tree.CreateItem(tree.GetSceneItemID(), state)
        path = save(clinician, tmp_path, "mrb")
        host.scene.Clear()
    host.load_scene(path)
    errors = host.take_errors()
    try:
        assert errors == []
        assert_state_is_out_of_sight(host)
        path = host.save_dialog(tmp_path / "again")
    finally:
        again = restart()
    host.load_scene(path)
    again.wait()
    assert_as_released(again.case, version_1, "scene")


@pytest.mark.parametrize("box", [None, "correctedBox", "uncertaintyBox", "addLesionButton"])
def test_nothing_is_left_to_save_after_a_save(phantom, tmp_path, box):
    place_point(phantom)
    if box:
        phantom.press(box)
    assert phantom.node.GetName() in phantom.host.unsaved()
    phantom.host.save_dialog(tmp_path)
    phantom.wait()
    assert phantom.host.unsaved() == set()


def test_nothing_is_left_to_save_after_saving_a_loaded_bundle(phantom, tmp_path):
    """Loading a bundle marks every listed node as changed, and tells nobody."""
    slicer.mrmlScene.SetStorableNodesModifiedSinceRead()
    phantom.host.save_dialog(tmp_path)
    phantom.wait()
    assert phantom.host.unsaved() == set()


def test_an_edit_that_changes_no_voxel_is_unsaved_work(phantom, tmp_path):
    phantom.host.save_dialog(tmp_path)
    phantom.pick_row(0)
    phantom.press("rejectButton")
    assert phantom.node.GetName() in phantom.host.unsaved()


def test_what_is_only_drawn_is_not_saved(phantom, tmp_path):
    place_point(phantom)
    path = phantom.host.save_dialog(tmp_path)
    saved = path.read_text() + " ".join(each.name for each in tmp_path.rglob("*"))
    assert not [name for name in ("Border points", "Lesion map", "Lesion candidates", "<Markups") if name in saved]


def test_a_scene_saved_while_points_were_being_placed_comes_back_with_the_usual_mouse(phantom, restart, tmp_path):
    place_point(phantom)
    path = phantom.host.save_dialog(tmp_path)
    host = restart().host
    host.load_scene(path)
    assert host.logic.GetInteractionNode().GetCurrentInteractionMode() == slicer.vtkMRMLInteractionNode.ViewTransform


def test_the_slice_controllers_list_the_overlays_and_the_panel_takes_none_for_a_scan(phantom):
    scan = phantom.session.volume
    assert phantom.host.listed(VOLUMES) == ["Scan", "Lesion map"]
    assert phantom.ui.volumeSelector.nodeCount() == 1
    phantom.press("correctedBox")
    assert phantom.host.listed(VOLUMES) == ["Scan", "Lesion-corrected image (computed)"]
    assert phantom.session.volume is scan and phantom.ui.volumeSelector.nodeCount() == 1
    phantom.widget.exit()
    listed = phantom.host.listed(VOLUMES)
    phantom.widget.enter()
    assert listed == ["Scan"]


def test_the_hierarchy_and_segment_editor_offer_only_what_is_saved(phantom):
    drawn = [phantom.named(name) for name in ("Lesion map", "Lesion candidates", "Border points")]
    assert all(drawn) and not any(map(phantom.host.hierarchy.item, drawn))
    assert phantom.host.listed("vtkMRMLSegmentationNode") == [phantom.node.GetName()]


def test_the_panel_works_after_reload(phantom):
    rows = phantom.rows()
    phantom.reload()
    assert phantom.rows() == rows and phantom.named("Lesion map") is not None


def test_an_overlay_that_is_switched_off_gives_its_memory_back(phantom):
    """A timer's connection is held by Qt, where Python's collector sees no cycle."""
    overlay = phantom.named("Lesion map")
    held = [weakref.ref(each) for each in (overlay, overlay.GetDisplayNode())]
    del overlay
    phantom.press("lesionMapBox")
    gc.collect()
    assert [each() for each in held] == [None, None]


def test_a_users_own_organ_has_the_codes_that_slicers_terminology_pairs(clinician):
    case = phantoms.case()
    own = replace(case.fits[0], organ=replace(case.fits[0].organ, code=Organ.code))
    clinician.session.open(case.with_fits(phantoms.scan(), (own,)), clinician.load(phantoms.scan().volume))
    terminology = clinician.node.GetSegmentation().GetSegment("liver").GetTerminology()
    assert terminology.split("~")[1:3] == ["SCT^85756007^Tissue", "SCT^113343008^Organ"]
