"""Things beside a lung that are no part of it: fluid in the pleura, and gas in the bowel under the diaphragm."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from lrsd.geometry.resampling import smooth
from lrsd.training.masses import FLUID_HU, depth_in_mass
from lrsd.training.sample import Sample, smooth_noise

_GAS_HU = -1000.0


def with_effusion(sample: Sample, depth_mm: float, rng: np.random.Generator) -> Sample:
    """A crescent of fluid behind the lung of a patient who lies on their back, `depth_mm` deep at the base."""
    grid, body = sample.image.grid, sample.body
    slices = np.flatnonzero(body.any(axis=(1, 2)))
    k, j, _ = np.ogrid[tuple(map(slice, grid.shape))]
    height = np.clip((k - slices[0]) / len(slices), 0, 1)
    # The chest wall's inner face, as the row of each column's last lung, and the lowest point of each slice.
    last = np.maximum((body * j).max(axis=1, keepdims=True), np.nonzero(body)[1].mean())
    wall = ndimage.gaussian_filter1d(np.maximum.accumulate(last), 1, axis=2)
    lowest = wall.max(axis=2, keepdims=True)
    level = rng.uniform(0.3, 0.8)
    above = (level * lowest + (1 - level) * wall - j) * grid.spacing[1]
    depth = depth_mm * (1 - rng.uniform(0.3, 1.1) * height) - above + 2 * smooth_noise(grid, 40, rng)
    wet = np.clip(0.5 + depth / max(grid.spacing[1], 2.0), 0, 1).astype(np.float32)
    within = np.minimum(
        25 * smooth(sample.image.with_array(sample.organ), np.maximum(grid.spacing, 2.0) * 0.7).array, 1
    )
    fluid = FLUID_HU + rng.normal(0, 7) + rng.uniform(3, 15) * rng.standard_normal(grid.shape, np.float32)
    fluid = np.where(sample.organ < 0.9, np.maximum(fluid, sample.image.array), fluid)
    image = sample.image.array + wet * within * (fluid - sample.image.array)
    dry = 1 - wet
    if np.sum(sample.organ * dry) < 0.4 * sample.organ.sum():
        return sample
    return replace(sample.showing(image.astype(np.float32)), organ=sample.organ * dry, lesion=sample.lesion * dry)


def with_bowel_gas(sample: Sample, radius: float, wall_mm: float, rng: np.random.Generator) -> Sample:
    """A bubble under the dome of the diaphragm, parted from the lung by `wall_mm` of tissue."""
    grid, places = sample.image.grid, np.argwhere(sample.body)
    middle = places.mean(axis=0) + rng.normal(0, 0.4) * places.std(axis=0)
    column = places[np.abs(places[:, 1:] - middle[1:]).max(axis=1) <= 2]
    if not len(column):
        return sample
    centre = grid.points(column[column[:, 0].argmin()]) - (0, 0, 0.5 * radius)
    clear = ndimage.distance_transform_edt(~sample.body, grid.spacing[::-1]) - wall_mm - 0.5 * min(grid.spacing)
    depth = np.minimum(depth_in_mass(grid, centre, radius, rng), clear)
    gas = np.clip(0.5 + depth / max(grid.spacing), 0, 1).astype(np.float32)
    return sample.showing(sample.image.array + gas * (np.float32(_GAS_HU) - sample.image.array))
