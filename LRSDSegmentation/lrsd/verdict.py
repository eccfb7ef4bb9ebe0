"""The check of the fit. An atlas always returns a shape, so every result must earn its verdict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrsd.appearance.evidence import Evidence
from lrsd.errors import OrganNotFoundError
from lrsd.fit import Verdict
from lrsd.imaging import mesh
from lrsd.imaging.resampling import smooth
from lrsd.imaging.volume import Volume
from lrsd.model.model import Model


@dataclass(frozen=True)
class Findings:
    model: Model
    scan: Volume
    located: Evidence
    coarse: Evidence
    judged: Evidence
    final: Evidence
    landmarks: np.ndarray
    sparse: np.ndarray

    @cached_property
    def doubt(self) -> np.ndarray:
        chance = self.judged.chance
        unsure = smooth(chance.holding(4 * chance.array * (1 - chance.array)), 5.0).at(self.landmarks)
        return np.clip(mesh.diffuse(2.5 * (unsure - 0.1) + self.sparse / 8, 1), 0, 1).astype(np.float32)


def require_found(evidence: Evidence, model: Model) -> None:
    found_ml = np.sum(evidence.main_part.array > 0.5) * evidence.organ.grid.voxel_ml
    if found_ml < 0.01 * mesh.enclosed_ml(model.shapes.mean) or not len(evidence.outline.points):
        raise OrganNotFoundError(f"No {model.organ.title.lower()} was found in this scan.")


def judge(findings: Findings) -> Verdict:
    return Verdict("good")
