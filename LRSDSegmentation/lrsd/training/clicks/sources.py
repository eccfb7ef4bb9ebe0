"""From a labelled result to the structures on which clicks are simulated."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lrsd.geometry import mesh
from lrsd.geometry.masks import components, largest_component
from lrsd.geometry.regions import hull, reframe, tight
from lrsd.geometry.resampling import region_above
from lrsd.geometry.volume import Volume
from lrsd.tools.border.view import Tissue, magnification, median_hu
from lrsd.training.clicks.labelled_results import LabelledResult
from lrsd.training.clicks.perturbation import Rim, Situation
from lrsd.training.clicks.samples import Clicks, Source

_MOST_LESIONS, _LEAST_LESION_ML = 3, 4.0
_AROUND_LESION_MM = 90.0


def organ_source(result: LabelledResult) -> Source:
    """The result, and for more real errors the search's draft and its shape."""
    ct, fit = result.case.ct, result.case.fits[result.value - 1]
    found, truth = (reframe(each, ct.grid) for each in (result.case.organ_masks()[result.value - 1], result.truth))
    situation = Situation(ct, found, truth, Tissue.of_organ(fit.organ, median_hu(ct, found)), Rim.of(truth))
    rough = [] if result.draft is None else [reframe(region_above(result.draft, 0, ct.grid), ct.grid)]
    rough.append(mesh.rasterise(fit.landmarks, ct.grid))
    masks = [found, *(each.with_array(largest_component(each.array)) for each in rough)]
    kind = "holds air" if fit.organ.holds_air else "solid"
    return Source(kind, [Clicks.on_all_errors(replace(situation, found=mask)) for mask in masks])


def lesion_sources(ct: Volume, lesions: Volume) -> Iterator[Source]:
    """The largest labelled lesions, magnified as a tool would see them. They have only the errors that are put in."""
    numbers = components(lesions.array)
    sizes = np.bincount(numbers.ravel())[1:] * lesions.grid.voxel_ml
    for index in np.argsort(-sizes)[:_MOST_LESIONS]:
        if sizes[index] >= _LEAST_LESION_ML:
            region = tight(lesions.with_array(numbers == index + 1))
            factor = magnification(region)
            grid = hull(ct.grid, [region.grid], _AROUND_LESION_MM / factor)
            near, truth = (reframe(each, grid).scaled(factor) for each in (ct, region))
            situation = Situation(near, truth, truth, Tissue.of_lesion(median_hu(near, truth)), Rim.of(truth))
            yield Source("lesion", [Clicks.on_all_errors(situation)])
