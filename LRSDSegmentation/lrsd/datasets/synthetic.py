"""A patient who does not exist, drawn from a model's population statistics: for the demo, tests and pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from lrsd.geometry import mesh
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Triple, Volume
from lrsd.geometry.warps import landmark_warp
from lrsd.model.model import Model

_AIR_HU, _FAT_HU = -1000.0, -100.0
_BETWEEN_ORGANS_MM = 4.0
_TUMOUR_RADIUS_MM = 21.0
_NOISE_HU = 9.0


@dataclass(frozen=True)
class SyntheticPatient:
    scan: Volume
    labels: Volume
    """1 for the first model's organ, 2 for the second's. The tumour is in the first."""
    tumour: Volume


def synthetic_patient(models: Sequence[Model], *, seed: int = 0, spacing: Triple = (1.5, 1.5, 2.5)) -> SyntheticPatient:
    """The models' organs side by side, from the patient's right to left, each amid its atlas's mean surroundings."""
    rng = np.random.default_rng(seed)
    shapes: list[np.ndarray] = []
    for model in models:
        modes = model.shapes.modes[:8]
        shape = model.shapes.mean + np.tensordot(rng.normal(0, 0.4, len(modes)), modes, 1)
        if shapes:
            shape[:, 0] += shapes[-1][:, 0].max() - shape[:, 0].min() + _BETWEEN_ORGANS_MM
        shapes.append(shape)
    everything = np.vstack(shapes)
    ends = np.array([everything.min(axis=0) - (55, 55, 30), everything.max(axis=0) + np.array([55, 55, 30])])
    grid = Grid.around(ends, spacing)
    coarse = Grid.around(ends, 3.0)

    masks = [mesh.rasterise(shape, grid) for shape in shapes]
    nearness = np.array([smooth(mesh.rasterise(shape, coarse), 25.0).array + 1e-9 for shape in shapes]) ** 3
    around = [_surroundings(model, shape, coarse) for model, shape in zip(models, shapes, strict=True)]
    image = Volume(np.average(around, axis=0, weights=nearness).astype(np.float32), coarse)
    scan = _in_a_body(image, grid)
    for model, mask in zip(models, masks, strict=True):
        scan += smooth(mask, 0.8).array * (model.atlas.level_hu - scan)

    first = models[0]
    depth = smooth(masks[0], 18.0).array
    centre = grid.points(np.unravel_index(depth.argmax(), depth.shape)) + rng.normal(0, 5, 3)
    ball = mesh.rasterise(centre + _TUMOUR_RADIUS_MM * mesh.icosphere()[0] * rng.uniform(0.85, 1.15, 3), grid)
    tumour = ball.with_array(ball.array & masks[0].array)
    tumour_hu = first.organ.mass_hu(first.atlas.level_hu - 55)
    scan += smooth(tumour, 1.0).array * (tumour_hu - scan)
    scan += _NOISE_HU * rng.standard_normal(grid.shape, np.float32)

    labels = np.zeros(grid.shape, np.uint8)
    for value, mask in enumerate(masks, start=1):
        labels[mask.array] = value
    return SyntheticPatient(Volume(np.rint(scan).astype(np.int16), grid), Volume(labels, grid), tumour)


def _surroundings(model: Model, shape: np.ndarray, grid: Grid) -> np.ndarray:
    """The atlas's mean image around `shape`, with the organ's own blur taken out of its neighbours."""
    warp = landmark_warp(grid, shape, model.atlas.landmarks)
    image, label = (warp.pull(volume) for volume in model.atlas.volumes(model.atlas.overall, model.atlas.level_hu))
    outside = label.with_array(np.square(1 - label.array))
    return smooth(image.with_array(image.array * outside.array), 2.5).array / (smooth(outside, 2.5).array + 1e-4)


def _in_a_body(image: Volume, grid: Grid) -> np.ndarray:
    """`image` on `grid`, with fat and soft tissue told apart again, in a rounded trunk with air around."""
    values = resample(image, grid).array
    blended = (values > _FAT_HU) & (values < 50)
    values = np.where(blended, _FAT_HU + 150 * expit((values + 25) / 9), values)
    rows, columns = (np.abs(np.linspace(-1.08, 1.08, size)) ** 2.8 for size in grid.shape[1:])
    return np.where(rows[:, None] + columns < 1, values, _AIR_HU).astype(np.float32)
