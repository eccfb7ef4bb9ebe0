"""The trained SRDM: an atlas, and a repository of the deformations that take it to the training cases."""

from dataclasses import dataclass, replace

import numpy as np

from lrsd.atlas.model import LabelledImage
from lrsd.geometry.volume import Grid
from lrsd.solvers.statistics import draw, require_population

_DRAWN_DEFORMATIONS = 200


@dataclass(frozen=True)
class DeformationModel:
    grid: Grid
    atlas: LabelledImage
    """Eq. 4."""
    level_hu: float
    landmarks: np.ndarray
    mean: np.ndarray
    modes: np.ndarray
    """Of the deformations, each one standard deviation long."""
    repository: np.ndarray | None
    """The paper's D, a deformation in each row."""
    patients: tuple[str, ...]
    """Those in the atlas."""

    def population(self) -> "DeformationModel":
        if self.repository is not None:
            require_population(self.patients)
        return replace(self, repository=None, patients=())

    def deformations(self) -> np.ndarray:
        """The repository or, in a population-only model, one drawn from its statistics."""
        if self.repository is None:
            return draw(self.mean, self.modes.astype(np.float32), _DRAWN_DEFORMATIONS)
        return self.repository
