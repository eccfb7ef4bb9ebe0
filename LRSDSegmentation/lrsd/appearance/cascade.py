"""The trained cascade."""

from dataclasses import dataclass

import numpy as np

from lrsd.appearance.evidence import Evidence
from lrsd.appearance.features import View
from lrsd.appearance.network import Network
from lrsd.fit import CERTAIN

_VOXELS_AT_ONCE = 4096


@dataclass(frozen=True)
class Appearance:
    resolution: float
    """The voxel size of the training scans, in mm. A finer scan is coarsened to it before it is judged."""
    networks: dict[str, Network]
    """By the name of their stage."""

    def judge(self, view: View) -> Evidence:
        """The last stage's evidence, with this stage's own in the voxels that it looks at."""
        network = self.networks[view.stage.name]
        odds = np.stack(view.last_odds)
        for first in range(0, len(view.voxels), _VOXELS_AT_ONCE):
            voxels = view.voxels[first : first + _VOXELS_AT_ONCE]
            odds.reshape(2, -1)[:, voxels] = np.clip(network.odds(view.features(voxels)), -CERTAIN, CERTAIN)
        return view.evidence(odds)
