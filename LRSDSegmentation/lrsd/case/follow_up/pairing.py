"""Which lesions of two scans are the same.

The organs' alignment predicts where each lesion went. Its error is taken as a Gaussian process, so each pair that is
found corrects the prediction for its neighbours. Lesions are matched one to one; a lesion that is left over and lies
within one of the other date has merged into it, or split from it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from lrsd.geometry.alignment import Alignment, Map, bumps
from lrsd.geometry.regions import volume_ml
from lrsd.geometry.volume import Volume

Link = tuple[int, int]
"""The numbers of an earlier and a later lesion."""

_SAMPLES = 200
_ROUNDS = 3
_GATE = 3.5
"""In standard deviations of the predicted place."""
_LOCAL_MM = 2.0
"""The error that no neighbour can explain."""
_SIZE_SPREAD = 0.5
"""Of the logarithm of a diameter's ratio."""
_UNPAIRED_COST = 16.0
_WITHIN, _SLACK_MM = 0.5, 3.0
"""For a merge or a split, this share of a lesion must lie in another or this near it."""


@dataclass(frozen=True, eq=False)
class Blob:
    """What pairing needs of a lesion."""

    region: Volume
    points: np.ndarray
    centre: np.ndarray
    radius_mm: float
    """Of a ball of its volume."""

    @classmethod
    def of(cls, region: Volume) -> "Blob":
        voxels = np.flatnonzero(region.array)
        chosen = np.random.default_rng(0).choice(voxels, _SAMPLES) if len(voxels) > _SAMPLES else voxels
        points = region.grid.points(np.transpose(np.unravel_index(chosen, region.grid.shape)))
        profiles = [region.array.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
        centre = region.grid.points([each @ np.arange(len(each)) / len(voxels) for each in profiles])
        return cls(region, points, centre, (volume_ml(region) * 750 / np.pi) ** (1 / 3))

    def share_of(self, points: np.ndarray) -> float:
        """How many of the points lie in it or next to it, from 0 to 1."""
        around = points[:, None] + _SLACK_MM * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
        indices = np.moveaxis(self.region.grid.indices(around), -1, 0)
        inside = ndimage.map_coordinates(self.region.array.view(np.uint8), indices, order=0, mode="grid-constant")
        return float(inside.any(axis=1).mean())


def expected_error_mm(misfit_mm: float) -> float:
    """Along each axis, within an organ whose outlines an affine map leaves `misfit_mm` apart."""
    return 2.5 + 0.8 * min(misfit_mm, 4.0)


def pair_lesions(
    earlier: Mapping[int, Blob], later: Mapping[int, Blob], alignment: Alignment, error_mm: float
) -> tuple[list[Link], Alignment]:
    """The pairs, and the alignment as they correct it. In a merge or a split, several pairs share a number."""
    if not earlier or not later:
        return [], alignment
    old, new = list(earlier.values()), list(later.values())
    here, there = (np.array([blob.centre for blob in blobs]) for blobs in (old, new))
    radii = [np.array([blob.radius_mm for blob in blobs]) for blobs in (old, new)]
    larger, predicted = np.maximum.outer(*radii), alignment.to_later(here)
    resized = np.square(np.log(np.divide.outer(radii[0] + 1, radii[1] + 1)) / _SIZE_SPREAD) / 2
    prior = error_mm**2 * bumps(here, here)
    shifts, variance = np.zeros_like(here), np.diag(prior)
    for _ in range(_ROUNDS):
        distance, spread = cdist(predicted + shifts, there), variance[:, None] + _LOCAL_MM**2
        # A lesion's centre moves as it grows or shrinks to one side.
        wide = spread + np.square(0.3 * larger)
        cost = distance**2 / (2 * wide) + 1.5 * np.log(wide) + np.minimum(resized, 3)
        gain = np.where(distance < _GATE * np.sqrt(spread) + 0.7 * larger, np.maximum(_UNPAIRED_COST - cost, 0.1), 0)
        rows, columns = linear_sum_assignment(gain, maximize=True)
        rows, columns = (each[gain[rows, columns] > 0] for each in (rows, columns))
        noise = _LOCAL_MM + 0.1 * larger[rows, columns] + np.abs(radii[0][rows] - radii[1][columns])
        shifts, variance, weights = _corrections(prior, rows, there[columns] - predicted[rows], noise)
    alignment = alignment.with_bumps(here[rows], error_mm**2 * weights)
    links = set(zip(rows.tolist(), columns.tolist(), strict=True))
    links |= _within(old, new, alignment.to_later, rows)
    links |= {link[::-1] for link in _within(new, old, alignment.to_earlier, columns)}
    numbers = list(earlier), list(later)
    return sorted((numbers[0][row], numbers[1][column]) for row, column in links), alignment


def lesion_at_the_place_of(blob: Blob, carry: Map, others: Mapping[int, Blob], error_mm: float) -> int | None:
    """The nearest of the other date's lesions, if it is near enough to be the same one."""
    place = carry(blob.centre)
    gaps = {
        number: float(np.linalg.norm(other.centre - place)) - 0.7 * max(blob.radius_mm, other.radius_mm)
        for number, other in others.items()
    }
    return min((number for number in gaps if gaps[number] < _GATE * error_mm), key=gaps.__getitem__, default=None)


def _corrections(
    prior: np.ndarray, paired: np.ndarray, errors: np.ndarray, noise_mm: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The posterior's mean and variance at each lesion, and its weights.

    A paired lesion's are those without its own pair, or a wrong pair would confirm itself.
    """
    inverse = np.linalg.inv(prior[np.ix_(paired, paired)] + np.diag(noise_mm**2))
    weights, links = inverse @ errors, prior[:, paired]
    mean, variance = links @ weights, np.diag(prior) - np.sum(links @ inverse * links, axis=1)
    mean[paired] = errors - weights / np.diag(inverse)[:, None]
    variance[paired] = 1 / np.diag(inverse) - noise_mm**2
    return mean, variance, weights


def _within(parts: Sequence[Blob], wholes: Sequence[Blob], carry: Map, paired: np.ndarray) -> set[Link]:
    """The unpaired parts that lie in a whole, each with that whole, by index."""
    centres = np.array([whole.centre for whole in wholes])
    reach = np.array([np.linalg.norm(whole.region.grid.corners - whole.centre, axis=1).max() for whole in wholes])
    links = set()
    for row in np.setdiff1d(range(len(parts)), paired).tolist():
        points = carry(parts[row].points)
        near = np.flatnonzero(cdist(centres, points).min(axis=1) < reach + 2 * _SLACK_MM).tolist()
        share, column = max(((wholes[column].share_of(points), column) for column in near), default=(0.0, 0))
        if share >= _WITHIN:
            links.add((row, column))
    return links
