"""What a classifier sees of a voxel: the image around it, the previous logits, the shape and the atlas.

Intensities are relative to the organ's own level in the scan, so a fatty liver looks much like any other.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from lrsd.geometry import mesh
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume, triple
from lrsd.geometry.warps import landmark_warp
from lrsd.organs import Organ
from lrsd.predictors.prediction import MAX_LOGIT, Prediction, healthy_level, sigmoid
from lrsd.predictors.predictor import Guides
from lrsd.predictors.stages import Stage

_CUBE = np.array(list(product((-1, 0, 1), repeat=3)))
_ORDER = np.abs(_CUBE).sum(axis=1)
_CENTRE = _CUBE[_ORDER == 0]
_ALONG_NORMAL = (-7, -5, -3, -2, -1, 1, 2, 3, 5, 7)
_SOFT_TISSUE_HU = 45.0
_LEVEL_SPREAD_HU = 14.0
_PLACE_UNIT_MM = 80.0
_LEVEL_FIXED_MM = 3.5
"""Finer stages keep the organ's level as they find it."""


def _ring(directions: int, radius: float) -> np.ndarray:
    """Offsets towards a cube's 6 faces, with its 8 corners (14), or with its 12 edges too (26)."""
    chosen = _CUBE[np.isin(_ORDER, {6: (1,), 14: (1, 3), 26: (1, 2, 3)}[directions])]
    return np.round(radius * chosen / np.linalg.norm(chosen, axis=1, keepdims=True)).astype(int)


def _strides(shape: tuple[int, ...]) -> np.ndarray:
    return np.array([shape[1] * shape[2], shape[2], 1])


@dataclass(frozen=True)
class _Probe:
    """A flattened map and the flat offsets at which it is read."""

    values: np.ndarray
    offsets: np.ndarray
    halved: bool


