"""Synthetic disease: masses in a solid organ, and opacities in one that holds air."""

from dataclasses import replace

import numpy as np

from lrsd.geometry import mesh
from lrsd.geometry.resampling import smooth
from lrsd.geometry.volume import Box, Grid
from lrsd.organs import Organ
from lrsd.training.sample import Sample, smooth_noise

FLUID_HU, FAT_HU = 10.0, -100.0
_FAT_PLANE_HU = 110.0
"""How much darker than a mass the plane between it and its neighbour can be."""
_CENTRAL = 0.4
"""The share of a lung's masses that are put against the mediastinum."""
_AT_AN_END = 0.35
_ENDS = np.array([(0, 0, 1), (0, 0.3, 1), (0, 1, -1), (0, 1, 0), (0, -1, 0)])
"""Towards the apex, the back of the base, the back and the front. An opacity there makes no concavity."""


def with_mass(sample: Sample, centre: np.ndarray, radius: float, hu: float, rng: np.random.Generator) -> Sample:
    """A lobulated, uneven mass. It ends at the organ's border, and leaves no trace of that border in the image."""
    box = sample.image.grid.box(centre[None], 1.6 * radius + 4)
    near = sample.image.cropped(box)
    depth = depth_in_mass(near.grid, centre, radius, rng)
    edge = max(rng.uniform(1.5, 2.5 + radius / 8), min(near.grid.spacing))
    blob = np.clip(0.5 + depth / edge, 0, 1)

    contrast = hu - sample.level_hu
    mottle = rng.uniform(0, min(0.35 * abs(contrast), 16)) * smooth_noise(near.grid, rng.uniform(6, 22), rng)
    core = rng.choice([0, rng.uniform(0, 0.9)]) * np.clip(depth / radius * 2.5 - 0.4, 0, 1) * min(FLUID_HU + 10 - hu, 0)
    grain = near.array - smooth(near, 0.8 * np.array(near.grid.spacing)).array
    limit = 2.5 * min(np.median(np.abs(grain)), 15)
    mass = hu + mottle + core + np.clip(grain, -limit, limit)
    organ = smooth(near.with_array(sample.organ[box]), 0.6 * np.array(near.grid.spacing)).array
    if contrast > 0:
        # In a bright mass, partial volume would draw the old border as a dark line.
        cover = np.minimum(organ * np.exp(rng.uniform(0, min(2.5, contrast / 200))), 1)
        mass = np.where(organ < 0.9, np.maximum(mass, near.array), mass)
    else:
        cover = np.minimum(organ * 1.3, 1)
        mass = np.where(organ < 0.9, np.minimum(mass, near.array), mass)
    return _inserted(sample, box, blob, blob * cover * (mass - near.array))


def with_masses(sample: Sample, organ: Organ, rng: np.random.Generator) -> Sample:
    """One disease: a large mass or a few, or many small ones. Half of them sit at the border."""
    grid = sample.image.grid
    places = np.argwhere(sample.organ[::2, ::2, ::2] > 0.5) * 2
    if not len(places):
        return sample
    if rng.random() < np.interp(organ.window[1] - sample.level_hu, (30, 45, 90, 130), (1, 0.87, 0.8, 0.3)):
        hu = rng.uniform(min(FLUID_HU, sample.level_hu - 30), sample.level_hu - 15)
    else:
        hu = sample.level_hu + rng.uniform(15, min(65, organ.window[1] - 10 - sample.level_hu))
    for radius in _radii(8 * len(places) * grid.voxel_ml, rng.uniform(0.2, 0.9, rng.choice([0, 1, 1, 2, 3])), rng):
        choices = grid.points(rng.choice(places, rng.choice([1, 6])))
        crowding = (
            sample.image.with_array(sample.organ).at(choices[:, None] + 12 * mesh.icosphere()[0][:12]).sum(axis=1)
        )
        sample = with_mass(sample, choices[crowding.argmin()], radius, hu + rng.normal(0, 4), rng)
    return sample


