"""Scans that the clinics have and twenty training cases do not.

Each change takes a sample and says how much. Training draws the amounts at random; the stress suite fixes them.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from lrsd.geometry import mesh
from lrsd.geometry.resampling import smooth
from lrsd.geometry.volume import Volume, triple
from lrsd.geometry.warps import landmark_warp
from lrsd.organs import Organ
from lrsd.shape.alignment import similarity
from lrsd.training.decoys import with_decoy
from lrsd.training.lung_neighbours import with_bowel_gas, with_effusion
from lrsd.training.masses import FLUID_HU, with_masses, with_opacities
from lrsd.training.sample import Sample, smooth_noise

_UNENHANCED_HU = 48.0
_FAT_HU = -150.0


def reshaped(
    sample: Sample, landmarks: np.ndarray, other: np.ndarray, bulge: float, rng: np.random.Generator
) -> Sample:
    """The body bent so that its organ goes towards another patient's shape, then turned a little.

    Where a lesion reaches the surface, that swells by up to `bulge` mm.
    """
    moved = landmarks + rng.uniform(0, 1.15) * (similarity(landmarks, other).undo(other) - landmarks)
    swelling = mesh.diffuse(sample.image.with_array(sample.lesion).at(landmarks - 6 * mesh.normals(landmarks)), 12)
    moved += bulge * swelling[:, None] * mesh.diffuse(mesh.normals(moved), 20)
    centre = moved.mean(axis=0)
    moved = Rotation.from_rotvec(rng.normal(0, (6, 6, 9)), degrees=True).apply(moved - centre) + centre
    grid = sample.image.grid
    warp = landmark_warp(grid, moved, landmarks)
    ripple = rng.uniform(1, 5)
    for axis in range(3):
        warp.points[..., axis] += ripple * smooth_noise(grid, 45, rng)
    box = grid.box(moved, 30)
    organ, lesion = np.zeros((2, *grid.shape), np.float32)
    for bent, truth in ((organ, sample.organ), (lesion, sample.lesion)):
        bent[box] = sample.image.with_array(truth).at(warp.points[box])
    return replace(sample, image=warp.pull(sample.image), organ=organ, lesion=lesion)


def resized(sample: Sample, factors: np.ndarray) -> Sample:
    """A larger or smaller body."""
    grid = replace(sample.image.grid, spacing=triple(factors * sample.image.grid.spacing))
    return replace(sample, image=Volume(sample.image.array, grid))


def with_enhancement(sample: Sample, gain: np.ndarray | float, *, bright_is_bone: float = np.inf) -> Sample:
    """More or less contrast agent: what is brighter than unenhanced tissue is scaled by `gain`."""
    image = sample.image.array
    changed = image + np.maximum(image - _UNENHANCED_HU, 0) * (gain - 1) * (image < bright_is_bone)
    level = sample.level_hu + max(sample.level_hu - _UNENHANCED_HU, 0) * (
        float(np.mean(np.broadcast_to(gain, image.shape)[sample.body])) - 1
    )
    return replace(sample.showing(changed.astype(np.float32)), level_hu=level)


def with_level(sample: Sample, level_hu: float, unevenness: np.ndarray | float = 0.0) -> Sample:
    """The organ's healthy tissue at another level, while its vessels, lesions and neighbours keep theirs."""
    image = sample.image
    change = level_hu - sample.level_hu
    tissue = smooth(image.with_array(np.maximum(sample.organ - 0.7 * sample.lesion, 0)), 0.8).array
    vessels = np.clip((smooth(image, 1.2).array - sample.level_hu - 15) / max(60, abs(change)), 0, 0.8)
    shifted = image.array + (change + unevenness) * tissue * (1 - vessels)
    return replace(sample.showing(shifted.astype(np.float32)), level_hu=level_hu)


def with_fluid(sample: Sample, depth_mm: float, rng: np.random.Generator) -> Sample:
    """Ascites: the fat beside the organ becomes water."""
    image = sample.image
    nearness = smooth(image.with_array(sample.organ), depth_mm).array
    wet = np.clip(12 * nearness - 1.5 + 1.5 * smooth_noise(image.grid, 70, rng), 0, 1) * np.minimum(30 * nearness, 1)
    wet *= (sample.organ < 0.9) & (image.array > _FAT_HU) & (sample.level_hu > _FAT_HU)
    return sample.showing(image.array + wet * np.maximum(np.float32(FLUID_HU + rng.normal(0, 7)) - image.array, 0))


def with_less_fat(sample: Sample, reach_mm: float, fill_hu: float) -> Sample:
    """A thin patient, in whom no plane of fat parts the organ from its neighbours."""
    image = sample.image
    crowded = smooth(image.with_array(np.clip(image.array / 50 + 1, 0, 1)), reach_mm).array
    filled = np.clip(4 * crowded - 1.2, 0, 1) * (image.array > _FAT_HU) * (1 - sample.organ)
    return sample.showing(image.array + filled * np.maximum(np.float32(fill_hu) - image.array, 0))


def with_noise(sample: Sample, sigma_hu: float, rng: np.random.Generator) -> Sample:
    noise = rng.random(sample.image.grid.shape, np.float32) - 0.5
    grainy = smooth(sample.image.with_array(noise), rng.uniform(0.3, 0.6) * np.array(sample.image.grid.spacing)).array
    return sample.showing(sample.image.array + np.float32(sigma_hu / grainy[:4].std()) * grainy)


