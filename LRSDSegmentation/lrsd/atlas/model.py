"""The trained LRSD-PA. Its images lie in the space of the mean shape."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.solvers.statistics import draw, patient_shares, population_modes, require_population

SPACING_MM = 4.0
MARGIN_MM = 40.0
FULL = 255
"""A label's value where a voxel is all organ."""

_MODE_SPACING_MM = 8.0
_MOST_MODES = 6
_DRAWN_IMAGES = 6


@dataclass(frozen=True)
class LabelledImage:
    image: np.ndarray
    """HU as float16, with the organ's healthy tissue at the atlas's level."""
    label: np.ndarray
    """From 0 to `FULL`."""

    def volumes(self, grid: Grid, brighter_hu: float) -> tuple[Volume, Volume]:
        """The image with its organ that much brighter, and the label from 0 to 1."""
        label = self.label * np.float32(1 / FULL)
        return Volume(self.image + np.float32(brighter_hu) * label, grid), Volume(label, grid)


@dataclass(frozen=True)
class AtlasCase:
    patient: str
    cluster: int
    corrected: LabelledImage
    uncorrected: np.ndarray
    """The image with its lesions, for the conventional atlas."""


@dataclass(frozen=True)
class Atlas:
    grid: Grid
    landmarks: np.ndarray
    level_hu: float
    """The healthy level to which every case's organ was brought."""
    clusters: tuple[LabelledImage, ...]
    """The mean of each cluster's lesion-corrected cases."""
    shares: tuple[float, ...]
    """Each cluster's part of the patients."""
    modes: np.ndarray
    """Of the lesion-corrected images, one standard deviation long, on `mode_grid`."""
    mode_grid: Grid
    cases: tuple[AtlasCase, ...]
    """None in a population-only model."""

    @classmethod
    def of(cls, cases: Collection[AtlasCase], grid: Grid, landmarks: np.ndarray, level_hu: float) -> "Atlas":
        numbers = sorted({case.cluster for case in cases})
        cases = tuple(replace(case, cluster=numbers.index(case.cluster)) for case in cases)
        groups = [[case for case in cases if case.cluster == number] for number in range(len(numbers))]
        sizes = [len({case.patient for case in group}) for group in groups]
        mode_grid = Grid.around(grid.corners, _MODE_SPACING_MM)
        coarse = np.array([resample(Volume(case.corrected.image, grid), mode_grid).array for case in cases])
        modes = population_modes(coarse, [case.patient for case in cases], _MOST_MODES).astype(np.float16)
        shares = tuple(size / sum(sizes) for size in sizes)
        return cls(grid, landmarks, level_hu, tuple(map(_mean_of, groups)), shares, modes, mode_grid, cases)

    def population(self) -> "Atlas":
        for number in range(len(self.clusters) if self.cases else 0):
            require_population([case.patient for case in self.cases if case.cluster == number])
        return replace(self, cases=())

    def without(self, patients: Collection[str]) -> "Atlas":
        """The atlas of the other patients, with their alignment and clusters as they are."""
        left_out = {patients} if isinstance(patients, str) else set(patients)
        others = [case for case in self.cases if case.patient not in left_out]
        return Atlas.of(others, self.grid, self.landmarks, self.level_hu) if others else self

    @cached_property
    def overall(self) -> LabelledImage:
        """The mean over all clusters."""
        return blend(self.clusters, np.array(self.shares))

    @cached_property
    def template(self) -> Volume:
        """The mean lesion-corrected image, in HU."""
        return Volume(self.overall.image.astype(np.float32), self.grid)

    @cached_property
    def fine_modes(self) -> np.ndarray:
        """The modes on `grid`."""
        modes = [resample(Volume(mode, self.mode_grid), self.grid).array for mode in self.modes]
        return np.array(modes, np.float32).reshape(len(modes), *self.grid.shape)

    def members(self, cluster: int | None, *, corrected: bool = True) -> list[LabelledImage]:
        """The cases of one cluster or of all; in a population-only model, images drawn from its statistics."""
        if not self.cases:
            mean = self.overall if cluster is None else self.clusters[cluster]
            return [LabelledImage(image, mean.label) for image in draw(mean.image, self.fine_modes, _DRAWN_IMAGES)]
        return [
            case.corrected if corrected else replace(case.corrected, image=case.uncorrected)
            for case in self.cases
            if cluster in (None, case.cluster)
        ]

    def volumes(self, member: LabelledImage, level_hu: float) -> tuple[Volume, Volume]:
        """A member's image with its organ at `level_hu`, and its label from 0 to 1."""
        return member.volumes(self.grid, level_hu - self.level_hu)


def blend(members: Collection[LabelledImage], weights: np.ndarray) -> LabelledImage:
    shares = (weights / weights.sum()).astype(np.float32)
    image = sum(share * member.image for share, member in zip(shares, members, strict=True))
    label = sum(share * member.label for share, member in zip(shares, members, strict=True))
    return LabelledImage(np.asarray(image, np.float16), np.round(label).astype(np.uint8))


def _mean_of(cases: list[AtlasCase]) -> LabelledImage:
    return blend([case.corrected for case in cases], patient_shares([case.patient for case in cases]))


def surroundings(label: Volume, reach_mm: float) -> np.ndarray:
    """The organ and about `reach_mm` around it."""
    return smooth(label, reach_mm / 2).array > 0.02
