"""A small body with a lopsided organ, for tests of reading that need no model."""

from dataclasses import replace

import nibabel
import numpy as np

from lrsd.geometry.volume import Grid, Volume

GRID = Grid((24, 40, 48), (4.0, 4.5, 5.0), (-94.0, -80.5, 112.0))
CENTRE = GRID.corners.mean(axis=0)


def _ball(points, centre, radii):
    """Positive inside, in about millimetres."""
    return (1 - np.linalg.norm((points - CENTRE - centre) / radii, axis=-1)) * min(radii)


def organ_depth(points, seed=0):
    scale = 1 + 0.08 * np.random.default_rng(seed).uniform(-1, 1, 3)
    lobes = [((-32, 8, -6), (26, 30, 28)), ((2, -18, 14), (36, 14, 13))]
    return np.maximum(*(_ball(points, centre, radii * scale) for centre, radii in lobes))


def hounsfield(points, seed=0):
    """A smooth function of place, so that any sampling of it has a known truth."""
    steps = [
        (_ball(points, 0, (88, 76, 400)), 900),
        (_ball(points, 0, (78, 66, 400)), 130),
        (organ_depth(points, seed), 80),
        (_ball(points, (0, 50, 0), (10, 10, 400)), 500),
    ]
    return -1000 + sum(height * np.clip(0.5 + depth / 6, 0, 1) for depth, height in steps)


def phantom(grid=GRID, seed=0, noise=8.0):
    values = hounsfield(grid.points(), seed) + np.random.default_rng(seed).normal(0, noise, grid.shape)
    return Volume(np.rint(values).clip(-1024).astype(np.int16), grid)


def phantom_labels(grid=GRID, seed=0):
    """1 for the organ and 2 for a lesion in it."""
    points = grid.points()
    return Volume((organ_depth(points, seed) > 0).astype(np.uint8) + (_ball(points, (-32, 8, -6), (9, 9, 9)) > 0), grid)


def reordered(volume, axes, flips=()):
    """The same voxels at the same places, stored in another order."""
    array, grid = np.flip(volume.array, flips), volume.grid
    origin = grid.points([size - 1 if axis in flips else 0 for axis, size in enumerate(grid.shape)])
    steps = (grid.steps * [[-1 if axis in flips else 1] for axis in range(3)])[list(axes)]
    return placed(np.ascontiguousarray(array.transpose(axes)), steps, origin)


def placed(array, steps, origin):
    spacing = np.linalg.norm(steps, axis=1)
    direction = (steps / spacing[:, None])[::-1].T
    return Volume(array, Grid(array.shape, tuple(spacing[::-1]), tuple(origin), tuple(direction.ravel())))


def turned(grid, rotation):
    """The grid, turned about its centre."""
    centre = grid.corners.mean(axis=0)
    direction = rotation.as_matrix() @ np.reshape(grid.direction, (3, 3))
    origin = centre + rotation.apply(grid.origin - centre)
    return replace(grid, direction=tuple(direction.ravel()), origin=tuple(origin))


def ras_affine(grid):
    affine = np.eye(4)
    affine[:3] = np.column_stack([*grid.steps[::-1], grid.origin]) * [[-1], [-1], [1]]
    return affine


def save_nifti(path, array, grid=GRID, **fields):
    """Write what SimpleITK would not."""
    image = nibabel.Nifti1Image(array.T, ras_affine(grid))
    for name, value in fields.items():
        image.header[name] = value
    nibabel.save(image, path)
    return path


def on_a_scanners_matrix(volume, side=512):
    """The volume with its pixels repeated and padded to `side` x `side`, as its header would have it."""
    times = side // max(volume.grid.shape[1:])
    array = volume.array.repeat(times, 1).repeat(times, 2)
    array = np.pad(array, [(0, 0), *((0, side - size) for size in array.shape[1:])], constant_values=array.min())
    spacing = tuple(np.divide(volume.grid.spacing, (times, times, 1)).tolist())
    return Volume(array, replace(volume.grid, shape=array.shape, spacing=spacing))


def without_geometry(volume):
    """What saving the bare array leaves."""
    return Volume(volume.array, Grid(volume.grid.shape, (1.0, 1.0, 1.0), (0.0, 0.0, 0.0)))


def assert_same(volume, expected, mm=1e-3):
    """The same values on the same grid."""
    np.testing.assert_array_equal(volume.array, expected.array)
    np.testing.assert_allclose(volume.grid.corners, expected.grid.corners, atol=mm)


def error_in_the_body(volume):
    """The mean distance in HU from the noiseless phantom, about the organ."""
    points = GRID.points()[2:-2][organ_depth(GRID.points()[2:-2]) > -10]
    return np.abs(volume.at(points) - phantom(noise=0).at(points)).mean()
