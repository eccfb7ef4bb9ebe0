"""What one click means for its neighbourhood: which voxels turn with it.

A small network judges that. It learned from simulated clicks, by `Testing/benchmarks/train_clicks.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.special import expit

from lrsd.errors import ModelError
from lrsd.geometry.volume import Triple, Volume
from lrsd.predictors.perceptron import Perceptron
from lrsd.predictors.prediction import MAX_LOGIT
from lrsd.runtime.schema import record
from lrsd.runtime.storage import Format
from lrsd.tools.border.features import features_of, slope_at_point
from lrsd.tools.border.neighbourhood import BOTH_SIDES_WITHIN_MM, CENTRE, HALF, Neighbourhood, radius, steps

NETWORK_FILE = Path(__file__).with_name("clicks.lrsd")
_FORMAT = Format("click model", Perceptron, ModelError, {Perceptron: record("Network", "weights biases")})
_FAVOURS = (0.0, 1.5, 3.0, 6.0, 16.0)

# In log-odds, and chosen with the simulated user in cross-validation.
_CAUTION = 0.3
_CAUTION_PER_MM = 0.04
_FAR_CAUTION = 0.3
_MOST_CAUTION = 1.5
_AGAIN_MM = 20.0
_AGAIN_ODDS = 0.6
_THIN_MM = 5.0
_THIN_ODDS = 10.0
_SURE = 0.7
_CLEAR_ML = 0.3
"""An error is clear if this much of it, away from the border, has odds over `_SURE`."""
_NEXT_TO_MM = 6.0


@dataclass(frozen=True)
class Refit:
    adding: bool
    turning: Volume
    """The voxels that change sides."""
    evidence: Volume
    """Log-odds of organ after the click, on the same grid."""

    @classmethod
    def of(cls, around: Neighbourhood, turning: np.ndarray, lead: np.ndarray) -> "Refit":
        evidence = lead * np.float32(2 * MAX_LOGIT if around.adding else -2 * MAX_LOGIT)
        return cls(around.adding, Volume(turning, around.grid), Volume(evidence, around.grid))


@cache
def network() -> Perceptron:
    return _FORMAT.load(NETWORK_FILE)


def save_network(trained: Perceptron, path: Path) -> None:
    _FORMAT.save(trained, path)


def learned_odds(around: Neighbourhood, earlier: Sequence[Triple]) -> np.ndarray:
    """The log-odds that each voxel turns, less what caution asks: too little costs a click, too much costs trust."""
    odds = np.full(around.grid.shape, -MAX_LOGIT, np.float32)
    odds.ravel()[around.judged] = np.minimum(network().logits(features_of(around))[0], MAX_LOGIT)
    odds -= _CAUTION + np.minimum(_CAUTION_PER_MM * around.detour, _MOST_CAUTION)
    if around.gap > BOTH_SIDES_WITHIN_MM:
        # Users click where the error is worst, so the border seldom has to move further than it does there.
        odds -= _FAR_CAUTION + np.clip((around.depth - 0.85 * around.gap) / 3, 0, _MOST_CAUTION)
    else:
        # A user who clicks beside earlier points again has found them too timid.
        again = np.sum(np.linalg.norm(np.reshape(earlier, (-1, 3)) - around.grid.points(CENTRE), axis=1) < _AGAIN_MM)
        odds += _AGAIN_ODDS * min(again, 2)
    # A spike, rind or tunnel that the change would leave goes with it: little is lost if that is wrong.
    favoured = odds
    for _ in range(3):
        enclosed = around.blurred(np.maximum(favoured > 0, around.turned), _THIN_MM)
        favoured = odds + _THIN_ODDS * np.maximum(enclosed - 0.53, 0)
    return favoured


def outgrows(around: Neighbourhood, odds: np.ndarray) -> bool:
    """Whether the error at the point goes on to the neighbourhood's rim, so that a wider one is needed."""
    pieces, _ = ndimage.label((odds > 0) & (around.depth > 1.5 * around.voxel_mm))
    near = np.setdiff1d(pieces[around.distance < abs(around.gap) + _NEXT_TO_MM], 0)
    return bool(np.isin(pieces[radius() > 0.75 * HALF], near).sum() * around.grid.voxel_ml > 1)


