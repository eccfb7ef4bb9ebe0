"""A liver's shape as the segment predictor sees it.

It is taken from the mask and not from the landmarks, whose numbers mean another place in each model.
"""

import numpy as np

from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume

_SPACING_MM = 3.0
_POSITION_GAIN = 4.0
"""Three inputs must hold their own beside some hundreds."""


def _ball(count: int, reach_mm: float) -> np.ndarray:
    """A cubic lattice of offsets, without its corners."""
    offsets = np.stack(np.meshgrid(*[np.linspace(-reach_mm, reach_mm, count)] * 3), axis=-1).reshape(-1, 3)
    return offsets[np.linalg.norm(offsets, axis=1) <= 1.26 * reach_mm]


_SCALES = ((3.0, _ball(5, 20.0)), (9.0, _ball(7, 90.0)))
"""A blur in mm, and where to read the mask with it. The first shows fissures and notches, the second the lobes."""


class LiverShape:
    def __init__(self, liver: Volume) -> None:
        # The margin holds the widest blur, so that the grid's edge is empty.
        coarse = resample(liver, Grid.around(liver.grid.corners, _SPACING_MM, 30.0), fill=0.0)
        self.points = coarse.grid.points(np.argwhere(coarse.array > 0.5))
        """Evenly spread within the liver."""
        self._blurred = [smooth(coarse, sigma) for sigma, _ in _SCALES]

    @property
    def volume_ml(self) -> float:
        return len(self.points) * _SPACING_MM**3 / 1000

    @property
    def frame(self) -> tuple[np.ndarray, np.ndarray]:
        """The centroid, and the standard deviation along each of the patient's axes."""
        return self.points.mean(axis=0), self.points.std(axis=0) + _SPACING_MM / 2

    def features(self, positions: np.ndarray, points: np.ndarray, warp: np.ndarray | None = None) -> np.ndarray:
        """`[points, features]`: each point's position in the `frame`, and how much liver lies at offsets from it.

        Training turns and scales the offsets by a 3 x 3 `warp`.
        """
        parts = [_POSITION_GAIN * positions]
        for blurred, (_, offsets) in zip(self._blurred, _SCALES, strict=True):
            places = points[:, None] + (offsets if warp is None else offsets @ warp)
            voxels = np.rint(blurred.grid.indices(places)).astype(np.intp).T
            parts.append(blurred.array.take(np.ravel_multi_index(tuple(voxels), blurred.grid.shape, mode="clip")).T)
        return np.hstack(parts, dtype=np.float32)
