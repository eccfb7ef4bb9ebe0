"""Eq. 4 for one new column, with the subspace of the others held fixed.

The nuclear norm then acts as a ridge on the column's coefficients, and minimising over E and Z leaves Huber's loss.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lrsd.solvers.spcp import Decomposition

Threshold = Callable[[np.ndarray], float]
"""Gives the size above which a residual is a gross error, from the sizes of all residuals."""


@dataclass(frozen=True)
class ColumnFit(Decomposition):
    coefficients: np.ndarray


def fit_column(
    column: np.ndarray,
    basis: np.ndarray,
    *,
    ridge: np.ndarray | float,
    threshold: Threshold,
    weights: np.ndarray | None = None,
    rounds: int = 5,
) -> ColumnFit:
    """Minimise `sum(weights * huber(|column - b @ basis| / threshold)) + sum(ridge * b^2) / 2` by reweighting.

    `column` is `[m, d]` and `basis` `[n, m, d]`. The `d` values of an entry, such as a landmark's coordinates, are
    a gross error together or not at all.
    """
    flat = basis.reshape(len(basis), column.size)
    column = column.astype(flat.dtype)
    weights = np.ones(len(column), flat.dtype) if weights is None else weights.astype(flat.dtype)
    coefficients = np.zeros(len(basis), flat.dtype)
    for remaining in range(rounds, -1, -1):
        residual = column - (coefficients @ flat).reshape(column.shape)
        sizes = np.sqrt(np.einsum("md,md->m", residual, residual))
        limit = threshold(sizes)
        kept = limit / np.maximum(sizes, limit)
        if remaining:
            weighted = flat * np.repeat(weights * kept, column.shape[1])
            normal = weighted @ flat.T + np.eye(len(basis)) * (limit**2 * ridge)
            coefficients = np.linalg.solve(normal, weighted @ column.ravel()).astype(flat.dtype)
    dense = residual * kept[:, None]
    return ColumnFit(column - residual, residual - dense, dense, coefficients)


def self_scaling(factor: float, weights: np.ndarray, floor: float) -> Threshold:
    """The threshold that Eq. 4 sets itself when lambda is `factor` times lambda_0 and Z is small.

    What a column keeps outside the others' subspace costs its Euclidean norm, so at the optimum no kept entry
    exceeds `factor` times their root mean square.
    """
    shares = weights / weights.sum()

    def threshold(sizes: np.ndarray) -> float:
        limit = np.inf
        for _ in range(12):
            limit = factor * float(shares @ np.minimum(sizes, limit) ** 2) ** 0.5
        return max(limit, floor)

    return threshold
