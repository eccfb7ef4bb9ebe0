"""A labelled case, brought once into the form that every part of training reads."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lrsd.atlas.likelihood import Gaussian
from lrsd.datasets.case import LabelledCase
from lrsd.geometry.example import Example
from lrsd.geometry.masks import components, fill_holes
from lrsd.geometry.regions import bounds
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume
from lrsd.organs import Organ
from lrsd.predictors.stages import REFINEMENT
from lrsd.runtime.cache import digest, key_of, remembered
from lrsd.shape.correspondence import OUTLINE_POINTS
from lrsd.shape.outline import Outline
from lrsd.training.sample import Sample

_OUTLINE_SPACING_MM = 2.5
_EXAMPLE_MARGIN_MM = 60.0
_SHUFFLE_SEED = 1
_VESSEL_MM2 = 400.0


@dataclass(frozen=True)
class _Packed:
    image: Volume
    organ: np.ndarray
    lesion: np.ndarray
    has_lesion_labels: bool


@dataclass(frozen=True)
class Source:
    """A case and its place in the cache. It is small, so workers get this and read the voxels themselves."""

    case: LabelledCase
    organ: Organ
    key: str
    cache: Path
    rank: str
    """Its place in a fixed shuffle, which picks the template's shapes. Unlike `key`, it outlasts a change of code."""

    @classmethod
    def of(cls, case: LabelledCase, organ: Organ, cache: Path) -> "Source":
        rank = digest((_SHUFFLE_SEED, (case.content(), organ.window)))
        return cls(case, organ, key_of(case.key(), organ.window), cache, rank)

    def outline(self) -> Outline:
        return remembered(self.cache / "outlines" / self.key, Outline, self._trace)

    def sample(self) -> Sample:
        packed = remembered(self.cache / "scans" / self.key, _Packed, self._pack)
        image = packed.image.with_array(packed.image.array.astype(np.float32))
        tissue = image.array[packed.organ.astype(np.int16) - packed.lesion >= 0.9 * packed.organ.max()]
        unknown = bool(self.organ.lesion_labels) and not packed.has_lesion_labels
        # A large tumour without a label would move the median.
        level = Gaussian.commonest(tissue).mean if unknown else np.median(tissue)
        return Sample(image, packed.organ / np.float32(255), packed.lesion / np.float32(255), float(level), unknown)

    def resolution(self) -> float:
        return min(self.sample().image.grid.spacing)

    def example(self, landmarks: np.ndarray, spacing: float) -> Example:
        sample = self.sample()
        grid = Grid.around(landmarks, spacing, _EXAMPLE_MARGIN_MM)
        mask = resample(sample.image.with_array(sample.organ), grid, fill=0)
        return Example(self.case.name, self.case.patient, resample(sample.image, grid), mask, landmarks)

    def _trace(self) -> Outline:
        mask = self.case.masks()[0]
        corners = mask.grid.cropped(bounds(mask.array)).corners
        grid = Grid.around(corners, _OUTLINE_SPACING_MM, 8 + max(mask.grid.spacing))
        return Outline.of(resample(mask, grid, fill=0), OUTLINE_POINTS)

    def _pack(self) -> _Packed:
        scan = _unpadded(self.case.scan())
        along = np.abs(np.reshape(scan.grid.direction, (3, 3))).argmax(axis=1)
        grid = Grid.around(scan.grid.corners, np.maximum(np.take(scan.grid.spacing, along), REFINEMENT.spacing))
        image = resample(scan, grid, window=self.organ.window)
        whole, lesions = self.case.masks()
        masks = with_vessels(whole), lesions
        organ, lesion = (
            np.zeros(grid.shape, np.uint8)
            if mask is None
            else np.rint(255 * resample(mask, grid, fill=0).array).astype(np.uint8)
            for mask in masks
        )
        return _Packed(image.with_array(np.rint(image.array).astype(np.int16)), organ, lesion, lesions is not None)


def with_vessels(mask: Volume) -> Volume:
    """With the small holes of each axial slice filled. Some labels cut out the organ's own vessels, and most do not."""
    across = 2 - int(np.abs(np.reshape(mask.grid.direction, (3, 3))[2]).argmax())
    pixel_mm2 = 1000 * mask.grid.voxel_ml / mask.grid.spacing[2 - across]
    filled = mask.array.copy()
    for plane in np.moveaxis(filled[bounds(filled)], across, 0):
        holes = components(fill_holes(plane) & ~plane)
        plane |= (np.bincount(holes.ravel()) * pixel_mm2 < _VESSEL_MM2)[holes] & (holes > 0)
    return mask.with_array(filled)


def _unpadded(scan: Volume) -> Volume:
    """Without the blank planes that some data sets add, or a model would learn that the body ends there."""
    box = []
    for others in ((1, 2), (0, 2), (0, 1)):
        varying = np.ptp(scan.array, axis=others) > 0
        first, last = np.flatnonzero(varying)[[0, -1]].tolist()
        # The plane next to the padding is often mixed with it.
        box.append(slice(first + (not varying[0]), last + bool(varying[-1])))
    return scan.cropped(tuple(box))
