"""Training samples for the lesions and the border of a solid organ, such as the liver."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from lrsd.geometry.resampling import smooth
from lrsd.lesions.channels import channels
from lrsd.organs import Organ
from lrsd.training.augmentation import with_level
from lrsd.training.masses import FLUID_HU, depth_in_mass, with_mass
from lrsd.training.networks.fitting import Patch
from lrsd.training.networks.patches import Scan, as_segmented, grafts_of, rescanned
from lrsd.training.sample import Sample, smooth_noise

_ORGAN_WEIGHT = 0.6
_TISSUE_HU = -20.0
_FAINTEST_HU = 9.0
"""A labelled lesion that augmentation leaves fainter than this is ignored."""


class SolidOrganPatches:
    symmetric = True

    def __init__(self, scans: Sequence[Scan], organ: Organ) -> None:
        self._scans, self._organ = list(scans), organ
        self._grafts = list(grafts_of(scans))
        self._lesions = [(scan, voxels) for scan in scans for voxels in scan.lesions]
        # A large lesion has more to teach, and one patient's forty cysts have less than forty patients' would.
        interest = np.array(
            [min(len(voxels), 30_000) ** 0.3 / len(scan.lesions) ** 0.5 for scan, voxels in self._lesions]
        )
        self._interest = interest / max(interest.sum(), 1e-9)

    def __call__(self, rng: np.random.Generator) -> Patch:
        if on_lesion := bool(self._lesions) and rng.random() < 0.4:
            scan, voxels = self._lesions[rng.choice(len(self._lesions), p=self._interest)]
            sample, weight = scan.patch(rng.choice(voxels), rng, np.exp(rng.normal(0, 0.22)))
        else:
            scan = self._scans[rng.integers(len(self._scans))]
            sample, weight = scan.patch(scan.odd_place(rng), rng, np.exp(rng.normal(0, 0.12)))
        if rng.random() < 0.45:
            sample = self._in_another_phase(sample, rng)
            labelled = sample.lesion > 0.5
            if labelled.any() and abs(sample.image.array[labelled].mean() - sample.level_hu) < _FAINTEST_HU:
                weight *= 1 - np.minimum(3 * smooth(sample.image.with_array(sample.lesion), 2.0).array, 1)
        if rng.random() < 0.07:
            sample = _with_ducts(sample, rng)
        if rng.random() < 0.1:
            sample = _with_perfusion_defect(sample, rng)
        if rng.random() < (0.25 if on_lesion else 0.65):
            sample = self._with_lesions(sample, rng)
        if rng.random() < 0.25 and sample.lesion.any():
            sample = (_with_rims if rng.random() < 0.65 else _with_dense_deposits)(sample, rng)
        shading = np.float32(abs(rng.normal(0, 4))) * smooth_noise(sample.image.grid, rng.uniform(40, 120), rng)
        sample = rescanned(sample.showing(sample.image.array + shading), 14.0, rng)
        found = _with_wrong_border(sample, rng.uniform(6, 22, rng.poisson(0.5)), rng)
        seen = channels(sample.image.array, as_segmented(found, rng), sample.level_hu + rng.normal(0, 3), self._organ)
        truth, weights = (sample.lesion, sample.organ), (weight, np.full_like(weight, _ORGAN_WEIGHT))
        return Patch(seen, np.stack(truth, axis=-1), np.stack(weights, axis=-1))

    def _in_another_phase(self, sample: Sample, rng: np.random.Generator) -> Sample:
        """Less contrast agent, veins that it has not reached, or fat in the organ."""
        image, level, kind = sample.image.array, sample.level_hu, rng.random()
        if kind < 0.25:
            return with_level(sample, float(np.interp(rng.random(), (0, 2.5), self._organ.healthy_hu)))
        if kind < 0.5:
            inner = smooth(sample.image.with_array(sample.organ - sample.lesion), 1.5).array
            vessels = np.maximum(smooth(sample.image, 1.4).array - level - 7, 0) * np.clip(3 * inner - 2, 0, 1)
            image = image - np.float32(rng.uniform(0.5, 2.0)) * vessels
        gain, water = np.float32(rng.uniform(0.45, 1.35)), 20
        scaled = image + np.maximum(image - water, 0) * (gain - 1)
        return replace(sample.showing(scaled), level_hu=level + max(level - water, 0) * float(gain - 1))

    def _with_lesions(self, sample: Sample, rng: np.random.Generator) -> Sample:
        grid, places = sample.image.grid, np.argwhere(sample.organ[::2, ::2, ::2] > 0.6) * 2
        if not len(places):
            return sample
        large = rng.random() < 0.25
        radii = rng.uniform(14, 55, 1) if large else 3.2 + rng.exponential(4.5, rng.integers(1, 6))
        bright = rng.random() < np.interp(sample.level_hu, (30, 70), (0.6, 0.13))
        for radius in radii:
            index = places[rng.integers(len(places))]
            # Magnifying a graft much would magnify the faults of its outline too.
            grafts = [each for each in self._grafts if 0.45 < radius / grid.spacing[0] / each.radius_voxels < 2]
            if rng.random() < min(0.6, 0.12 * len(grafts)):
                gain = rng.uniform(0.6, 1.3) * (-1 if bright else 1)
                sample = grafts[rng.integers(len(grafts))].placed(sample, index, radius / grid.spacing[0], gain, rng)
                continue
            contrast = (12 + 30 / radius + rng.exponential(22)) * (1 if bright else -1)
            hu = max(sample.level_hu + contrast, min(-5, sample.level_hu - 25))
            sample = with_mass(sample, grid.points(index), radius, hu, rng)
        if large and rng.random() < 0.5:
            mosaic = rng.uniform(5, 25) * smooth_noise(grid, rng.uniform(8, 25), rng)
            sample = sample.showing(sample.image.array + mosaic * sample.lesion)
        return sample


def _with_ducts(sample: Sample, rng: np.random.Generator) -> Sample:
    """Dilated bile ducts: tubes of fluid that run beside the veins. They are no lesion."""
    image = sample.image
    inner = smooth(image.with_array(sample.organ - sample.lesion), 2.0).array > 0.9
    veins = np.clip((smooth(image, 1.5).array - sample.level_hu - rng.uniform(9, 18)) / 8, 0, 1) * inner
    beside = np.roll(veins, rng.integers(-3, 4, 3).tolist(), (0, 1, 2))
    ducts = np.clip(rng.uniform(1, 1.8) * smooth(image.with_array(beside), 1.3).array - veins, 0, 1) * inner
    return sample.showing(image.array + ducts * np.minimum(np.float32(FLUID_HU + rng.uniform(0, 25)) - image.array, 0))


def _with_perfusion_defect(sample: Sample, rng: np.random.Generator) -> Sample:
    """A wedge with more or less contrast agent or fat. Its sides are straight and vessels cross it: it is no lesion."""
    grid = sample.image.grid
    offsets = grid.points() - grid.points(rng.uniform(0.25, 0.75, 3) * grid.shape)
    normals = Rotation.random(rng.integers(1, 3), rng).apply((1, 0, 0))
    depth = (offsets @ normals.T).min(axis=-1) + rng.uniform(1, 4) * smooth_noise(grid, rng.uniform(10, 30), rng)
    wedge = np.clip(0.5 + depth / rng.uniform(4, 20), 0, 1).astype(np.float32)
    changed = with_level(sample, sample.level_hu + rng.choice([-1, -1, 1]) * rng.uniform(8, 28)).image.array
    return sample.showing(sample.image.array + wedge * (changed - sample.image.array))


def _with_rims(sample: Sample, rng: np.random.Generator) -> Sample:
    """The lesions' outer layer takes up contrast agent, as that of many metastases does."""
    depth = smooth(sample.image.with_array(sample.lesion), rng.uniform(2, 4)).array
    rim = smooth(sample.image.with_array(sample.lesion * (depth < 0.8) * (depth.max() > 0.85)), 1.0).array
    return sample.showing(sample.image.array + np.float32(rng.uniform(8, 40)) * rim * sample.organ)


