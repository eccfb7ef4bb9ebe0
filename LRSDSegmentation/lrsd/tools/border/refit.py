"""What one border point means for its neighbourhood: which voxels turn with it, given the predicted logits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from lrsd.case.edits import Click
from lrsd.geometry.regions import bounds, widened
from lrsd.geometry.resampling import resample
from lrsd.geometry.volume import Triple, Volume
from lrsd.predictors.prediction import MAX_LOGIT
from lrsd.tools.border.features import slope_at_point
from lrsd.tools.border.geodesic import cheapest_path
from lrsd.tools.border.neighbourhood import BOTH_SIDES_WITHIN_MM, Neighbourhood
from lrsd.tools.border.view import CENTRE, HALF, radius, steps

_NO_PATH = np.zeros((0, 3))

# In logits, and chosen with the simulated user on Tr patients that training left out.
_FAVOURS = {True: (1.5, 3.0, 6.0, 16.0), False: (1.5,)}
"""For the way to the border, if it adds and if it removes."""
_BIAS = 0.3
_CAUTION_PER_MM = 0.04
_MOST_CAUTION = 2.0
_DEEPER_LOGITS = 1.0
_UNDOING_LOGITS = 1.5
_HEALTHY_LOGITS = 2.0
_HEALTHY_WITHIN = 0.15
"""A share of the organ's window."""
_PATH_FLOOR = 0.3
"""What a step costs in a voxel that is sure to turn."""
_HOPELESS = 6.0
"""No path is sought through voxels with logits this far below zero."""
_AGAIN_MM = 20.0
_AGAIN_LOGITS = 0.6
_THIN_MM = 5.0
_THIN_LOGITS = 10.0
_SURE = 0.7
_CLEAR_ML = 0.3
"""An error is clear if this much of it, away from the border, has logits over `_SURE`."""
_NEXT_TO_MM = 6.0


@dataclass(frozen=True)
class Refit:
    adding: bool
    turning: Volume
    """The voxels that change sides."""
    logits: Volume
    """Logits of organ after the click, on the same grid."""
    thread: np.ndarray
    """`[n, 3]` places along a way from the point to the border that is too narrow for the grid."""

    @classmethod
    def of(cls, around: Neighbourhood, turning: np.ndarray, lead: np.ndarray, path: np.ndarray = _NO_PATH) -> "Refit":
        logits = lead * np.float32(2 * MAX_LOGIT if around.adding else -2 * MAX_LOGIT)
        return cls(around.adding, Volume(turning, around.grid), Volume(logits, around.grid), around.grid.points(path))


def cautious_logits(
    around: Neighbourhood, logits: np.ndarray, earlier: Sequence[Click], masses: Sequence[Volume]
) -> np.ndarray:
    """The logits that each voxel turns, less what caution asks: too little costs a click, too much costs trust."""
    logits = logits + _BIAS - np.minimum(_CAUTION_PER_MM * around.detour, _MOST_CAUTION)
    if around.gap > BOTH_SIDES_WITHIN_MM:
        # Users click where the error is worst, so the border seldom has to move further than it does there.
        logits -= np.clip((around.depth - 0.85 * around.gap) / 3, 0, _DEEPER_LOGITS)
    if not around.adding:
        # A click in a fissure or a vein looks like one at a leak's base, so healthy organ beside it is at risk.
        healthy = np.exp(-np.square(around.calm_image / _HEALTHY_WITHIN))
        logits -= _HEALTHY_LOGITS * healthy * np.clip(around.gap / BOTH_SIDES_WITHIN_MM - 0.5, 0, 1)
        # A large tumour looks like a leak too, and the user has yet to reject it.
        for mass in masses:
            logits -= MAX_LOGIT * resample(mass, around.grid, fill=0).array
    # The user has seen what earlier points did, and let it stand.
    for click in earlier:
        logits -= _UNDOING_LOGITS * resample(click.removed if around.adding else click.added, around.grid, fill=0).array
    # A user who clicks beside earlier points again has found them too timid.
    again = sum(math.dist(click.point, around.grid.points(CENTRE)) < _AGAIN_MM for click in earlier)
    logits += _AGAIN_LOGITS * min(again, 2)
    # A spike, rind or tunnel that the change would leave goes with it: little is lost if that is wrong.
    favoured = logits
    for _ in range(3):
        enclosed = around.blurred(np.maximum(favoured > 0, around.turned), _THIN_MM)
        favoured = logits + _THIN_LOGITS * np.maximum(enclosed - 0.53, 0)
    return favoured


def pieces_at(region: np.ndarray, place: np.ndarray) -> np.ndarray:
    """The connected pieces of `region` that reach into `place`."""
    pieces, _ = ndimage.label(region)
    return np.isin(pieces, np.setdiff1d(pieces[place], 0))


def outgrows(around: Neighbourhood, logits: np.ndarray) -> bool:
    """Whether the error at the point goes on to the neighbourhood's rim, so that a wider one is needed."""
    error = (logits > 0) & (around.depth > 1.5 * around.voxel_mm)
    at_point = pieces_at(error, around.distance < abs(around.gap) + _NEXT_TO_MM)
    return bool(at_point[radius() > 0.75 * HALF].sum() * around.grid.voxel_ml > 1)


