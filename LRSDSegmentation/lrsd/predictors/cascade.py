"""The trained cascade."""

from dataclasses import dataclass

import numpy as np

from lrsd.predictors.features import View
from lrsd.predictors.perceptron import Perceptron
from lrsd.predictors.prediction import MAX_LOGIT, Evidence
from lrsd.predictors.stages import STAGES

_VOXELS_AT_ONCE = 4096
_FINE_SAY = 0.7


@dataclass(frozen=True)
class Appearance:
    resolution: float
    """The voxel size of the training scans, in mm. A finer scan is coarsened to it before it is judged."""
    committees: dict[str, tuple[Perceptron, ...]]
    """By the name of their stage. Each member learned without a share of the patients."""

    @property
    def is_whole(self) -> bool:
        return all(self.committees.get(stage.name) for stage in STAGES)

    def judge(self, view: View) -> Evidence:
        """The last stage's evidence, with this stage's own in the voxels that it looks at."""
        committee = self.committees[view.stage.name]
        odds = np.stack(view.last_odds)
        flat, say = odds.reshape(2, -1), _FINE_SAY if view.stage.fine else 1.0
        for first in range(0, len(view.voxels), _VOXELS_AT_ONCE):
            voxels = view.voxels[first : first + _VOXELS_AT_ONCE]
            features = view.features(voxels)
            votes = [np.clip(member.logits(features), -MAX_LOGIT, MAX_LOGIT) for member in committee]
            flat[:, voxels] += say * (np.mean(votes, axis=0) - flat[:, voxels])
        return view.evidence(odds)
