"""Voxel arrays and where they lie. Points are LPS millimetres `(x, y, z)`; arrays are `[k, j, i]`."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from scipy import ndimage

Triple = tuple[float, float, float]
Box = tuple[slice, ...]

PATIENT_AXES = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


def triple(values: ArrayLike) -> Triple:
    x, y, z = np.broadcast_to(np.asarray(values, float), 3).tolist()
    return x, y, z


@dataclass(frozen=True)
class Grid:
    """A regular lattice. `shape` is in array order; the other fields are as in ITK."""

    shape: tuple[int, ...]
    spacing: Triple
    origin: Triple
    direction: tuple[float, ...] = PATIENT_AXES

    @classmethod
    def around(cls, points: np.ndarray, spacing: ArrayLike, margin: float = 0.0) -> "Grid":
        """The grid along the patient's axes that covers `points` and `margin` mm more."""
        low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
        size = np.ceil((high - low) / spacing - 1e-3).astype(int) + 1
        origin = (low + high - (size - 1) * spacing) / 2
        return cls(tuple(size[::-1].tolist()), triple(spacing), triple(origin))

    @classmethod
    def of(cls, image: sitk.Image) -> "Grid":
        return cls(image.GetSize()[::-1], image.GetSpacing(), image.GetOrigin(), image.GetDirection())

    @cached_property
    def steps(self) -> np.ndarray:
        """Row n is the move in patient space of one step along array axis n."""
        return (np.reshape(self.direction, (3, 3)) * self.spacing).T[::-1]

    @property
    def voxel_ml(self) -> float:
        return float(np.prod(self.spacing)) / 1000

    @property
    def corners(self) -> np.ndarray:
        """The centres of the eight corner voxels."""
        return self.points(np.array(list(product(*((0, size - 1) for size in self.shape)))))

    def points(self, indices: ArrayLike | None = None) -> np.ndarray:
        """The positions of `[..., (k, j, i)]` indices; by default of every voxel."""
        if indices is None:
            indices = np.moveaxis(np.indices(self.shape), 0, -1)
        return np.asarray(indices) @ self.steps + self.origin

    def indices(self, points: ArrayLike) -> np.ndarray:
        """The continuous `(k, j, i)` indices of points."""
        return (np.asarray(points) - self.origin) @ np.linalg.inv(self.steps)

    def contains(self, points: ArrayLike) -> np.ndarray:
        indices = self.indices(points)
        return np.all((indices >= -0.5) & (indices <= np.subtract(self.shape, 0.5)), axis=-1)

    def box(self, points: np.ndarray, margin: float = 0.0) -> Box:
        """The slices that cover `points` and `margin` mm more, as far as the grid goes."""
        indices, reach = self.indices(points), margin / np.array(self.spacing[::-1])
        low = np.clip(np.floor(indices.min(axis=0) - reach + 1e-3), 0, np.subtract(self.shape, 1))
        high = np.clip(np.ceil(indices.max(axis=0) + reach - 1e-3) + 1, low + 1, self.shape)
        return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))

    def cropped(self, box: Box) -> "Grid":
        origin = self.points([part.start for part in box])
        return replace(self, shape=tuple(part.stop - part.start for part in box), origin=triple(origin))


@dataclass(frozen=True)
class Volume:
    array: np.ndarray
    grid: Grid

    def __post_init__(self) -> None:
        if self.array.shape != self.grid.shape:
            raise ValueError(f"an array of shape {self.array.shape} does not fit a grid of shape {self.grid.shape}")

    @classmethod
    def of(cls, image: sitk.Image) -> "Volume":
        return cls(sitk.GetArrayFromImage(image), Grid.of(image))

    def to_sitk(self) -> sitk.Image:
        image = sitk.GetImageFromArray(self.array.view(np.uint8) if self.array.dtype == bool else self.array)
        image.SetSpacing(self.grid.spacing)
        image.SetOrigin(self.grid.origin)
        image.SetDirection(self.grid.direction)
        return image

    def with_array(self, array: np.ndarray) -> "Volume":
        """Other values on the same grid."""
        return Volume(array, self.grid)

    def cropped(self, box: Box) -> "Volume":
        return Volume(self.array[box], self.grid.cropped(box))

    def scaled(self, factor: float) -> "Volume":
        """The same voxels, with every position multiplied by `factor`."""
        spacing, origin = (triple(factor * np.array(each)) for each in (self.grid.spacing, self.grid.origin))
        return Volume(self.array, replace(self.grid, spacing=spacing, origin=origin))

    def at(self, points: ArrayLike) -> np.ndarray:
        """Values at `[..., 3]` points, interpolated linearly; beyond the grid its edge goes on."""
        indices = np.moveaxis(self.grid.indices(points), -1, 0)
        array = self.array.astype(np.float32) if self.array.dtype == np.float16 else self.array
        values = ndimage.map_coordinates(array, indices.reshape(3, -1), np.float32, order=1, mode="nearest")
        return values.reshape(indices.shape[1:])
