"""Stable principal component pursuit (Eq. 4) by three-block ADMM (Algorithm 1).

The paper's columns are rows here, so that each sample is contiguous in memory.
"""

from dataclasses import dataclass

import numpy as np

from lrsd.solvers.shrinkage import shrink, shrink_singular_values

_LARGEST_PENALTY = 1e9
_MOST_ITERATIONS = 2000


@dataclass(frozen=True)
class Decomposition:
    """The paper's A, E and Z, which add up to its D."""

    low_rank: np.ndarray
    sparse: np.ndarray
    dense: np.ndarray


def default_weights(shape: tuple[int, ...]) -> tuple[float, float]:
    """Table 3's lambda_0 and gamma_0, the latter for noise of standard deviation 1."""
    return max(shape) ** -0.5, 0.5 / (shape[0] ** 0.5 + shape[1] ** 0.5)


def decompose(
    samples: np.ndarray, sparse_weight: float, dense_weight: float, *, tolerance: float = 1e-7, growth: float = 1.2
) -> Decomposition:
    """Minimise `|A|_* + sparse_weight |E|_1 + dense_weight |Z|_F^2` subject to `samples = A + E + Z`.

    An infinite `dense_weight` forbids Z, which leaves the convex form of Eq. 2. `growth` is the paper's rho: nearer
    to 1, the result is nearer to the optimum and takes longer. Single precision needs a `tolerance` of 1e-5 or more.
    """
    low_rank, sparse, dense = (np.zeros_like(samples) for _ in range(3))
    if not samples.any():
        return Decomposition(low_rank, sparse, dense)
    spectral_norm = float(np.linalg.eigvalsh(samples @ samples.T)[-1]) ** 0.5
    enough = tolerance * np.linalg.norm(samples)
    penalty = 1.25 / spectral_norm
    # The multiplier is kept as Y / mu, the only form in which the updates use it.
    multiplier = samples / (penalty * max(spectral_norm, float(np.abs(samples).max()) / sparse_weight))
    for _ in range(_MOST_ITERATIONS):
        rest = samples + multiplier
        low_rank = shrink_singular_values(rest - sparse - dense, 1 / penalty)
        rest -= low_rank
        sparse = shrink(rest - dense, sparse_weight / penalty)
        rest -= sparse
        np.multiply(rest, penalty / (penalty + 2 * dense_weight), out=dense)
        rest -= dense
        if np.linalg.norm(rest - multiplier) < enough:
            break
        raised = min(growth * penalty, _LARGEST_PENALTY)
        np.multiply(rest, penalty / raised, out=multiplier)
        penalty = raised
    return Decomposition(low_rank, sparse, dense)
