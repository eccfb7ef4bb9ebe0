"""The mask's closed surface, and where on it the user should look."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from lrsd.case.edits import Click, Reshape
from lrsd.geometry.contouring import mesh_of
from lrsd.geometry.mesh import Mesh
from lrsd.geometry.volume import Grid, Triple, Volume, triple
from lrsd.pipeline.fit import Fit

_CHECKED_MM = 15.0
"""A border point clears the uncertainty this far around it."""
_REDRAWN_MM = 8.0
"""And any move of the border this far around it: the fit's uncertainty was that of a border which has gone."""
_SPOTS_APART_MM = 30.0
_LEAST_SPOT_UNCERTAINTY = 0.15
_MOST_SPOTS = 10


@dataclass(frozen=True, eq=False)
class Surface(Mesh):
    uncertainty: np.ndarray
    """`[n]`, from 0 to 1."""
    values: np.ndarray
    """`[n]`: the mask's value for the organ of each vertex."""

    def part(self, value: int) -> "Surface":
        """One organ's. Its vertices follow one another."""
        own = self.values == value
        faces = self.faces[own[self.faces[:, 0]]] - own.argmax()
        return Surface(self.vertices[own], faces, self.uncertainty[own], self.values[own])


@dataclass(frozen=True)
class Spot:
    point: Triple
    doubt: float
    """The uncertainty there."""
    value: int


def build_surface(
    organs: Sequence[Volume], fits: Sequence[Fit], clicks: Sequence[Click], reshapes: Sequence[Reshape], scan_grid: Grid
) -> Surface:
    """The surface of boolean organs. It is drawn to the `clicks`' points, which their voxels can only come near."""
    parts, first = [], 0
    for value, (organ, fit) in enumerate(zip(organs, fits, strict=True), 1):
        mesh = mesh_of(organ, scan_grid)
        vertices, faces = mesh.vertices, mesh.faces
        uncertainty = fit.uncertainty[KDTree(fit.landmarks).query(vertices, eps=0.2)[1]].astype(np.float32)
        own = [click for click in clicks if click.value == value]
        points = np.array([click.point for click in own])
        if len(points) and len(vertices):
            vertices = _through(vertices, points, max(organ.grid.spacing))
            uncertainty *= _away(vertices, points, _CHECKED_MM)
        moves: list[Click | Reshape] = [*own, *(move for move in reshapes if move.value == value)]
        if moves:
            uncertainty *= _away(vertices, _changed_places(moves), _REDRAWN_MM)
        parts.append((vertices, faces + first, uncertainty, np.full(len(vertices), value, np.uint8)))
        first += len(vertices)
    return Surface(*map(np.concatenate, zip(*parts, strict=True)))


def doubtful_spots(surface: Surface) -> tuple[Spot, ...]:
    """The peaks of uncertainty, the highest first."""
    left = surface.uncertainty.copy()
    spots: list[Spot] = []
    while len(spots) < _MOST_SPOTS and left.max(initial=0) >= _LEAST_SPOT_UNCERTAINTY:
        peak = left.argmax()
        spots.append(Spot(triple(surface.vertices[peak]), float(left[peak]), int(surface.values[peak])))
        left[np.linalg.norm(surface.vertices - surface.vertices[peak], axis=1) < _SPOTS_APART_MM] = 0
    return tuple(spots)


def _away(vertices: np.ndarray, places: np.ndarray, reach_mm: float) -> np.ndarray:
    """From 0 at the places to 1 well beyond their reach."""
    distance = KDTree(places).query(vertices, eps=0.1, distance_upper_bound=3 * reach_mm)[0]
    return 1 - np.exp(-np.square(distance / reach_mm))


def _changed_places(moves: Sequence[Click | Reshape]) -> np.ndarray:
    """A sample of the voxels that were added or removed."""
    parts = [(part.grid, np.argwhere(part.array)) for move in moves for part in (move.added, move.removed)]
    return np.vstack([grid.points(voxels[:: len(voxels) // 4000 + 1]) for grid, voxels in parts])


def _through(vertices: np.ndarray, points: np.ndarray, voxel_mm: float) -> np.ndarray:
    """Move the vertex nearest to each point onto it, and its neighbours along. Each move spares those before it."""
    vertices = vertices.copy()
    width = max(3.0, voxel_mm)
    placed: list[int] = []
    for point in points:
        distance = np.linalg.norm(vertices - point, axis=1)
        distance[placed] = np.inf
        nearest = int(distance.argmin())
        weight = np.exp(-np.square(vertices - vertices[nearest]).sum(axis=1) / max(width, 2 * distance[nearest]) ** 2)
        weight[placed] = 0
        vertices += weight[:, None] * (point - vertices[nearest])
        placed.append(nearest)
    return vertices
