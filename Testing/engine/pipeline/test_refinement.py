"""The guided filter that brings a border to the scan's own voxels."""

import numpy as np
import pytest

from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.organs import LIVER
from lrsd.pipeline.refinement import border_score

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
