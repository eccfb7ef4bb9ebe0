"""The learned appearance model: a cascade of voxel classifiers, each an ensemble of perceptrons."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lrsd.predictors.features import Features
from lrsd.predictors.perceptron import Perceptron
from lrsd.predictors.prediction import MAX_LOGIT, Prediction
from lrsd.predictors.predictor import Guides, Subject
from lrsd.predictors.stages import Stage

_VOXELS_AT_ONCE = 4096
_FINE_WEIGHT = 0.7
"""The share of the way that a fine stage moves the previous logits to its own."""


@dataclass(frozen=True)
class VoxelClassifier:
    stage: Stage
    ensemble: tuple[Perceptron, ...]
    """Each member was trained without a share of the patients. Empty until the stage is trained."""

    revises_border: ClassVar[bool] = False
    """As a model's lesion predictor, it is trained within the organ and knows nothing of the border."""

    @property
    def is_trained(self) -> bool:
        return bool(self.ensemble)

    def predict(self, subject: Subject, guides: Guides) -> Prediction:
        """The previous logits, with this stage's own in the voxels of its region."""
        features = Features(self.stage, subject.windowed, subject.organ, guides)
        logits = np.stack(features.previous_logits)
        flat, weight = logits.reshape(2, -1), _FINE_WEIGHT if self.stage.fine else 1.0
        for first in range(0, len(features.voxels), _VOXELS_AT_ONCE):
            voxels = features.voxels[first : first + _VOXELS_AT_ONCE]
            values = features.of(voxels)
            votes = [np.clip(member.logits(values), -MAX_LOGIT, MAX_LOGIT) for member in self.ensemble]
            flat[:, voxels] += weight * (np.mean(votes, axis=0) - flat[:, voxels])
        return features.prediction(logits)


@dataclass(frozen=True)
class Cascade:
    locate: VoxelClassifier
    coarse: VoxelClassifier
    levels: tuple[VoxelClassifier, ...]
    """One for each level of Algorithm 4."""
    refinement: VoxelClassifier

    @property
    def is_trained(self) -> bool:
        return all(each.is_trained for each in (self.locate, self.coarse, *self.levels, self.refinement))
