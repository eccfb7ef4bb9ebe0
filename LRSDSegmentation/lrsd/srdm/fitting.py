"""Segmentation by a regularised registration of the atlas (section 3.2 of the SRDM paper)."""

import numpy as np

from lrsd.atlas.likelihood import Tissue
from lrsd.atlas.placement import TEMPLATE_PLAN, improved, place_template
from lrsd.imaging.masks import clean, otsu
from lrsd.imaging.mesh import rasterise
from lrsd.imaging.transforms import Affine, carry_back
from lrsd.imaging.volume import Volume
from lrsd.settings import Settings
from lrsd.srdm.controls import Controls
from lrsd.srdm.model import DeformationModel
from lrsd.srdm.priors import regularise


def fit_srdm(
    model: DeformationModel, image: Volume, landmarks: np.ndarray, settings: Settings, *, level_hu: float | None = None
) -> tuple[np.ndarray, Volume]:
    """The template's landmarks and label, carried to a windowed image in which `landmarks` locate the mean shape.

    `level_hu` is the organ's healthy level; by default the commonest one under the located shape.
    """
    if level_hu is None:
        level_hu = Tissue.commonest(image.array[rasterise(landmarks, image.grid).array]).mean
    template, label = model.atlas.volumes(model.grid, level_hu - model.level_hu)
    warp = place_template(template, label, image, Affine.between(model.landmarks, landmarks))
    warp = improved(warp, template, label, image, TEMPLATE_PLAN)

    controls = Controls(model.landmarks)
    affine, offsets = controls.fit(carry_back(warp, model.landmarks))
    spline = controls.spline(regularise(offsets, model.deformations(), settings))
    landmarks = affine.apply(spline.apply(model.landmarks))

    box, carried = image.grid.box(landmarks, 8.0), np.zeros(image.grid.shape, np.float32)
    carried[box] = label.at(carry_back(spline.warp(model.grid), affine.undo(image.grid.cropped(box).points())))
    return landmarks, image.holding(clean(carried > otsu(carried)))
