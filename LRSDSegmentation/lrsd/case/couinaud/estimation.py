"""The planes of a liver: a learned perceptron gives each place's probabilities, and the planes are fitted to those."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from lrsd.case.couinaud.anatomy import BORDERS, DIVIDING
from lrsd.case.couinaud.shape import LiverShape
from lrsd.errors import ModelError
from lrsd.geometry.planes import Plane
from lrsd.predictors.perceptron import Perceptron
from lrsd.runtime.schema import record
from lrsd.runtime.storage import Format

MODEL_FILE = Path(__file__).with_name("couinaud.lrsd")

_POINTS = 6000
_SOFTNESS = 0.05
"""The width of a plane's edge while it is fitted, in the liver's standard deviations."""
_PULL = 1e-3
"""Towards the population's planes. It determines those that hardly cut this liver."""
_SMALL_SEGMENT_GAIN = 0.4
"""A voxel counts for more in a small segment, which would otherwise shrink where its place is unsure."""
_FREE = np.array([(*border.facing, 1) for border in BORDERS]) != 0


@dataclass(frozen=True)
class SegmentModel:
    perceptron: Perceptron
    mean_planes: np.ndarray
    """`[8, 4]`: the normal and the offset of each plane in the population, in `LiverShape.frame`."""
    card: str = ""


FORMAT = Format(
    "liver segment model",
    SegmentModel,
    ModelError,
    {
        SegmentModel: record("SegmentModel", "perceptron mean_planes card"),
        Perceptron: record("Network", "weights biases"),
    },
)


@cache
def bundled_model() -> SegmentModel:
    return FORMAT.load(MODEL_FILE)


def estimate(shape: LiverShape, model: SegmentModel) -> tuple[Plane, ...]:
    """One plane for each of `BORDERS`. Its point lies amid the border that it makes, where a user would grab it."""
    points = np.random.default_rng(0).permutation(shape.points)[:_POINTS]
    centre, spread = shape.frame
    positions = (points - centre) / spread
    probabilities = softmax(model.perceptron.logits(shape.features(positions, points).T), axis=0)
    weights = (len(probabilities) * probabilities.mean(axis=1, keepdims=True) + 0.01) ** -_SMALL_SEGMENT_GAIN
    planes = []
    for border, row in zip(BORDERS, fit_planes(positions, weights * probabilities, model.mean_planes), strict=True):
        plane = Plane.of(centre - row[3] * row[:3] * spread, row[:3] / spread)
        nearness = _probability(probabilities, border.front) / (1 + (plane.distances(points) / 5) ** 4)
        middle = np.average(points, axis=0, weights=nearness + 1e-12)
        planes.append(Plane.of(middle - plane.distances(middle) * np.array(plane.normal), plane.normal))
    return tuple(planes)


def fit_planes(positions: np.ndarray, probabilities: np.ndarray, start: np.ndarray, pull: float = _PULL) -> np.ndarray:
    """The `[8, 4]` planes that leave the fewest positions on the wrong side, given `[8, n]` probabilities."""
    from scipy.optimize import minimize

    rows = np.column_stack([positions, np.ones(len(positions))]) / _SOFTNESS
    # What it costs to have each position in front of each dividing plane, and within the caudate lobe.
    costs = np.array(
        [_probability(probabilities, each.back) - _probability(probabilities, each.front) for each in BORDERS]
    )[: len(DIVIDING) + 1] / len(rows)

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        planes, lengths = _normalised(flat)
        dividing, caudate = np.split(planes @ rows.T, [len(DIVIDING)])
        # Depth within the caudate lobe is a soft minimum over its planes.
        nearest = np.exp(caudate.min(axis=0) - caudate)
        in_front = expit(np.vstack([dividing, caudate.min(axis=0) - np.log(nearest.sum(axis=0))]))
        slopes = costs * in_front * (1 - in_front)
        slopes = np.vstack([slopes[: len(DIVIDING)], slopes[-1] * nearest / nearest.sum(axis=0)])
        gradient = slopes @ rows + 2 * pull * (planes - start)
        gradient[:, :3] -= (gradient * planes).sum(axis=1, keepdims=True) * planes[:, :3]
        return (costs * in_front).sum() + pull * np.square(planes - start).sum(), (_FREE * gradient / lengths).ravel()

    fitted = minimize(loss_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 100})
    return _normalised(fitted.x)[0]


def _normalised(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    planes = flat.reshape(len(BORDERS), 4)
    lengths = np.linalg.norm(planes[:, :3], axis=1, keepdims=True)
    return planes / lengths, lengths


def _probability(probabilities: np.ndarray, segments: tuple[int, ...]) -> np.ndarray:
    return probabilities[np.subtract(segments, 1)].sum(axis=0)
