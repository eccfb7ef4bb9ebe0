"""Made-up training patients with known landmarks: a lopsided organ in a body, at 4 mm."""

from functools import cache

import numpy as np

from lrsd.geometry.example import Example
from lrsd.geometry.mesh import icosphere, rasterise
from lrsd.geometry.resampling import smooth
from lrsd.geometry.volume import Grid

GRID = Grid((44, 46, 52), (4.0, 4.0, 4.0), (-92.0, -85.0, -90.0))
SPHERE = icosphere()[0]
ORGAN_HU = 100.0
LESION = np.array([-12.0, 5.0, 0.0])


def shape(seed, roughness=0.0):
    """Four modes of variation, a place of its own and, with `roughness`, detail that no one else shares."""
    rng = np.random.default_rng(seed)
    x, y, z = SPHERE.T
    radius = 1 + 0.2 * x * z + 0.1 * y**3 + rng.normal(0, 0.12, 4) @ [x * y, y * z, x * x - y * y, z**3]
    return SPHERE * radius[:, None] * (52, 42, 36) + rng.normal(0, 3, 3) + rng.normal(0, roughness, SPHERE.shape)


def ball(centre, radius):
    return np.linalg.norm(GRID.points() - centre, axis=-1) < radius


def bump(landmarks, mm, size=22.0):
    """The landmarks with a patch pushed outwards, and that patch."""
    patch = np.linalg.norm(landmarks - landmarks[7], axis=1) < size
    return landmarks + mm * patch[:, None] * SPHERE, patch


@cache
def example(seed, level_hu=ORGAN_HU, lesion_mm=0.0, lesion_hu=30.0):
    landmarks = shape(seed)
    mask = smooth(rasterise(landmarks, GRID), 2.0)
    body = np.where(np.linalg.norm(GRID.points()[..., :2] / (84, 74), axis=-1) < 1, -20.0, -100.0)
    organ = np.where(ball(LESION, lesion_mm), lesion_hu, level_hu)
    image = body + mask.array * (organ - body) + np.random.default_rng(seed).normal(0, 5, GRID.shape)
    return Example(f"case-{seed}", f"patient-{seed}", mask.with_array(image.astype(np.float32)), mask, landmarks)


def examples(count):
    """The first has a large lesion."""
    return [example(0, lesion_mm=20.0), *map(example, range(1, count))]


def jaccard(found, truth):
    """Of a volume, or of landmarks, against an example."""
    inside = rasterise(found, GRID).array if isinstance(found, np.ndarray) else found.array > 0.5
    return (inside & (truth.mask.array > 0.5)).sum() / (inside | (truth.mask.array > 0.5)).sum()
