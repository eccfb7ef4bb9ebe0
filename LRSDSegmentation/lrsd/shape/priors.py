"""Shape refinement: LRSD-SM (section 3.2), and the priors that the paper compares it with."""

from dataclasses import dataclass

import numpy as np

from lrsd.geometry.mesh import diffuse
from lrsd.settings import Settings
from lrsd.shape.alignment import similarity
from lrsd.shape.repository import ShapeModel
from lrsd.solvers.column import ColumnFit, fit_column, self_scaling
from lrsd.solvers.fista import sparse_code
from lrsd.solvers.spcp import decompose, default_weights
from lrsd.solvers.statistics import project

SPARSE_FACTOR = 1.8
"""Table 3's multiple of lambda_0."""
_ADMM_FACTORS = ((SPARSE_FACTOR, 1.0), (2.5, 5.0), (4.0, 50.0))
"""The multiples of lambda_0 and gamma_0 at each level. The prior is firm at first, and keeps thin lobes at last."""
_RIDGE = 8.0
"""Neighbouring landmarks err together: this counts the 7686 coordinates as about a hundred measurements."""
_POSE_RIDGE = 1e-3
_SMALLEST_GROSS_ERROR_MM = 1.5
_SSC_CODE_WEIGHT = 500.0
_SSC_ERROR_WEIGHT = 6.0


@dataclass(frozen=True)
class Refined:
    landmarks: np.ndarray
    sparse: np.ndarray
    """`[2562]`: the millimetres of gross error that were taken out at each landmark."""


def refine(
    shapes: ShapeModel, landmarks: np.ndarray, level: int, settings: Settings, weights: np.ndarray | None = None
) -> Refined:
    """Make `landmarks` a plausible shape, by the prior of the level's most similar subgroup.

    `weights` run from 0, for a landmark that was not observed and that the model fills in, to 1.
    """
    if settings.shape_prior == "none":
        return Refined(landmarks, np.zeros(len(landmarks)))
    weights = np.ones(len(landmarks)) if weights is None else np.maximum(weights, 1e-6)

    # The pose is that of a first robust fit, so that neither a leak nor a missing part tilts it.
    pose = similarity(shapes.mean, landmarks, weights)
    rough = _fit_modes(pose.undo(landmarks), shapes.mean, shapes.modes, weights)
    plausible = pose.apply(shapes.mean + rough.low_rank)
    pose = similarity(shapes.mean, plausible)
    shape, plausible = pose.undo(landmarks), pose.undo(plausible)
    group = min(
        shapes.subgroups[level],
        key=lambda group: np.square(shapes.mean + np.tensordot(group.centre, shapes.modes, 1) - plausible).sum(),
    )

    mean, modes = shapes.statistics(group)
    fit = _fit_modes(shape, mean, modes, weights)
    refined, sparse = mean + fit.low_rank + _carried_on(fit.dense, weights), fit.sparse
    if settings.shape_prior != "lrsd" or settings.solver == "admm":
        completed = refined + weights[:, None] * (shape - refined)
        refined, sparse = _by_repository(completed, shapes.columns(group), level, settings)
    return Refined(pose.apply(refined), np.linalg.norm(sparse, axis=1) * pose.scale * weights)


def _fit_modes(shape: np.ndarray, mean: np.ndarray, modes: np.ndarray, weights: np.ndarray) -> ColumnFit:
    """The one-column form of Eq. 4, with small shifts, turns and changes of size as seven more modes, all but free."""
    unit = mean / np.linalg.norm(mean, axis=1).mean()
    turns = np.cross(np.eye(3)[:, None], unit)
    shifts = np.broadcast_to(np.eye(3)[:, None], turns.shape)
    basis = np.concatenate([modes, shifts, turns, unit[None]], dtype=np.float32)
    ridge = np.where(np.arange(len(basis)) < len(modes), _RIDGE, _POSE_RIDGE)
    threshold = self_scaling(SPARSE_FACTOR, weights, _SMALLEST_GROSS_ERROR_MM)
    return fit_column(shape - mean, basis, ridge=ridge, threshold=threshold, weights=weights, rounds=4)


def _carried_on(detail: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Let observed detail fade into the unobserved part, so that no step is left between them."""
    if weights.min() == 1:
        return detail
    trust = weights[:, None]
    observed = filled = trust * detail
    for _ in range(12):
        filled = observed + (1 - trust) * diffuse(filled, 1)
    return filled


def _by_repository(
    shape: np.ndarray, columns: np.ndarray, level: int, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """The refined shape and its gross errors, by a prior that works on the training shapes themselves."""
    mean = columns.mean(axis=0)
    sample, samples = (shape - mean).ravel(), (columns - mean).reshape(len(columns), -1)
    if settings.shape_prior == "pca":
        refined, sparse = project(sample, samples), np.zeros_like(sample)
    elif settings.shape_prior == "ssc":
        code = sparse_code(sample, samples, _SSC_CODE_WEIGHT, _SSC_ERROR_WEIGHT)
        refined, sparse = code.coefficients @ samples, code.sparse
    else:
        matrix = np.vstack([samples, sample], dtype=np.float32)
        sparse_weight, dense_weight = np.multiply(default_weights(matrix.shape), _ADMM_FACTORS[level]).tolist()
        parts = decompose(
            matrix, sparse_weight, dense_weight if settings.shape_prior == "lrsd" else np.inf, tolerance=1e-3
        )
        refined, sparse = parts.low_rank[-1], parts.sparse[-1]
    return mean + refined.reshape(shape.shape), sparse.reshape(shape.shape)
