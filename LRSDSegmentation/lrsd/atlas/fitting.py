"""The patient's own atlas (Algorithm 3 and Eq. 5), and the first shape that it gives (Eq. 6 and 7)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from scipy import ndimage

from lrsd.atlas.lesions import correct_images
from lrsd.atlas.likelihood import Gaussian
from lrsd.atlas.matching import Match, correlation
from lrsd.atlas.model import Atlas, LabelledImage, blend, surroundings
from lrsd.geometry.masks import clean, otsu
from lrsd.geometry.registration import Plan, register_spline
from lrsd.geometry.resampling import smooth
from lrsd.geometry.transforms import Affine, carry_back, chain
from lrsd.geometry.volume import Grid, Volume
from lrsd.geometry.warps import Warp, landmark_warp
from lrsd.settings import Settings

_ROUNDS = 3
"""Table 3's N_max."""
_MOST_ATLASES = 8
_SURE = 0.9
"""The paper's T_PA."""
_REGISTRATION_ERROR_MM = 4.0
_FAINTEST_LESION_HU = 15.0
_COMPARED_MM = 12.0
"""How far around the organ a registration looks. Further out, the neighbours' places would count as much as its own."""
_DECOMPOSED_MM = 20.0
_WARP_MM = 10.0
_PLANS = (Plan((80.0, 40.0, 20.0), stiffness=6.0), Plan((20.0,), iterations=10, stiffness=6.0))
"""For the first registration, and for the later ones, which go on from the one before."""


@dataclass(frozen=True)
class PatientAtlas:
    prior: Volume
    """The probability of organ, Eq. 5."""
    corrected: Volume
    """The image without its lesions."""
    sparse: Volume
    """The image less `corrected`, in signed HU."""
    landmarks: np.ndarray
    """The mean shape, carried to the scan as the atlas was."""
    cluster: int | None
    """The chosen one's index. None where all cases were used."""
    warp: Warp


def fit_atlas(
    atlas: Atlas, image: Volume, landmarks: np.ndarray, settings: Settings, *, level_hu: float
) -> PatientAtlas:
    """Fit the atlas to a windowed image of the organ's box, in which healthy organ has `level_hu`.

    The atlas follows `landmarks`, the first shape; where the settings ask for a registration, it only starts from them.
    """
    if settings.registration == "landmarks":
        start = warp = landmark_warp(image.grid, landmarks, atlas.landmarks)
    else:
        template, label = atlas.volumes(atlas.overall, level_hu)
        start = Affine.between(landmarks, atlas.landmarks).warp(image.grid)
        warp = _improved(start, template, image, surroundings(start.pull(label), _COMPARED_MM), _PLANS[0])

    match = Match(atlas, image, warp, level_hu)
    cluster = match.ranked(atlas.clusters)[0] if settings.atlas == "lrsd" else None
    mean = atlas.overall if cluster is None else atlas.clusters[cluster]
    if settings.registration == "landmarks" and settings.solver == "column":
        prior = warp.pull(atlas.volumes(mean, level_hu)[1])
        corrected = image if settings.atlas == "conventional" else match.corrected(mean, prior)
    else:
        members = atlas.members(cluster, corrected=settings.atlas != "conventional")
        if settings.registration == "each-atlas":
            members = [members[number] for number in match.ranked(members)[:_MOST_ATLASES]]
        prior, corrected, warp = _fit_members(match, members, start, settings)
    if settings.registration != "landmarks":
        landmarks = carry_back(warp, atlas.landmarks)
    return PatientAtlas(prior, corrected, image.with_array(image.array - corrected.array), landmarks, cluster, warp)


