"""Cubes cut from training scans at any angle and size, with other disease and from other scanners."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch.nn import functional

from lrsd.geometry.regions import bounds, hull
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume, triple
from lrsd.organs import Organ
from lrsd.training.rows import maybe_lesion
from lrsd.training.sample import Sample, smooth_noise

SIDE = 48
"""Voxels along a patch's edge."""
_MARGIN_VOXELS = 30
_OFF_CENTRE_MM = 24.0


def cut(layers: torch.Tensor, centre: np.ndarray, steps: np.ndarray, side: int) -> np.ndarray:
    """A cube of `[layers, k, j, i]` around the index `centre`. Row n of `steps` is its step along axis n."""
    half = (np.array(layers.shape[1:]) - 1) / 2
    along = torch.arange(side) - side // 2
    k, j, i = (along[:, None] * torch.tensor((step / half)[::-1].copy(), dtype=torch.float32) for step in steps)
    start = torch.tensor((centre / half - 1)[::-1].copy(), dtype=torch.float32)
    places = (k + start)[:, None, None] + j[:, None] + i
    return functional.grid_sample(layers[None], places[None], padding_mode="border", align_corners=True)[0].numpy()


def random_steps(rng: np.random.Generator, scale: float, turn_degrees: float = 180) -> np.ndarray:
    """For `cut`: a turn about the body's axis, a small tilt, and a stretch. `scale` above 1 magnifies."""
    turn = Rotation.from_euler("xyz", [rng.uniform(-turn_degrees, turn_degrees), *rng.normal(0, 10, 2)], degrees=True)
    return turn.as_matrix() * np.exp(rng.normal(0, 0.07, (3, 1))) / scale


@dataclass(frozen=True)
class Scan:
    """A training scan on cubic voxels."""

    layers: torch.Tensor
    """The image, the organ, the lesions, and where there may be lesions that nobody labelled."""
    spacing: float
    level_hu: float
    places: np.ndarray
    """Indices of voxels in the organ."""
    lesions: tuple[np.ndarray, ...]
    """The same for each labelled lesion."""

    @classmethod
    def of(cls, sample: Sample, spacing: float, organ: Organ) -> "Scan":
        near = sample.image.grid.cropped(bounds(sample.body))
        near = hull(sample.image.grid, [near], _MARGIN_VOXELS * spacing)
        sample = sample.on(Grid.around(near.corners, spacing))
        lesion = np.minimum(sample.lesion, sample.organ)
        unknown = sample.lesion - lesion
        if sample.lesions_unknown:
            unknown += maybe_lesion(sample, organ.window).array
        numbers, count = ndimage.label(lesion > 0.5, np.ones((3, 3, 3)))
        voxels, owners = np.argwhere(numbers), numbers[numbers > 0]
        lesions = tuple(voxels[owners == number] for number in range(1, count + 1))
        layers = torch.from_numpy(np.stack([sample.image.array, sample.organ, lesion, unknown]))
        return cls(layers, spacing, sample.level_hu, np.argwhere(sample.body)[::7].astype(np.int16), lesions)

    def odd_place(self, rng: np.random.Generator) -> np.ndarray:
        """An index in the organ, often at one of the vessels or clefts that most resemble a lesion."""
        choices = rng.choice(self.places, 16 if rng.random() < 0.5 else 1)
        image, _, lesion, _ = self.layers.numpy()[:, *choices.T]
        return choices[(rng.choice([1, 1, -1]) * (image - self.level_hu) * (1 - lesion)).argmax()]

    def patch(
        self, place: np.ndarray, rng: np.random.Generator, scale: float, turn_degrees: float = 180
    ) -> tuple[Sample, np.ndarray]:
        """A cube that has the index `place` somewhere near its middle, and how well its truth is known, from 0 to 1."""
        centre = place + rng.uniform(-_OFF_CENTRE_MM, _OFF_CENTRE_MM, 3) / self.spacing / max(scale, 1)
        steps = random_steps(rng, scale, turn_degrees)
        # Interpolation softens the noise, so some patches keep the scan's own voxels.
        if rng.random() < 0.2:
            centre, steps = np.round(centre), np.eye(3)
        image, organ, lesion, unknown = cut(self.layers, centre, steps, SIDE)
        grid = Grid((SIDE,) * 3, triple(self.spacing), (0.0, 0.0, 0.0))
        return Sample(Volume(image, grid), organ, lesion, self.level_hu), 1 - np.minimum(2 * unknown, 1)


