from dataclasses import replace

import numpy as np
import pytest

from lrsd.errors import InputError, ResultError
from lrsd.export.surface_files import export_mesh, read_mesh, structure_mesh, write_stl
from lrsd.geometry.mesh import RAS_SIGNS, Mesh, enclosed_ml, icosphere
from lrsd.geometry.regions import same_region, volume_ml
from lrsd.tools.mesh_edit import take_mesh
from support import phantoms
from support.meshes import mm_to_face


@pytest.fixture(scope="module")
def liver():
    return phantoms.case("leak").with_lesion_decision(1, "accepted").with_points([(0, 44, 0)])


@pytest.mark.parametrize("name", ["größe.stl", "mesh.VTP"])
def test_each_structures_mesh_has_its_volume_and_comes_back_as_no_edit(liver, tmp_path, name):
    for case in (liver, phantoms.pair()):
        for structure in case.structures():
            export_mesh(case, structure.id, tmp_path / name)
            mesh = read_mesh(tmp_path / name)
            assert enclosed_ml(mesh.vertices, mesh.faces) == pytest.approx(volume_ml(structure.region), rel=0.005)
            assert not take_mesh(case, mesh, lesion=structure.number if structure.kind == "lesion" else None).changes


def test_an_edited_mesh_changes_the_mask_only_where_it_was_edited():
    pair = phantoms.pair()
    surface = pair.surface()
    pull = np.clip(1 - np.linalg.norm(surface.vertices - (22, 35, 0), axis=1) / 15, 0, 0.8)
    case = pair.with_edit(take_mesh(pair, Mesh(surface.vertices + np.outer(pull, (0, 10, 0)), surface.faces)))
    assert mm_to_face(case.organ_masks()[1], (22, 43, 0)) <= 1
    assert same_region(case.organ_masks()[0], pair.organ_masks()[0])
    assert np.linalg.norm(phantoms.changed_places(pair, case) - (22, 35, 0), axis=1).max() < 17


@pytest.mark.parametrize("fault", ["inside out", "mixed winding", "RAS"])
def test_a_mesh_from_another_program_replaces_a_lesion(liver, tmp_path, fault):
    vertices, faces = icosphere()[0] * 9 + (-16, 5, 0), icosphere()[1].copy()
    turned = {"inside out": slice(None), "mixed winding": slice(0, None, 3), "RAS": slice(0)}[fault]
    faces[turned] = faces[turned, ::-1]
    write_stl(Mesh(vertices * RAS_SIGNS if fault == "RAS" else vertices, faces), path := tmp_path / "ball.stl")
    if fault == "RAS":
        path.write_bytes(path.read_bytes().replace(b"SPACE=LPS", b"SPACE=RAS"))
    lesion = liver.with_edit(take_mesh(liver, read_mesh(path), lesion=1)).lesion(1)
    assert lesion.volume_ml == pytest.approx(4 / 3 * np.pi * 0.9**3, rel=0.05)
    assert lesion.centre == pytest.approx((-16, 5, 0), abs=1.5)


def test_a_wrong_mesh_is_refused_with_its_cause(liver, tmp_path):
    lesion = structure_mesh(liver, "Lesion 1")
    with pytest.raises(ResultError, match="needs that lesion's number"):
        take_mesh(liver, lesion)
    with pytest.raises(ResultError, match="RAS"):
        take_mesh(liver, replace(lesion, vertices=lesion.vertices * RAS_SIGNS), lesion=1)
    with pytest.raises(ResultError, match="It has: liver, lesion-1"):
        structure_mesh(liver, "spleen")
    write_stl(replace(lesion, faces=lesion.faces[1:]), tmp_path / "open.stl")
    for name in ("text.stl", "text.vtp"):
        (tmp_path / name).write_text("no mesh")
    causes = {"open.stl": "not closed: 3 edge", "a.obj": "must end in", "a.stl": "no file", "text.stl": "no surface"}
    for name, cause in (causes | {"text.vtp": "no surface"}).items():
        with pytest.raises(InputError, match=cause):
            read_mesh(tmp_path / name)
