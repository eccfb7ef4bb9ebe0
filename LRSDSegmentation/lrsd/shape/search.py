"""The moves of the hierarchical ASM search (Algorithm 4): a first shape, then one iteration at a time."""

import numpy as np

from lrsd.geometry import mesh
from lrsd.geometry.transforms import Affine
from lrsd.geometry.volume import Grid
from lrsd.settings import DEFAULT, Settings
from lrsd.shape.alignment import matching_moments
from lrsd.shape.outline import Outline
from lrsd.shape.priors import Refined, refine
from lrsd.shape.repository import ShapeModel

OUTLINE_POINTS = 3000
_LEAST_SEEN = 0.3
"""A smaller share of an organ says little about its extent."""
_COARSE_LANDMARKS = 642
_FIRST_MODES = 30
_STRETCH_SD = 0.08
_MISFIT_MM = np.geomspace(120, 25, 10)
"""What a match is trusted to, round by round. Matches err together, so this is far above their distance."""


def posed_mean(shapes: ShapeModel, inside: np.ndarray, scan: Grid) -> np.ndarray:
    """The mean shape with the centre and extent of the points `inside` an organ, as far as the scan shows both."""
    grid = Grid.around(shapes.mean, np.ptp(shapes.mean) / 32)
    solid = grid.points(np.argwhere(mesh.rasterise(shapes.mean, grid).array))
    pose = Affine(np.eye(3), inside.mean(axis=0) - solid.mean(axis=0))
    for _ in range(3):
        seen = scan.contains(pose.apply(solid))
        if seen.mean() > _LEAST_SEEN:
            pose = matching_moments(solid[seen], inside)
    return pose.apply(shapes.mean)


def first_shape(shapes: ShapeModel, outline: Outline, centre: np.ndarray, scan: Grid) -> np.ndarray:
    """The shape of the model's main modes, stretched a little, that best explains an outline."""
    stretches = [_STRETCH_SD * np.outer(shapes.mean[:, source], target) for source in range(3) for target in np.eye(3)]
    shifts = [np.broadcast_to(100 * axis, shapes.mean.shape) for axis in np.eye(3)]
    basis = np.array([*shapes.modes[:_FIRST_MODES], *stretches, *shifts], float)
    coarse = basis[:, :_COARSE_LANDMARKS].reshape(len(basis), -1)
    landmarks = start = shapes.mean + centre
    sparse_outline = Outline(outline.points[:1000], outline.normals[:1000])
    for misfit in _MISFIT_MM:
        vertices = landmarks[:_COARSE_LANDMARKS]
        targets, weights = sparse_outline.pull(vertices, mesh.normals(landmarks)[:_COARSE_LANDMARKS])
        weighted = coarse * np.repeat(weights * scan.contains(vertices), 3) / misfit**2
        wanted = (targets - start[:_COARSE_LANDMARKS]).ravel()
        amounts = np.linalg.solve(weighted @ coarse.T + np.eye(len(basis)), weighted @ wanted)
        landmarks = start + np.tensordot(amounts, basis, 1)
    return landmarks


def fit_closest_points(shapes: ShapeModel, landmarks: np.ndarray, outline: Outline, scan: Grid) -> np.ndarray:
    """Landmarks that an atlas has carried near a first mask, drawn onto it."""
    for _ in range(4 if len(outline.points) else 0):
        landmarks = iterate(shapes, landmarks, outline_targets(outline, landmarks), 0, scan, DEFAULT).landmarks
    return landmarks


def outline_targets(outline: Outline, landmarks: np.ndarray) -> np.ndarray:
    """Where an outline draws each landmark."""
    targets, weights = outline.pull(landmarks, mesh.normals(landmarks))
    return landmarks + mesh.diffuse(weights[:, None] * (targets - landmarks), 1) / mesh.diffuse(weights, 1)[:, None]


def iterate(
    shapes: ShapeModel, landmarks: np.ndarray, targets: np.ndarray, level: int, scan: Grid, settings: Settings
) -> Refined:
    """Move the landmarks to their targets, then let the shape prior refine them.

    LRSD-SM keeps small detail, so it does not smooth. Neighbours move together here instead, which keeps the surface
    from folding. Landmarks beyond the scan have no target, and follow the prior.
    """
    seen = scan.contains(landmarks)
    moved = landmarks + mesh.diffuse((targets - landmarks) * seen[:, None], 2)
    normals = mesh.normals(moved)
    uneven = mesh.neighbour_mean() @ moved - moved
    moved += 0.4 * (uneven - 0.8 * np.sum(uneven * normals, axis=1, keepdims=True) * normals)
    return refine(shapes, moved, level, settings, np.where(seen, 1.0, 0.0) if seen.mean() > 0.1 else None)
