"""Regularising a deformation: SRDM, and the two methods that its paper compares it with."""

import numpy as np

from lrsd.settings import Settings
from lrsd.solvers.fista import SparseCode, sparse_code
from lrsd.solvers.statistics import project

_CODE_WEIGHT = 100.0
_ERROR_WEIGHT = 16.0
"""Eq. 5's lambda_1 and lambda_2, for offsets in millimetres: a misfit beyond 8 mm is a gross error."""


def encode(offsets: np.ndarray, repository: np.ndarray) -> SparseCode:
    """Eq. 5."""
    return sparse_code(offsets, repository, _CODE_WEIGHT, _ERROR_WEIGHT)


def regularise(offsets: np.ndarray, repository: np.ndarray, settings: Settings) -> np.ndarray:
    if settings.deformation_prior == "ffd":
        return offsets
    if settings.deformation_prior == "sdm":
        return project(offsets, repository)
    # The paper keeps only D x. The small dense rest is mostly the patient's own anatomy, so it stays here.
    return offsets - encode(offsets, repository).sparse
