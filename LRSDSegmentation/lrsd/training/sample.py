"""A training scan with its truth, as augmentation passes it on."""

from dataclasses import dataclass, replace

import numpy as np

from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Box, Grid, Volume, triple


@dataclass(frozen=True)
class Sample:
    """A scan and its truth. The truth is the share of each voxel, on the scan's grid."""

    image: Volume
    organ: np.ndarray
    lesion: np.ndarray
    """Outside the organ, it marks what may be a mass that the label leaves out. Training leaves that out."""
    level_hu: float
    lesions_unknown: bool = False
    """The organ may hold lesions that nobody labelled, so `lesion` has the synthetic ones alone."""

    @property
    def body(self) -> np.ndarray:
        """The organ's voxels. An organ so small that it fills no voxel by half still has some."""
        peak = self.organ.max()
        return self.organ > 0.5 if peak > 0.5 else self.organ >= 0.5 * peak

    def showing(self, array: np.ndarray) -> "Sample":
        return replace(self, image=self.image.with_array(array))

    def cropped(self, box: Box) -> "Sample":
        return replace(self, image=self.image.cropped(box), organ=self.organ[box], lesion=self.lesion[box])

    def unsure_of(self, region: Volume) -> "Sample":
        """With what lies in `region` and outside the organ left out of training."""
        unsure = resample(region, self.image.grid, fill=0).array * (1 - self.organ)
        return replace(self, lesion=np.maximum(self.lesion, unsure))

    def on(self, grid: Grid) -> "Sample":
        organ, lesion = (resample(self.image.with_array(truth), grid).array for truth in (self.organ, self.lesion))
        return replace(self, image=resample(self.image, grid), organ=organ, lesion=lesion)


def smooth_noise(grid: Grid, wavelength: float, rng: np.random.Generator) -> np.ndarray:
    """A random field of unit spread whose features are about `wavelength` mm across."""
    spacing = np.maximum(grid.spacing, wavelength / 2)
    shape = np.ceil(np.array(grid.shape) * (grid.spacing / spacing)[::-1]).astype(int) + 1
    lattice = replace(grid, shape=tuple(shape.tolist()), spacing=triple(spacing))
    field = smooth(Volume(rng.standard_normal(lattice.shape, np.float32), lattice), 0.7 * spacing)
    return resample(field.with_array(field.array / (field.array.std() + 1e-9)), grid).array
