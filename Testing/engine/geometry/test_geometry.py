"""Grids, resampling, meshes, poses and landmarks, against known answers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from lrsd.geometry import mesh
from lrsd.geometry.resampling import coarsened, resample, smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.geometry.warps import landmark_warp
from lrsd.organs import LIVER
from lrsd.shape.alignment import similarity
from lrsd.shape.correspondence import place_landmarks
from lrsd.shape.outline import Outline

seeds = st.integers(0, 2**32 - 1)
quick = settings(max_examples=20, derandomize=True, deadline=None)
SPHERE = mesh.icosphere()[0]


def any_grid(rng, *, oblique, size=40):
    """A grid centred near the origin, with its axes in any order and sense."""
    direction = np.eye(3)[rng.permutation(3)] * rng.choice([-1, 1], 3)
    if oblique:
        direction = Rotation.random(rng=rng).as_matrix() @ direction
    spacing, shape = rng.uniform(1.5, 3, 3), rng.integers(size, size + 8, 3)
    origin = rng.normal(size=3) - direction @ (spacing * shape[::-1] / 2)
    return Grid(tuple(shape.tolist()), tuple(spacing), tuple(origin), tuple(direction.ravel()))


@quick
@given(seeds, st.booleans())
def test_points_lie_where_itk_puts_them(seed, oblique):
    rng = np.random.default_rng(seed)
    grid, index = any_grid(rng, oblique=oblique), rng.uniform(0, 30, 3)
    point = Volume(np.zeros(grid.shape), grid).to_sitk().TransformContinuousIndexToPhysicalPoint(index[::-1])
    assert grid.points(index) == pytest.approx(point)
    assert grid.indices(point) == pytest.approx(index)


@quick
@given(seeds, st.booleans(), st.floats(1, 5))
def test_resampling_keeps_a_ramp_in_place(seed, oblique, spacing):
    rng = np.random.default_rng(seed)
    source, slope = any_grid(rng, oblique=oblique), rng.normal(size=3)
    target = Grid.around(np.array([[-8.0] * 3, [8.0] * 3]), spacing)
    found = resample(Volume(source.points() @ slope, source), target)
    assert found.array == pytest.approx(target.points() @ slope, abs=0.02)


def test_beyond_a_volume_lies_its_edge_or_the_fill():
    volume = Volume(np.arange(8.0).reshape(2, 2, 2), Grid((2, 2, 2), (1, 1, 1), (0, 0, 0)))
    longer = Grid((1, 1, 4), (1, 1, 1), (-1, 0, 0))
    assert resample(volume, longer).array.ravel().tolist() == [0, 0, 1, 1]
    assert resample(volume, longer, fill=9).array.ravel().tolist() == [9, 0, 1, 9]


def test_metal_is_clipped_before_it_is_mixed_into_its_neighbours():
    array = np.full((20, 20, 20), 160, np.int16)
    array[10, 10, 10] = 30000
    coarse = coarsened(Volume(array, Grid(array.shape, (1, 1, 1), (0, 0, 0))), 3.0, LIVER.window)
    assert coarse.array == pytest.approx(160, abs=0.01)


@quick
@given(seeds, st.floats(1, 8))
def test_the_blur_is_scipys(seed, sigma):
    rng = np.random.default_rng(seed)
    grid = any_grid(rng, oblique=False)
    array = rng.normal(size=grid.shape)
    expected = ndimage.gaussian_filter(array, sigma / np.array(grid.spacing[::-1]), mode="nearest")
    assert smooth(Volume(array, grid), sigma).array == pytest.approx(expected, abs=0.02)


def test_the_icosphere_is_closed_and_faces_outwards():
    faces = mesh.faces()
    edges = {(a, b) for face in faces.tolist() for a, b in zip(face, face[1:] + face[:1], strict=True)}
    assert len(SPHERE) == 2562
    assert len(edges) == faces.size
    assert edges == {(b, a) for a, b in edges}
    assert mesh.enclosed_ml(10 * SPHERE) == pytest.approx(4.18879, rel=0.005)


@quick
@given(seeds, st.booleans())
def test_an_ellipsoid_fills_the_voxels_that_its_equation_names_though_the_grid_cuts_it(seed, oblique):
    rng = np.random.default_rng(seed)
    grid, radii, centre = any_grid(rng, oblique=oblique), rng.uniform(15, 50, 3), rng.normal(0, 15, 3)
    level = np.linalg.norm((grid.points() - centre) / radii, axis=-1)
    inside = mesh.rasterise(centre + radii * SPHERE, grid).array
    assert inside[level < 0.995].all()
    assert not inside[level > 1].any()


@quick
@given(seeds)
def test_a_pose_is_recovered_from_the_landmarks_that_count(seed):
    rng = np.random.default_rng(seed)
    source, turn = rng.normal(size=(50, 3)), Rotation.random(rng=rng)
    target = 1.7 * turn.apply(source) + 5
    target[:10] += 100
    pose = similarity(source, target, np.arange(50) >= 10)
    assert pose.rotation == pytest.approx(turn.as_matrix())
    assert pose.undo(target[10:]) == pytest.approx(source[10:])


def test_a_warp_takes_landmarks_to_their_partners():
    here = 40 * SPHERE
    there = here * (1.2, 0.9, 1) + 0.004 * here[:, ::-1] ** 2
    warp = landmark_warp(Grid.around(here, 3.0, 10), here, there)
    carried = np.stack([Volume(warp.points[..., axis], warp.grid).at(here) for axis in range(3)], axis=1)
    assert np.linalg.norm(carried - there, axis=1).max() < 1


def test_the_closest_point_fit_puts_landmarks_on_a_bent_shape_and_keeps_their_places():
    template = SPHERE * (60, 35, 25)
    bent = template + np.outer(template[:, 0] ** 2 / 150, (0, 1, 0))
    mask = mesh.rasterise(bent, Grid.around(bent, 2.0, 8))
    landmarks = place_landmarks(template, Outline.of(mask, 2000))
    found = mesh.rasterise(landmarks, mask.grid).array
    assert (found & mask.array).sum() / (found | mask.array).sum() > 0.96
    assert np.linalg.norm(landmarks - bent, axis=1).mean() < 7
