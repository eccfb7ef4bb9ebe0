"""Train the model of the liver's segments, `lrsd/case/couinaud/couinaud.lrsd`.

    python -m lrsd.training.couinaud DATA [-o FILE]

DATA holds `labelsTr`, with one label map for each patient and the values 1 to 8. No image is needed.
"""

import argparse
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from lrsd.case.couinaud.anatomy import BORDERS, SEGMENTS
from lrsd.case.couinaud.estimation import FORMAT, MODEL_FILE, SegmentModel, fit_planes
from lrsd.case.couinaud.shape import LiverShape
from lrsd.errors import InputError
from lrsd.geometry.regions import tight
from lrsd.geometry.volume import Volume
from lrsd.io.reading import read_labels
from lrsd.training.perceptron import perceptron_of

CARD = """\
# Liver segment model

For research only; not a medical device.

A perceptron's weights and eight mean planes, from the label maps of {patients} patients. It holds no patient's shape.
It sees the liver's outline alone, and no vessel.

The labels were published under the MIT licence with Zhang et al., "Anatomical-Aware Point-Voxel Network for Couinaud
Segmentation in Liver CT", MICCAI 2023. They were drawn on the livers of the Medical Segmentation Decathlon, Task03
(CC BY-SA 4.0, which this model carries too; Bilic et al., Medical Image Analysis 84:102680, 2023; Antonelli et al.,
Nature Communications 13:4128, 2022). Their borders are planes, and do not follow the veins.
"""

_FEWEST_PATIENTS = 5
_WARPS, _POINTS_A_WARP = 60, 100
_TURN_RADIANS, _LOG_SCALE, _SHIFT = 0.07, 0.1, 0.1
"""Standard deviations of the augmentation. The shift is in the liver's own standard deviations."""
_HIDDEN = (96, 48)
_SCHEDULE = (3e-3, 1.5e-3, 3e-4)


@dataclass(frozen=True)
class Rows:
    """The training samples of one liver."""

    positions: np.ndarray
    features: np.ndarray
    segments: np.ndarray


def label_maps(folder: Path) -> dict[str, Volume]:
    return {path.name.split(".")[0]: tight(read_labels(path)) for path in sorted(folder.glob("*.nii*"))}


def rows_of(labels: Volume, rng: np.random.Generator) -> Rows:
    liver = labels.with_array(labels.array > 0)
    shape, voxels = LiverShape(liver), rng.choice(np.argwhere(liver.array), (_WARPS, _POINTS_A_WARP))
    points, (centre, spread) = labels.grid.points(voxels), shape.frame
    positions, features = (points - centre) / spread, []
    for some_positions, some_points in zip(positions, points, strict=True):
        turn = Rotation.from_rotvec(rng.normal(0, _TURN_RADIANS, 3)).as_matrix()
        warp = turn * np.exp(rng.normal(0, _LOG_SCALE, 3))
        features.append(shape.features(some_positions + rng.normal(0, _SHIFT, 3), some_points, warp))
    return Rows(positions.reshape(-1, 3), np.vstack(features), labels.array[tuple(voxels.reshape(-1, 3).T)])


def train_segment_model(livers: Sequence[Rows]) -> SegmentModel:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    if len(livers) < _FEWEST_PATIENTS:
        raise InputError(f"A model needs the label maps of {_FEWEST_PATIENTS} patients, and there are {len(livers)}.")
    segments = np.concatenate([liver.segments for liver in livers])
    if set(np.unique(segments)) != set(SEGMENTS):
        raise InputError("The label maps must hold the segments 1 to 8, and no other value.")
    features = np.vstack([liver.features for liver in livers])
    centre = features.mean(axis=0, dtype=float).astype(np.float32)
    features -= centre
    classifier = MLPClassifier(_HIDDEN, alpha=0.5, batch_size=512, max_iter=1, warm_start=True, epsilon=1e-6)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for seed, rate in enumerate(_SCHEDULE):
            classifier.set_params(learning_rate_init=rate, random_state=seed).fit(features, segments)
    perceptron = perceptron_of(classifier.coefs_, classifier.intercepts_, centre, np.ones_like(centre))
    return SegmentModel(
        perceptron, _mean_planes(np.vstack([liver.positions for liver in livers])[::19], segments[::19])
    )


def _mean_planes(positions: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """The one set of planes that suits all livers best."""
    start = []
    for border in BORDERS:
        depths = positions[np.isin(segments, border.front)] @ border.facing
        start.append([*border.facing, -np.quantile(depths, 0.1)])
    return fit_planes(positions, np.equal.outer(SEGMENTS, segments).astype(float), np.array(start), pull=0.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=MODEL_FILE)
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    livers = [rows_of(labels, rng) for labels in label_maps(options.data / "labelsTr").values()]
    FORMAT.save(replace(train_segment_model(livers), card=CARD.format(patients=len(livers))), options.output)
    print(f"{options.output.name}: {len(livers)} livers, {options.output.stat().st_size / 1e3:.0f} kB")


if __name__ == "__main__":
    main()
