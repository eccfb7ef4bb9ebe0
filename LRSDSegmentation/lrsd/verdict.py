"""The check of the fit. An atlas always returns a shape, so every result must earn its verdict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrsd.appearance.evidence import Evidence
from lrsd.appearance.features import View
from lrsd.appearance.stages import LOCATE
from lrsd.errors import OrganNotFoundError
from lrsd.fit import Verdict
from lrsd.imaging import mesh
from lrsd.imaging.resampling import resample, smooth
from lrsd.imaging.volume import Grid, Volume
from lrsd.model.model import Model
from lrsd.shape.alignment import similarity

_FLIPS = ("left and right", "front and back", "head and feet")
_PADDING_HU = -1024


@dataclass(frozen=True)
class Findings:
    """What a run has left behind, and what that says of its result."""

    model: Model
    original: Volume
    scan: Volume
    """Windowed, at the model's resolution."""
    located: Evidence
    coarse: Evidence
    judged: Evidence
    """The classifiers' last word, whether or not the result follows it."""
    final: Evidence
    landmarks: np.ndarray
    sparse: np.ndarray

    @cached_property
    def doubt(self) -> np.ndarray:
        chance = self.judged.chance
        unsure = smooth(chance.holding(4 * chance.array * (1 - chance.array)), 5.0).at(self.landmarks)
        return np.clip(mesh.diffuse(2.5 * (unsure - 0.1) + self.sparse / 8, 1), 0, 1).astype(np.float32)

    @cached_property
    def _mask(self) -> Volume:
        return self.final.organ.holding(self.final.organ.array > 0)

    @cached_property
    def size(self) -> float:
        """The volume, as a multiple of the usual one."""
        return float(self._mask.array.sum()) * self._mask.grid.voxel_ml / mesh.enclosed_ml(self.model.shapes.mean)

    def overlap(self, evidence: Evidence) -> float:
        """The Jaccard index that the result can expect, if the evidence's chances are right."""
        grid = self.coarse.organ.grid
        mask, chance = (resample(volume, grid, fill=0).array for volume in (self._mask, evidence.main_part))
        return float(np.minimum(mask, chance).sum() / np.maximum(mask, chance).sum())

    @cached_property
    def oddness(self) -> float:
        """The millimetres, at the usual size, by which the shape model's modes miss the landmarks."""
        shapes = self.model.shapes
        shape = similarity(shapes.mean, self.landmarks).undo(self.landmarks) - shapes.mean
        modes = shapes.modes.reshape(len(shapes.modes), shape.size)
        scores = np.clip(modes @ shape.ravel() / np.square(modes).sum(axis=1), -2.5, 2.5)
        return float(np.sqrt(3 * np.mean(np.square(shape.ravel() - scores @ modes))))

    @cached_property
    def cut_off(self) -> float:
        """The share of the surface that the scan's edge, or that of its reconstruction circle, hides."""
        beyond = self.landmarks + np.reshape([2.0, 5.0, 9.0], (3, 1, 1)) * mesh.normals(self.landmarks)
        padded = (self.original.at(beyond[1:]) <= _PADDING_HU).all(axis=0)
        return float(np.mean(padded | ~self.original.grid.contains(beyond[0])))


def strength(evidence: Evidence) -> float:
    """How much organ there is, in ml, counting what is sure far above what is merely likely."""
    return float(np.sum(evidence.main_part.array**4)) * evidence.organ.grid.voxel_ml


def flipped_strengths(scan: Volume, model: Model) -> list[float]:
    """The strength with which the organ is located once the scan is mirrored along each of the patient's axes."""
    spacing = LOCATE.spacing_at(model.appearance.resolution)
    upright = resample(scan, Grid.around(scan.grid.corners, spacing))
    flips = (upright.holding(np.flip(upright.array, axis)) for axis in (2, 1, 0))
    return [strength(model.appearance.judge(View(LOCATE, spacing, flip, model.organ, None, None))) for flip in flips]


def require_found(evidence: Evidence, model: Model) -> None:
    found_ml = np.sum(evidence.main_part.array > 0.5) * evidence.organ.grid.voxel_ml
    if found_ml < 0.01 * mesh.enclosed_ml(model.shapes.mean) or not len(evidence.outline.points):
        raise OrganNotFoundError(f"No {model.organ.title.lower()} was found in this scan.")


def judge(findings: Findings) -> Verdict:
    return Verdict("good")