@dataclass(frozen=True)
class Graft:
    """A labelled lesion, as its contrast to healthy tissue, that can be put into another patient."""

    layers: torch.Tensor
    """The contrast in HU, and the label."""
    radius_voxels: float

    def placed(
        self, sample: Sample, index: np.ndarray, radius_voxels: float, gain: float, rng: np.random.Generator
    ) -> Sample:
        """The sample with this lesion at `index`, at another size, and with its contrast multiplied by `gain`."""
        scale = radius_voxels / self.radius_voxels
        side = min(int(max(self.layers.shape[1:]) * scale) + 1, len(sample.organ))
        start = np.clip(index - side // 2, 0, len(sample.organ) - side)
        steps = random_steps(rng, scale)
        centre = (np.array(self.layers.shape[1:]) - 1) / 2 + (start + side // 2 - index) @ steps
        contrast, label = cut(self.layers, centre, steps, side)
        box = tuple(slice(first, first + side) for first in start.tolist())
        free = sample.organ[box] * (1 - sample.lesion[box])
        # Vessels do not run through most lesions.
        vessels = np.maximum(
            smooth(sample.image.cropped(box), sample.image.grid.spacing).array - sample.level_hu - 8, 0
        )
        image, lesion = sample.image.array.copy(), sample.lesion.copy()
        image[box] += free * (np.float32(gain) * contrast - label * vessels)
        lesion[box] += free * label
        return replace(sample.showing(image), lesion=lesion)


def grafts_of(scans: Sequence[Scan]) -> Iterator[Graft]:
    """The lesions that are large enough to show a pattern."""
    for scan in scans:
        for voxels in (voxels for voxels in scan.lesions if len(voxels) >= 60):
            low = np.maximum(voxels.min(axis=0) - 4, 0)
            box = tuple(map(slice, low, voxels.max(axis=0) + 5))
            image, organ, lesion, _ = (layer[box].numpy() for layer in scan.layers)
            own = np.zeros_like(lesion)
            own[tuple((voxels - low).T)] = 1
            label = lesion * ndimage.maximum_filter(own, 3)
            inner = (organ > 0.9).astype(np.float32)
            contrast = ndimage.gaussian_filter((image - scan.level_hu) * inner, 0.6)
            contrast /= ndimage.gaussian_filter(inner, 0.6) + 0.02
            contrast *= np.minimum(4 * ndimage.gaussian_filter(label, 1.2), 1)
            layers = np.pad(np.stack([contrast, label]), [(0, 0), *[(1, 1)] * 3])
            yield Graft(torch.from_numpy(layers), (len(voxels) / 4.19) ** (1 / 3))


def rescanned(sample: Sample, noise_hu: float, rng: np.random.Generator) -> Sample:
    """Another reconstruction: its kernel, its noise and its slice thickness."""
    image, spacing = sample.image, sample.image.grid.spacing[0]
    if rng.random() < 0.4:
        image = smooth(image, rng.uniform(0.4, 1.2, 1) * (1, 1, 0))
    if rng.random() < 0.6:
        noise = smooth(
            image.with_array(rng.random(image.grid.shape, np.float32) - 0.5), rng.uniform(0.3, 0.65) * spacing
        )
        image = image.with_array(
            image.array + np.float32(rng.uniform(0, noise_hu) / noise.array[:4].std()) * noise.array
        )
    if (thickness := rng.uniform(-6, 7)) > 1.4 * spacing:
        count = int((len(image.array) - 1) * spacing / thickness) + 2
        slices = replace(image.grid, shape=(count, *image.grid.shape[1:]), spacing=(spacing, spacing, thickness))
        image = resample(resample(image, slices), image.grid)
    return replace(sample, image=image)


def as_segmented(sample: Sample, rng: np.random.Generator, *, faulty: float = 0.25) -> np.ndarray:
    """The organ's mask as a search might find it. A share `faulty` leak, or leave part of a lesion out."""
    grid, organ = sample.image.grid, sample.organ
    size = grid.spacing[0] / 1.5
    wobble = smooth_noise(grid, size * rng.uniform(20, 50), rng)
    if rng.random() < faulty:
        nearness = smooth(sample.image.with_array(organ), size * rng.uniform(3, 9)).array
        if rng.random() < 0.5:
            organ = np.maximum(organ - sample.lesion * (nearness + 0.05 * wobble < 0.85), 0)
        else:
            organ = np.maximum(organ, nearness * np.exp(wobble) * (sample.image.array > -30) > 0.6)
    blur = 1.2 + rng.uniform(0, 1.3) / size**2
    share = smooth(sample.image.with_array(organ), blur * grid.spacing[0]).array
    shift = np.clip(0.11 * wobble + rng.normal(0, 0.07), -0.3, 0.3) / size
    return np.clip(0.5 + 2.5 * blur * (share - 0.5 + shift), 0, 1)
