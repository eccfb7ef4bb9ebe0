"""Bringing one organ's outlines from two scans together, by closest points: rigid, then affine, then bent."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.transforms import Affine
from lrsd.geometry.volume import Grid, Volume

_BEND_MM = 45.0
"""The width of the Gaussians that bend an organ."""
_VOXEL_MM = 3.0
_SAMPLES = 500
_BUMPS = 60
_LEVER_MM = 50.0
"""Turns and strains are solved for as the move that they make this far from the middle."""
_MOST_TURN_DEGREES = 45.0
"""Patient coordinates take out how the patient lay, so landmarks that ask for more do not correspond."""
_FARTHEST_MM = 30.0
_STRAIN_PENALTY, _BEND_PENALTY = 0.5, 0.15

Map = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Alignment:
    """A smooth map from the earlier scan to the later: an affine map plus Gaussian bumps."""

    affine: Affine
    centres: np.ndarray
    moves: np.ndarray
    """`[centres, 3]`: the move at the top of each bump."""

    def to_later(self, points: ArrayLike) -> np.ndarray:
        return self.affine.apply(np.asarray(points)) + self._bend(np.asarray(points))

    def to_earlier(self, points: ArrayLike) -> np.ndarray:
        found = self.affine.undo(np.asarray(points))
        for _ in range(12):
            found = found + 0.7 * (self.affine.undo(points - self._bend(found)) - found)
        return found

    def with_bumps(self, centres: np.ndarray, moves: np.ndarray) -> "Alignment":
        return replace(self, centres=np.vstack([self.centres, centres]), moves=np.vstack([self.moves, moves]))

    def _bend(self, points: np.ndarray) -> np.ndarray:
        return (bumps(points.reshape(-1, 3), self.centres) @ self.moves).reshape(points.shape)


@dataclass(frozen=True, eq=False)
class Outline:
    """Points on an organ's border, about 3 mm apart, with their outward normals."""

    points: np.ndarray
    normals: np.ndarray
    scan_grid: Grid
    landmarks: np.ndarray | None = None

    @classmethod
    def of(cls, organ: Volume, scan_grid: Grid, landmarks: np.ndarray | None = None) -> "Outline":
        """Where the scan's edge cuts the organ there is no border, and so no point."""
        grid = Grid.around(organ.grid.corners, _VOXEL_MM, 4 * _VOXEL_MM)
        share = smooth(resample(organ, grid, fill=0.0), _VOXEL_MM).array - 0.5
        near = np.abs(share) < 0.2
        slope = np.stack([along[near] for along in np.gradient(share, _VOXEL_MM)[::-1]], axis=-1)
        steepness = np.maximum(np.linalg.norm(slope, axis=1, keepdims=True), 1e-6)
        normals, depth = -slope / steepness, share[near][:, None] / steepness
        points = grid.points(np.argwhere(near)) + depth * normals
        kept = (np.abs(depth[:, 0]) < _VOXEL_MM / 2) & scan_grid.contains(points + _VOXEL_MM * normals)
        return cls(points[kept], normals[kept], scan_grid, landmarks)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points, balanced_tree=False)

    @cached_property
    def sample(self) -> np.ndarray:
        return np.linspace(0, len(self.points) - 1, _SAMPLES).astype(int)


