"""Sparse coding with sparse gross errors, by FISTA: Eq. 5 of the SRDM paper, and sparse shape composition."""

from dataclasses import dataclass

import numpy as np

from lrsd.solvers.shrinkage import shrink


@dataclass(frozen=True)
class SparseCode:
    coefficients: np.ndarray
    sparse: np.ndarray


def sparse_code(
    sample: np.ndarray,
    atoms: np.ndarray,
    code_weight: float,
    error_weight: float,
    *,
    tolerance: float = 1e-4,
    iterations: int = 1000,
) -> SparseCode:
    """Minimise `|sample - x @ atoms - e|^2 + code_weight |x|_1 + error_weight |e|_1`.

    The best e for a given x is known, so the steps are taken in x alone, where they can be far longer.
    """
    sample = sample.astype(atoms.dtype)
    step = 0.5 / max(float(np.linalg.eigvalsh(atoms @ atoms.T)[-1]), 1e-12)
    limit = error_weight / 2
    code = ahead = np.zeros(len(atoms), atoms.dtype)
    momentum = 1.0
    for _ in range(iterations):
        descent = 2 * (atoms @ np.clip(sample - ahead @ atoms, -limit, limit))
        previous, code = code, shrink(ahead + step * descent, step * code_weight)
        if np.linalg.norm(code - ahead) <= tolerance * np.linalg.norm(code):
            break
        if (ahead - code) @ (code - previous) > 0:  # Momentum that points uphill is dropped.
            momentum = 1.0
        following = (1 + (1 + 4 * momentum**2) ** 0.5) / 2
        ahead = code + (momentum - 1) / following * (code - previous)
        momentum = following
    return SparseCode(code, shrink(sample - code @ atoms, limit))