class Features:
    """A windowed scan as one stage sees it."""

    def __init__(self, stage: Stage, scan: Volume, organ: Organ, guides: Guides) -> None:
        self.stage, self._organ, self._guides = stage, organ, guides
        spacing = self._spacing = stage.spacing
        previous = self._previous = guides.previous
        if previous is None:
            extent = scan.grid.corners
        else:
            extent = previous.points if guides.landmarks is None else np.vstack([previous.points, guides.landmarks])
            extent = np.clip(extent, scan.grid.corners.min(axis=0), scan.grid.corners.max(axis=0))
        self.grid = Grid.around(extent, spacing, stage.band + (stage.reach + 1) * spacing)
        self.within_scan = self.grid.box(scan.grid.corners, 0.5 * min(scan.grid.spacing) - 0.5 * spacing)
        self.image = resample(scan, self.grid)
        self.level_hu = float(np.mean(organ.healthy_hu)) if previous is None else previous.level_hu
        self.unit_hu = (organ.window[1] - organ.window[0]) / 4

    @cached_property
    def previous_logits(self) -> tuple[np.ndarray, np.ndarray]:
        """The previous stage's logits of organ and of lesion, which stand where this one does not predict."""
        if self._previous is None:
            return np.full(self.grid.shape, -MAX_LOGIT, np.float32), np.full(self.grid.shape, -MAX_LOGIT, np.float32)
        return resample(self._previous.organ, self.grid).array, resample(self._previous.lesion, self.grid).array

    @cached_property
    def voxels(self) -> np.ndarray:
        """Flat indices of the voxels to predict."""
        if self.stage.region == "scan":
            wanted = self._blur(self.image.array, 1) > self._organ.window[0] + 0.05 * self.unit_hu
        elif self.stage.region == "organ":
            wanted = self.previous_logits[0] > 0
        elif self.stage.fine:
            around = self._blur((self.previous_logits[0] > 0).astype(np.float32), 0.6 * self.stage.band / self._spacing)
            wanted = np.abs(around - 0.5) < 0.45
        else:
            spread = 0.5 * self.stage.band / self._spacing
            nearby = Volume(self._blur(self._half_probability, spread / 2), self._half_grid)
            wanted = np.abs(resample(nearby, self.grid).array - 0.5) < 0.475
            wanted |= np.abs(self.previous_logits[0]) < 3
            if self._guides.landmarks is not None:
                wanted |= self._shape != (self.previous_logits[0] > 0)
        box = tuple(
            slice(max(part.start, self.stage.reach), min(part.stop, size - self.stage.reach))
            for part, size in zip(self.within_scan, self.grid.shape, strict=True)
        )
        allowed = np.zeros(self.grid.shape, bool)
        allowed[box] = True
        return np.flatnonzero(wanted & allowed)

    def prediction(self, logits: np.ndarray) -> Prediction:
        """The prediction for logits of organ and of lesion on this grid."""
        organ, lesion = (Volume(array, self.grid).cropped(self.within_scan) for array in logits)
        prediction = Prediction(organ, lesion, self.level_hu)
        if self._spacing < _LEVEL_FIXED_MM:
            return prediction
        return replace(prediction, level_hu=healthy_level(self.image.array[self.within_scan], prediction.healthy.array))

    def of(self, voxels: np.ndarray) -> np.ndarray:
        """`[features, voxels]` for flat indices of voxels."""
        indices = np.unravel_index(voxels, self.grid.shape)
        halved = np.ravel_multi_index(tuple(index // 2 for index in indices), self._half_grid.shape)
        others = list(self._voxel_features(voxels, halved, indices))
        rows = np.empty((sum(len(probe.offsets) for probe in self._probes) + len(others), len(voxels)), np.float32)
        free = iter(rows)
        for probe in self._probes:
            # Shifting the array rather than the indices saves an addition for every feature.
            starts = (halved if probe.halved else voxels) + probe.offsets.min()
            for offset in probe.offsets - probe.offsets.min():
                probe.values[offset:].take(starts, out=next(free), mode="clip")
        for row, values in zip(free, others, strict=True):
            row[:] = values
        return rows

    @cached_property
    def _probes(self) -> list[_Probe]:
        return [
            _Probe(values.ravel(), np.vstack(rings) @ _strides(values.shape), values.shape != self.grid.shape)
            for values, *rings in self._channels()
        ]

    def _channels(self) -> Iterator[tuple[np.ndarray, ...]]:
        """Each map, with the offsets at which it is read. Smooth maps are kept at half the resolution."""
        blur, halve, far = self._blur, self._halve, self.stage.reach / 2
        linear, softened = self._linear, self._softened
        yield self._contrast, _CUBE
        yield linear, _CENTRE, _ring(6, 1)
        yield softened, _CENTRE, _ring(26, 2.4), _ring(14, 4)
        yield halve(self._contrast), _CENTRE, _ring(14, 2)
        yield blur(self._half_linear, 0.6), _ring(26, 2.6)
        wide = blur(self._half_linear, 1.2)
        yield (wide, _ring(26, 4.2), _ring(26, far)) if far > 4 else (wide, _ring(14, far))
        yield 4 * halve(np.abs(linear - softened)), _CENTRE, _ring(6, 2)
        if self._previous is None:
            return

        spread = max(_LEVEL_SPREAD_HU / self.unit_hu, 0.2)
        likeness = halve(1 / (1 + np.square((linear + softened) / np.float32(2 * spread))))
        yield likeness, _CENTRE, _ring(14, 1)
        yield blur(likeness, 1.1), _CENTRE, _ring(14, 3)
        if self.stage.region == "border":
            yield self.previous_logits[0] / 4, _CENTRE, _ring(14, 2)
        yield self._near_probability, _CENTRE, _ring(14, 4)
        yield blur(self._half_probability, 1.4), _CENTRE, _ring(14, 4)
        lesion = sigmoid(self.previous_logits[1])
        yield lesion, _CENTRE
        yield blur(halve(lesion), 0.6), _CENTRE, _ring(6, 2)
        if self._guides.landmarks is None:
            return

        shape = blur(self._shape.astype(np.float32), 1.2)
        yield shape, _CENTRE, _ring(6, 2)
        yield blur(halve(shape), 1.6), _CENTRE, _ring(6, 3)
        for atlas_map, unit in ((self._guides.prior, 1.0), (self._guides.sparse, self.unit_hu)):
            grid = self._half_grid
            seen = np.zeros(grid.shape, np.float32) if atlas_map is None else resample(atlas_map, grid).array / unit
            yield seen, _CENTRE, _ring(6, 2)

    def _voxel_features(
        self, voxels: np.ndarray, halved: np.ndarray, indices: tuple[np.ndarray, ...]
    ) -> Iterator[np.ndarray | float]:
        """The features that are not plain offsets: place, local contrast, and profiles across the border."""
        if self._previous is None:
            return
        # Steps coarse enough that the figure does not name the scan.
        yield round((self.level_hu - float(np.mean(self._organ.healthy_hu))) / self.unit_hu / 0.7)
        if self._guides.landmarks is None:
            place = (self.grid.points(np.stack(indices, axis=1)) - self._previous.centre) / _PLACE_UNIT_MM
        else:
            place = self._place_in_mean_shape[halved]
        yield from place.T
        # Waves let a small network single out a spot, such as the groove of a vessel.
        yield from np.sin(3 * place.T, dtype=np.float32)
        yield from np.cos(3 * place.T, dtype=np.float32)

        inside, outside = (level.take(halved) for level in self._local_levels)
        yield from (inside, outside, np.tanh(4 * (self._softened.take(voxels) - inside)))
        yield np.tanh(4 * (self._linear.take(voxels) - (inside + outside) / 2) * np.tanh(4 * (inside - outside)))

        probability, strides = self._near_probability, _strides(self.grid.shape)
        slope = np.array([probability.take(voxels - stride) - probability.take(voxels + stride) for stride in strides])
        normal = slope / (np.sqrt(np.square(slope).sum(axis=0)) + 1e-4)
        yield from normal
        for distance in _ALONG_NORMAL:
            there = voxels + (strides.astype(np.float32) @ np.rint(distance * normal)).astype(int)
            yield self._contrast.take(there)
            yield (self._linear if abs(distance) < 3 else self._softened).take(there)
            if abs(distance) > 1:
                yield self._probability.take(there)

    @cached_property
    def _place_in_mean_shape(self) -> np.ndarray:
        landmarks, mean_shape = self._guides.landmarks, self._guides.mean_shape
        assert landmarks is not None and mean_shape is not None
        return landmark_warp(self._half_grid, landmarks, mean_shape / _PLACE_UNIT_MM).points.reshape(-1, 3)

    @cached_property
    def _local_levels(self) -> list[np.ndarray]:
        """The mean intensity nearby, inside the organ and outside it."""
        sides = (self._half_probability**3, (1 - self._half_probability) ** 3)
        return [self._blur(self._half_linear * side, 1.2) / (self._blur(side, 1.2) + 0.01) for side in sides]

    @cached_property
    def _half_grid(self) -> Grid:
        shape = tuple((size + 1) // 2 for size in self.grid.shape)
        return Grid(shape, triple(2 * self._spacing), triple(self.grid.points((0.5, 0.5, 0.5))))

    @cached_property
    def _half_linear(self) -> np.ndarray:
        return self._halve(self._linear)

    @cached_property
    def _half_probability(self) -> np.ndarray:
        return self._halve(self._probability)

    @cached_property
    def _linear(self) -> np.ndarray:
        return (self.image.array - np.float32(self.level_hu)) / np.float32(self.unit_hu)

    @cached_property
    def _softened(self) -> np.ndarray:
        return self._blur(self._linear, 0.9)

    @cached_property
    def _contrast(self) -> np.ndarray:
        """The image stretched around the level at which borders are faint: the organ's, or that of its masses."""
        faint = self._organ.mass_hu(self.level_hu)
        return np.tanh((self.image.array - np.float32(faint)) / np.float32(max(_SOFT_TISSUE_HU, self.unit_hu / 2.5)))

    @cached_property
    def _probability(self) -> np.ndarray:
        return sigmoid(self.previous_logits[0])

    @cached_property
    def _near_probability(self) -> np.ndarray:
        return self._blur(self._probability, 1.6)

    @cached_property
    def _shape(self) -> np.ndarray:
        assert self._guides.landmarks is not None
        return mesh.rasterise(self._guides.landmarks, self.grid).array

    def _halve(self, values: np.ndarray) -> np.ndarray:
        return resample(Volume(values, self.grid), self._half_grid).array

    def _blur(self, values: np.ndarray, voxels: float) -> np.ndarray:
        grid = self.grid if values.shape == self.grid.shape else self._half_grid
        return smooth(Volume(values, grid), voxels * grid.spacing[0]).array
