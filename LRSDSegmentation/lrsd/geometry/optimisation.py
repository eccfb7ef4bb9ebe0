"""Fitting a B-spline lattice to a similarity, by L-BFGS: Eq. 1 of the SRDM paper."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft, optimize

from lrsd.errors import InputError
from lrsd.geometry.regions import bounds
from lrsd.geometry.resampling import resample
from lrsd.geometry.similarity import Similarity
from lrsd.geometry.transforms import Spline, along_axes, lattice_weights
from lrsd.geometry.volume import Grid, Volume

_CURVATURE = 1e-3
"""Roughly how fast the similarity falls, per square mm of displacement. It only sets the scale of the unknowns."""
_FIRST_GAIN = 1e-3
"""L-BFGS's first step has length 1. The unknowns are scaled so that it changes the similarity by about this."""
_LEAST_OVERLAP = 0.05
_NO_OVERLAP = "The atlas could not be registered to this scan. Check that the scan shows the whole organ."


@dataclass(frozen=True, eq=False)
class Samples:
    """The points at which two images are compared. They lie on a grid, where a spline is separable."""

    grid: Grid
    chosen: np.ndarray
    """Flat indices of the grid."""
    volume: float
    """Of the region that they stand for, in mm³."""

    @classmethod
    def of(cls, region: Volume, most: int, least_mm: float = 0.0) -> "Samples":
        """About `most` points of a boolean region, or fewer if they would be under `least_mm` apart."""
        if not region.array.any():
            raise InputError(_NO_OVERLAP)
        volume = 1000 * region.grid.voxel_ml * np.count_nonzero(region.array)
        # Interpolation smooths noise, so points that all began on voxels would gain by any move. The odd factor
        # spreads them between the voxels.
        spacing = 1.037 * max((volume / most) ** (1 / 3), least_mm, 0.6 * min(region.grid.spacing))
        grid = Grid.around(region.grid.cropped(bounds(region.array)).corners, spacing)
        return cls(grid, np.flatnonzero(resample(region, grid).array >= 0.5), volume)

    @cached_property
    def points(self) -> np.ndarray:
        """`[3, n]`."""
        indices = np.stack(np.unravel_index(self.chosen, self.grid.shape), axis=1)
        return np.ascontiguousarray(self.grid.points(indices).T, np.float32)

    def where(self, seen: np.ndarray) -> "Samples":
        """Those that both images show."""
        require_overlap(seen)
        return replace(self, chosen=self.chosen[seen])

    def moves(self, spline: Spline) -> np.ndarray:
        """`[3, n]`: how far a spline moves the points."""
        moves = along_axes(lattice_weights(spline.lattice, self.grid), np.moveaxis(spline.offsets, -1, 0))
        return moves.reshape(3, -1).take(self.chosen, axis=1)


def require_overlap(seen: np.ndarray) -> None:
    if np.count_nonzero(seen) <= _LEAST_OVERLAP * len(seen):
        raise InputError(_NO_OVERLAP)


def fit_spline(start: Spline, samples: Samples, similarity: Similarity, stiffness: float, iterations: int) -> Spline:
    """Eq. 1 on the lattice of `start`. `stiffness` weighs the displacement's mean squared Laplacian, in mm².

    The unknowns are the offsets' cosine transform, in which that bending energy is a weighted sum of squares.
    """
    lattice, spacing = start.lattice, start.lattice.spacing[0]
    weights = [fft.dct(each, norm="ortho").astype(np.float32) for each in lattice_weights(lattice, samples.grid)]
    transposed = [each.T.copy() for each in weights]
    cell = spacing**3 / samples.volume
    waves = np.ix_(*(2 / spacing * np.sin(np.pi / 2 * np.arange(size) / size) for size in lattice.shape))
    bending = np.asarray(stiffness * cell * sum(wave**2 for wave in waves) ** 2, np.float32)
    forces = np.zeros((3, np.prod(samples.grid.shape)), np.float32)

    def cost(spectrum: np.ndarray) -> tuple[float, np.ndarray]:
        moves = along_axes(weights, spectrum).reshape(3, -1).take(samples.chosen, axis=1)
        value, gradient = similarity(samples.points + moves)
        for force, along in zip(forces, gradient, strict=True):
            force[samples.chosen] = along
        tension = bending * spectrum
        pull = along_axes(transposed, forces.reshape(3, *samples.grid.shape))
        return float(np.vdot(tension, spectrum)) - value, 2 * tension - pull

    spectrum = fft.dctn(np.moveaxis(start.offsets, -1, 0), axes=(1, 2, 3), norm="ortho")
    spectrum = _minimise(cost, spectrum, _CURVATURE * cell + 2 * bending, iterations)
    return Spline(np.moveaxis(fft.idctn(spectrum, axes=(1, 2, 3), norm="ortho"), 0, -1).copy(), lattice)


def _minimise(
    cost: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray, curvature: np.ndarray, iterations: int
) -> np.ndarray:
    """`curvature` is a guess at the diagonal of the cost's Hessian, and serves as the preconditioner."""
    scale = np.sqrt(_FIRST_GAIN / curvature)

    def unscaled(step: np.ndarray) -> np.ndarray:
        return (start + scale * step.reshape(start.shape)).astype(np.float32)

    def scaled_cost(step: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = cost(unscaled(step))
        return value / _FIRST_GAIN, (scale / _FIRST_GAIN * gradient).ravel().astype(float)

    options = {"maxiter": iterations, "maxfun": 2 * iterations, "maxcor": 5, "maxls": 6}
    return unscaled(
        optimize.minimize(scaled_cost, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options).x
    )
