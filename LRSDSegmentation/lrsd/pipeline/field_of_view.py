"""Where a scan was measured, as apart from where it was padded.

Padding may have any value, and in a scan that was clipped to a window it has that of fat and lung. So it is known by
its place: a field of view is convex, which puts all padding outside the convex hull of the body.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from lrsd.geometry.masks import fill_holes, largest_component
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Box, Grid, Volume
from lrsd.io.hounsfield import AIR

_SAMPLE_MM = 4.0
_OUTLINE_MM = 9.0
"""How far within the body the samples of its outline may lie."""
_TISSUE_HU, _EMPTY_HU = -500, -900
_CUT_SHARE = 0.25
"""A body that blank planes cut has at least this share of its largest section next to them. Skin tapers."""
_PADDING_SHARE = 0.002
"""Of the scan: a rarer value is no padding."""
_LOGITS_A_MM = 4.0


@dataclass(frozen=True)
class FieldOfView:
    scan: Volume
    """Without the blank planes that cut the body, and with air in the place of padding that would pass for tissue."""
    whole: Grid
    """The scan's grid as it was given."""
    hull: np.ndarray
    """The faces of the body's convex hull: outward normal and offset, as in scipy."""
    padding_hu: tuple[int, ...]
    blank: np.ndarray
    """For each slice, whether it holds nothing."""
    tissue: Volume
    """Which of a sparse lattice of voxels are body."""

    @classmethod
    def of(cls, scan: Volume) -> "FieldOfView":
        whole = scan.grid
        scan = scan.cropped(_within_blank_planes(scan))
        steps = _steps(scan.grid)
        values = scan.array[tuple(slice(None, None, step) for step in steps)]
        spacing = tuple((steps[::-1] * scan.grid.spacing).tolist())
        grid = Grid(values.shape, spacing, scan.grid.origin, scan.grid.direction)
        flat = _flat(values)
        tissue = Volume(~flat & (values > _TISSUE_HU), grid)
        hull = _hull(tissue)
        blank = _is_blank(scan.array[:, :: steps[1], :: steps[2]])
        # A blank slice that was not cropped keeps its value: as air it would end the heart as it ends the liver.
        beside = flat & _outside(hull, grid) & ~blank[:: steps[0], None, None]
        levels, counts = np.unique(values[beside], return_counts=True)
        padding = levels[counts > _PADDING_SHARE * values.size]
        bright = padding[padding > max(values.min(), _EMPTY_HU)]
        if len(bright):
            scan = scan.with_array(np.where(np.isin(scan.array, bright) & _outside(hull, scan.grid), AIR, scan.array))
        return cls(scan, whole, hull, (AIR, *padding[~np.isin(padding, bright)].tolist()), blank, tissue)

    @property
    def is_cropped(self) -> bool:
        return self.scan.grid.shape != self.whole.shape

    def body_diameter_mm(self) -> float:
        """That of a circle as large as the body's larger axial sections."""
        area = np.percentile(np.count_nonzero(self._sections.array, axis=(1, 2)), 90)
        return float(2 * self._sections.grid.spacing[0] * np.sqrt(area / np.pi))

    def cut_outline_share(self) -> float:
        """How much of the body's axial outline is no skin, but the slices' edge or the scanner's circle within it."""
        body, grid = self._sections.array, self._sections.grid
        outline = grid.points(np.argwhere(body & ~ndimage.binary_erosion(body, np.ones((1, 3, 3)))))[:, :2]
        low, high = self.whole.corners.min(axis=0)[:2], self.whole.corners.max(axis=0)[:2]
        half, offsets = (high - low) / 2, np.abs(outline - (low + high) / 2)
        at_edge = (offsets > half - _OUTLINE_MM).any(axis=1)
        on_circle = (np.abs(np.linalg.norm(offsets, axis=1)[:, None] - half) < _OUTLINE_MM).all(axis=1)
        return float(np.mean(at_edge | on_circle)) if len(outline) else 0.0

    @cached_property
    def _sections(self) -> Volume:
        """The body, filled, in axial sections."""
        grid = Grid.around(self.tissue.grid.corners, 1.5 * _SAMPLE_MM)
        sections = resample(self.tissue, grid, fill=0).array > 0.3
        return Volume(np.array([largest_component(fill_holes(section)) for section in sections]), grid)

    def hidden(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Which points of an organ's surface lie at the end of what was measured."""
        near, *far = points + np.reshape([2.0, 5.0, 9.0], (3, 1, 1)) * normals
        # An organ has the body wall around it, so it reaches the hull only where the body is cut.
        unwalled = (far[0] @ self.hull[:, :3].T + self.hull[:, 3]).max(axis=1) > 0
        dark = (self.scan.at(far) <= max(_TISSUE_HU, *self.padding_hu) + 1).all(axis=0)
        return ~self.scan.grid.contains(near) | (unwalled & dark) | self._in_blank_slice(far[0])

    def visible(self, logits: Volume) -> Volume:
        """The logits of an organ, without any in the padding."""
        values = logits.array.copy()
        near = np.nonzero(values > -4)
        points = logits.grid.points(np.transpose(near))
        indices, grid = self.scan.grid.indices(points), self.scan.grid
        first = np.rint(self.whole.indices(grid.origin))
        # At the scan's own edge the logits go on as they are.
        low, high = np.where(first > 0, -0.5, -np.inf), np.where(first + grid.shape < self.whole.shape, -0.5, np.inf)
        depth = (np.minimum(indices - low, high + grid.shape - indices) * grid.spacing[::-1]).min(axis=1)
        padded = _outside(self.hull, logits.grid)[near] & grid.contains(points)
        padded[padded] = (np.abs(self.scan.at(points[padded])[:, None] - self.padding_hu) < 0.5).any(axis=1)
        padded |= self._in_blank_slice(points)
        values[near] = np.minimum(values[near], np.maximum(np.where(padded, -1, depth), -2) * _LOGITS_A_MM)
        return logits.with_array(values)

    def _in_blank_slice(self, points: np.ndarray) -> np.ndarray:
        return self.blank.take(np.rint(self.scan.grid.indices(points)[:, 0]).astype(int), mode="clip")


def _steps(grid: Grid) -> np.ndarray:
    """How many voxels along each axis of the array make one sample."""
    return np.maximum(np.rint(_SAMPLE_MM / np.array(grid.spacing[::-1])), 1).astype(int)


def _is_blank(planes: np.ndarray) -> np.ndarray:
    """For each plane, whether it holds one value or only air."""
    brightest = planes.max(axis=(1, 2))
    return (brightest == planes.min(axis=(1, 2))) | (brightest < _EMPTY_HU)


def _within_blank_planes(scan: Volume) -> Box:
    """The scan without the blank planes at those of its sides where they cut the body."""
    box = []
    for axis, size in enumerate(scan.grid.shape):
        steps = np.where(np.arange(3) == axis, 1, 2 * _steps(scan.grid))
        values = np.moveaxis(scan.array[tuple(slice(None, None, step) for step in steps)], axis, 0)
        filled = np.flatnonzero(~_is_blank(values))
        if len(filled) < 2 or len(filled) == size:
            box.append(slice(0, size))
            continue
        values = values[filled]
        areas = np.count_nonzero(values > max(_TISSUE_HU, values.min()), axis=(1, 2))
        first, last = areas[[0, -1]] > _CUT_SHARE * areas.max()
        start, stop = int(filled[0]), int(filled[-1]) + 1
        # A single blank plane, as resampling leaves one, is thinner than the coarse stages' voxels.
        box.append(slice(start if first and start > 1 else 0, stop if last and stop < size - 1 else size))
    return tuple(box)


def _flat(values: np.ndarray) -> np.ndarray:
    """Where a voxel equals half of its six neighbours or more, as padding does even next to the body.

    A neighbour beyond the array counts as equal.
    """
    equal = np.zeros(values.shape, np.uint8)
    for axis in range(3):
        along, counts = np.moveaxis(values, axis, 0), np.moveaxis(equal, axis, 0)
        same = along[1:] == along[:-1]
        counts[1:] += same
        counts[:-1] += same
        counts[[0, -1]] += 1
    return equal >= 3


def _hull(tissue: Volume) -> np.ndarray:
    """From each row's first and last voxel. Without a body, one face that has all of space inside it."""
    rows = np.nonzero(tissue.array.any(axis=2))
    lines = tissue.array[rows]
    ends = (lines.argmax(axis=1), lines.shape[1] - 1 - lines[:, ::-1].argmax(axis=1))
    indices = np.vstack([np.column_stack([*rows, end]) for end in ends])
    if len(indices) < 4 or np.linalg.matrix_rank(indices - indices[0]) < 3:
        return np.array([[0.0, 0.0, 0.0, -1.0]])
    return np.unique(ConvexHull(tissue.grid.points(indices)).equations.round(9), axis=0)


def _outside(hull: np.ndarray, grid: Grid) -> np.ndarray:
    """The voxels outside a hull. It holds one stretch of each row, so the cost goes by rows and not by voxels."""
    slopes = (hull[:, :3] @ grid.steps.T).astype(np.float32)
    at_origin = (hull[:, :3] @ grid.origin + hull[:, 3] - 1e-2).astype(np.float32)
    along = np.where(np.abs(slopes[:, 2]) < 1e-9, np.float32(1e-9), slopes[:, 2])
    rows, columns = np.arange(grid.shape[1], dtype=np.float32)[:, None], np.arange(grid.shape[2])
    outside = np.empty(grid.shape, bool)
    for k in range(grid.shape[0]):
        crossings = -(at_origin + k * slopes[:, 0] + rows * slopes[:, 1]) / along
        first = crossings[:, along < 0].max(axis=1, initial=-np.inf, keepdims=True)
        last = crossings[:, along > 0].min(axis=1, initial=np.inf, keepdims=True)
        outside[k] = (columns < first) | (columns > last)
    return outside