def bumps(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.exp(cdist(points, centres, "sqeuclidean") / (-2 * _BEND_MM**2))


def align(earlier: Outline, later: Outline) -> tuple[Alignment, float]:
    """The alignment, and the mean distance in mm that its affine stage left between the outlines.

    The landmarks give one of the starts and no more, since those of two models need not correspond.
    """
    rigid = min(
        (_rigid(earlier, later, start) for start in _starts(earlier, later)),
        key=lambda each: _distance(earlier, later, each.apply, each.undo),
    )
    no_bumps = np.empty((0, 3))
    affine = _stretched(earlier, later, Alignment(rigid, no_bumps, no_bumps), no_bumps)
    bent = _stretched(earlier, later, affine, _spread(earlier.points[earlier.sample], _BUMPS))
    return bent, _distance(earlier, later, affine.to_later, affine.to_earlier)


def _starts(earlier: Outline, later: Outline) -> list[Affine]:
    """Centre on centre and, since a scan may lack either end of the organ, top on top and bottom on bottom."""
    shift = later.points.mean(axis=0) - earlier.points.mean(axis=0)
    ends = np.subtract(*(np.percentile(each.points[:, 2], [1, 99]) for each in (later, earlier)))
    heights = [shift[2], *(end for end in ends if abs(end - shift[2]) > 10)]
    starts = [Affine(np.eye(3), np.array([*shift[:2], height])) for height in heights]
    if earlier.landmarks is not None and later.landmarks is not None:
        start = _rigid_between(earlier.landmarks, later.landmarks)
        if np.degrees(Rotation.from_matrix(start.matrix).magnitude()) < _MOST_TURN_DEGREES:
            starts.append(start)
    return starts


def _rigid_between(source: np.ndarray, target: np.ndarray) -> Affine:
    here, there = source.mean(axis=0), target.mean(axis=0)
    left, _, right = np.linalg.svd((target - there).T @ (source - here))
    turn = (left * [1, 1, np.linalg.det(left @ right)]) @ right
    return Affine(turn, there - turn @ here)


def _rigid(earlier: Outline, later: Outline, rigid: Affine) -> Affine:
    for _ in range(8):
        source, target, normals = _matches(earlier, later, rigid.apply, rigid.undo)
        moved, centre = rigid.apply(source), later.points.mean(axis=0)
        rows = np.column_stack([np.cross(moved - centre, normals) / _LEVER_MM, normals])
        step = _robust_fit(rows, np.sum((target - moved) * normals, axis=1), np.full(6, 2.0), np.zeros(6))
        turn = Rotation.from_rotvec(step[:3] / _LEVER_MM).as_matrix()
        rigid = Affine(turn @ rigid.matrix, turn @ (rigid.shift - centre) + centre + step[3:])
    return rigid


def _stretched(earlier: Outline, later: Outline, start: Alignment, centres: np.ndarray) -> Alignment:
    """`start`, which has no bumps, with a further affine map and bumps at `centres`. Both are kept small."""
    middle, found = earlier.points.mean(axis=0), start
    penalty = np.repeat([_STRAIN_PENALTY] * 4 + [_BEND_PENALTY] * len(centres), 3)
    weights = np.zeros(len(penalty))
    for _ in range(6):
        source, target, normals = _matches(earlier, later, found.to_later, found.to_earlier)
        basis = np.column_stack([np.ones(len(source)), (source - middle) / _LEVER_MM, bumps(source, centres)])
        rows = (basis[:, :, None] * normals[:, None]).reshape(len(source), len(penalty))
        weights = _robust_fit(rows, np.sum((target - start.to_later(source)) * normals, axis=1), penalty, weights)
        shift, strain, moves = np.split(weights.reshape(-1, 3), [1, 4])
        affine = Affine(
            start.affine.matrix + strain.T / _LEVER_MM, start.affine.shift + shift[0] - middle @ strain / _LEVER_MM
        )
        found = Alignment(affine, centres, moves)
    return found


def _robust_fit(rows: np.ndarray, gaps: np.ndarray, penalty: np.ndarray, so_far: np.ndarray) -> np.ndarray:
    """Ridge regression with Cauchy's weights, so that a grown tumour or a leak does not drag the rest along."""
    left = np.abs(gaps - rows @ so_far)
    weighted = rows.T / (1 + np.square(left / max(3 * np.median(left), 2.0))) if len(left) else rows.T
    return np.linalg.solve(weighted @ rows + np.diag(penalty), weighted @ gaps)


def _closest(earlier: Outline, later: Outline, forth: Map, back: Map) -> tuple[np.ndarray, np.ndarray]:
    """The indices of closest points, sought from both sides. A point beyond the other's scan has none."""
    found = []
    for one, other, carry in ((earlier, later, forth), (later, earlier, back)):
        moved = carry(one.points[one.sample])
        seen = other.scan_grid.contains(moved)
        found.append((one.sample[seen], other.tree.query(moved[seen], eps=0.2)[1]))
    return np.concatenate([found[0][0], found[1][1]]), np.concatenate([found[0][1], found[1][0]])


def _matches(earlier: Outline, later: Outline, forth: Map, back: Map) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Closest points that face the same way, so that a thin lobe is not drawn to its other side, and the normals."""
    here, there = _closest(earlier, later, forth, back)
    alike = np.sum(earlier.normals[here] * later.normals[there], axis=1) > 0.4
    return earlier.points[here[alike]], later.points[there[alike]], later.normals[there[alike]]


def _distance(earlier: Outline, later: Outline, forth: Map, back: Map) -> float:
    here, there = _closest(earlier, later, forth, back)
    if len(here) < _SAMPLES / 2:
        return _FARTHEST_MM
    offsets = later.points[there] - forth(earlier.points[here])
    across = np.abs(np.sum(offsets * later.normals[there], axis=1))
    # Near by, the distance to the tangent plane is free of the points' spacing.
    return float(np.clip(np.linalg.norm(offsets, axis=1) - _VOXEL_MM, across, _FARTHEST_MM).mean())


def _spread(points: np.ndarray, count: int) -> np.ndarray:
    """Each is the farthest from those before it."""
    distances, chosen = cdist(points, points), [0]
    while len(chosen) < count:
        chosen.append(int(distances[chosen].min(axis=0).argmax()))
    return points[chosen]
