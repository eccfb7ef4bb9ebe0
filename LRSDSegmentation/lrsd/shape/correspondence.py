"""Corresponding landmarks: one closed template surface, fitted to every training mask."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from lrsd.geometry import mesh
from lrsd.shape.alignment import align_shapes, matching_moments
from lrsd.shape.outline import Outline

OUTLINE_POINTS = 4000
_STIFFNESS = np.geomspace(3000, 0.4, 18)


def build_template(outlines: Sequence[Outline]) -> np.ndarray:
    """An evenly meshed mean of a few outlines, grown from a sphere."""
    template = mesh.icosphere()[0]
    for stiffness in (_STIFFNESS[:8:2], _STIFFNESS[:12:2]):
        shapes = [_fit_closest_points(_stretched(template, outline), outline, stiffness) for outline in outlines]
        template = _evened(align_shapes(shapes)[1])
    return template


def place_landmarks(template: np.ndarray, outline: Outline) -> np.ndarray:
    """The template's vertices on the outline: stiff at first, so that lobes find lobes, then supple."""
    return _fit_closest_points(_stretched(template, outline), outline, _STIFFNESS)


def group_estimates(shapes: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each shape as the group's main modes draw it, which undoes slides along the surface that no other shares."""
    centres = np.array([shape.mean(axis=0) for shape in shapes])[:, None]
    rows = (np.array(shapes) - centres).reshape(len(shapes), -1)
    mean = rows.mean(axis=0)
    modes = np.linalg.svd(rows - mean, full_matrices=False)[2][: len(shapes) // 4]
    return list((mean + (rows - mean) @ modes.T @ modes).reshape(len(shapes), -1, 3) + centres)


def refit(estimate: np.ndarray, outline: Outline) -> np.ndarray:
    """Landmarks that are already near the outline, fitted onto it."""
    return _fit_closest_points(estimate, outline, _STIFFNESS[9::2])


def _stretched(template: np.ndarray, outline: Outline) -> np.ndarray:
    return matching_moments(template, outline.points).apply(template)


def _fit_closest_points(rest: np.ndarray, outline: Outline, stiffness: np.ndarray) -> np.ndarray:
    """Non-rigid closest-point matching that charges for bending the displacement from `rest`."""
    laplacian = sparse.eye_array(len(rest)) - mesh.neighbour_mean()
    bending = laplacian.T @ laplacian
    landmarks = rest
    for charge in stiffness:
        targets, weights = outline.pull(landmarks, mesh.normals(landmarks))
        system = splu((sparse.diags_array(weights) + 10 * charge * bending).tocsc(), "MMD_AT_PLUS_A", 0.0)
        landmarks = rest + system.solve(weights[:, None] * (targets - rest))
    return landmarks


def _evened(landmarks: np.ndarray) -> np.ndarray:
    """Slide the vertices along the surface until the triangles have like areas."""
    faces = mesh.faces()
    for _ in range(300):
        a, b, c = landmarks[faces.T]
        weight = np.repeat(np.sum(np.cross(b - a, c - a) ** 2, axis=1), 3)
        centres = np.repeat((a + b + c) / 3, 3, axis=0) * weight[:, None]
        sums = np.stack([np.bincount(faces.ravel(), axis) for axis in centres.T], axis=1)
        move = sums / np.bincount(faces.ravel(), weight)[:, None] - landmarks
        normals = mesh.normals(landmarks)
        landmarks = landmarks + 0.7 * (move - np.sum(move * normals, axis=1, keepdims=True) * normals)
    return landmarks
