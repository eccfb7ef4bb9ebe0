"""Checks of surfaces and of the masks' borders."""

import numpy as np
from scipy import sparse


def is_closed(mesh):
    """Every edge is walked as often one way as the other."""
    edges = sparse.csr_array((np.ones(mesh.faces.size), (mesh.faces.ravel(), np.roll(mesh.faces, 1, 1).ravel())))
    return (edges != edges.T).nnz == 0


def mm_to_face(region, point):
    """To the nearest face between a voxel of a boolean region and one of the rest."""
    spacing, distances = np.array(region.grid.spacing[::-1]), []
    for axis, step in enumerate(np.eye(3)):
        centres = np.argwhere(np.diff(np.pad(region.array, 1), axis=axis)) + step / 2 - 1
        apart = np.maximum(np.abs(centres - region.grid.indices(point)) - (1 - step) / 2, 0)
        distances.append(np.linalg.norm(apart * spacing, axis=1).min())
    return min(distances)
