import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lrsd.geometry.contouring import mesh_of
from lrsd.geometry.curves import filled_loop
from lrsd.geometry.masks import offcuts
from lrsd.geometry.mesh import enclosed_ml, normals, rasterise
from lrsd.geometry.regions import reframe, tight, volume_ml
from lrsd.geometry.volume import Grid, Volume
from support.meshes import is_closed
from support.phantoms import depth

MIRRORED = (-0.8, -0.6, 0, -0.6, 0.8, 0, 0, 0, 1)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.tuples(*[st.floats(1.5, 25)] * 3),
    st.sampled_from([(0.7, 0.7, 1.0), (0.8, 0.8, 5.0), (1.5, 1.5, 8.0), (4.0, 1.0, 1.0)]),
    st.sampled_from([Grid.direction, MIRRORED]),
)
def test_a_mesh_is_closed_holds_its_regions_volume_and_lies_where_that_does(radii, spacing, direction):
    grid = Grid(tuple(int(80 / step) for step in spacing[::-1]), spacing, (3.0, -7.0, 11.0), direction)
    centre = grid.points(np.array(grid.shape) // 2) + 0.2
    near = grid.cropped(grid.box(np.array([centre]), max(radii) + 1))
    region = tight(Volume(depth(near.points(), centre, radii) > 0, near))
    mesh = mesh_of(region, grid)
    assert is_closed(mesh)
    assert enclosed_ml(mesh.vertices, mesh.faces) == pytest.approx(volume_ml(region), rel=0.005)
    again, voxels = rasterise(mesh.vertices, near, mesh.faces).array, reframe(region, near).array
    assert 2 * np.sum(again & voxels) >= 0.8 * (again.sum() + voxels.sum())


@pytest.mark.parametrize("thickness", [3.0, 5.0, 8.0])
def test_thick_slices_leave_no_terraces(thickness):
    radii = np.array([70.0, 60.0, 45.0])
    grid = Grid.around(np.array([-radii, radii]), (1.0, 1.0, thickness), 10.0)
    mesh = mesh_of(tight(Volume(depth(grid.points(), (0, 0, 1), radii) > 0, grid)), grid)
    true = (mesh.vertices - (0, 0, 1)) / radii**2
    cosines = np.sum(normals(mesh.vertices, mesh.faces) * true, axis=1) / np.linalg.norm(true, axis=1)
    assert np.degrees(np.arccos(np.percentile(cosines, 5))) < 12


def test_specks_that_are_smaller_than_the_contouring_voxels_keep_their_volume():
    grid = Grid((9, 9, 200), (0.3, 0.3, 0.3), (0.0, 0.0, 0.0))
    array = np.zeros(grid.shape, bool)
    array[4, 4, [5, 190]] = True
    mesh = mesh_of(tight(Volume(array, grid)), grid)
    assert enclosed_ml(mesh.vertices, mesh.faces) == pytest.approx(2 * grid.voxel_ml, rel=0.005)


@pytest.mark.parametrize("turn", [1, -1])
def test_a_loop_is_filled_whichever_way_it_runs(turn):
    expected = np.zeros((9, 9), bool)
    expected[2:7, 2:4] = expected[5:7, 2:8] = True
    corners = np.array([(1.5, 1.5), (1.5, 3.5), (4.5, 3.5), (4.5, 7.5), (6.5, 7.5), (6.5, 1.5)])
    assert np.array_equal(filled_loop(corners[::turn], (9, 9)), expected)


def test_offcuts_are_the_lesser_pieces_and_never_one_that_was_apart_before():
    old, new, expected = (
        np.array([[[sign == "#" for sign in row]]]) for row in ("#######..#...", "##.####..#..#", "##..........#")
    )
    assert np.array_equal(offcuts(old, new), expected)
