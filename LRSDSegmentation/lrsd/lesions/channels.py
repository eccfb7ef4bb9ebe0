"""What a lesion network sees of each voxel. A change here changes what stored networks mean."""

import numpy as np

from lrsd.geometry.volume import Grid
from lrsd.organs import Organ

CHANNELS, PLACE_CHANNELS = 4, 3
_PLACE_UNIT_MM = 80.0
_ABOVE_LEVEL = 0.3
"""How far past the healthy level the image is seen, as a share of the window. Training scans often end sooner."""
_SOFT_TISSUE_HU, _SOFT_TISSUE_SPREAD_HU = 20.0, 90.0


def seen_window(organ: Organ, level_hu: float) -> tuple[float, float]:
    """The organ's window. It reaches higher for an organ that is nearly as bright as its top."""
    low, high = organ.window
    return low, high if organ.holds_air else level_hu + _ABOVE_LEVEL * (high - low)


def channels(image: np.ndarray, mask: np.ndarray, level_hu: float, organ: Organ) -> np.ndarray:
    """`[k, j, i, 4]`: the contrast to healthy tissue, its faint part within the mask, soft tissue's HU, the mask."""
    low, high = seen_window(organ, level_hu)
    image = np.clip(image, np.float32(low), np.float32(high))
    contrast = (image - np.float32(level_hu)) * np.float32(4 / np.ptp(organ.window))
    soft_tissue = np.tanh((image - np.float32(_SOFT_TISSUE_HU)) / np.float32(_SOFT_TISSUE_SPREAD_HU))
    return np.stack([contrast, 2 * np.tanh(2 * contrast) * mask, soft_tissue, mask], axis=-1, dtype=np.float32)


def with_place(seen: np.ndarray, grid: Grid, centre: np.ndarray) -> np.ndarray:
    """Three more channels: where each voxel lies from the organ's `centre`. That tells the spleen from a mass."""
    return np.concatenate([seen, (grid.points() - centre) / _PLACE_UNIT_MM], axis=-1, dtype=np.float32)
