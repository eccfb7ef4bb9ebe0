"""Cubes around one lesion, real or synthetic, in a solid organ or in one that holds air."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from lrsd.geometry.masks import components
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Volume
from lrsd.organs import Organ
from lrsd.tools.lesion.prompts import SIDE, cube_at, spacing_for
from lrsd.training.augmentation import with_level
from lrsd.training.masses import with_mass, with_opacity
from lrsd.training.networks.patches import Scan, as_segmented, cut, grafts_of, random_steps, rescanned
from lrsd.training.networks.prompting import as_another_reader
from lrsd.training.sample import Sample, smooth_noise

_FINE_MM = 1.5
_LEAST_VOXELS = 30
_MIDDLE = np.full(3, SIDE // 2)
_OFF_CENTRE = 1.4
"""The spread of a lesion's middle about its cube's, in voxels."""
_USUAL_MARGIN_MM = 0.4
"""Readers draw a little outside the line of half contrast, where a synthetic lesion's label ends."""


@dataclass(frozen=True)
class LesionCube:
    image: Volume
    mask: np.ndarray
    """The organ, as a search might find it."""
    level_hu: float
    organ: Organ
    truth: np.ndarray
    """The share of each voxel that is this lesion. Other lesions count as background."""
    weight: np.ndarray


@dataclass(frozen=True)
class _Pyramid:
    scan: Scan
    levels: tuple[Tensor, ...]
    """The scan's layers, then with voxels twice and four times as long."""

    @classmethod
    def of(cls, scan: Scan) -> "_Pyramid":
        half = functional.avg_pool3d(scan.layers, 2)
        return cls(scan, (scan.layers, half, functional.avg_pool3d(half, 2)))

    def cut(self, centre: np.ndarray, steps: np.ndarray, spacing: float) -> tuple[Sample, np.ndarray]:
        """`centre` and `steps` count the scan's voxels. Long steps read a coarse level, so that nothing aliases."""
        level = int(np.digitize(np.linalg.norm(steps[0]), (1.8, 3.6)))
        size = 2**level
        image, organ, lesion, unknown = cut(self.levels[level], (centre + 0.5) / size - 0.5, steps / size, SIDE)
        sample = Sample(Volume(image, cube_at(np.zeros(3), spacing)), organ, lesion, self.scan.level_hu)
        return sample, 1 - np.minimum(2 * unknown, 1)


@dataclass(frozen=True)
class _Placed:
    """A cube that holds the lesion to be outlined, and perhaps others."""

    sample: Sample
    weight: np.ndarray
    target: np.ndarray
    """Some voxels of that lesion."""
    margin_mm: float
    """How much more than its label this reader takes in."""


