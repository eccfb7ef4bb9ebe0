"""Variants that start from one located organ, and the hard cases on which the 2017 paper claims its gain."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
import stress

from lrsd.geometry.mesh import rasterise
from lrsd.geometry.metrics import compare
from lrsd.geometry.regions import reframe
from lrsd.pipeline.methods import parts_of
from lrsd.pipeline.refinement import border_score
from lrsd.pipeline.runner import Search
from lrsd.settings import Settings

AS_IT_IS = "as it is"
TUMOURS = ("dark tumour at the border", "tumour of half the organ")
"""The changes of the stress suite that make a liver like those of the paper's Fig. 1a."""


@dataclass(frozen=True)
class Outcome:
    jaccard: float
    asd: float
    tumour_inside: float
    shape_jaccard: float
    """Of the surface through the landmarks."""
    gross_errors: float
    """The per cent of the landmarks that the shape prior last moved by over 1 mm."""


def scan_and_truth(case, change):
    """The scan, the organ and its tumours. A changed scan is as the stress suite makes it."""
    if change == AS_IT_IS:
        return case.scan(), *case.masks()
    sample = stress.VARIANTS[change](stress.sample_of(case), np.random.default_rng(0))
    return sample.image, sample.image.with_array(sample.organ > 0.5), sample.image.with_array(sample.lesion > 0.5)


def located(scan, model):
    return Search(scan, model, Settings(atlas="none"))


def with_settings(search, settings):
    """The same first shape, to be searched from with other settings."""
    other = copy(search)
    other.settings, other.run = settings, replace(search.run, settings=settings)
    return other


def initialised(search, settings):
    """The same located organ, with the first shape of other settings."""
    return with_settings(search, settings).using(parts_of(settings))


def outcome(search, scan, truth, tumours):
    """Of the whole search and its refinement. The lesion network, which may add a mass to the mask, is not run."""
    *_, last = search.first, *search.states(search.first)
    logits = parts_of(search.settings).refine(search.run, last.estimate).solid.organ.scaled(1 / search.run.scale)
    near = scan.cropped(scan.grid.box(logits.grid.points(np.argwhere(logits.array > 0)[::20]), 10))
    mask = near.with_array(border_score(logits, near, search.model.organ).array > 0)
    scores, shape = compare(mask, truth), rasterise(last.landmarks, truth.grid.cropped(truth.grid.box(last.landmarks)))
    inside = np.nan
    if tumours is not None and tumours.array.any():
        inside = 100 * shared_voxels(mask, tumours) / np.count_nonzero(tumours.array)
    return Outcome(scores.jaccard, scores.asd, inside, jaccard(shape, truth), 100 * np.mean(last.estimate.sparse > 1))


def shared_voxels(mask, other):
    return np.count_nonzero(mask.array & reframe(other, mask.grid).array)


def jaccard(mask, truth):
    shared = shared_voxels(mask, truth)
    return 100 * shared / (np.count_nonzero(mask.array) + np.count_nonzero(truth.array) - shared)
