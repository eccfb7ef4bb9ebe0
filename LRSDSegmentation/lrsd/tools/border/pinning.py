"""The last step of a click: on the scan's own voxels, the border passes through the point.

A mask's border is made of the faces between its voxels and the background's.
"""

from itertools import product

import numpy as np
from scipy import ndimage

from lrsd.geometry.volume import Grid, Triple, Volume

MET_WITHIN_MM = 0.8
_BUMP_MM = 3.0


def faces_near(grid: Grid, point: Triple) -> np.ndarray:
    """`[n, 2, 3]` pairs of voxels whose shared face is close enough to the point. Large voxels offer their nearest."""
    index, spacing = grid.indices(point), np.array(grid.spacing[::-1])
    reach = np.ceil(MET_WITHIN_MM / spacing).astype(int) + 1
    nearby = np.round(index).astype(int) + np.array(list(product(*(range(-n, n + 1) for n in reach))))
    steps = np.eye(3, dtype=int)[:, None]
    pairs = np.stack(np.broadcast_arrays(nearby, nearby + steps), axis=2).reshape(-1, 2, 3)
    pairs = pairs[((pairs >= 0) & (pairs < grid.shape)).all(axis=(1, 2))]
    half_width = (pairs[:, 0] == pairs[:, 1]) / 2
    distance = np.linalg.norm(np.maximum(np.abs(pairs.mean(axis=1) - index) - half_width, 0) * spacing, axis=1)
    return pairs[distance <= max(MET_WITHIN_MM, distance.min() + 1e-6)]


def border_faces(mask: Volume, point: Triple, value: int = 1) -> np.ndarray:
    """Those of `faces_near` that are on the border of the organ `value`. With one, the point is met."""
    pairs = faces_near(mask.grid, point)
    inside = mask.array[tuple(np.moveaxis(pairs, -1, 0))] == value
    return pairs[inside[:, 0] != inside[:, 1]]


def pin(score: Volume, point: Triple) -> None:
    """Add to `score`, in place, the least bump that makes its sign change at the point."""
    if len(border_faces(score.with_array(score.array > 0), point)):
        return
    width = max(_BUMP_MM, 1.5 * min(score.grid.spacing))
    box = score.grid.box(np.array([point]), 3 * width + max(score.grid.spacing))
    near = score.cropped(box)
    # Measured in voxels along thick axes, so that the bump is nowhere too small to move one.
    scale = np.maximum(width / np.array(near.grid.spacing[::-1]), 0.7)
    away = (np.moveaxis(np.indices(near.grid.shape), 0, -1) - near.grid.indices(point)) / scale
    bump = np.exp(-0.5 * np.square(away).sum(axis=-1))
    pairs = tuple(np.moveaxis(faces_near(near.grid, point), -1, 0))
    heights = -(near.array[pairs] / bump[pairs]).mean(axis=1)
    near.array[...] += heights[np.abs(heights).argmin()] * bump


def bridge(organ: Volume, point: Triple, free: np.ndarray, reach_mm: float) -> None:
    """Meet the point by turning the shortest chain of `free` voxels, in place: the last resort where `pin` fails."""
    near = organ.cropped(box := organ.grid.box(np.array([point]), reach_mm + 2 * max(organ.grid.spacing)))
    pairs = faces_near(near.grid, point)
    here = near.array[tuple(pairs[0, 0])]
    open_way = free[box] & (near.array == here)
    layers = [near.array != here]
    while not (arrived := layers[-1][tuple(pairs.reshape(-1, 3).T)]).any():
        layers.append(ndimage.binary_dilation(layers[-1], mask=open_way))
        if np.array_equal(*layers[-2:]):
            return
    voxel = pairs.reshape(-1, 3)[arrived.argmax()]
    for earlier in layers[-2::-1]:
        near.array[tuple(voxel)] = not here
        around = np.clip(
            voxel + np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)]), 0, np.subtract(earlier.shape, 1)
        )
        voxel = around[earlier[tuple(around.T)].argmax()]
