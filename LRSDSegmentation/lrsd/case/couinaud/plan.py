"""What is stored of a liver's segments: the planes, their confirmation and the resection. Voxels follow from it."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np

from lrsd.case.couinaud.anatomy import BORDERS, SEGMENTS, segment_labels
from lrsd.geometry.planes import Plane
from lrsd.geometry.regions import offset
from lrsd.geometry.volume import Grid, Volume


@dataclass(frozen=True)
class LiverPlan:
    """As a change, it replaces the case's plan. One without planes takes the segments away."""

    planes: tuple[Plane, ...] = ()
    """One for each of `BORDERS`."""
    confirmation: str = ""
    """The `digest` when the user confirmed the planes. It holds only while the digest is still the same."""
    resected: tuple[int, ...] = ()
    """The segments that are removed."""
    cut: Plane | None = None
    """What lies in front of this free plane is removed too."""

    @property
    def has_resection(self) -> bool:
        return bool(self.resected) or self.cut is not None

    @property
    def is_valid(self) -> bool:
        placed = all(
            math.hypot(*plane.point) < 1e6 and abs(math.hypot(*plane.normal) - 1) < 1e-6
            for plane in (*self.planes, *filter(None, [self.cut]))
        )
        whole = len(self.planes) == len(BORDERS) or self == NO_PLAN
        return placed and whole and set(self.resected) < set(SEGMENTS)

    def removes(self, grid: Grid, segments: np.ndarray | None = None) -> np.ndarray:
        """The voxels on the resected side, whether they are liver or not. Their `segments` may be known already."""
        segments = segment_labels(self.planes, grid) if segments is None else segments
        removed = np.zeros(grid.shape, bool) if self.cut is None else self.cut.in_front(grid)
        for number in self.resected:
            removed |= segments == number
        return removed

    def digest(self, liver: Volume, lattice: Grid) -> str:
        """Of the planes and the liver's voxels: all that a confirmation vouches for."""
        digest = hashlib.sha256(np.array([(*plane.point, *plane.normal) for plane in self.planes], "<f8").tobytes())
        digest.update(np.array([offset(liver.grid, lattice), liver.grid.shape], "<i8").tobytes())
        digest.update(np.packbits(liver.array).tobytes())
        return digest.hexdigest()


NO_PLAN = LiverPlan()