def _with_dense_deposits(sample: Sample, rng: np.random.Generator) -> Sample:
    """Embolic material or calcium in the lesions."""
    blotches = smooth_noise(sample.image.grid, rng.uniform(4, 18), rng) - rng.uniform(-0.5, 1.5)
    deposits = np.clip(blotches, 0, 1.5) * np.clip(2 * sample.lesion - 1, 0, 1)
    return sample.showing(sample.image.array + np.float32(rng.uniform(80, 400)) * deposits)


def _with_wrong_border(sample: Sample, radii: np.ndarray, rng: np.random.Generator) -> Sample:
    """The sample with an organ that lacks a part, or leaks into a neighbour, in a ball of each radius."""
    grid, organ = sample.image.grid, sample.organ.copy()
    border = np.argwhere(np.abs(organ[::2, ::2, ::2] - 0.5) < 0.3) * 2
    for radius in radii if len(border) else ():
        places = grid.points(rng.choice(border, 4))
        around = places[:, None] + radius * rng.standard_normal((30, 3)) / 1.7
        inside, tissue = sample.image.with_array(organ).at(around), sample.image.at(around) > _TISSUE_HU
        # A search misses the thin ends of an organ, and leaks where there is something to leak into.
        leaks = rng.random() < 0.5
        centre = places[np.mean(tissue * (1 - inside) if leaks else -inside, axis=1).argmax()]
        box = grid.box(centre[None], 1.7 * radius)
        near = sample.image.cropped(box)
        ball = depth_in_mass(near.grid, centre + rng.normal(0, radius / 4, 3), radius, rng) > 0
        organ[box] = np.maximum(organ[box], ball & (near.array > _TISSUE_HU)) if leaks else organ[box] * ~ball
    return replace(sample, organ=organ)