class LesionCubes:
    def __init__(self, samples: Iterable[Sample], organ: Organ) -> None:
        self._organ = organ
        self._scans = [_Pyramid.of(Scan.of(each, _FINE_MM, organ)) for each in samples]
        self._grafts = list(grafts_of([each.scan for each in self._scans]))
        self._lesions = [
            (each, voxels) for each in self._scans for voxels in each.scan.lesions if len(voxels) >= _LEAST_VOXELS
        ]
        interest = np.array(
            [min(len(voxels), 30_000) ** 0.25 / len(each.scan.lesions) ** 0.4 for each, voxels in self._lesions]
        )
        self._interest = interest / max(interest.sum(), 1e-9)

    def draw(self, rng: np.random.Generator, *, fitted: bool) -> LesionCube:
        """A cube that is `fitted` to the lesion, or else one as after a first click, when its size is unknown."""
        while True:
            is_real = rng.random() < min(0.04 * len(self._lesions), 0.5)
            placed = (self._real if is_real else self._synthetic)(rng, fitted)
            pieces = components(placed.sample.lesion > 0.5)
            votes = np.bincount(pieces[placed.target & (pieces > 0)], minlength=1)
            if votes.max() >= 8:
                break
        sample, spacing = placed.sample, placed.sample.image.grid.spacing[0]
        truth = sample.lesion * ndimage.maximum_filter(pieces == votes.argmax(), 3)
        if placed.margin_mm:
            truth = as_another_reader(sample.image.with_array(truth), sample.organ, placed.margin_mm, rng)
        noise_hu = (45.0 if self._organ.holds_air else 16.0) / max(spacing / _FINE_MM, 1)
        sample = rescanned(sample, noise_hu, rng)
        if not is_real and spacing < 2.5 and rng.random() < 0.25:
            sample, truth = _in_thick_slices(sample, truth, rng)
        mask = as_segmented(sample, rng, faulty=0.4)
        level = sample.level_hu + rng.normal(0, 0.015 * np.ptp(self._organ.window))
        return LesionCube(sample.image, mask, level, self._organ, truth, np.maximum(placed.weight, truth))

    def _real(self, rng: np.random.Generator, fitted: bool) -> _Placed:
        pyramid, voxels = self._lesions[rng.choice(len(self._lesions), p=self._interest)]
        scale = float(np.exp(rng.normal(0.1, 0.25) if len(voxels) < 30_000 else rng.normal(-0.25, 0.25)))
        extent = (np.ptp(voxels, axis=0).max() + 1) * _FINE_MM * scale
        margin = _margin_mm(extent / 2, rng) if rng.random() < 0.4 else 0.0
        spacing = _spacing(extent + 2 * margin, rng, fitted)
        centre = (voxels.min(axis=0) + voxels.max(axis=0)) / 2 if fitted else rng.choice(voxels, 2).mean(axis=0)
        centre = centre + rng.normal(0, _OFF_CENTRE, 3) * spacing / scale / _FINE_MM
        steps = _stretch(rng) @ random_steps(rng, scale * _FINE_MM / spacing)
        sample, weight = pyramid.cut(centre, steps, spacing)
        own = np.round((rng.choice(voxels, 1000) - centre) @ np.linalg.inv(steps) + _MIDDLE).astype(int)
        target = np.zeros(weight.shape, bool)
        target[*own[((own >= 0) & (own < SIDE)).all(axis=1)].T] = True
        if not self._organ.holds_air:
            sample = _in_another_phase(sample, rng)
        return _Placed(sample, weight, target, margin)

    def _synthetic(self, rng: np.random.Generator, fitted: bool) -> _Placed:
        pyramid = self._scans[rng.integers(len(self._scans))]
        radius = float(np.exp(rng.uniform(np.log(6 if self._organ.holds_air else 4), np.log(58))))
        margin = _USUAL_MARGIN_MM + _margin_mm(radius, rng) if rng.random() < 0.7 else 0.0
        spacing = _spacing(2.3 * radius + 2 * margin, rng, fitted)
        outgrowing = radius > 12 and rng.random() < (0.5 if self._organ.holds_air else 0.35)
        central = outgrowing and self._organ.holds_air and rng.random() < 0.5
        if central:
            place = _hilar_place(pyramid.scan, rng)
        else:
            place = _border_place(pyramid.scan, radius, rng) if outgrowing else rng.choice(pyramid.scan.places)
        spread = _OFF_CENTRE if fitted else min(0.35 * radius / spacing, 5)
        index = np.round(_MIDDLE + rng.normal(0, spread, 3)).astype(int)
        steps = random_steps(rng, _FINE_MM / spacing)
        sample, weight = pyramid.cut(place - (index - _MIDDLE) @ steps, steps, spacing)
        before = sample.lesion
        if self._organ.holds_air:
            invasion_mm = rng.uniform(5, 20) if central else rng.uniform(2, 8) * outgrowing
            sample = _with_opacity(sample, index, radius, invasion_mm, rng)
        else:
            sample = _in_another_phase(sample, rng)
            if rng.random() < 0.12:
                sample = with_level(sample, rng.uniform(20, 70))
            sample = self._with_mass(sample, index, radius, outgrowing, rng)
        return _Placed(sample, weight, sample.lesion - before > 0.5, margin)

    def _with_mass(
        self, sample: Sample, index: np.ndarray, radius: float, outgrowing: bool, rng: np.random.Generator
    ) -> Sample:
        grid, level, organ = sample.image.grid, sample.level_hu, sample.organ
        sign = 1 if rng.random() < np.interp(level, (30, 70), (0.6, 0.15)) else -1
        grafts = [each for each in self._grafts if 0.45 < radius / _FINE_MM / each.radius_voxels < 2]
        if not outgrowing and rng.random() < min(0.5, 0.12 * len(grafts)):
            graft, gain = grafts[rng.integers(len(grafts))], -sign * rng.uniform(0.5, 1.3)
            return graft.placed(sample, index, radius / grid.spacing[0], gain, rng)
        hu = max(level + sign * (8 + 40 / radius + rng.exponential(20)), min(-5, level - 25))
        if outgrowing:
            hu = level + rng.normal(0, 12) if rng.random() < 0.5 else hu
            sample = replace(sample, organ=np.ones_like(organ))
        grown = sample
        for centre, size in _lobes(grid.points(index), radius, rng):
            grown = with_mass(grown, centre, size, hu, rng)
        mass, image = grown.lesion - sample.lesion, grown.image.array
        near = smooth(sample.image.with_array(mass), rng.uniform(1.5, 2.5 + radius / 8)).array
        if radius > 12 and rng.random() < 0.5:
            image = image + rng.uniform(5, 25) * smooth_noise(grid, rng.uniform(8, 30), rng) * mass
        if rng.random() < 0.25:
            # A rim of living tumour, which differs less from the organ than the core does, or enhances.
            image = image + rng.uniform(0.5, 1.5) * (level - hu) * mass * np.clip(2 - 2 * near, 0, 1)
        if outgrowing:
            fat = np.clip(rng.uniform(-0.3, 1.2) + 0.4 * smooth_noise(grid, 45, rng), 0, 1)
            image = image + fat * np.minimum(5 * near, 1) * (1 - mass) * (1 - organ) * np.minimum(-100 - image, 0)
        grown = grown.showing(image.astype(np.float32))
        return _partly_outside(grown, organ, mass, radius, rng) if outgrowing else grown


