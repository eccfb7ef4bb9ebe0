"""Things beside a solid organ that are no part of it: a neighbour's mass or cyst, and bowel full of contrast agent."""

from dataclasses import replace

import numpy as np

from lrsd.geometry.resampling import smooth
from lrsd.geometry.volume import Volume
from lrsd.training.masses import FAT_HU, FLUID_HU, depth_in_mass
from lrsd.training.sample import Sample, smooth_noise

_RADIUS_MM = (16.0, 60.0)


def with_decoy(sample: Sample, rng: np.random.Generator) -> Sample:
    """A round thing that leans on the organ and dents it. Unlike the organ's own masses, it has a wall or a plane."""
    grid, radius = sample.image.grid, float(np.exp(rng.uniform(*np.log(_RADIUS_MM))))
    border = np.argwhere((sample.organ[::2, ::2, ::2] > 0.2) & (sample.organ[::2, ::2, ::2] < 0.8)) * 2
    if not len(border):
        return sample
    centre = _with_room(sample, grid.points(rng.choice(border, 12)), radius * rng.uniform(0.65, 1.0), rng)
    box = grid.box(centre[None], 1.6 * radius + 6)
    near, organ = sample.image.cropped(box), sample.organ[box]
    if min(near.grid.shape) < 2:
        return sample
    depth, voxel_mm = depth_in_mass(near.grid, centre, radius, rng), max(min(grid.spacing), 2.0)
    blob = np.clip(0.5 + depth / voxel_mm, 0, 1)
    if np.sum(blob * organ) > 0.25 * blob.sum():
        return sample
    content = _content(near, depth, sample.level_hu, rng)
    plane = np.clip(rng.uniform(0, 0.7) + 0.25 * smooth_noise(near.grid, 35, rng), 0, 1)
    outside = near.array + plane * np.clip(1.5 + depth / voxel_mm, 0, 1) * np.minimum(FAT_HU - near.array, 0)
    change = near.with_array((outside + blob * (content - outside) - near.array).astype(np.float32))
    image, rest, lesion = sample.image.array.copy(), sample.organ.copy(), sample.lesion.copy()
    image[box] += smooth(change, 0.45 * np.array(grid.spacing)).array
    for truth in (rest, lesion):
        truth[box] *= 1 - blob
    return replace(sample.showing(image), organ=rest, lesion=lesion)


def _with_room(sample: Sample, border: np.ndarray, distance: float, rng: np.random.Generator) -> np.ndarray:
    """The best of the places at `distance` from these points of the border: in the body, and below the organ."""
    image = sample.image
    probes = border[:, None] + distance * rng.standard_normal((40, 3)) / 1.6
    outward = np.einsum("np,npk->nk", 0.5 - image.with_array(sample.organ).at(probes), probes - border[:, None])
    outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1e-9
    places = border + distance * outward
    room = np.mean(image.at(probes + distance * outward[:, None]) > FAT_HU + 5, axis=1)
    return places[(room - 0.5 * outward[:, 2] + rng.normal(0, 0.15, len(border))).argmax()]


def _content(near: Volume, depth: np.ndarray, level_hu: float, rng: np.random.Generator) -> np.ndarray:
    """Fluid, tissue, or contrast agent with folds and gas, within a wall."""
    grid = near.grid
    hu = rng.choice([rng.normal(FLUID_HU + 5, 10), rng.uniform(25, max(level_hu, 30) + 25), rng.uniform(150, 350)])
    content = hu + rng.uniform(0, 10 + 0.1 * abs(hu)) * smooth_noise(grid, rng.uniform(7, 30), rng)
    content += rng.uniform(2, 12) / min(grid.spacing) * rng.standard_normal(grid.shape, np.float32)
    if rng.random() < np.interp(hu, (60, 150), (0.25, 0.8)):
        gas = np.clip(2 * (smooth_noise(grid, rng.uniform(6, 25), rng) - rng.uniform(1.2, 2.4)), 0, 1)
        content += gas * (FAT_HU - 100 - content)
    wall = np.clip(1.5 - depth / rng.uniform(1, 4), 0, 1) * rng.random()
    return content + wall * (rng.uniform(40, 130) - content)
