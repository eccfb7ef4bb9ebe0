"""Affine and free-form registration: Eq. 1 of the SRDM paper, minimised by L-BFGS from coarse to fine.

Images are on grids along the patient's axes. Each result maps points of the fixed image to the moving one. Nothing
is random, so it is the same on every run.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy import fft, optimize

from lrsd.errors import InputError
from lrsd.geometry.regions import bounds
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.similarity import Metric, Similarity
from lrsd.geometry.transforms import Affine, Spline, along_axes, lattice_weights
from lrsd.geometry.volume import Grid, Volume
from lrsd.runtime.cache import key_of, remembered

_AFFINE_BLURS_MM = (8.0, 4.0)
_AFFINE_ITERATIONS = 15
_AFFINE_SAMPLES = 8000
_BLUR = 0.06
"""A level's images are blurred by this share of its lattice's spacing."""
_SAMPLES_PER_CELL = 6
"""Along each axis. More say nothing new to a coarse lattice."""
_CURVATURE = 1e-3
"""Roughly how fast the similarity falls, per square mm of displacement. It only sets the scale of the unknowns."""
_FIRST_GAIN = 1e-3
"""L-BFGS's first step has length 1. The unknowns are scaled so that it changes the similarity by about this."""
_LEAST_OVERLAP = 0.05
_NO_OVERLAP = "The atlas could not be registered to this scan. Check that the scan shows the whole organ."


@dataclass(frozen=True)
class Plan:
    """How a B-spline registration proceeds."""

    spacings: tuple[float, ...]
    """Millimetres between control points at each level, coarsest first."""
    iterations: int = 20
    """Of L-BFGS, at each level."""
    stiffness: float = 2.0
    """Eq. 1's lambda: the weight of the bending energy, the displacement's mean squared Laplacian, in mm²."""
    metric: Metric = "information"
    samples: int = 30_000
    """The most points at which the images are compared."""


def register_affine(fixed: Volume, moving: Volume, region: np.ndarray) -> Affine:
    """Align by mutual information at the fixed image's voxels in `region`. The images must overlap roughly."""
    samples = _Samples(fixed, moving, region, _AFFINE_SAMPLES)
    centre, lever = samples.points.mean(axis=1), samples.points.std(axis=1) + fixed.grid.spacing
    # A strain is solved for as the move that it makes one lever's length from the centre.
    basis = np.vstack([(samples.points.T - centre).T / lever[:, None], np.ones(samples.points.shape[1])])
    basis, moves = basis.astype(np.float32), np.zeros((3, 4))

    def cost(similarity: Similarity, moves: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = similarity(samples.points + moves @ basis)
        return -value, -gradient @ basis.T

    for blur in _AFFINE_BLURS_MM:
        blurred = partial(cost, samples.similarity(blur, "information"))
        moves = _minimise(blurred, moves, np.array(_CURVATURE), _AFFINE_ITERATIONS)
    strain = moves[:, :3] / lever
    return Affine(np.eye(3) + strain, moves[:, 3] - strain @ centre)


def register_spline(fixed: Volume, moving: Volume, region: np.ndarray, plan: Plan, cache: Path | None = None) -> Spline:
    """Deform, measured at the fixed image's voxels in `region`. The lattice depends on its grid and the plan alone.

    With a `cache` folder, the same registration is done only once.
    """
    if cache is None:
        return _deform(fixed, moving, region, plan)
    voxels = hashlib.sha256(b"".join(array.tobytes() for array in (fixed.array, moving.array, region))).hexdigest()
    path = cache / "registrations" / key_of(plan, fixed.grid, moving.grid, voxels)
    return remembered(path, Spline, lambda: _deform(fixed, moving, region, plan))


class _Samples:
    """The points of `region` at which the images are compared. They lie on a grid, where a spline is separable."""

    def __init__(self, fixed: Volume, moving: Volume, region: np.ndarray, most: int, least_mm: float = 0.0) -> None:
        self._fixed, self._moving = fixed, moving
        if not region.any():
            raise InputError(_NO_OVERLAP)
        self.volume = 1000 * fixed.grid.voxel_ml * np.count_nonzero(region)
        # Interpolation smooths noise, so points that all began on voxels would gain by any move. The odd factor
        # spreads them between the voxels.
        spacing = 1.037 * max((self.volume / most) ** (1 / 3), least_mm, 0.6 * min(fixed.grid.spacing))
        self.grid = Grid.around(fixed.grid.cropped(bounds(region)).corners, spacing)
        self.chosen = np.flatnonzero(resample(fixed.with_array(region), self.grid).array >= 0.5)
        points = self.grid.points(np.stack(np.unravel_index(self.chosen, self.grid.shape), axis=1))
        if np.count_nonzero(moving.grid.contains(points)) <= _LEAST_OVERLAP * len(points):
            raise InputError(_NO_OVERLAP)
        self.points = np.ascontiguousarray(points.T, np.float32)

    def similarity(self, blur_mm: float, metric: Metric) -> Similarity:
        return Similarity(smooth(self._fixed, blur_mm).at(self.points.T), smooth(self._moving, blur_mm), metric)


def _deform(fixed: Volume, moving: Volume, region: np.ndarray, plan: Plan) -> Spline:
    lattices = [Grid.around(fixed.grid.corners, spacing, spacing) for spacing in plan.spacings]
    spline = Spline(np.zeros((*lattices[0].shape, 3), np.float32), lattices[0])
    for lattice in lattices:
        samples = _Samples(fixed, moving, region, plan.samples, lattice.spacing[0] / _SAMPLES_PER_CELL)
        spline = _level(spline.on(lattice, fixed.grid), samples, plan)
    return spline


def _level(start: Spline, samples: _Samples, plan: Plan) -> Spline:
    """The unknowns are the offsets' cosine transform, in which the bending energy is a weighted sum of squares."""
    lattice, spacing = start.lattice, start.lattice.spacing[0]
    similarity = samples.similarity(_BLUR * spacing, plan.metric)
    weights = [fft.dct(each, norm="ortho").astype(np.float32) for each in lattice_weights(lattice, samples.grid)]
    transposed = [each.T.copy() for each in weights]
    cell = spacing**3 / samples.volume
    waves = np.ix_(*(2 / spacing * np.sin(np.pi / 2 * np.arange(size) / size) for size in lattice.shape))
    stiffness = np.asarray(plan.stiffness * cell * sum(wave**2 for wave in waves) ** 2, np.float32)
    forces = np.zeros((3, np.prod(samples.grid.shape)), np.float32)

    def cost(spectrum: np.ndarray) -> tuple[float, np.ndarray]:
        moves = along_axes(weights, spectrum).reshape(3, -1).take(samples.chosen, axis=1)
        value, gradient = similarity(samples.points + moves)
        for force, along in zip(forces, gradient, strict=True):
            force[samples.chosen] = along
        tension = stiffness * spectrum
        pull = along_axes(transposed, forces.reshape(3, *samples.grid.shape))
        return float(np.vdot(tension, spectrum)) - value, 2 * tension - pull

    spectrum = fft.dctn(np.moveaxis(start.offsets, -1, 0), axes=(1, 2, 3), norm="ortho")
    spectrum = _minimise(cost, spectrum, _CURVATURE * cell + 2 * stiffness, plan.iterations)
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