def reaching(around: Neighbourhood, logits: np.ndarray, earlier: Sequence[Triple]) -> Refit:
    """Turn the voxels that `logits` speak for and that hang together with the point, so that the border meets it.

    Where they do not reach from the point to the border, the likeliest way is favoured. Organs have narrow clefts
    but no narrow spikes, so a way that adds is favoured until it is open, and one that removes may stay a thread.
    """
    logits = _restrained(around, logits, earlier)
    turning, lead = _turning(around, logits)
    if _reaches_border(around, turning):
        return Refit.of(around, turning, lead)
    path = _likeliest_path(around, logits)
    way = _cone_around(around, path)
    for favour in _FAVOURS[around.adding]:
        turning, lead = _turning(around, logits + favour * way)
        if _reaches_border(around, turning):
            break
    return Refit.of(around, turning, lead, path)


def _turning(around: Neighbourhood, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lead = _through_point(around, logits)
    turning = pieces_at((lead > 0) & ~around.across, radius() < 2)
    turning[CENTRE] = True
    return turning, lead


def _reaches_border(around: Neighbourhood, turning: np.ndarray) -> bool:
    return bool(around.depth[turning].min() < 1.1 * around.voxel_mm)


def beside(around: Neighbourhood, logits: np.ndarray, earlier: Sequence[Triple]) -> Refit | None:
    """Turn a clear error that begins next to the point, on a side where the border need not move to meet it."""
    logits = _restrained(around, logits, earlier)
    lead = _lead(around, logits)
    pieces, count = ndimage.label((lead > 0) & ~around.across)
    sure = pieces[(logits > _SURE) & (around.depth > 1.1 * around.voxel_mm)]
    clear = np.bincount(sure, minlength=count + 1) * around.grid.voxel_ml >= _CLEAR_ML
    near = np.setdiff1d(pieces[around.distance < abs(around.gap) + _NEXT_TO_MM], 0)
    return Refit.of(around, np.isin(pieces, near[clear[near]]), lead) if clear[near].any() else None


def _likeliest_path(around: Neighbourhood, logits: np.ndarray) -> np.ndarray:
    """Voxels from the point to the border, along a fissure or a vessel where a straight line would tunnel."""
    open_way = (logits > -_HOPELESS) | (around.detour < 2 * around.voxel_mm)
    cost = np.where(open_way, _PATH_FLOOR + np.logaddexp(0, -logits), np.inf)
    box = widened(bounds(passable := pieces_at(open_way & ~around.across, radius() < 1)), 1, cost.shape)
    corner = np.array([part.start for part in box])
    cost = np.where(around.across, _PATH_FLOOR, np.where(passable, cost, np.inf))
    return cheapest_path(cost[box], tuple(HALF - corner), around.across[box]) + corner


def _cone_around(around: Neighbourhood, path: np.ndarray) -> np.ndarray:
    """From 1 on the path to 0 beside it. For a way that adds, it widens towards the border."""
    shares = np.full(around.grid.shape, -1, np.float32)
    shares[tuple(path.T)] = np.linspace(0, 1, len(path))
    box = widened(bounds(shares >= 0), 8, shares.shape)
    off_path, nearest = ndimage.distance_transform_edt(shares[box] < 0, return_indices=True)
    widening = 0.4 * min(around.gap, 12) / around.voxel_mm if around.adding else 0.0
    way = np.zeros_like(shares)
    way[box] = np.exp(-np.square(off_path / (1.1 + widening * shares[box][tuple(nearest)])))
    return way


def _restrained(around: Neighbourhood, logits: np.ndarray, earlier: Sequence[Triple]) -> np.ndarray:
    """Logits that fade towards the neighbourhood's rim, and spare what would bury an earlier point."""
    logits = logits - 2 * MAX_LOGIT * np.clip(5 * radius() / HALF - 4, 0, 1) ** 2
    for point in earlier:
        offset = (around.grid.indices(point) - HALF).astype(np.float32)[:, None, None, None]
        detour = np.linalg.norm(steps() - offset, axis=0) * np.float32(around.voxel_mm) - around.depth
        logits = np.minimum(logits, 2 * (detour - 2))
    return np.maximum(logits, -MAX_LOGIT)


def _lead(around: Neighbourhood, logits: np.ndarray) -> np.ndarray:
    """A smooth field from -0.5 to 0.5 that is positive across the new border."""
    probability = np.where(around.across, 0, expit(logits))
    probability = np.where(around.across, ndimage.maximum_filter(probability, 3), probability)
    return around.blurred(around.turned + (1 - around.turned) * probability, 0.6 * around.voxel_mm) - 0.5


def _through_point(around: Neighbourhood, logits: np.ndarray) -> np.ndarray:
    """The lead, bent so that it falls through zero at the point."""
    near = np.exp(-np.square(around.distance / 4))
    outward = -slope_at_point(around.blurred(np.maximum(expit(logits), around.turned), 2 + 0.15 * around.gap))
    lead = _lead(around, logits - near * (logits[CENTRE] + np.tensordot(outward, steps(), 1)))
    return lead - lead[CENTRE] * np.exp(-np.square(radius() / 2))
