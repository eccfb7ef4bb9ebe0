"""The planes' geometry, their fit, and the bundled model on real labels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from lrsd.case.couinaud.anatomy import BORDERS, CODES, NUMERALS, SEGMENTS, segment_labels
from lrsd.case.couinaud.estimation import bundled_model, estimate
from lrsd.case.couinaud.shape import LiverShape
from lrsd.errors import InputError
from lrsd.geometry.planes import Plane
from lrsd.geometry.regions import reframe, tight
from lrsd.geometry.volume import Grid, Volume
from lrsd.io.reading import read_labels
from lrsd.training.couinaud import label_maps, rows_of, train_segment_model
from support import liver_plans, phantoms


def mean_dice(found, truth):
    return np.mean(
        [2 * np.sum((found == n) & (truth == n)) / (np.sum(found == n) + np.sum(truth == n)) for n in SEGMENTS]
    )


def divided(truth, model):
    liver = truth.with_array(truth.array > 0)
    return segment_labels(estimate(LiverShape(liver), model), truth.grid) * liver.array


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 1000))
def test_the_voxels_in_front_of_a_plane_are_those_at_a_positive_distance_on_any_grid(seed):
    rng = np.random.default_rng(seed)
    axes = Rotation.from_rotvec(rng.normal(size=3)).as_matrix() * rng.choice([-1, 1], 3)
    grid = Grid((5, 6, 7), tuple(rng.uniform(0.5, 5, 3)), tuple(rng.normal(0, 100, 3)), tuple(axes.ravel()))
    plane = Plane.of(grid.corners.mean(axis=0) + rng.normal(size=3), rng.normal(size=3))
    assert np.array_equal(plane.in_front(grid), (grid.points() - plane.point) @ plane.normal > 0)


def test_a_slice_that_lies_on_a_plane_is_on_one_side_in_every_window():
    grid = Grid((30, 2, 2), (0.7, 0.7, 0.7), (0.1, 0.1, -100.1))
    plane = Plane.of(grid.points((20, 0, 0)), (0, 0, 1))
    for start in range(20):
        assert plane.in_front(grid.cropped((slice(start, 30), slice(0, 2), slice(0, 2)))).sum() == 9 * 4


def test_each_border_has_the_segments_that_it_names_on_its_sides():
    for border, plane in zip(BORDERS, liver_plans.PLANES, strict=True):
        assert all(plane.distances(liver_plans.PLACES[number]) > 0 for number in border.front)
    for number, place in liver_plans.PLACES.items():
        assert segment_labels(liver_plans.PLANES, Grid((1, 1, 1), (1, 1, 1), place)).item() == number


def test_the_codes_are_dicoms():
    from pydicom.sr.codedict import codes

    for number, code in CODES.items():
        assert code.value == getattr(codes.SCT, f"CouinaudHepaticSegment{NUMERALS[number]}").value


@pytest.fixture(scope="module")
def truth(shared_data):
    return tight(read_labels(shared_data / "couinaud" / "labelsTs" / "liver_030.nii.gz"))


def test_the_bundled_model_divides_livers_that_it_has_not_seen(shared_data):
    truths = label_maps(shared_data / "couinaud" / "labelsTs")
    assert not [name for name in truths if list((shared_data / "couinaud" / "labelsTr").glob(f"{name}.*"))]
    assert np.mean([mean_dice(divided(each, bundled_model()), each.array) for each in truths.values()]) > 0.82


def test_the_estimate_does_not_depend_on_the_files_axes_or_origin(truth):
    grid = truth.grid
    turned = Grid(grid.shape, grid.spacing, tuple(grid.corners[-1] + 300), tuple(-np.array(grid.direction)))
    found = divided(Volume(truth.array[::-1, ::-1, ::-1], turned), bundled_model())
    assert mean_dice(found[::-1, ::-1, ::-1], divided(truth, bundled_model())) > 0.97


def test_the_model_is_credited_and_too_small_to_hold_its_livers():
    model = bundled_model()
    assert "110 patients" in model.card and "Zhang et al." in model.card and "CC BY-SA 4.0" in model.card
    assert sum(layer.size for layer in model.perceptron.weights) < 400 * 110 and model.mean_planes.shape == (8, 4)


def test_training_learns_the_planes_of_its_labels_and_needs_five_patients():
    labels = reframe(liver_plans.divided().liver_segments.labels, phantoms.COARSE)
    rows = [rows_of(labels, np.random.default_rng(seed)) for seed in range(5)]
    assert mean_dice(divided(labels, train_segment_model(rows)), labels.array) > 0.8
    with pytest.raises(InputError, match="5 patients"):
        train_segment_model(rows[:4])
