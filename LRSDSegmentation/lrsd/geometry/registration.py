"""Free-form registration of two images, from coarse to fine.

Images are on grids along the patient's axes. Each result maps points of the fixed image to the moving one. Nothing
is random, so it is the same on every run.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lrsd.geometry.optimisation import Samples, fit_spline, require_overlap
from lrsd.geometry.resampling import smooth
from lrsd.geometry.similarity import Metric, Similarity
from lrsd.geometry.transforms import Spline
from lrsd.geometry.volume import Grid, Volume
from lrsd.runtime.cache import key_of, remembered

BLUR = 0.06
"""A level's images are blurred by this share of its lattice's spacing."""
SAMPLES_PER_CELL = 6
"""Along each axis. More say nothing new to a coarse lattice."""


@dataclass(frozen=True)
class Plan:
    """How a B-spline registration proceeds."""

    spacings: tuple[float, ...]
    """Millimetres between control points at each level, coarsest first."""
    iterations: int = 20
    """Of L-BFGS, at each level."""
    stiffness: float = 2.0
    """Eq. 1's lambda: the weight of the bending energy, in mm²."""
    metric: Metric = "information"
    samples: int = 30_000
    """The most points at which the images are compared."""


def register_spline(fixed: Volume, moving: Volume, region: np.ndarray, plan: Plan, cache: Path | None = None) -> Spline:
    """Deform, measured at the fixed image's voxels in `region`. The lattice depends on its grid and the plan alone.

    With a `cache` folder, the same registration is done only once.
    """
    if cache is None:
        return _deform(fixed, moving, region, plan)
    voxels = hashlib.sha256(b"".join(array.tobytes() for array in (fixed.array, moving.array, region))).hexdigest()
    path = cache / "registrations" / key_of(plan, fixed.grid, moving.grid, voxels)
    return remembered(path, Spline, lambda: _deform(fixed, moving, region, plan))


def _deform(fixed: Volume, moving: Volume, region: np.ndarray, plan: Plan) -> Spline:
    spline = Spline.still(fixed.grid.corners, plan.spacings[0])
    for spacing in plan.spacings:
        samples = Samples.of(fixed.with_array(region), plan.samples, spacing / SAMPLES_PER_CELL)
        require_overlap(moving.grid.contains(samples.points.T))
        values = smooth(fixed, BLUR * spacing).at(samples.points.T)
        similarity = Similarity(values, smooth(moving, BLUR * spacing), plan.metric)
        start = spline.on(Grid.around(fixed.grid.corners, spacing, spacing), fixed.grid)
        spline = fit_spline(start, samples, similarity, plan.stiffness, plan.iterations)
    return spline
