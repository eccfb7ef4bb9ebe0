"""The U-Net behind border points and parts. This needs torch."""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from torch.nn.functional import binary_cross_entropy_with_logits

from lrsd.predictors.unet import UNet
from lrsd.runtime.progress import silent
from lrsd.training.clicks.samples import ClickSample, Source, click_samples
from lrsd.training.networks.fitting import Patch, fit_unet

_PART_SHARE = 0.35
_KEPT = 1500
_STAGES = ((32, 0.85), (40, 1.0))
"""The side of the cubes, up to which share of the steps. Small ones are quicker; the last are a tool's size."""


class _Patches:
    symmetric = True

    def __init__(self, samples: Iterator[ClickSample]) -> None:
        self._samples = samples
        self._kept: deque[Patch] = deque(maxlen=_KEPT)

    def __call__(self, rng: np.random.Generator) -> Patch:
        # Making a patch costs as much as learning from it, so up to half are shown again.
        if rng.random() < 0.5 * len(self._kept) / _KEPT:
            return self._kept[rng.integers(len(self._kept))]
        sample = next(self._samples)
        channels = sample.view.channels(adding=sample.adding, gap_mm=sample.gap_mm)
        # Far from the click, a voxel counts for little.
        weight = (sample.truth >= 0) * (0.3 + 4 * (channels[..., 3] + channels[..., 4]))
        self._kept.append(Patch(channels, np.maximum(sample.truth, 0), weight))
        return self._kept[-1]


def train_click_unet(sources: Sequence[Source], steps: int, checkpoint: Path, rng: np.random.Generator) -> UNet:
    """By cross-entropy alone, since the tools read its logits as odds."""
    for side, share in _STAGES:
        patches = _Patches(click_samples(sources, side, _PART_SHARE, rng))
        unet = fit_unet(patches, round(share * steps), checkpoint, silent, binary_cross_entropy_with_logits)
    return unet