def with_opacity(sample: Sample, centre: np.ndarray, radius: float, hu: float, rng: np.random.Generator) -> Sample:
    """Tissue in the place of air: a smooth or ragged mass, or consolidation with air left in it.

    The air goes from the voxels astride the organ's border too. Were a line or a step left there, a classifier would
    learn that, and miss real masses, which have none.
    """
    box = sample.image.grid.box(centre[None], 1.6 * radius + 12)
    near = sample.image.cropped(box)
    grid, spacing = near.grid, np.array(near.grid.spacing)
    depth = depth_in_mass(grid, centre, radius, rng) + rng.uniform(0, min(4, radius / 5)) * smooth_noise(grid, 7, rng)
    blob = np.clip(0.5 + depth / max(rng.uniform(2, 5 + radius / 5), spacing.min()), 0, 1)
    organ = smooth(near.with_array(sample.organ[box]), np.maximum(0.6 * spacing, 2.0)).array
    filled = blob * np.minimum(rng.uniform(12, 40) * organ, 1)
    if rng.random() < 0.25:
        filled *= 1 - organ * np.clip(smooth_noise(grid, rng.uniform(5, 14), rng) - rng.uniform(0.5, 1.8), 0, 1)

    mass = hu + rng.uniform(0, 12) * smooth_noise(grid, rng.uniform(8, 25), rng)
    mass += rng.uniform(2, 12) * rng.standard_normal(grid.shape, np.float32)
    plane = _FAT_PLANE_HU * np.clip(rng.uniform(-1, 0.8) + 0.4 * smooth_noise(grid, 25, rng), 0, 1)
    mass -= plane * np.clip(1.5 - 2 * organ, 0, 1)
    mass = np.where(organ < 0.9, np.maximum(mass, near.array), mass)
    return _inserted(sample, box, blob, filled * (mass - near.array))


def with_opacities(sample: Sample, organ: Organ, rng: np.random.Generator) -> Sample:
    """One disease of a lung. Its masses lie anywhere, many lean on the mediastinum, and one may fill an end of it."""
    assert organ.lesion_hu is not None
    if not sample.organ.any():
        return sample
    grid, (low, high) = sample.image.grid, organ.lesion_hu
    places = grid.points(np.argwhere(sample.body))
    depth = smooth(sample.image.with_array(sample.organ), 6.0).array[sample.body]
    rim = places[depth <= max(depth.min(), 0.9)]
    # The mediastinum fills the lung's hollow, so it is the border nearest the middle. Higher up, the dome is not.
    middle = places.mean(axis=0) + np.ptp(places, axis=0) * (0, 0, 0.15)

    def somewhere() -> np.ndarray:
        choices = rng.choice(rim, 6) if rng.random() < _CENTRAL else rng.choice(places, 1)
        return choices[np.linalg.norm(choices - middle, axis=1).argmin()]

    large = 0.15 + 0.65 * rng.beta(1.2, 2, rng.choice([0, 1, 1, 2, 2, 3]))
    masses = [(somewhere(), radius) for radius in _radii(len(places) * grid.voxel_ml, large, rng)]
    if rng.random() < _AT_AN_END:
        outward = rng.choice(_ENDS) + rng.normal(0, 0.35, 3)
        height = max(np.ptp(places[:, 2]), *grid.spacing)
        masses.append((places[(places @ outward).argmax()], rng.uniform(0.15, 0.45) * height))
    ground_glass = rng.random() < 0.1
    for centre, radius in masses:
        hu = rng.triangular(low, low + 0.6 * (high - low), high)
        if ground_glass:
            hu += rng.uniform(0, 0.7) * (sample.level_hu - hu)
        sample = with_opacity(sample, centre, radius, hu, rng)
    return sample


def _inserted(sample: Sample, box: Box, blob: np.ndarray, change_hu: np.ndarray) -> Sample:
    """The sample with its image changed in `box`, and the organ's part of `blob` marked as lesion."""
    image, lesion = sample.image.array.copy(), sample.lesion.copy()
    image[box] += change_hu
    lesion[box] = np.maximum(lesion[box], blob * sample.organ[box])
    return replace(sample.showing(image), lesion=lesion)


def _radii(organ_ml: float, large: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In mm, for masses of the `large` shares of the organ's radius and for small ones beside them."""
    small = 0.05 + 0.25 * rng.beta(1, 2, rng.integers(0 if len(large) else 4, 8 if len(large) else 20))
    return (1000 * organ_ml / 4.19) ** (1 / 3) * np.concatenate([large / max(len(large), 1) ** 0.33, small])


def depth_in_mass(grid: Grid, centre: np.ndarray, radius: float, rng: np.random.Generator) -> np.ndarray:
    """About how many millimetres each voxel lies within a lobulated ball."""
    spans = radius * np.exp(rng.normal(0, 0.15, 3)) / grid.spacing[::-1]
    offsets = np.ix_(*(np.arange(size) - at for size, at in zip(grid.shape, grid.indices(centre), strict=True)))
    distance = np.sqrt(
        sum(np.square(offset / span, dtype=np.float32) for offset, span in zip(offsets, spans, strict=True))
    )
    return radius * (1 - distance + rng.uniform(0.04, 0.16) * smooth_noise(grid, 0.6 * radius, rng))