def reaching(around: Neighbourhood, odds: np.ndarray, earlier: Sequence[Triple], passage_mm: float = 0.0) -> Refit:
    """Turn the voxels that `odds` speak for and that hang together with the point, so that the border meets it.

    Where they do not reach from the point to the border, the shortest way is favoured until they do. With
    `passage_mm`, a way of about that radius is opened in any case.
    """
    odds = _restrained(around, odds, earlier)
    way = _way_to_border(around, passage_mm)
    for favour in _FAVOURS[-1:] if passage_mm else _FAVOURS:
        lead = _through_point(around, odds + favour * way)
        pieces, _ = ndimage.label((lead > 0) & ~around.across)
        turning = np.isin(pieces, np.setdiff1d(pieces[radius() < 2], 0))
        turning[CENTRE] = True
        if around.depth[turning].min() < 1.1 * around.voxel_mm:
            break
    return Refit.of(around, turning, lead)


def beside(around: Neighbourhood, odds: np.ndarray, earlier: Sequence[Triple]) -> Refit | None:
    """Turn a clear error that begins next to the point, on a side where the border need not move to meet it."""
    odds = _restrained(around, odds, earlier)
    lead = _lead(around, odds)
    pieces, count = ndimage.label((lead > 0) & ~around.across)
    sure = pieces[(odds > _SURE) & (around.depth > 1.1 * around.voxel_mm)]
    clear = np.bincount(sure, minlength=count + 1) * around.grid.voxel_ml >= _CLEAR_ML
    near = np.setdiff1d(pieces[around.distance < abs(around.gap) + _NEXT_TO_MM], 0)
    return Refit.of(around, np.isin(pieces, near[clear[near]]), lead) if clear[near].any() else None


def _way_to_border(around: Neighbourhood, least_radius_mm: float) -> np.ndarray:
    """From 1 on the shortest line from the point to the border, to 0 outside a cone around it."""
    line = np.array([index[CENTRE] - HALF for index in around.foot], np.float32)
    share = np.clip(np.tensordot(line, steps(), 1) / (line @ line), 0, 1)
    off_line = np.linalg.norm(steps() - line[:, None, None, None] * share, axis=0) * np.float32(around.voxel_mm)
    # Organs have narrow clefts, but no narrow spikes.
    widening = min(around.gap, 12) * (0.4 if around.adding else 0.15)
    return np.exp(-np.square(off_line / (max(1.2 * around.voxel_mm, least_radius_mm) + widening * share)))


def _restrained(around: Neighbourhood, odds: np.ndarray, earlier: Sequence[Triple]) -> np.ndarray:
    """Odds that fade towards the neighbourhood's rim, and spare what would bury an earlier point."""
    odds = odds - 2 * MAX_LOGIT * np.clip(4 * radius() / HALF - 3, 0, 1) ** 2
    for point in earlier:
        offset = (around.grid.indices(point) - HALF).astype(np.float32)[:, None, None, None]
        detour = np.linalg.norm(steps() - offset, axis=0) * np.float32(around.voxel_mm) - around.depth
        odds = np.minimum(odds, 2 * (detour - 2))
    return np.maximum(odds, -MAX_LOGIT)


def _lead(around: Neighbourhood, odds: np.ndarray) -> np.ndarray:
    """A smooth field from -0.5 to 0.5 that is positive across the new border."""
    chance = np.where(around.across, 0, expit(odds))
    chance = np.where(around.across, ndimage.maximum_filter(chance, 3), chance)
    return around.blurred(around.turned + (1 - around.turned) * chance, 0.6 * around.voxel_mm) - 0.5


def _through_point(around: Neighbourhood, odds: np.ndarray) -> np.ndarray:
    """The lead, bent so that it falls through zero at the point."""
    near = np.exp(-np.square(around.distance / (4 + 0.2 * around.gap)))
    outward = -slope_at_point(around.blurred(np.maximum(expit(odds), around.turned), 2 + 0.15 * around.gap))
    lead = _lead(around, odds - near * (odds[CENTRE] + np.tensordot(outward, steps(), 1)))
    return lead - lead[CENTRE] * np.exp(-np.square(radius() / 2))
