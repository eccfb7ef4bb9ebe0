"""Eq. 6 around a shape, and the guided filter that brings a border to the scan's own voxels."""

import numpy as np
import pytest

from lrsd.geometry.mesh import icosphere
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.organs import LIVER
from lrsd.pipeline.refinement import border_score, by_likelihood, to_shape
from lrsd.pipeline.run import Estimate, Located, Run
from lrsd.predictors.prediction import Prediction
from lrsd.settings import PAPER

FINE = Grid((60, 60, 60), (0.7, 0.7, 0.7), (-20.65, -20.65, -20.65))


def inside(logits, image):
    return border_score(logits, Volume(image.astype(np.int16), FINE), LIVER).array > 0


def test_coarse_logits_are_drawn_to_an_edge():
    cube = np.abs(FINE.points()).max(axis=-1) < 11.2
    share = smooth(resample(Volume(cube, FINE), Grid.around(FINE.corners, 3.0)), 2.0)
    logits = share.with_array(16 * share.array - 8)
    unguided = np.sum((resample(logits, FINE).array > 0) != cube)
    assert np.sum(inside(logits, np.where(cube, 100, -100)) != cube) < 0.6 * unguided


@pytest.mark.parametrize("spacing", [1.5, 3.0])
@pytest.mark.parametrize("logits_a_mm", [1, 4])
def test_without_an_edge_the_border_stays_to_a_tenth_of_a_voxel_whatever_the_level_and_noise(spacing, logits_a_mm):
    grid = Grid.around(FINE.corners, spacing)
    logits = Volume(np.clip(logits_a_mm * (13 - np.linalg.norm(grid.points(), axis=-1)), -8, 8), grid)
    depth_mm = resample(logits, FINE).array / logits_a_mm
    for level, noise in ((-80, 0), (100, 0), (100, 10)):
        moved = inside(logits, np.random.default_rng(0).normal(level, noise, FINE.shape)) != (depth_mm > 0)
        assert np.abs(depth_mm[moved]).max(initial=0) < 0.1 * spacing


@pytest.mark.parametrize("around_hu", [-100, 100])
def test_a_shape_gains_organ_that_it_cut_off_but_no_neighbour_that_looks_alike(liver_model, around_hu):
    grid, shape = Grid.around(np.zeros((1, 3)), 1.5, 55), 40 * icosphere()[0]
    radius = np.linalg.norm(grid.points(), axis=-1)
    organ = radius < np.where(grid.points()[..., 2] > 0, 41.5, 38.5)
    scan = Volume(np.where(organ, 100, around_hu).astype(np.float32), grid)
    found = Prediction.of_shape(shape, grid, 6.0, 100.0, logit=4.0)
    run, estimate = (
        Run(liver_model, liver_model.subject(scan), PAPER),
        Estimate.initial(shape, Located(found, found), None),
    )
    bare, grown = (
        resample(each(run, estimate).solid.organ, grid, fill=-1).array > 0 for each in (to_shape, by_likelihood)
    )
    assert grown[bare].all()
    if around_hu == 100:
        assert np.array_equal(grown, bare)
    else:
        assert grown[organ & ~bare].mean() > 0.3
        assert np.sum(grown & ~bare & ~organ) < 0.1 * np.sum(grown & ~bare)
