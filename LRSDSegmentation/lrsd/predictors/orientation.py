"""Whether the anatomy runs as the header says. A mirrored chest would otherwise swap the lungs unseen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.organs import Organ
from lrsd.predictors.features import Features
from lrsd.predictors.perceptron import Perceptron
from lrsd.predictors.predictor import Guides, Subject
from lrsd.predictors.stages import Stage

_VOXELS = 4000


@dataclass(frozen=True)
class OrientationClassifier:
    stage: Stage
    ensemble: tuple[Perceptron, ...]

    @property
    def is_trained(self) -> bool:
        return bool(self.ensemble)

    def predict(self, subject: Subject, guides: Guides) -> np.ndarray:
        """Logits for x, y and z: how much more mirrored the scan looks than its own mirror image does."""
        assert guides.landmarks is not None
        image = self.slab(subject.windowed, guides.landmarks)

        def logits(flips: Sequence[bool]) -> np.ndarray:
            features = self.features(image, flips, subject.organ, _VOXELS)
            return np.mean([member.logits(features) for member in self.ensemble], axis=(0, 2))

        mirrored = [logits(flips)[axis] for axis, flips in enumerate(np.eye(3, dtype=bool).tolist())]
        return (logits([False] * 3) - mirrored) / 2

    def slab(self, scan: Volume, organ_points: np.ndarray) -> Volume:
        """The whole width of the body at the organ's height. A box around the organ would itself have a side."""
        low, high = scan.grid.corners.min(axis=0), scan.grid.corners.max(axis=0)
        low[2], high[2] = np.clip([organ_points[:, 2].min() - 30, organ_points[:, 2].max() + 30], low[2], high[2])
        return resample(scan, Grid.around(np.array([low, high]), self.stage.spacing / 2))

    def features(self, slab: Volume, flips: Sequence[bool], organ: Organ, count: int) -> np.ndarray:
        """`[features, voxels]` for up to `count` voxels of a slab, mirrored along x, y and z as `flips` says."""
        mirrored = slab.with_array(np.flip(slab.array, tuple(2 - axis for axis in range(3) if flips[axis])))
        seen = Features(self.stage, mirrored, organ, Guides())
        points = seen.grid.points(np.stack(np.unravel_index(seen.voxels, seen.grid.shape), axis=1))
        centre = points.mean(axis=0) if len(points) else np.zeros(3)
        chosen = np.sort(np.random.default_rng(0).permutation(len(points))[:count])
        place = points[chosen] - centre
        # The heart and the liver show best against the same place on the body's other side.
        soft = smooth(seen.image, self.stage.spacing)
        lead = (soft.at(centre + place) - soft.at(centre + place * (-1, 1, 1))) * np.sign(place[:, 0]) / seen.unit_hu
        return np.vstack([seen.of(seen.voxels[chosen]), place.T / 100, lead], dtype=np.float32)
