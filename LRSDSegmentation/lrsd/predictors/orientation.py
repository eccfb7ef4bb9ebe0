"""Whether the anatomy runs as the header says. A mirrored chest would otherwise swap the lungs unseen."""

from collections.abc import Sequence

import numpy as np

from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.organs import Organ
from lrsd.predictors.cascade import Appearance
from lrsd.predictors.features import View
from lrsd.predictors.stages import ORIENTATION

_VOXELS = 4000


def slab(scan: Volume, organ_points: np.ndarray) -> Volume:
    """The whole width of the body at the organ's height. A box around the organ would itself have a side."""
    low, high = scan.grid.corners.min(axis=0), scan.grid.corners.max(axis=0)
    low[2], high[2] = np.clip([organ_points[:, 2].min() - 30, organ_points[:, 2].max() + 30], low[2], high[2])
    return resample(scan, Grid.around(np.array([low, high]), ORIENTATION.spacing / 2))


def mirrored_features(image: Volume, flips: Sequence[bool], organ: Organ, count: int) -> np.ndarray:
    """`[features, voxels]` for up to `count` voxels of a slab, mirrored along x, y and z as `flips` says."""
    mirrored = image.with_array(np.flip(image.array, tuple(2 - axis for axis in range(3) if flips[axis])))
    view = View(ORIENTATION, ORIENTATION.spacing, mirrored, organ, None, None)
    points = view.grid.points(np.stack(np.unravel_index(view.voxels, view.grid.shape), axis=1))
    centre = points.mean(axis=0) if len(points) else np.zeros(3)
    chosen = np.sort(np.random.default_rng(0).permutation(len(points))[:count])
    place = points[chosen] - centre
    # The heart and the liver show best against the same place on the body's other side.
    soft = smooth(view.image, ORIENTATION.spacing)
    lead = (soft.at(centre + place) - soft.at(centre + place * (-1, 1, 1))) * np.sign(place[:, 0]) / view.unit_hu
    return np.vstack([view.features(view.voxels[chosen]), place.T / 100, lead], dtype=np.float32)


def flip_odds(appearance: Appearance, image: Volume, organ: Organ) -> np.ndarray:
    """For x, y and z: how much more mirrored a slab looks than its own mirror image does, in log-odds."""

    def odds(flips: Sequence[bool]) -> np.ndarray:
        features = mirrored_features(image, flips, organ, _VOXELS)
        return np.mean([member.logits(features) for member in appearance.committees[ORIENTATION.name]], axis=(0, 2))

    return (odds([False] * 3) - [odds(flips)[axis] for axis, flips in enumerate(np.eye(3, dtype=bool).tolist())]) / 2
