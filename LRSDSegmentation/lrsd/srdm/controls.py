"""An organ's deformation as B-spline control points, the vector c of the SRDM paper."""

import numpy as np
from scipy import linalg, sparse

from lrsd.geometry.transforms import Affine, Spline, b_splines
from lrsd.geometry.volume import Grid

_SPACING_MM = 20.0
_STIFFNESS = 0.02
_RIDGE = 0.002


class Controls:
    """The lattice around a template's landmarks.

    Control points are fitted to where the landmarks go, so that they describe the organ and not its neighbours,
    and so that a mask without an image gives a deformation too.
    """

    def __init__(self, landmarks: np.ndarray) -> None:
        self.landmarks = landmarks
        self.lattice = Grid.around(landmarks, _SPACING_MM, _SPACING_MM)
        shape = self.lattice.shape
        weights = map(b_splines, self.lattice.indices(landmarks).T, shape)
        self._basis = sparse.csr_array(np.einsum("nk,nj,ni->nkji", *weights).reshape(len(landmarks), -1))
        rows = [sparse.csr_array(np.diff(np.eye(size), axis=0).T @ np.diff(np.eye(size), axis=0)) for size in shape]
        membrane = sparse.kronsum(sparse.kronsum(rows[2], rows[1]), rows[0])
        normal = self._basis.T @ self._basis + _STIFFNESS * membrane + _RIDGE * sparse.eye_array(membrane.shape[0])
        self._factor = linalg.cho_factor(normal.toarray())

    def fit(self, carried: np.ndarray) -> tuple[Affine, np.ndarray]:
        """The affine part of the move to the `carried` landmarks, and the flat offsets of what comes before it."""
        affine = Affine.between(self.landmarks, carried)
        offsets = linalg.cho_solve(self._factor, self._basis.T @ (affine.undo(carried) - self.landmarks))
        return affine, offsets.ravel().astype(np.float32)

    def spline(self, offsets: np.ndarray) -> Spline:
        return Spline(offsets.reshape(*self.lattice.shape, 3), self.lattice)