def _fit_members(
    match: Match, members: Sequence[LabelledImage], start: Warp, settings: Settings
) -> tuple[Volume, Volume, Warp]:
    """Algorithm 3 and Eq. 5: the prior, the lesion-corrected image, and the members' mean warp."""
    atlas, image, level_hu = match.atlas, match.image, match.level_hu
    mean = blend(members, np.ones(len(members)))
    mean_image, mean_label = atlas.volumes(mean, level_hu)
    images, labels = zip(*(atlas.volumes(member, level_hu) for member in members), strict=True)

    # There is a warp for each member, or one that carries them all.
    if settings.registration == "each-atlas":
        moving, region = images, surroundings(start.pull(mean_label), _COMPARED_MM)
        warps = [_improved(start, each, image, region, _PLANS[0]) for each in moving]
    else:
        moving, warps = (mean_image,), [match.warp]

    corrected = image
    for _ in range(0 if settings.atlas == "conventional" else _ROUNDS):
        warp = _mean_warp(warps)
        label = warp.pull(mean_label)
        if settings.solver == "column":
            corrected = Match(atlas, image, warp, level_hu).corrected(mean, label)
        else:
            region, corrected = surroundings(label, _DECOMPOSED_MM), image.with_array(image.array.copy())
            matrix = np.vstack([image.array[region], _carried(images, warps, region)])
            corrected.array[region] = correct_images(matrix, label.array[region], slice(1))[0]
        if settings.registration == "landmarks":
            break
        # A painted-over lesion would end in a false edge at the prior's border, so it is left out instead.
        region = surroundings(label, _COMPARED_MM) & ~_lesion_zone(image.array - corrected.array, label.array)
        warps = [_improved(*pair, image, region, _PLANS[1]) for pair in zip(warps, moving, strict=True)]

    warp = _mean_warp(warps)
    region, prior = surroundings(warp.pull(mean_label), _DECOMPOSED_MM), np.zeros(image.grid.shape, np.float32)
    weights = [max(correlation(row, corrected.array[region]), 1e-3) for row in _carried(images, warps, region)]
    prior[region] = np.average(_carried(labels, warps, region), axis=0, weights=weights)
    return image.with_array(prior), corrected, warp


def _improved(warp: Warp, moving: Volume, image: Volume, region: np.ndarray, plan: Plan) -> Warp:
    """`warp`, after one more B-spline registration of the atlas's `moving` image to the scan's voxels in `region`."""
    step = register_spline(image, warp.pull(moving), region, plan)
    # Both are smooth, so they are chained on a coarse lattice.
    lattice = Grid.around(image.grid.corners, _WARP_MM)
    return chain(step.warp(lattice), warp).on(image.grid)


def _carried(volumes: Sequence[Volume], warps: Sequence[Warp], region: np.ndarray) -> np.ndarray:
    """A row for each of the atlas's `volumes`: its values at the scan's voxels in `region`."""
    points = cycle(warp.points[region] for warp in warps)
    return np.array([volume.at(next(points)) for volume in volumes])


def _mean_warp(warps: Sequence[Warp]) -> Warp:
    return Warp(np.mean([warp.points for warp in warps], axis=0), warps[0].grid)


def _lesion_zone(sparse: np.ndarray, label: np.ndarray) -> np.ndarray:
    """Gross errors in the organ that are thicker than a misregistered rim, and two voxels around them."""
    thick = ndimage.binary_opening((np.abs(sparse) > _FAINTEST_LESION_HU) & (label > 0.5))
    return ndimage.binary_dilation(thick, iterations=2)


def first_mask(patient: PatientAtlas) -> Volume:
    """The paper's initial shape: the posterior of Eq. 7, cut by Otsu's threshold and cleaned up."""
    values, prior = patient.corrected.array, smooth(patient.prior, _REGISTRATION_ERROR_MM).array
    near = prior > 0.01
    if not (patient.prior.array > _SURE).any():
        return patient.prior.with_array(patient.prior.array > 0.5)
    tissue = Gaussian.of(values[patient.prior.array > _SURE])

    values, prior = values[near], prior[near]
    # A border voxel is part organ and part surroundings, which widens the Gaussian.
    contrast = np.average(np.square(values - tissue.mean), weights=1 - prior + 1e-6) ** 0.5
    tissue = tissue.widened(contrast / 3)
    # Z is each voxel's own marginal likelihood, for which the HU of what is not organ are counted nearby.
    counts, edges = np.histogram(values, 32, weights=1 - prior + 1e-6, density=True)
    other = np.interp(values, (edges[1:] + edges[:-1]) / 2, counts) + 1e-9
    organ = prior * (0.9 * tissue.likelihood(values) + 0.1 / (edges[-1] - edges[0]))
    posterior = np.zeros(near.shape, np.float32)
    posterior[near] = organ / (organ + np.maximum(1 - prior, 0) * other)
    return patient.prior.with_array(clean(posterior > otsu(posterior[near])))
