"""What one click means for its neighbourhood: which voxels turn with it.

A perceptron predicts that. `lrsd.training.clicks` trains it on simulated clicks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.special import expit

from lrsd.errors import ModelError
from lrsd.geometry.regions import bounds, widened
from lrsd.geometry.volume import Triple, Volume
from lrsd.predictors.perceptron import Perceptron
from lrsd.predictors.prediction import MAX_LOGIT
from lrsd.runtime.schema import record
from lrsd.runtime.storage import Format
from lrsd.tools.border.features import features_of, slope_at_point
from lrsd.tools.border.geodesic import cheapest_path
from lrsd.tools.border.neighbourhood import BOTH_SIDES_WITHIN_MM, CENTRE, HALF, Neighbourhood, radius, steps

NETWORK_FILE = Path(__file__).with_name("clicks.lrsd")
_FORMAT = Format("click model", Perceptron, ModelError, {Perceptron: record("Network", "weights biases")})
_FAVOURS = (0.0, 1.5, 3.0, 6.0, 16.0)

# In logits, and chosen with the simulated user on the Tr scans.
_CAUTION = 0.3
_CAUTION_PER_MM = 0.04
_FAR_CAUTION = 0.3
_MOST_CAUTION = 1.5
_HEALTHY_LOGITS = 2.0
_HEALTHY_WITHIN = 0.15
"""A share of the organ's window, like `_VEIN_CONTRAST`."""
_VEIN_LOGITS = 2.0
_VEIN_CONTRAST = 0.17
_PATH_FLOOR = 0.15
"""What a step costs in a voxel that is sure to turn. In one that is sure to stay, it costs 1 more."""
_MOST_PATH_VOXELS = 16
"""A longer way to the border is straight."""
_AGAIN_MM = 20.0
_AGAIN_LOGITS = 0.6
_THIN_MM = 5.0
_THIN_LOGITS = 10.0
_SURE = 0.7
_CLEAR_ML = 0.3
"""An error is clear if this much of it, away from the border, has logits over `_SURE`."""
_NEXT_TO_MM = 6.0
_ALIKE = 0.15
"""Voxels within this share of the organ's window count as the same tissue."""


@dataclass(frozen=True)
class Refit:
    adding: bool
    turning: Volume
    """The voxels that change sides."""
    logits: Volume
    """Logits of organ after the click, on the same grid."""

    @classmethod
    def of(cls, around: Neighbourhood, turning: np.ndarray, lead: np.ndarray) -> "Refit":
        logits = lead * np.float32(2 * MAX_LOGIT if around.adding else -2 * MAX_LOGIT)
        return cls(around.adding, Volume(turning, around.grid), Volume(logits, around.grid))


@cache
def network() -> Perceptron:
    return _FORMAT.load(NETWORK_FILE)


def save_network(trained: Perceptron, path: Path) -> None:
    _FORMAT.save(trained, path)


def learned_logits(around: Neighbourhood, earlier: Sequence[Triple]) -> np.ndarray:
    """The logits that each voxel turns, less what caution asks: too little costs a click, too much costs trust."""
    logits = np.full(around.grid.shape, -MAX_LOGIT, np.float32)
    logits.ravel()[around.free] = np.minimum(network().logits(features_of(around))[0], MAX_LOGIT)
    return _cautious(around, logits, earlier)


def _cautious(around: Neighbourhood, logits: np.ndarray, earlier: Sequence[Triple]) -> np.ndarray:
    logits = logits - _CAUTION - np.minimum(_CAUTION_PER_MM * around.detour, _MOST_CAUTION)
    if around.adding:
        # Enhanced veins, such as the vena cava, are a little brighter than the organ, and seldom part of it.
        aside = np.clip((around.detour - 0.7 * around.span) / 10, 0, 2)
        logits -= (_VEIN_LOGITS + aside) * _vein_likeness(around, around.calm_image)
    else:
        # A click in a fissure or a vein looks like one at a leak's base, so the perceptron takes healthy organ too.
        healthy = np.exp(-np.square(around.calm_image / _HEALTHY_WITHIN))
        logits -= _HEALTHY_LOGITS * healthy * np.clip(around.gap / BOTH_SIDES_WITHIN_MM - 0.5, 0, 1)
    if around.gap > BOTH_SIDES_WITHIN_MM:
        # Users click where the error is worst, so the border seldom has to move further than it does there.
        logits -= _FAR_CAUTION + np.clip((around.depth - 0.85 * around.gap) / 3, 0, _MOST_CAUTION)
    else:
        # A user who clicks beside earlier points again has found them too timid.
        again = np.sum(np.linalg.norm(np.reshape(earlier, (-1, 3)) - around.grid.points(CENTRE), axis=1) < _AGAIN_MM)
        logits += _AGAIN_LOGITS * min(again, 2)
    # A spike, rind or tunnel that the change would leave goes with it: little is lost if that is wrong.
    favoured = logits
    for _ in range(3):
        enclosed = around.blurred(np.maximum(favoured > 0, around.turned), _THIN_MM)
        favoured = logits + _THIN_LOGITS * np.maximum(enclosed - 0.53, 0)
    return favoured


def _vein_likeness(around: Neighbourhood, image: np.ndarray) -> np.ndarray:
    """From 0 to 1. In a lung, what is a little brighter is ground glass, and no vein."""
    return np.exp(-2 * np.square(image / _VEIN_CONTRAST - 1)) * (not around.holds_air)