def with_kernel(sample: Sample, sharpening: float) -> Sample:
    """A sharper reconstruction kernel, or below zero a softer one."""
    blurred = smooth(sample.image, (*(np.array(sample.image.grid.spacing[:2]) * 0.8), 0)).array
    return sample.showing(sample.image.array + np.float32(sharpening) * (sample.image.array - blurred))


def with_slices(sample: Sample, thickness: float) -> Sample:
    grid = sample.image.grid
    if thickness <= grid.spacing[2]:
        return sample
    count = int((grid.shape[0] - 1) * grid.spacing[2] / thickness) + 1
    return sample.on(replace(grid, shape=(count, *grid.shape[1:]), spacing=(*grid.spacing[:2], thickness)))


def with_ends_cut(sample: Sample, below: float, above: float) -> Sample:
    """A scan that ends these shares of the organ's height inside it; below zero, that far clear of it."""
    slices = np.flatnonzero(sample.body.any(axis=(1, 2)))
    height = slices[-1] + 1 - slices[0]
    start = max(round(slices[0] + below * height), 0)
    stop = min(round(slices[-1] + 1 - above * height), len(sample.organ))
    if stop - start < 2:
        return sample
    return sample.cropped((slice(start, stop), *(slice(0, size) for size in sample.organ.shape[1:])))


def with_field_of_view(sample: Sample, clearance_mm: float, rng: np.random.Generator) -> Sample:
    """A reconstruction circle that passes `clearance_mm` outside the organ's far side."""
    spacing = sample.image.grid.spacing
    rows, columns = np.indices(sample.organ.shape[1:]) * np.reshape(spacing[1::-1], (2, 1, 1))
    radius = np.hypot(rows - rows.mean() - rng.normal(0, 10), columns - columns.mean() - rng.normal(0, 10))
    kept = radius < radius[sample.body.any(axis=0)].max() + clearance_mm
    image = np.where(kept, sample.image.array, sample.image.array.min())
    return replace(sample.showing(image), organ=sample.organ * kept, lesion=sample.lesion * kept)


def _patchiness(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """How unevenly contrast agent spreads: little in the organ, much among its neighbours, with no step between."""
    away = np.maximum(1 - 2.2 * smooth(sample.image.with_array(sample.organ), 8.0).array, 0)
    return (0.1 + 0.45 * away) * smooth_noise(sample.image.grid, 70, rng)


def another_patient(sample: Sample, organ: Organ, rng: np.random.Generator, *, diseased: float) -> Sample:
    """A random build, contrast phase and disease. `diseased` is the probability of synthetic masses."""
    grid = sample.image.grid
    if rng.random() < 0.25:
        sample = with_less_fat(sample, rng.uniform(2, 6), rng.uniform(0, 50))
    if rng.random() < 0.6:
        gain = rng.uniform(0.1, 1.7) * np.exp(_patchiness(sample, rng))
        sample = with_enhancement(sample, gain, bright_is_bone=rng.choice([np.inf, organ.window[1] - 8]))
    if rng.random() < 0.45:
        unevenness = rng.uniform(0, 0.04) * np.ptp(organ.window) * smooth_noise(grid, 60, rng)
        wanted = (
            rng.uniform(*organ.healthy_hu) if rng.random() < 0.7 else np.interp(rng.random(), (0, 4), organ.healthy_hu)
        )
        sample = with_level(sample, float(wanted), unevenness)
    if rng.random() < diseased:
        sample = (with_opacities if organ.holds_air else with_masses)(sample, organ, rng)
    return (_with_lung_neighbours if organ.holds_air else _with_solid_neighbours)(sample, rng)


def _with_solid_neighbours(sample: Sample, rng: np.random.Generator) -> Sample:
    if rng.random() < 0.3:
        sample = with_decoy(sample, rng)
    return with_fluid(sample, rng.uniform(4, 14), rng) if rng.random() < 0.15 else sample


def _with_lung_neighbours(sample: Sample, rng: np.random.Generator) -> Sample:
    if rng.random() < 0.2:
        sample = with_bowel_gas(sample, rng.uniform(15, 45), rng.uniform(2, 7), rng)
    return with_effusion(sample, rng.uniform(15, 90), rng) if rng.random() < 0.18 else sample


def another_scanner(sample: Sample, organ: Organ, rng: np.random.Generator) -> Sample:
    """A random body size, reconstruction and field of view."""
    grid = sample.image.grid
    sample = resized(sample, np.exp(rng.normal(0.01, 0.085) + rng.normal(0, 0.05, 3)))
    if rng.random() < 0.4:
        sample = with_kernel(sample, rng.uniform(-1, 0.8))
    if rng.random() < 0.3:
        sample = with_slices(sample, rng.uniform(3, 9))
    if rng.random() < 0.5:
        sample = with_noise(sample, rng.uniform(0, 33) / min(grid.spacing), rng)
    if rng.random() < 0.3:
        sample = with_ends_cut(sample, *np.minimum(rng.normal(-0.05, 0.17, 2), 0.35))
    if rng.random() < 0.12:
        sample = with_field_of_view(sample, rng.uniform(-12, 20), rng)
    floor = sample.image.array <= organ.window[0] + 1
    return sample.showing(np.clip(sample.image.array + np.float32(rng.normal(0, 6)) * ~floor, *organ.window))
