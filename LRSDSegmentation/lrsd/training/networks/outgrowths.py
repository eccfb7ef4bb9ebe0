"""Training samples for large masses that the organ's mask leaves out: hanging from it, bulging, or round a hilum."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lrsd.geometry.resampling import smooth
from lrsd.lesions.channels import channels, with_place
from lrsd.organs import Organ
from lrsd.training.augmentation import with_enhancement, with_fluid, with_less_fat
from lrsd.training.masses import FAT_HU, FLUID_HU, depth_in_mass
from lrsd.training.networks.fitting import Patch
from lrsd.training.networks.patches import SIDE, Scan, as_segmented, rescanned
from lrsd.training.sample import Sample, smooth_noise


class OutgrowthPatches:
    symmetric = False
    """Which neighbour lies where is most of what tells it from a mass."""

    def __init__(self, scans: Sequence[Scan], organ: Organ) -> None:
        self._scans, self._organ = list(scans), organ

    def __call__(self, rng: np.random.Generator) -> Patch:
        scan = self._scans[rng.integers(len(self._scans))]
        place = rng.choice(scan.places) + rng.normal((0 if self._organ.holds_air else -9, 0, 0), (7, 4, 4))
        if rng.random() < 0.25:
            # Further off lie the neighbours that are most like a mass, such as the spleen.
            places = rng.choice(scan.places) + rng.normal(0, (8, 14, 22), (6, 3))
            image = scan.layers[0].numpy()
            voxels = np.clip(places, 0, np.subtract(image.shape, 1)).astype(int)
            place = voxels[(image[*voxels.T] - 1000 * scan.layers[1].numpy()[*voxels.T]).argmax()]
        sample, weight = scan.patch(place, rng, np.exp(rng.normal(0, 0.12)), turn_degrees=20)
        grid = sample.image.grid
        if rng.random() < 0.2:
            sample = with_less_fat(sample, rng.uniform(3, 6), rng.uniform(0, 50))
        if rng.random() < 0.7:
            patchiness = 0.4 * (1 - sample.organ) * smooth_noise(grid, 80, rng)
            sample = (
                with_enhancement(sample, rng.uniform(0.2, 1.5) * np.exp(patchiness)) if sample.organ.any() else sample
            )
        if rng.random() < 0.15:
            sample = with_fluid(sample, rng.uniform(4, 14), rng)
        if rng.random() < 0.6:
            sample = self._with_outgrowth(sample, rng)
        sample = rescanned(sample, 7.0, rng)
        seen = channels(sample.image.array, as_segmented(sample, rng), sample.level_hu + rng.normal(0, 4), self._organ)
        centre = grid.points(scan.places.mean(axis=0) - place + SIDE / 2)
        return Patch(with_place(seen, grid, centre), sample.lesion, np.maximum(weight, sample.lesion))

    def _with_outgrowth(self, sample: Sample, rng: np.random.Generator) -> Sample:
        """A mass at the border. The sample's organ takes in none of it, some, or all."""
        image, grid = sample.image.array, sample.image.grid
        radius = float(np.exp(rng.uniform(np.log(14), np.log(55))))
        if not ((sample.organ > 0.3) & (sample.organ < 0.7)).any():
            return sample
        hilar = self._organ.holds_air and rng.random() < 0.5
        if hilar:
            radius = rng.uniform(17, 36)
        centre = self._hilum(sample, rng) if hilar else self._place(sample, radius, rng)
        depth = depth_in_mass(grid, centre, radius, rng)
        mottle = rng.uniform(1, 14) * smooth_noise(grid, rng.uniform(6, 30), rng)
        if self._organ.holds_air:
            # It grows along the vessels, round the airways, and at the hilum a little way into the mediastinum.
            vessels = np.clip((smooth(sample.image, 3.0).array - sample.level_hu) / 500, 0, 1)
            depth += rng.uniform(0, 3) * smooth_noise(grid, 12, rng) + hilar * rng.uniform(3, 14) * (vessels - 0.7)
            near = smooth(sample.image.with_array(sample.organ), rng.uniform(7, 14) if hilar else 2.0).array
            blob = np.clip(0.5 + depth / 5, 0, 1) * np.minimum(rng.uniform(5, 14) * near, 1)
            mass = rng.uniform(10, 70) + mottle
            mass = np.where(sample.organ < 0.9, np.maximum(mass, image), mass)
            filled = blob * np.clip(np.maximum(12 * sample.organ, (image + 550) / 200), 0, 1)
        else:
            filled = blob = np.clip(0.5 + depth / 4, 0, 1)
            if not (blob * sample.organ > 0.1).any():
                return sample
            hu = (
                sample.level_hu + rng.normal(0, 14)
                if rng.random() < 0.4
                else rng.uniform(FLUID_HU, sample.level_hu + 25)
            )
            necrosis = np.clip((depth + mottle) / radius * 3 - rng.uniform(0.6, 3.5), 0, 1)
            mass = hu + mottle + necrosis * (FLUID_HU + 20 - hu)
            fat = np.clip(rng.uniform(-0.3, 1) + 0.4 * smooth_noise(grid, 45, rng), 0, 1)
            image = image + fat * np.clip(1.3 + depth / 5, 0, 1) * (1 - sample.organ) * np.minimum(FAT_HU - image, 0)
        # As blurred as the scan around it, or the network would learn to look for a sharp edge.
        change = sample.image.with_array(image + filled * (mass - image) - sample.image.array)
        image = sample.image.array + smooth(change, rng.uniform(0.4, 0.7) * grid.spacing[0]).array
        rest = np.maximum(sample.organ - blob, 0)
        inward = smooth(sample.image.with_array(rest), rng.uniform(0.3, 0.8) * radius).array
        taken = blob * np.clip(10 * (inward - rng.choice([1.0, rng.uniform(0.05, 0.5), rng.uniform(-0.1, 0.2)])), 0, 1)
        return replace(sample.showing(image), organ=np.minimum(rest + taken, 1), lesion=np.maximum(sample.lesion, blob))

    def _hilum(self, sample: Sample, rng: np.random.Generator) -> np.ndarray:
        """A place on the border where the lung's vessels converge, and where it wraps round the tissue outside."""
        image, border = sample.image, _on_border(sample, 60, rng)
        inner = smooth(image.with_array(sample.organ), 5.0).array > 0.6
        vessels = smooth(image.with_array(inner * np.maximum(image.array - sample.level_hu - 150, 0)), 14.0).at(border)
        around = smooth(image.with_array(sample.organ), 35.0).at(border)
        return border[(vessels * around).argmax()] + rng.normal(0, 5, 3)

    def _place(self, sample: Sample, radius: float, rng: np.random.Generator) -> np.ndarray:
        """A place for the middle of a mass: for a solid organ, the likeliest of a few."""
        image, grid, tries = sample.image, sample.image.grid, rng.choice([1, 12, 12, 12])
        border = _on_border(sample, tries, rng)
        nearness = smooth(image.with_array(sample.organ), 15.0)
        outward = nearness.at(border[:, None] - 4 * np.eye(3)) - nearness.at(border[:, None] + 4 * np.eye(3))
        outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1e-9
        if self._organ.holds_air:
            return border[0] + outward[0] * radius * rng.uniform(-0.6, 0.1)
        # Mostly beyond the organ, and below it: the ribs and the diaphragm leave no room elsewhere.
        places = border + outward * radius * (1 - 1.2 * rng.random() ** 1.5)
        room = smooth(image.with_array((image.array > FAT_HU + 5) & (sample.organ < 0.5)), radius).at(places)
        off_centre = np.abs(grid.indices(places) / grid.shape - 0.5).max(axis=1)
        return places[
            (room - 0.5 * outward[:, 2] - 3 * np.maximum(off_centre - 0.3, 0) + rng.normal(0, 0.15, tries)).argmax()
        ]


def _on_border(sample: Sample, count: int, rng: np.random.Generator) -> np.ndarray:
    return sample.image.grid.points(rng.choice(np.argwhere((sample.organ > 0.3) & (sample.organ < 0.7)), count))
