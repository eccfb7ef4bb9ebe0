"""Registration, transforms, denoising and mask clean-up."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from lrsd.errors import InputError
from lrsd.geometry import registration
from lrsd.geometry.denoising import denoise
from lrsd.geometry.masks import clean, fill_holes, largest_component, otsu
from lrsd.geometry.registration import Plan, register_spline
from lrsd.geometry.similarity import Similarity
from lrsd.geometry.transforms import Affine, Spline, carry_back, chain
from lrsd.geometry.volume import Grid, Volume
from support.population import GRID, ball, example

seeds = st.integers(0, 2**32 - 1)
seeded = settings(max_examples=8, derandomize=True, deadline=None)
LATTICE = Grid.around(GRID.corners, 50.0, 60.0)
MOVE = Affine(np.array([[1.05, 0.08, 0], [-0.06, 0.95, 0], [0, 0.03, 1.04]]), np.array([6.0, -4, 5]))
PLAN = Plan((60.0, 30.0), metric="correlation")
REGION = ball(0, 70)


def random_spline(seed, mm=8.0):
    return Spline(np.random.default_rng(seed).normal(0, mm, (*LATTICE.shape, 3)), LATTICE)


@seeded
@given(seeds)
def test_a_spline_moves_points_and_grids_as_itk_does(seed):
    spline, points = random_spline(seed), GRID.points()[::9, ::9, ::9].reshape(-1, 3)
    itk = sitk.BSplineTransform([Volume(axis, LATTICE).to_sitk() for axis in np.moveaxis(spline.offsets, -1, 0)])
    expected = [itk.TransformPoint(point) for point in points]
    np.testing.assert_allclose(spline.apply(points), expected, atol=1e-6)
    np.testing.assert_allclose(spline.warp(GRID).points[::9, ::9, ::9].reshape(-1, 3), expected, atol=1e-6)


@seeded
@given(seeds)
def test_a_chain_of_warps_is_undone_however_far_it_moves(seed):
    spline, points = random_spline(seed), example(1).landmarks
    far = Affine(MOVE.matrix, MOVE.shift + 700)
    warp = chain(spline.warp(GRID), far.warp(GRID))
    np.testing.assert_allclose(carry_back(warp, far.apply(spline.apply(points))), points, atol=0.1)


@seeded
@given(seeds)
def test_a_spline_keeps_its_moves_on_a_finer_lattice(seed):
    spline = random_spline(seed)
    finer = spline.on(Grid.around(GRID.corners, 20.0, 20.0), GRID)
    np.testing.assert_allclose(finer.warp(GRID).points, spline.warp(GRID).points, atol=0.1)


@seeded
@given(seed=seeds)
@pytest.mark.parametrize(
    ("metric", "regional"), [("information", False), ("information", True), ("correlation", False)]
)
def test_the_similaritys_gradient_is_its_slope_also_beyond_the_image(seed, metric, regional):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-110, 110, (3, 20_000)).astype(np.float32)
    patches = np.digitize(points[0], [-40, 0, 40]) if regional else None
    similarity = Similarity(example(1).image.at(points.T), example(2).image, metric, patches)
    gradient = similarity(points)[1]
    step = 0.002 * np.sign(gradient + 1e-12 * rng.normal(size=points.shape)).astype(np.float32)
    rise = similarity(points + step)[0] - similarity(points - step)[0]
    assert rise == pytest.approx(2 * np.vdot(gradient, step), rel=0.03)


def test_regional_information_knows_a_contrast_that_differs_from_patch_to_patch():
    image, points = example(1).image, GRID.points()[REGION].T.astype(np.float32)
    values, sides = image.at(points.T), (points[0] > 0).astype(int)
    values = np.where(sides, values, 80 - values)
    regional, overall = (Similarity(values, image, "information", each)(points)[0] for each in (sides, 0 * sides))
    # Unrelated images have 1.
    assert regional - 1 > 2 * (overall - 1)


def test_mutual_information_recovers_a_known_deformation_between_unlike_contrasts():
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 500, GRID.shape), 2)
    moving, spline, points = Volume(texture, GRID), random_spline(3, 12.0), example(1).landmarks
    fixed = Volume(-np.abs(spline.warp(GRID).pull(moving).array - 10), GRID)
    found = register_spline(fixed, moving, REGION, Plan((60.0, 30.0)))
    assert np.linalg.norm(spline.apply(points) - points, axis=1).mean() > 4
    assert np.linalg.norm(found.apply(points) - spline.apply(points), axis=1).mean() < 1


@pytest.mark.parametrize("metric", ["information", "correlation"])
def test_a_blank_image_is_left_where_it_is(metric):
    blank = Volume(np.full(GRID.shape, 40.0), GRID)
    assert np.abs(register_spline(example(1).image, blank, REGION, Plan((60.0,), metric=metric)).offsets).max() < 0.01


def test_spline_registration_repeats_exactly_and_leaves_no_trace(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    fixed, moving = example(1), example(2)
    first, second = (register_spline(fixed.image, moving.image, REGION, PLAN) for _ in range(2))
    np.testing.assert_array_equal(first.offsets, second.offsets)
    before, after = (
        np.abs(mask.array - fixed.mask.array).sum() for mask in (moving.mask, first.warp(GRID).pull(moving.mask))
    )
    assert after < 0.4 * before
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_a_cached_registration_is_reused_only_for_the_same_images_and_if_intact(tmp_path, monkeypatch):
    runs, run = [], registration._deform
    monkeypatch.setattr(registration, "_deform", lambda *arguments: runs.append(1) or run(*arguments))

    def registered(seed):
        return register_spline(example(1).image, example(seed).image, REGION, Plan((60.0,), 5), tmp_path).offsets

    first = registered(2)
    np.testing.assert_array_equal(registered(2), first)
    assert len(runs) == 1
    next(tmp_path.glob("*/*")).write_bytes(b"cut short")
    np.testing.assert_array_equal(registered(2), first)
    assert not np.array_equal(registered(3), first)
    assert len(runs) == 3


def test_images_that_do_not_overlap_are_refused():
    elsewhere = Volume(example(1).image.array, Grid(GRID.shape, GRID.spacing, (900.0, 0.0, 0.0)))
    with pytest.raises(InputError, match="could not be registered"):
        register_spline(example(1).image, elsewhere, REGION, PLAN)


def test_denoising_smooths_noise_and_keeps_an_edge():
    step = np.where(GRID.points()[..., 0] > 10, 100.0, 0.0)
    result = denoise(Volume(step + np.random.default_rng(0).normal(0, 8, GRID.shape), GRID)).array
    assert (result - step).std() < 3
    assert np.diff(result.mean(axis=(0, 1))).max() > 97
    np.testing.assert_array_equal(denoise(Volume(np.full(GRID.shape, 7.0), GRID)).array, 7)


@seeded
@given(seeds)
def test_holes_are_filled_as_scipy_fills_them(seed):
    mask = np.random.default_rng(seed).random((9, 10, 11)) < 0.7
    np.testing.assert_array_equal(fill_holes(mask), ndimage.binary_fill_holes(mask))


def test_clean_up_drops_islands_and_bridges_and_spares_the_scans_edge():
    organ = ball((0, 0, -90), 45)
    messy = (organ & ~ball((0, 0, -70), 9)) | ball((0, 0, 30), 14)
    messy[:30, 21, 23] = True
    assert np.count_nonzero(clean(messy) ^ organ) < 0.005 * organ.sum()
    assert not clean(np.zeros((4, 4, 4), bool)).any()
    assert not largest_component(np.zeros((4, 4, 4), bool)).any()


@seeded
@given(seeds)
def test_otsus_threshold_is_the_best_of_all_cuts(seed):
    rng = np.random.default_rng(seed)
    values = np.concatenate([rng.normal(0, 1, 400), rng.normal(rng.uniform(2, 9), 1.5, 150)])

    def within(cut):
        return sum(side.var() * len(side) for side in (values[values <= cut], values[values > cut]))

    assert within(otsu(values)) < 1.002 * min(map(within, np.sort(values)[:-1]))
