"""The lesion network: a U-Net for the organ's voxels, and a coarser one that looks beyond its mask."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lrsd.geometry.regions import bounds, reframe
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Grid, Volume
from lrsd.lesions.channels import CHANNELS, channels, seen_window
from lrsd.predictors.prediction import MAX_LOGIT, Prediction, healthy_level
from lrsd.predictors.predictor import Guides, Subject
from lrsd.predictors.unet import UNet

_OUTGROWTH_LOGIT = 4.0
_LEAST_OUTSIDE_ML = 5.0


@dataclass(frozen=True)
class Scale:
    """A U-Net, and the voxels that it is shown."""

    unet: UNet
    spacing: float
    margin: float
    """How far past the organ it looks, in mm."""

    def __post_init__(self) -> None:
        if self.unet.inputs != CHANNELS or not (0.5 <= self.spacing <= 20 and 0 <= self.margin <= 200):
            raise ValueError("a lesion network's inputs are not valid")

    def predict(self, subject: Subject, organ: Volume, level_hu: float) -> tuple[Volume, np.ndarray]:
        """The logits of lesion, and on their grid the share of each voxel that is in the boolean `organ`."""
        ends, scan = organ.grid.corners, subject.scan.grid.corners
        ends = np.clip([ends.min(axis=0) - self.margin, ends.max(axis=0) + self.margin], scan.min(0), scan.max(0))
        grid = Grid.around(ends, self.spacing)
        image = resample(subject.scan, grid, window=seen_window(subject.organ, level_hu))
        mask = resample(organ, grid, fill=0).array
        logits = self.unet.logits(channels(image.array, mask, level_hu, subject.organ))
        return image.with_array(np.clip(logits, -MAX_LOGIT, MAX_LOGIT)), mask


@dataclass(frozen=True)
class LesionNetwork:
    within: Scale
    beyond: Scale

    @property
    def is_trained(self) -> bool:
        return True

    def predict(self, subject: Subject, guides: Guides) -> Prediction:
        assert guides.previous is not None
        found = guides.previous.organ.cropped(bounds(guides.previous.organ.array > 0))
        organ = found.with_array(found.array > 0)
        level_hu = _level_as_scanned(subject, guides.previous)
        logits, _ = self.within.predict(subject, organ, level_hu)
        if (outgrowths := _outgrowths(*self.beyond.predict(subject, organ, level_hu))) is not None:
            reach = logits.grid.indices(np.vstack([logits.grid.corners, outgrowths.grid.corners]))
            grid = logits.grid.cropped(
                tuple(
                    map(
                        slice,
                        np.floor(reach.min(axis=0) + 1e-3).astype(int).tolist(),
                        np.ceil(reach.max(axis=0) + 0.999).astype(int).tolist(),
                    )
                )
            )
            inner = reframe(logits.with_array(logits.array + MAX_LOGIT), grid).array - MAX_LOGIT
            logits = Volume(np.maximum(inner, resample(outgrowths, grid, fill=-MAX_LOGIT).array), grid)
        return Prediction(resample(guides.previous.organ, logits.grid, fill=-MAX_LOGIT), logits, level_hu)


def _level_as_scanned(subject: Subject, organ: Prediction) -> float:
    """The organ's own level, which for a bright one may lie above the window that found it."""
    grid = Grid.around(organ.points, 4.0)
    return healthy_level(resample(subject.scan, grid).array, resample(organ.healthy, grid, fill=0).array)


def _outgrowths(logits: Volume, mask: np.ndarray) -> Volume | None:
    """The logits of the sure masses that touch the organ and lie well outside it, if there are any."""
    numbers, count = ndimage.label(logits.array > 0)
    touching = np.unique(numbers[ndimage.maximum_filter(mask > 0.3, 5)])
    sure = np.unique(numbers[(logits.array > _OUTGROWTH_LOGIT) & (mask < 0.5)])
    outside_ml = np.bincount(numbers[ndimage.binary_erosion(mask < 0.5)], minlength=count + 1) * logits.grid.voxel_ml
    kept = [number for number in np.intersect1d(touching, sure) if number and outside_ml[number] > _LEAST_OUTSIDE_ML]
    if not kept:
        return None
    near = ndimage.maximum_filter(np.isin(numbers, kept), 3)
    return logits.with_array(np.where(near, logits.array, -MAX_LOGIT)).cropped(bounds(ndimage.maximum_filter(near, 3)))
