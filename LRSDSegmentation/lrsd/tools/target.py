"""What a surface tool works on: an organ, or one lesion.

A tool takes a window of the target's voxels, changes it, and hands it back. The rules that all of them share are here.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lrsd.case.edits import Edit, Input, LesionExclusion, LesionOutline, Reshape
from lrsd.errors import ResultError
from lrsd.geometry.contouring import mesh_of
from lrsd.geometry.masks import dilated
from lrsd.geometry.mesh import Mesh, rasterise
from lrsd.geometry.regions import bounds, intersects, reframe, stamp, tight, union, widened, without
from lrsd.geometry.volume import Grid, Triple, Volume, triple
from lrsd.pipeline.fit import Fit
from lrsd.tools.border.clicks import value_at
from lrsd.tools.border.pinning import border_faces, bridge
from lrsd.tools.border.strays import STRAY_MM, without_strays
from lrsd.tools.inputs import misplaced, point_text

if TYPE_CHECKING:
    from lrsd.case.case import Case

_SNAP_MM = 25.0
_MESH_OFF_MASK_MM = 2.0
"""A smooth mesh and its mask part by less than this, or than a voxel."""


@dataclass(frozen=True, eq=False)
class Target:
    case: Case
    value: int
    """The value in the mask of the organ, or of the lesion's organ."""
    lesion: int | None
    region: Volume

    @classmethod
    def near(cls, case: Case, point: ArrayLike, lesion: int | None = None) -> Target:
        """The lesion of that number, or without one the organ that holds the point or is nearest to it."""
        if lesion is not None:
            found = case.lesion(lesion)
            return cls(case, found.value, found.id, found.region)
        organs = cls.organs(case)
        if len(organs) == 1:
            return organs[0]
        return min(organs, key=lambda each: -1 if value_at(each.region, triple(point)) else each.distances(point).min())

    @classmethod
    def organs(cls, case: Case) -> list[Target]:
        organs = [cls(case, value, None, mask) for value, mask in enumerate(case.organ_masks(), 1) if mask.array.any()]
        if not organs:
            raise ResultError("The mask is empty, so it has no surface to correct. Undo the erasing, or paint.")
        return organs

    @property
    def fit(self) -> Fit:
        return self.case.fits[self.value - 1]

    @property
    def name(self) -> str:
        """As it stands within a sentence."""
        return f"the {self.fit.organ.title.lower()}" if self.lesion is None else f"lesion {self.lesion}"

    @cached_property
    def mesh(self) -> Mesh:
        return mesh_of(self.region, self.case.scan_grid)

    def distances(self, point: ArrayLike) -> np.ndarray:
        """From each vertex of the mesh."""
        return np.linalg.norm(self.mesh.vertices - np.asarray(point), axis=1)

    def snapped(self, point: Triple, reach_mm: float = 0.0) -> np.ndarray:
        """The nearest vertex. A point that is far from all of them was mistyped, or meant for another structure."""
        distances = self.distances(point)
        if distances.min() > max(reach_mm, _SNAP_MM):
            raise misplaced(point, f"{distances.min():.0f} mm from the surface of {self.name}")
        return self.mesh.vertices[distances.argmin()]

    def window(self, points: ArrayLike, margin_mm: float) -> Volume:
        """A copy of the target on the scan's voxels around some points."""
        lattice = self.case.scan_grid
        box = lattice.box(np.reshape(points, (-1, 3)), margin_mm + 2 * max(lattice.spacing))
        return reframe(self.region, lattice.cropped(box))

    def locked(self, grid: Grid) -> np.ndarray:
        """The voxels of the accepted lesions, which no edit of another structure changes."""
        locked = Volume(np.zeros(grid.shape, bool), grid)
        for lesion in self.case.corrections.accepted:
            if lesion.id != self.lesion:
                stamp(locked, lesion.region, True)
        return locked.array

    def cleaned(self, new: Volume, zone: np.ndarray | bool = True, through: Sequence[Triple] = ()) -> Volume:
        """A changed window that keeps to the `zone`, has no new specks or holes, and meets the points `through`."""
        old = reframe(self.region, new.grid).array
        free = zone & ~self.locked(new.grid)
        array = without_strays(old, np.where(free, new.array, old), free, new.grid)
        clean = new.with_array(array)
        for point in through:
            if not len(border_faces(clean, point)):
                bridge(clean, point, free, STRAY_MM)
            if not len(faces := border_faces(clean, point)):
                raise ResultError(
                    f"The border of {self.name} cannot be moved to {point_text(point)}: that lies beyond its far "
                    "side or too far away, or an accepted lesion or an earlier point is in the way."
                )
            free[tuple(faces.reshape(-1, 3).T)] = False
        return clean

    def edit(self, action: str, inputs: Mapping[str, Input], new: Volume) -> Edit:
        """The edit that gives the target these voxels within their window. A lesion becomes accepted."""
        old = reframe(self.region, new.grid).array
        changed = new.with_array(old != new.array)
        for lesion in self.case.corrections.accepted:
            if lesion.id != self.lesion and intersects(lesion.region, changed):
                stamp(changed, lesion.region, False)
        changed = tight(changed)
        if not changed.array.any():
            return Edit(action, inputs, ())
        now = reframe(new, changed.grid).array
        added, removed = (tight(changed.with_array(changed.array & side)) for side in (now, ~now))
        if np.count_nonzero(removed.array) == np.count_nonzero(self.region.array) and not added.array.any():
            remedy = "Draw it anew." if self.lesion is None else "If it is no lesion, reject it."
            raise ResultError(f"That would leave nothing of {self.name}. {remedy}")
        if self.lesion is None:
            return Edit(action, inputs, (Reshape(self.value, added, removed),))
        region = union(self.case.scan_grid, [without(self.region, removed), added])
        outline = LesionOutline(self.lesion, self.value, "accepted", tight(region))
        exclusions = [LesionExclusion(removed)] if removed.array.any() else []
        return Edit(action, {**inputs, "lesion": self.lesion}, (*exclusions, outline))


def following(window: Volume, mesh: Mesh, moved: Mesh) -> Volume:
    """A window of a mask, once its `mesh` has become `moved`. Where the surface has not passed, the voxels stay."""
    before, after = (rasterise(each.vertices, window.grid, each.faces).array for each in (mesh, moved))
    # The slivers between the mask and its own mesh go with what was swept beside them.
    sliver = np.maximum(_MESH_OFF_MASK_MM // np.array(window.grid.spacing[::-1]), 1).astype(int)
    swept, new = before != after, window.array.copy()
    box = widened(bounds(swept), sliver.max(), swept.shape)
    np.copyto(new[box], after[box], where=dilated(swept[box], sliver))
    return window.with_array(new)


def falloff(squared_share: np.ndarray) -> np.ndarray:
    """(1 - r²)², from r² as a share of a radius: 1 in the middle, and 0 with no slope from the radius on."""
    return np.square(np.maximum(1 - squared_share, 0))


def heights(grid: Grid, point: ArrayLike, direction: np.ndarray) -> np.ndarray:
    """How far every voxel of a grid lies from the point, along a unit direction."""
    offsets = zip(np.indices(grid.shape, sparse=True), grid.indices(point), grid.steps @ direction, strict=True)
    k, j, i = (((index - centre) * step).astype(np.float32) for index, centre, step in offsets)
    return k + j + i
