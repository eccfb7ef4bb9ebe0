"""Keyhole polygons, filled again by other people's code."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path
from PIL import Image, ImageDraw
from scipy import ndimage

from lrsd.geometry.contours import keyhole_polygons


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.floats(0.2, 0.95), st.sampled_from([0, 1]))
def test_any_image_comes_back_from_polygons_that_do_not_overlap(seed, share, blur):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).random((17, 23)), blur)
    plane = noise < np.quantile(noise, share)
    polygons = keyhole_polygons(plane)
    centres = np.argwhere(np.ones_like(plane))
    covered = sum(Path(polygon).contains_points(centres).astype(int) for polygon in polygons)
    np.testing.assert_array_equal(covered.reshape(plane.shape), plane)
    assert len(polygons) == ndimage.label(plane)[1]


def test_an_island_in_a_hole_survives_a_reader_that_rounds_vertices_and_draws_edges():
    radius = np.hypot(*(np.indices((64, 64)) - 31.3))
    plane = (radius < 6) | ((radius > 14) & (radius < 29))
    image = Image.new("1", (64, 64))
    for polygon in keyhole_polygons(plane):
        ImageDraw.Draw(image).polygon(np.rint(polygon[:, ::-1]).ravel().tolist(), fill=1, outline=1)
    np.testing.assert_array_equal(np.array(image), plane)