def _lobes(centre: np.ndarray, radius: float, rng: np.random.Generator) -> list[tuple[np.ndarray, float]]:
    """The centres and radii of one ball, or of several that have grown together."""
    if rng.random() > np.interp(radius, (6, 25), (0.35, 0.5)):
        return [(centre, radius)]
    ways = rng.normal(size=(rng.choice([2, 2, 3, 4]), 3))
    ways -= ways.mean(axis=0)
    ways *= rng.uniform(0.4, 0.65) * radius / np.linalg.norm(ways, axis=1, keepdims=True)
    return [(centre + way, radius * rng.uniform(0.45, 0.85)) for way in ways]


def _in_thick_slices(sample: Sample, truth: np.ndarray, rng: np.random.Generator) -> tuple[Sample, np.ndarray]:
    """A lesion is labelled in each thick slice that shows it, though it may fill less than half of the slice."""
    grid, thickness = sample.image.grid, rng.uniform(4, 9)
    spacing = grid.spacing[0]
    slices = replace(
        grid, shape=(int(SIDE * spacing / thickness) + 2, SIDE, SIDE), spacing=(spacing, spacing, thickness)
    )
    image, shares = (resample(sample.image.with_array(each), slices) for each in (sample.image.array, truth))
    labelled = resample(shares.with_array(shares.array > rng.uniform(0.25, 0.5)), grid).array
    return (sample.showing(resample(image, grid).array), labelled) if (labelled > 0.5).any() else (sample, truth)


def _stretch(rng: np.random.Generator) -> np.ndarray:
    """Along any three axes, since there are few real lesions to show what shapes they have."""
    strain = rng.normal(0, 0.045, (3, 3))
    return np.eye(3) + strain + strain.T


