"""Training samples for the nodules, masses and consolidations within an organ that holds air."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lrsd.geometry.resampling import smooth
from lrsd.lesions.channels import channels
from lrsd.organs import Organ
from lrsd.training.masses import with_opacity
from lrsd.training.networks.fitting import Patch
from lrsd.training.networks.patches import Scan, as_segmented, rescanned
from lrsd.training.sample import Sample, smooth_noise

_NODULE_WEIGHT = 5.0


class LungPatches:
    symmetric = True

    def __init__(self, scans: Sequence[Scan], organ: Organ) -> None:
        self._scans, self._organ = list(scans), organ
        self._lesions = [(scan, voxels) for scan in scans for voxels in scan.lesions]

    def __call__(self, rng: np.random.Generator) -> Patch:
        if self._lesions and rng.random() < min(0.04 * len(self._lesions), 0.4):
            scan, voxels = self._lesions[rng.integers(len(self._lesions))]
            sample, weight = scan.patch(rng.choice(voxels), rng, np.exp(rng.normal(-0.2, 0.35)))
        else:
            scan = self._scans[rng.integers(len(self._scans))]
            sample, weight = scan.patch(scan.odd_place(rng), rng, np.exp(rng.normal(0, 0.14)))
        sample = _in_another_breath(sample, rng)
        if rng.random() < 0.7:
            sample = self._with_opacities(sample, rng)
        sample = rescanned(sample, 45.0, rng)
        # No leaks are made: a network that learns to doubt the mask takes a central tumour for mediastinum.
        mask = as_segmented(sample, rng, faulty=0.3)
        if rng.random() < 0.5:
            closed = smooth(sample.image.with_array(sample.organ), rng.uniform(3, 6)).array
            mask = np.maximum(mask, np.clip(8 * closed - 3.5, 0, 1))
        seen = channels(sample.image.array, mask, sample.level_hu + rng.normal(0, 15), self._organ)
        # A nodule has so few voxels that missing it would cost next to nothing.
        smallness = np.maximum(1 - 2.5 * smooth(sample.image.with_array(sample.lesion), 5.0).array, 0)
        emphasis = 1 + _NODULE_WEIGHT * smallness * np.maximum(2 * sample.lesion - 1, 0)
        return Patch(seen, sample.lesion, np.maximum(weight, sample.lesion) * emphasis)

    def _with_opacities(self, sample: Sample, rng: np.random.Generator) -> Sample:
        places = np.argwhere(sample.organ[::2, ::2, ::2] > 0.6) * 2
        if not len(places):
            return sample
        # Most are the smallest that must be found, since those differ least from a vessel.
        small = 2.7 + rng.exponential(1.3, rng.integers(3, 9))
        radii = rng.uniform(10, 50, 1) if rng.random() < 0.4 else np.append(small, rng.uniform(5, 12, rng.integers(2)))
        for radius in radii:
            centre, kind = sample.image.grid.points(rng.choice(places)), rng.random()
            if radius > 18 and rng.random() < 0.6:
                kind = 1.0
            if kind < 0.3:
                hu = sample.level_hu + rng.uniform(150, 480)
                glass = with_opacity(sample, centre, radius + 0.3, hu, rng)
                # Vessels still show through ground glass, and so does the lung's own pattern.
                through = sample.image.array + (glass.lesion - sample.lesion) * np.float32(
                    hu - sample.level_hu
                ) * np.clip(sample.image.array / np.float32(sample.level_hu), 0, 1.1)
                sample = glass.showing(through)
            if kind > (0.2 if radius > 5 else 0.3):
                solid = radius * rng.uniform(0.4, 0.8) if kind < 0.3 else radius
                hu = rng.uniform(-20, 90) - rng.uniform(0, 250) * (solid < 5)
                sample = with_opacity(sample, centre, solid, hu, rng)
        return sample


def _in_another_breath(sample: Sample, rng: np.random.Generator) -> Sample:
    """More or less air in the lung, unevenly, and contrast agent in its vessels."""
    image = sample.image.array
    change = np.float32(rng.normal(-15, 45)) + np.float32(rng.uniform(0, 30)) * smooth_noise(sample.image.grid, 90, rng)
    air = np.clip(image / np.float32(sample.level_hu), 0, 1)
    changed = image + change * air
    if rng.random() < 0.35:
        changed += _dependent_haze(sample, rng) * air
    if rng.random() < 0.3:
        changed += np.float32(rng.uniform(0, 180)) * sample.organ * (1 - sample.lesion) * np.square(1 - air)
    return replace(sample.showing(changed), level_hu=sample.level_hu + float(change.mean()))


def _dependent_haze(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """The HU that gravity adds, rising smoothly towards the pleura that the patient lies on. It is no lesion."""
    grid, axis = sample.image.grid, int(rng.integers(1, 3))
    nearness = smooth(sample.image.with_array(sample.organ), rng.uniform(7, 22)).array
    towards = np.maximum(np.gradient(nearness, axis=axis) * rng.choice([-1, 1]), 0)
    mottle = 1 + rng.uniform(0.1, 0.4) * smooth_noise(grid, rng.uniform(5, 20), rng)
    return (rng.uniform(80, 420) * towards / max(towards.max(), 0.01) * mottle * sample.organ).astype(np.float32)
