import pytest

import lrsd
from support import phantoms
from support.commands import refusal, run, succeeds
from support.meshes import mm_to_face


@pytest.fixture
def result(tmp_path):
    lrsd.write_result(phantoms.case("leak"), tmp_path / "result")
    return tmp_path / "result"


def test_each_tool_is_one_edit_and_a_refusal_changes_nothing(result):
    succeeds(
        *("correct", result, "--drag=0,40,0:0,48,0", "--radius=18", "--smooth=7,-12,-33", "--point=0,-43,0"),
        *("--cut-plane=0,0,30:0,0,1", "--cut-curve=-10,-30,-30:10,-30,-30:0,30,-30", "--reach=6"),
        *("--remove-part=66,0,0", "--redraw=-44,-19,0:-42,0,0:-44,19,0"),
    )
    assert "outside the scan" in refusal("correct", result, "--smooth=0,48,0", "--drag=0,48,0:0,900,0")
    case = lrsd.read_result(result)
    verbs = [edit.action.split()[0] for edit in case.log.done]
    assert verbs == ["Cut", "Cut", "Remove", "Redraw", "Drag", "Smooth", "Add"]
    assert case.log.done[4].inputs["radius_mm"] == 18
    assert max(mm_to_face(case.organ_masks()[0], point) for point in [(0, 48, 0), (0, -43, 0), (-42, 0, 0)]) <= 1


def test_a_lesion_is_corrected_and_goes_back_to_its_exported_mesh(result, tmp_path):
    before = lrsd.read_result(result).lesion(1).volume_ml
    succeeds("mesh", result, "--lesion", 1, "-o", file := tmp_path / "new" / "lesion.stl")
    assert "exists already" in refusal("mesh", result, "-o", file)
    out = succeeds("correct", result, "--lesion", 1, "--point=-2,5,0")
    case = lrsd.read_result(result)
    assert f"changed by +{case.lesion(1).volume_ml - before:.1f} ml" in out
    assert (case.points, mm_to_face(case.lesion(1).region, (-2, 5, 0)) <= 1) == ((), True)
    succeeds("correct", result, "--lesion", 1, "--mesh", file)
    assert lrsd.read_result(result).lesion(1).volume_ml == pytest.approx(before, rel=0.02)


@pytest.mark.parametrize("words", [[], ["--drag=1,2,3"], ["--point=1,2,3", "--radius=5"], ["--redraw=1,2,3:4"]])
def test_a_mistake_in_the_form_is_told_before_the_result_is_read(words):
    assert run("correct", "absent", *words).code == 2
