"""Closed triangle surfaces. Every organ's landmarks are the vertices of one icosphere, whose faces are the default."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.spatial import ConvexHull

from lrsd.geometry.volume import Grid, Volume

LANDMARKS = 2562
RAS_SIGNS = np.array([-1.0, -1.0, 1.0])
"""Turns LPS coordinates into RAS, and back."""


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: np.ndarray
    """`[n, 3]`, LPS millimetres."""
    faces: np.ndarray
    """`[m, 3]`, wound outwards."""


@cache
def icosphere() -> tuple[np.ndarray, np.ndarray]:
    """The unit vertices and outward faces of an icosahedron subdivided four times."""
    golden = (1 + 5**0.5) / 2
    corners = [np.roll([0, a, b * golden], n) for n in range(3) for a in (-1, 1) for b in (-1, 1)]
    vertices = np.array(corners) / np.hypot(1, golden)
    triangles = ConvexHull(vertices).simplices
    inward = np.linalg.det(vertices[triangles]) < 0
    triangles[inward] = triangles[inward, ::-1]
    # Qhull's order is not promised, and stored landmarks rely on this one.
    triangles = np.unique([np.roll(triangle, -triangle.argmin()) for triangle in triangles], axis=0)
    while len(vertices) < LANDMARKS:
        vertices, triangles = subdivide(vertices, triangles)
        vertices /= np.linalg.norm(vertices, axis=1, keepdims=True)
    return vertices, triangles


def faces() -> np.ndarray:
    return icosphere()[1]


def subdivide(vertices: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split each triangle in four. The old vertices keep their numbers."""
    ends = np.sort(np.stack([triangles, np.roll(triangles, -1, axis=1)], axis=-1).astype(np.int64))
    edges, middle = np.unique(ends[..., 0] * len(vertices) + ends[..., 1], return_inverse=True)
    (a, b, c), (ab, bc, ca) = triangles.T, middle.reshape(-1, 3).T + len(vertices)
    midpoints = (vertices[edges // len(vertices)] + vertices[edges % len(vertices)]) / 2
    quarters = np.hstack([[a, ab, ca], [b, bc, ab], [c, ca, bc], [ab, bc, ca]]).T
    return np.vstack([vertices, midpoints]), quarters


@cache
def neighbour_mean() -> sparse.csr_array:
    """The matrix that gives each landmark the mean of its neighbours' values."""
    edges = sparse.csr_array((np.ones(faces().size), (faces().ravel(), np.roll(faces(), 1, axis=1).ravel())))
    return sparse.csr_array(edges / edges.sum(axis=1)[:, None])


def diffuse(values: np.ndarray, rounds: int) -> np.ndarray:
    """Smooth per-landmark values over the surface."""
    for _ in range(rounds):
        values = (values + 2 * (neighbour_mean() @ values)) / 3
    return values


def normals(vertices: np.ndarray, triangles: np.ndarray | None = None) -> np.ndarray:
    """Outward unit normals at the vertices."""
    triangles = faces() if triangles is None else triangles
    a, b, c = vertices.take(triangles.T, axis=0)
    weighted = np.repeat(np.cross(b - a, c - a), 3, axis=0)
    sums = np.stack([np.bincount(triangles.ravel(), axis, len(vertices)) for axis in weighted.T], axis=1)
    return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)


def enclosed_ml(vertices: np.ndarray, triangles: np.ndarray | None = None) -> float:
    corners = (faces() if triangles is None else triangles).T
    x, y, z = ((along - along.mean()).take(corners) for along in vertices.T)
    # The divergence theorem along z: each triangle's mean height times the area of its shadow.
    return float(z.sum(axis=0) @ ((x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])) / 6000)


def rasterise(vertices: np.ndarray, grid: Grid, triangles: np.ndarray | None = None) -> Volume:
    """The voxels whose centres the surface winds around, so that a fold leaves no hole."""
    # The nudge keeps rays off edges, where two triangles would both count or both miss.
    indices = grid.indices(vertices) + np.array([0, 1.2345e-5, 2.7183e-5])
    triangles = faces() if triangles is None else triangles
    # One bit for each side of the grid. No ray meets a triangle whose corners all lie beyond the same side.
    beyond = np.hstack([indices[:, 1:] < 0, indices[:, 1:] > grid.shape[1:]]) @ np.array([1, 2, 4, 8], np.uint8)
    a, b, c = indices[triangles[np.bitwise_and.reduce(beyond[triangles.T]) == 0].T]
    low = np.maximum(np.ceil(np.minimum(np.minimum(a, b), c)[:, 1:]), 0).astype(int)
    high = np.minimum(np.floor(np.maximum(np.maximum(a, b), c)[:, 1:]), np.subtract(grid.shape[1:], 1)).astype(int)
    size = np.maximum(high - low + 1, 0)
    counts = size.prod(axis=1)
    owner = np.repeat(np.arange(len(counts)), counts)
    nth = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    rays = low[owner] + np.stack(np.divmod(nth, size[owner, 1]), axis=1)

    corners = np.stack([a[owner], b[owner], c[owner]])
    flat = corners[..., 1:] - rays
    after, before = np.roll(flat, -1, axis=0), np.roll(flat, 1, axis=0)
    areas = after[..., 0] * before[..., 1] - after[..., 1] * before[..., 0]
    hit = (areas > 0).all(axis=0) | (areas < 0).all(axis=0)
    total = areas[:, hit].sum(axis=0)
    depth = np.ceil((areas[:, hit] * corners[:, hit, 0]).sum(axis=0) / total)
    crossings = np.zeros((grid.shape[0] + 1, *grid.shape[1:]), np.int8)
    entering = np.sign(total * -np.linalg.det(grid.steps)).astype(np.int8)
    np.add.at(crossings, (np.clip(depth, 0, grid.shape[0]).astype(int), *rays[hit].T), entering)
    # By planes, which is many times faster than a cumulative sum along this axis.
    for k in range(1, grid.shape[0]):
        crossings[k] += crossings[k - 1]
    return Volume(crossings[:-1] > 0, grid)