def _completed(around: Neighbourhood, logits: np.ndarray) -> np.ndarray:
    """Logits that take in the rest of a missed part, where the image leaves no doubt about its extent.

    The perceptron grows cautious away from the point, so a click at the side of a lobe would leave its far end. That
    end is added if it looks like what turns, ends on all sides within the neighbourhood, and is the smaller share.
    """
    if not around.adding or around.gap <= BOTH_SIDES_WITHIN_MM:
        return logits
    turning = _pieces_at((logits > 0) & ~around.across, around.distance < _NEXT_TO_MM)
    if not turning.any():
        return logits
    level = np.median(around.calm_image[turning])
    if _vein_likeness(around, level) > 0.5:
        return logits
    alike = np.abs(around.calm_image - level) < _ALIKE
    # Opened, since a rind of organ that the mask leaves out would lead everywhere.
    part = _pieces_at(ndimage.binary_opening(alike & ~around.across, np.ones((2, 2, 2))), turning)
    if part[radius() > HALF - 2].any() or np.sum(part & ~turning) > np.sum(part & turning):
        return logits
    return np.where(part, np.maximum(logits, MAX_LOGIT), logits)


def _pieces_at(region: np.ndarray, place: np.ndarray) -> np.ndarray:
    """The connected pieces of `region` that reach into `place`."""
    pieces, _ = ndimage.label(region)
    return np.isin(pieces, np.setdiff1d(pieces[place], 0))


def outgrows(around: Neighbourhood, logits: np.ndarray) -> bool:
    """Whether the error at the point goes on to the neighbourhood's rim, so that a wider one is needed."""
    error = (logits > 0) & (around.depth > 1.5 * around.voxel_mm)
    at_point = _pieces_at(error, around.distance < abs(around.gap) + _NEXT_TO_MM)
    return bool(at_point[radius() > 0.75 * HALF].sum() * around.grid.voxel_ml > 1)


def reaching(
    around: Neighbourhood, logits: np.ndarray, earlier: Sequence[Triple], passage_mm: np.ndarray | None = None
) -> Refit:
    """Turn the voxels that `logits` speak for and that hang together with the point, so that the border meets it.

    Where they do not reach from the point to the border, the likeliest way is favoured until they do. With
    `passage_mm`, a way of about those radii along the grid's axes is opened in any case.
    """
    logits = _restrained(around, _completed(around, logits), earlier)
    way = _way_to_border(around, logits, passage_mm)
    for favour in _FAVOURS[-1:] if passage_mm is not None else _FAVOURS:
        lead = _through_point(around, logits + favour * way)
        turning = _pieces_at((lead > 0) & ~around.across, radius() < 2)
        turning[CENTRE] = True
        if around.depth[turning].min() < 1.1 * around.voxel_mm:
            break
    return Refit.of(around, turning, lead)


def beside(around: Neighbourhood, logits: np.ndarray, earlier: Sequence[Triple]) -> Refit | None:
    """Turn a clear error that begins next to the point, on a side where the border need not move to meet it."""
    logits = _restrained(around, logits, earlier)
    lead = _lead(around, logits)
    pieces, count = ndimage.label((lead > 0) & ~around.across)
    sure = pieces[(logits > _SURE) & (around.depth > 1.1 * around.voxel_mm)]
    clear = np.bincount(sure, minlength=count + 1) * around.grid.voxel_ml >= _CLEAR_ML
    near = np.setdiff1d(pieces[around.distance < abs(around.gap) + _NEXT_TO_MM], 0)
    return Refit.of(around, np.isin(pieces, near[clear[near]]), lead) if clear[near].any() else None


def _way_to_border(around: Neighbourhood, logits: np.ndarray, passage_mm: np.ndarray | None) -> np.ndarray:
    """From 1 on the likeliest path from the point to the border, to 0 outside a cone around it.

    The path follows a fissure or a vein, where a straight line would tunnel through the organ.
    """
    reach = min(int(1.5 * around.depth[CENTRE] / around.voxel_mm) + 4, _MOST_PATH_VOXELS)
    line = np.array([index[CENTRE] - HALF for index in around.foot])
    if np.abs(line).max() < reach:
        near = (slice(HALF - reach, HALF + reach + 1),) * 3
        path = cheapest_path(_PATH_FLOOR + expit(-logits[near]), (reach,) * 3, around.across[near]) + HALF - reach
    else:
        path = np.round(np.linspace(HALF, HALF + line, np.abs(line).max() + 1)).astype(int)
    shares = np.full(around.grid.shape, -1, np.float32)
    shares[tuple(path.T)] = np.linspace(0, 1, len(path))
    box = widened(bounds(shares >= 0), 10, shares.shape)
    radii = np.full(3, 1.2 * around.voxel_mm) if passage_mm is None else passage_mm
    off_path, nearest = ndimage.distance_transform_edt(shares[box] < 0, around.voxel_mm / radii, return_indices=True)
    # Organs have narrow clefts, but no narrow spikes.
    widening = 0.4 * min(around.gap, 12) / radii.mean() if around.adding else 0.0
    width = 1 + widening * shares[box][tuple(nearest)]
    way = np.zeros_like(shares)
    way[box] = np.exp(-np.square(off_path / width))
    return way


def _restrained(around: Neighbourhood, logits: np.ndarray, earlier: Sequence[Triple]) -> np.ndarray:
    """Logits that fade towards the neighbourhood's rim, and spare what would bury an earlier point."""
    logits = logits - 2 * MAX_LOGIT * np.clip(4 * radius() / HALF - 3, 0, 1) ** 2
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
    near = np.exp(-np.square(around.distance / (4 + 0.2 * around.gap)))
    outward = -slope_at_point(around.blurred(np.maximum(expit(logits), around.turned), 2 + 0.15 * around.gap))
    lead = _lead(around, logits - near * (logits[CENTRE] + np.tensordot(outward, steps(), 1)))
    return lead - lead[CENTRE] * np.exp(-np.square(radius() / 2))
