"""Taking in a closed mesh that was edited in another program."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from lrsd.case.edits import Change, Edit
from lrsd.errors import ResultError
from lrsd.geometry.mesh import RAS_SIGNS, Mesh, enclosed_ml
from lrsd.geometry.regions import volume_ml
from lrsd.tools.target import Target, following

if TYPE_CHECKING:
    from lrsd.case.case import Case

_SAME_VERTEX_MM = 0.01
"""A file rounds coordinates by less than this."""
_SAMPLE = 500
_LEAST_SHARED = 0.2
"""A mesh that shares less of the larger volume with its target is something else."""


def take_mesh(case: Case, mesh: Mesh, *, lesion: int | None = None) -> Edit:
    """Make a closed mesh the surface of a lesion, or of the organs that its pieces lie at.

    Only what differs from the exported mesh changes the mask, so a mesh that was not edited changes nothing.
    """
    targets = Target.organs(case) if lesion is None else [Target.near(case, mesh.vertices[0], lesion)]
    exported = case.surface() if lesion is None else targets[0].mesh
    tree = KDTree(exported.vertices, balanced_tree=False)
    sample = mesh.vertices[:: len(mesh.vertices) // _SAMPLE + 1]
    if 2 * np.median(tree.query(sample * RAS_SIGNS, eps=0.5)[0]) + 1 < np.median(tree.query(sample, eps=0.5)[0]):
        raise ResultError("The mesh seems to be in RAS coordinates. Save it in LPS, as it was exported.")
    distance, same = tree.query(mesh.vertices, distance_upper_bound=_SAME_VERTEX_MM)
    kept = np.isfinite(distance)
    vertices = np.where(kept[:, None], exported.vertices[np.where(kept, same, 0)], mesh.vertices)
    gone = np.ones(len(exported.vertices), bool)
    gone[same[kept]] = False

    values = np.full(len(gone), targets[0].value) if lesion is not None else case.surface().values
    owners = _owners(mesh, tree, values) if len(targets) > 1 else np.full(len(vertices), targets[0].value)
    changes: list[Change] = []
    edit = Edit("Take in a mesh", {}, ())
    for target in targets:
        own = owners == target.value
        moved = np.vstack([vertices[own & ~kept], exported.vertices[gone & (values == target.value)]])
        if own.any() and len(moved):
            before = case.surface().part(target.value) if lesion is None else exported
            edit = _taken(target, before, Mesh(vertices, mesh.faces[own[mesh.faces[:, 0]]]), moved)
            changes += edit.changes
    return Edit(edit.action, edit.inputs, tuple(changes))


def _owners(mesh: Mesh, tree: KDTree, values: np.ndarray) -> np.ndarray:
    """For each vertex, the organ that most of its piece of the mesh is nearest to."""
    edges = (mesh.faces.ravel(), np.roll(mesh.faces, 1, axis=1).ravel())
    count, pieces = connected_components(sparse.coo_array((np.ones(mesh.faces.size), edges), (len(mesh.vertices),) * 2))
    asked = np.union1d(np.unique(pieces, return_index=True)[1], np.arange(0, len(pieces), len(pieces) // _SAMPLE + 1))
    votes = np.zeros((count, values.max() + 1))
    np.add.at(votes, (pieces[asked], values[tree.query(mesh.vertices[asked], eps=0.5)[1]]), 1)
    return votes.argmax(axis=1)[pieces]


def _taken(target: Target, before: Mesh, after: Mesh, moved: np.ndarray) -> Edit:
    window = target.window(moved, 3.0)
    new = following(window, before, after)
    old_ml = volume_ml(target.region)
    shared_ml = old_ml - volume_ml(window.with_array(window.array & ~new.array))
    if shared_ml < _LEAST_SHARED * max(old_ml, new_ml := enclosed_ml(after.vertices, after.faces)):
        raise ResultError(
            f"The mesh holds {new_ml:.1f} ml, and only {shared_ml:.1f} of the {old_ml:.1f} ml of {target.name}. Check "
            "that it is this structure's, in LPS millimetres. A lesion's mesh needs that lesion's number."
        )
    return target.edit("Take in a mesh", {}, new)
