"""The lesion network: a U-Net for the organ's voxels, and a coarser one that looks beyond its mask."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lrsd.geometry.regions import bounds, covering, hull, overlap
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.lesions.channels import CHANNELS, PLACE_CHANNELS, channels, seen_window, with_place
from lrsd.predictors.prediction import MAX_LOGIT, Prediction, healthy_level
from lrsd.predictors.predictor import Guides, Subject
from lrsd.predictors.unet import UNet

_OUTGROWTH_LOGIT, _AT_GROSS_ERROR_LOGIT = 5.0, 3.0
"""The peak that a mass beyond the organ needs; less where the shape prior found the border wrong."""
_GROSS_ERROR_MM = 1.0
_LEAST_CORE_ML = 2.0
"""Of a mass's part outside the organ, without its outer voxels: a ball of 7 ml has this much."""
_COARSE_BIAS = 2.0
"""What lies outside the organ is guessed from coarse voxels, so it is outlined with caution."""
_ALIKE_HU = 25.0
_MAYBE_LESION_LOGIT = -2.0
_REVISION_MM = 7.0
"""How far the organ may grow. A mass that reaches further is a candidate beyond the border."""
_GAP_VOXELS = 3
"""A mask stops short of a thin stalk, and so do the logits."""


@dataclass(frozen=True)
class Scale:
    """A U-Net, and the voxels that it is shown."""

    unet: UNet
    spacing: float
    margin: float
    """How far past the organ it looks, in mm."""

    def __post_init__(self) -> None:
        fits = self.unet.inputs in (CHANNELS, CHANNELS + PLACE_CHANNELS)
        if not (fits and 0.5 <= self.spacing <= 20 and 0 <= self.margin <= 200):
            raise ValueError("a lesion network's inputs are not valid")

    def predict(self, subject: Subject, organ: Volume, level_hu: float) -> tuple[list[Volume], np.ndarray]:
        """The logits of each output, and on their grid the share of each voxel that is in the boolean `organ`."""
        ends, scan = organ.grid.corners, subject.scan.grid.corners
        ends = np.clip([ends.min(axis=0) - self.margin, ends.max(axis=0) + self.margin], scan.min(0), scan.max(0))
        grid = Grid.around(ends, self.spacing)
        image = resample(subject.scan, grid, window=seen_window(subject.organ, level_hu))
        mask = resample(organ, grid, fill=0).array
        seen = channels(image.array, mask, level_hu, subject.organ)
        if self.unet.inputs > CHANNELS:
            seen = with_place(seen, grid, grid.points(ndimage.center_of_mass(mask)))
        outputs = np.moveaxis(self.unet(seen), -1, 0)
        return [image.with_array(np.clip(logits, -MAX_LOGIT, MAX_LOGIT)) for logits in outputs], mask


@dataclass(frozen=True)
class LesionNetwork:
    within: Scale
    """Its outputs are lesion and, if it revises the border, organ."""
    beyond: Scale
    border_weight: float
    """The share of the way that the logits of organ move to the network's own."""

    def __post_init__(self) -> None:
        if not 0 <= self.border_weight <= (self.within.unet.outputs > 1):
            raise ValueError("a lesion network's outputs are not valid")

    @property
    def revises_border(self) -> bool:
        return self.border_weight > 0

    @property
    def is_trained(self) -> bool:
        return True

    def predict(self, subject: Subject, guides: Guides) -> Prediction:
        """The logits of organ are the previous ones, moved towards the network's own."""
        assert guides.previous is not None
        found = guides.previous.organ.cropped(bounds(guides.previous.organ.array > 0))
        organ = found.with_array(found.array > 0)
        level_hu = _level_as_scanned(subject, guides.previous)
        (logits, *others), mask = self.within.predict(subject, organ, level_hu)
        (coarse, *_), coarse_mask = self.beyond.predict(subject, organ, level_hu)
        if (outgrowths := _outgrowths(coarse, coarse_mask, guides)) is not None:
            grid = covering(logits.grid, [outgrowths.grid])
            parts = (
                resample(each, grid, fill=-MAX_LOGIT).array for each in (logits, _trimmed(outgrowths, subject, grid))
            )
            logits = Volume(np.maximum(*parts), grid)
        revised = resample(guides.previous.organ, logits.grid)
        if self.revises_border:
            _revise(revised, others[0], mask, logits, self.border_weight)
        return Prediction(revised, logits, level_hu)


def _revise(organ: Volume, own: Volume, mask: np.ndarray, lesion: Volume, weight: float) -> None:
    """Move the logits of organ towards the network's `own`, in place. What may be a lesion is never cut off."""
    box = overlap(own.grid, organ.grid)[1]
    change = np.float32(weight) * (own.array - organ.array[box])
    near = smooth(own.with_array(mask), _REVISION_MM / 2.3).array > 0.01
    organ.array[box] += change * (near & ((change > 0) | (lesion.array[box] < _MAYBE_LESION_LOGIT)))


def _trimmed(coarse: Volume, subject: Subject, lattice: Grid) -> Volume:
    """The coarse logits on fine voxels, without the fat, air and bone that their blur takes in."""
    grid = hull(lattice, [coarse.grid])
    logits, hu = resample(coarse, grid, fill=-MAX_LOGIT).array - _COARSE_BIAS, resample(subject.scan, grid).array
    low, high = np.percentile(hu[logits >= min(logits.max(), _OUTGROWTH_LOGIT)], (10, 90))
    unlike = np.maximum(np.maximum(low - hu, hu - high) - _ALIKE_HU, 0) / np.float32(_ALIKE_HU / 4)
    return smooth(Volume(np.maximum(logits - unlike, -MAX_LOGIT), grid), 1.5)


def _level_as_scanned(subject: Subject, organ: Prediction) -> float:
    """The organ's own level, which for a bright one may lie above the window that found it."""
    grid = Grid.around(organ.points, 4.0)
    return healthy_level(resample(subject.scan, grid).array, resample(organ.healthy, grid, fill=0).array)


def _outgrowths(logits: Volume, mask: np.ndarray, guides: Guides) -> Volume | None:
    """The logits of the sure masses that touch the organ and lie well outside it, if there are any."""
    numbers, count = ndimage.label(logits.array > 0)
    touching = np.unique(numbers[ndimage.maximum_filter(mask > 0.3, 2 * _GAP_VOXELS + 1)])
    sure = numbers[(logits.array > _OUTGROWTH_LOGIT) & (mask < 0.5)]
    if guides.landmarks is not None and guides.gross_error is not None:
        indices = np.round(logits.grid.indices(guides.landmarks[guides.gross_error > _GROSS_ERROR_MM])).astype(int)
        marked = ndimage.maximum_filter(numbers, 2 * _GAP_VOXELS + 1)[
            *np.clip(indices, 0, np.subtract(mask.shape, 1)).T
        ]
        sure = np.union1d(sure, np.intersect1d(marked, numbers[(logits.array > _AT_GROSS_ERROR_LOGIT) & (mask < 0.5)]))
    # A rind along the border is only the coarse voxels' error.
    outside = numbers * ndimage.binary_erosion((mask < 0.5) & (numbers > 0))
    outside_ml = np.bincount(outside.ravel(), minlength=count + 1) * logits.grid.voxel_ml
    kept = [number for number in np.intersect1d(touching, sure) if number and outside_ml[number] > _LEAST_CORE_ML]
    if not kept:
        return None
    near = ndimage.maximum_filter(np.isin(outside, kept), 5)
    return logits.with_array(np.where(near, logits.array, -MAX_LOGIT)).cropped(bounds(ndimage.maximum_filter(near, 3)))
