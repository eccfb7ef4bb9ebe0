"""Grab and drag: a place on the surface goes where it belongs, and its surroundings go along.

Each vertex moves parallel to the drag, by a share of what is left of its way to the plane through the drag's end. So a
bump flattens and a bite fills, and the surface does not pass through itself. The share is a smooth falloff with the
distance from the drag's line, times what the shape model expects of that vertex.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lrsd.case.edits import Edit, Input
from lrsd.geometry.mesh import Mesh
from lrsd.geometry.regions import squared_distances
from lrsd.geometry.volume import Triple, Volume, triple
from lrsd.tools.border.shape_refit import ShapeFit
from lrsd.tools.inputs import checked_length, checked_point
from lrsd.tools.target import Target, falloff, following, heights

if TYPE_CHECKING:
    from lrsd.case.case import Case

RADIUS_MM = 20.0
_LEAST_DRAG_MM = 0.05
_LEAST_BEHIND_MM = 5.0
_UNEXPLAINED_MM = 3.0
"""The standard deviation of a place on the surface beyond what the modes explain."""
_MOST_GAIN = 0.5
"""The shape model changes a vertex's move by at most this share."""


def drag(
    case: Case, start: ArrayLike, end: ArrayLike, radius_mm: float = RADIUS_MM, *, lesion: int | None = None
) -> Edit:
    """Move the surface nearest to `start` to `end`. Nothing changes beyond `radius_mm` from the line between them."""
    return Grab(case, start, radius_mm, lesion=lesion).release(end)


class Pull:
    """How a mesh follows a drag of its point `start`. `region` is what the mesh encloses."""

    def __init__(self, mesh: Mesh, region: Volume, start: np.ndarray, radius_mm: float, fit: ShapeFit | None) -> None:
        self.mesh, self.start, self.radius_mm, self._region = mesh, start, radius_mm, region
        self._offsets = self.mesh.vertices - self.start
        self._squared = np.square(self._offsets).sum(axis=1)
        self._response = None if fit is None else _shape_response(fit, self.start, self.radius_mm)

    def preview(self, end: ArrayLike) -> np.ndarray:
        """The vertices of `mesh` with the pointer at `end`."""
        vertices = self.mesh.vertices.copy()
        length, direction = self._way(end)
        if length < _LEAST_DRAG_MM:
            return vertices
        along = self._offsets @ direction
        aside = (self._squared - np.square(along)) / self.radius_mm**2
        share = falloff(aside + np.square(np.minimum(along, 0) / self._reach_behind(direction)))
        near = np.flatnonzero((share > 0) & (along < length))
        share = share[near]
        if self._response is not None:
            gain = _monomials(self._offsets[near] / self.radius_mm) @ (self._response @ direction @ direction)
            share = np.minimum(share * (1 + _MOST_GAIN * np.tanh(gain / _MOST_GAIN)), 1)
        vertices[near] += np.outer(share * (length - np.maximum(along[near], 0)), direction)
        return vertices

    def _way(self, end: ArrayLike) -> tuple[float, np.ndarray]:
        way = np.asarray(end, float) - self.start
        length = float(np.linalg.norm(way))
        return length, way / max(length, 1e-9)

    def _reach_behind(self, direction: np.ndarray) -> float:
        """The radius, or the way back to the next border if that is less: a small lesion's far side must stay."""
        region = self._region
        back = np.arange(_LEAST_BEHIND_MM, max(self.radius_mm, _LEAST_BEHIND_MM) + 0.5, 0.5)
        points = self.start - np.append(_LEAST_BEHIND_MM / 2, back)[:, None] * direction
        inside = (region.at(points) > 0.5) & region.grid.contains(points)
        return float(back[inside[1:] != inside[0]].min(initial=self.radius_mm))


class Grab(Pull):
    """A drag under way: made when the button goes down, previewed for each frame, and released once."""

    def __init__(
        self, case: Case, start: ArrayLike, radius_mm: float = RADIUS_MM, *, lesion: int | None = None
    ) -> None:
        place, radius_mm = checked_point(case, start), checked_length("radius", radius_mm)
        target = self.target = Target.near(case, place, lesion)
        # Lesions have no shape model.
        fit = target.fit if lesion is None else None
        super().__init__(target.mesh, target.region, target.snapped(place, radius_mm), radius_mm, fit)

    def release(self, end: ArrayLike) -> Edit:
        place = checked_point(self.target.case, end)
        inputs: dict[str, Input] = {"start": triple(self.start), "end": place, "radius_mm": self.radius_mm}
        action = f"Drag the surface of {self.target.name}"
        if self._way(place)[0] < _LEAST_DRAG_MM:
            return Edit(action, inputs, ())
        return self.target.edit(action, inputs, self.voxels(place))

    def voxels(self, end: Triple, held: Sequence[Triple] = ()) -> Volume:
        """The target around the drag, once it is released at `end`. The border stays on the `held` points."""
        length, direction = self._way(end)
        vertices = self.preview(end)
        for point in held:
            reach = min(self.radius_mm, float(np.linalg.norm(self.start - point))) + 1e-6
            vertices += falloff(np.square(self.target.distances(point) / reach))[:, None] * (
                self.mesh.vertices - vertices
            )
        window = self.target.window(np.array([self.start, end]), self.radius_mm)
        along = heights(window.grid, self.start, direction)
        off_line = (
            squared_distances(window.grid, self.start) - np.square(along) + np.square(along - along.clip(0, length))
        )
        # A radius under a voxel could not move the border at all.
        zone = off_line <= max(self.radius_mm, float(np.linalg.norm(window.grid.spacing)) / 2) ** 2
        moved = following(window, self.mesh, Mesh(vertices, self.mesh.faces))
        return self.target.cleaned(moved, zone, [*(point for point in held if window.grid.contains(point)), end])


def _shape_response(fit: ShapeFit, start: np.ndarray, radius_mm: float) -> np.ndarray:
    """`[9, 3, 3]`: how a move of `start` carries on to its surroundings, less that move, by `_monomials`.

    This is the shape model's posterior mean K(x, s) K(s, s)⁻¹, where K is the covariance of its modes. It is fitted
    over the landmarks nearby as a quadratic in x - s, so that it is smooth and quick on any mesh.
    """
    nearest = np.linalg.norm(fit.landmarks - start, axis=1).argmin()
    offsets = (fit.landmarks - fit.landmarks[nearest]) / radius_mm
    near = np.linalg.norm(offsets, axis=1) < 1.5
    here, modes = fit.modes[:, nearest].astype(float), fit.modes[:, near].astype(float)
    pull = here @ np.linalg.inv(here.T @ here + _UNEXPLAINED_MM**2 * np.eye(3))
    response = np.einsum("mia,mb->iab", modes - here[:, None], pull).reshape(-1, 9)
    terms = _monomials(offsets[near])
    return np.linalg.solve(terms.T @ terms + 0.01 * len(terms) * np.eye(9), terms.T @ response).reshape(9, 3, 3)


def _monomials(offsets: np.ndarray) -> np.ndarray:
    """Those of first and second degree."""
    return np.column_stack([offsets, *(a * b for a, b in combinations_with_replacement(offsets.T, 2))])
