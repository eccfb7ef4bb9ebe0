"""Segmentation by a regularised registration of the atlas (section 3.2 of the SRDM paper)."""

import numpy as np

from lrsd.atlas.placement import TEMPLATE_PLAN, improved, place_template
from lrsd.geometry.masks import clean, otsu
from lrsd.geometry.mesh import diffuse, normals
from lrsd.geometry.transforms import Affine, Spline, carry_back
from lrsd.geometry.volume import Grid, Volume
from lrsd.settings import Settings
from lrsd.srdm.controls import Controls
from lrsd.srdm.model import DeformationModel
from lrsd.srdm.priors import regularise

_PROFILE_MM = np.linspace(-3.0, 3.0, 7)


def fit_srdm(
    model: DeformationModel, image: Volume, landmarks: np.ndarray, settings: Settings, *, level_hu: float
) -> np.ndarray:
    """The template's landmarks, carried to a windowed image in which `landmarks` locate the mean shape.

    `level_hu` is the organ's healthy level in that image.
    """
    controls = Controls(model.landmarks)
    affine, offsets = controls.fit(register_atlas(model, image, landmarks, level_hu))
    return carry_atlas(model, affine, controls.spline(regularise(offsets, model.deformations(), settings)), image.grid)


def register_atlas(model: DeformationModel, image: Volume, landmarks: np.ndarray, level_hu: float) -> np.ndarray:
    """Where affine and free-form registration take the atlas's landmarks."""
    template, label = model.atlas.volumes(model.grid, level_hu - model.level_hu)
    warp = place_template(template, label, image, Affine.between(model.landmarks, landmarks))
    return carry_back(improved(warp, template, label, image, TEMPLATE_PLAN), model.landmarks)


def carry_atlas(model: DeformationModel, affine: Affine, spline: Spline, grid: Grid) -> np.ndarray:
    """The landmarks on the border of the deformed label, after Otsu's threshold and clean-up."""
    landmarks = affine.apply(spline.apply(model.landmarks))
    box, label = grid.box(landmarks, 8.0), np.zeros(grid.shape, np.float32)
    sources = carry_back(spline.warp(model.grid), affine.undo(grid.cropped(box).points()))
    label[box] = model.atlas.volumes(model.grid, 0)[1].at(sources)
    mask = Volume(clean(label > otsu(label)), grid)

    outward = normals(landmarks)
    inside = mask.at(landmarks[:, None] + _PROFILE_MM[:, None] * outward[:, None]).mean(axis=1)
    return landmarks + diffuse((inside - 0.5) * np.ptp(_PROFILE_MM), 2)[:, None] * outward
