"""Regularising a deformation: SRDM, and the two methods that its paper compares it with."""

import numpy as np

from lrsd.settings import Settings
from lrsd.solvers.fista import sparse_code
from lrsd.solvers.statistics import project

_CODE_WEIGHT = 500.0
_ERROR_WEIGHT = 6.0
"""Eq. 5's lambda_1 and lambda_2, for offsets in millimetres."""


def regularise(offsets: np.ndarray, repository: np.ndarray, settings: Settings) -> np.ndarray:
    if settings.deformation_prior == "ffd":
        return offsets
    if settings.deformation_prior == "sdm":
        return project(offsets, repository)
    return sparse_code(offsets, repository, _CODE_WEIGHT, _ERROR_WEIGHT).coefficients @ repository
