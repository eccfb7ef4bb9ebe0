"""Registering an atlas to a scan. A warp here takes the scan's voxels to the atlas's space."""

import numpy as np

from lrsd.atlas.model import surroundings
from lrsd.geometry.registration import Plan, register_affine, register_spline
from lrsd.geometry.transforms import Affine, chain
from lrsd.geometry.volume import Volume
from lrsd.geometry.warps import Warp

REACH_MM = 20.0
"""How far around the organ the images are compared."""
TEMPLATE_PLAN = Plan((80.0, 40.0, 20.0))


def place_template(template: Volume, label: Volume, image: Volume, located: Affine) -> Warp:
    """Affine registration, starting from where the template was `located` in the image."""
    found = register_affine(template, located.warp(template.grid).pull(image), surroundings(label, REACH_MM))
    return Warp(found.undo(located.undo(image.grid.points())), image.grid)


def improved(
    warp: Warp, moving: Volume, label: Volume, target: Volume, plan: Plan, ignored: np.ndarray | None = None
) -> Warp:
    """`warp`, after one more B-spline registration of `moving` to `target`, but for its `ignored` voxels."""
    region = surroundings(warp.pull(label), REACH_MM)
    if ignored is not None:
        region &= ~ignored
    return chain(register_spline(target, warp.pull(moving), region, plan).warp(target.grid), warp)
