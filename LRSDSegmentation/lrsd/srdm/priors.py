"""Regularising a deformation: SRDM, and the statistical deformation model that its paper compares it with."""

from collections.abc import Callable

import numpy as np

from lrsd.solvers.fista import sparse_code
from lrsd.solvers.statistics import project

Prior = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes a deformation's offsets and the repository, and gives the regularised offsets."""

_CODE_WEIGHT = 100.0
_ERROR_WEIGHT = 16.0
"""Eq. 5's lambda_1 and lambda_2, for offsets in millimetres: a misfit beyond 8 mm is a gross error."""


def compose(offsets: np.ndarray, repository: np.ndarray) -> np.ndarray:
    """D x of Eq. 5: the sparse combination of training deformations that fits, but for sparse gross errors."""
    return sparse_code(offsets, repository, _CODE_WEIGHT, _ERROR_WEIGHT).coefficients @ repository


PRIORS: dict[str, tuple[Prior | None, Prior | None]] = {
    "srdm": (compose, None),
    "srdm-published": (None, compose),
    "sdm": (project, None),
    "sdm-published": (None, project),
    "ffd": (None, None),
}
"""For each `deformation_prior`: what acts between the registration's rounds, and what acts on its result."""