def _margin_mm(radius: float, rng: np.random.Generator) -> float:
    """How far one reader's outline lies outside another's. A few take in a wide zone around what can be seen."""
    margin = rng.normal(-0.2, 0.9) + (rng.exponential(2.0) if rng.random() < 0.2 else 0.0)
    return float(np.clip(margin * (radius / 8) ** 0.4, -0.3 * radius, radius))


def _spacing(extent_mm: float, rng: np.random.Generator, fitted: bool) -> float:
    return float(spacing_for(extent_mm * np.exp(rng.normal(0, 0.23))) if fitted else np.exp(rng.uniform(0.4, 1.4)))


def _hilar_place(scan: Scan, rng: np.random.Generator) -> np.ndarray:
    """An index at a lung's border with the mediastinum, which fills the lung's hollow and so is nearest its middle."""
    places = rng.choice(scan.places, 300).astype(int)
    middle = places.mean(axis=0) + np.ptp(places, axis=0) * (0.15, 0, 0)
    places = np.clip(places + rng.integers(-6, 7, places.shape), 0, np.array(scan.layers.shape[1:]) - 1)
    is_lung = scan.layers.numpy()[1, *places.T] > 0.5
    return places[np.lexsort([np.linalg.norm(places - middle, axis=1), is_lung])[0]]


def _border_place(scan: Scan, radius: float, rng: np.random.Generator) -> np.ndarray:
    """An index near the organ's border and within the body, for a mass that grows out of the organ."""
    starts = rng.choice(scan.places, 40)
    ways = rng.normal((-0.5, 0, 0), 1, (40, 3))
    places = starts + ways / np.linalg.norm(ways, axis=1, keepdims=True) * rng.uniform(0.3, 0.9) * radius / scan.spacing
    places = np.clip(places, 0, np.array(scan.layers.shape[1:]) - 1).astype(int)
    image, organ, _, _ = scan.layers.numpy()[:, *places.T]
    if scan.level_hu < -500:
        return starts[organ.argmin()]
    return places[(organ + np.abs(image + 50) / 1000).argmin()]


def _partly_outside(
    sample: Sample, organ: np.ndarray, mass: np.ndarray, radius: float, rng: np.random.Generator
) -> Sample:
    """The sample with an organ that takes in none of the mass, some, or all."""
    rest = np.maximum(organ - mass * (rng.random() < 0.6), 0)
    inward = smooth(sample.image.with_array(rest), rng.uniform(0.3, 0.8) * radius).array
    taken = mass * np.clip(10 * (inward - rng.uniform(-0.1, 0.6)), 0, 1)
    return replace(sample, organ=np.minimum(rest + taken, 1).astype(np.float32))


def _with_opacity(
    sample: Sample, index: np.ndarray, radius: float, invasion_mm: float, rng: np.random.Generator
) -> Sample:
    """With a mass that reaches about `invasion_mm` into the chest wall or the mediastinum."""
    organ, centre = sample.organ, sample.image.grid.points(index)
    if invasion_mm:
        wider = smooth(sample.image.with_array(organ), invasion_mm).array
        sample = replace(sample, organ=np.maximum(organ, np.clip(12 * wider - 0.8, 0, 1)))
    is_ground_glass = radius < 20 and rng.random() < 0.2
    hu = sample.level_hu + rng.uniform(170, 480) if is_ground_glass else rng.uniform(-20, 80)
    grown = sample
    for middle, size in _lobes(centre, radius, rng):
        grown = with_opacity(grown, middle, size, hu, rng)
    if invasion_mm or (radius > 15 and rng.random() < 0.3):
        return _partly_outside(grown, organ, grown.lesion - sample.lesion, radius, rng)
    return grown


def _in_another_phase(sample: Sample, rng: np.random.Generator) -> Sample:
    """More or less contrast agent."""
    gain, water = float(np.exp(rng.normal(-0.1, 0.25))), 20
    image = sample.image.array + np.maximum(sample.image.array - water, 0) * (gain - 1)
    return replace(sample.showing(image), level_hu=sample.level_hu + max(sample.level_hu - water, 0) * (gain - 1))
