"""What training puts beside an organ, and what it makes of a label's holes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from lrsd.geometry.volume import Grid, Volume
from lrsd.training.decoys import with_decoy
from lrsd.training.lung_neighbours import with_bowel_gas, with_effusion
from lrsd.training.preparation import with_vessels
from lrsd.training.sample import Sample

GRID = Grid.around(np.zeros((1, 3)), 5.0, 130)
POINTS = GRID.points()
INSIDE = np.clip(0.5 + (70 - np.linalg.norm(POINTS, axis=-1)) / 10, 0, 1).astype(np.float32)
seeds = st.integers(0, 2**31).map(np.random.default_rng)


def organ_at(level_hu):
    return Sample(Volume(40 + (level_hu - 40) * INSIDE, GRID), INSIDE, np.zeros_like(INSIDE), level_hu)


def test_a_decoy_lies_mostly_outside_the_organ_and_is_neither_organ_nor_lesion():
    liver, placed = organ_at(110), 0
    for seed in range(12):
        beside = with_decoy(liver, np.random.default_rng(seed))
        changed = np.abs(beside.image.array - liver.image.array) > 10
        placed += changed.any()
        assert (beside.organ <= INSIDE).all() and not beside.lesion.any()
        assert np.sum(changed * beside.organ) <= 0.25 * changed.sum()
    assert placed >= 9


@settings(max_examples=10)
@given(seeds)
def test_an_effusion_fills_the_back_of_a_lung_with_fluid_and_takes_it_from_the_label(rng):
    lung = organ_at(-850)
    wet = with_effusion(lung, 50, rng)
    fluid = (INSIDE == 1) & (wet.organ == 0)
    _, behind, above = POINTS[fluid].mean(axis=0)
    assert behind > 25 and above < 0
    assert -20 < np.median(wet.image.array[fluid]) < 40
    upper_front = (POINTS[..., 1] < -40) & (POINTS[..., 2] > 0)
    assert np.array_equal(wet.image.array[upper_front], lung.image.array[upper_front])


@settings(max_examples=10)
@given(seeds)
def test_bowel_gas_lies_under_a_lung_behind_a_wall(rng):
    lung = organ_at(-850)
    bloated = with_bowel_gas(lung, 35, 6, rng)
    gas = bloated.image.array < -900
    assert gas.any() and POINTS[gas][:, 2].mean() < -60
    assert not (ndimage.binary_dilation(gas) & lung.body).any()
    assert np.array_equal(bloated.organ, INSIDE)


@pytest.mark.parametrize("direction", [(1, 0, 0, 0, 1, 0, 0, 0, 1), (0, 1, 0, 0, 0, 1, 1, 0, 0)])
def test_a_vessel_that_a_label_cuts_out_is_filled_but_a_chamber_is_not(direction):
    grid = Grid((40, 40, 40), (2.0, 2.0, 2.0), (0.0, 0.0, 0.0), direction)
    x, y, _ = np.moveaxis(grid.points(), -1, 0)
    vessel, chamber = np.hypot(x - 15, y - 15) < 6, np.hypot(x - 50, y - 50) < 18
    assert np.array_equal(with_vessels(Volume(~vessel & ~chamber, grid)).array, ~chamber)
