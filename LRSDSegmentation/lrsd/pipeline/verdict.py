"""The check of the fit. An atlas always returns a shape, so every result must earn its verdict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrsd.errors import OrganNotFoundError
from lrsd.geometry import mesh
from lrsd.geometry.masks import largest_component
from lrsd.geometry.regions import volume_ml
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Volume
from lrsd.io.hounsfield import AIR
from lrsd.model.model import Model
from lrsd.pipeline.fit import Verdict
from lrsd.predictors.orientation import flip_odds, slab
from lrsd.predictors.prediction import Evidence
from lrsd.shape.alignment import similarity
from lrsd.shape.dents import find_dents, usual_organ
from lrsd.shape.repository import DRAWN_SHAPES
from lrsd.solvers.statistics import draw

_FLIPS = ("left and right", "front and back", "head and feet")
_FLIPPED_ODDS = 0.02
_LEAST_FOUND = 0.01
_USUAL_SIZES = (0.3, 2.4)
"""As multiples of the mean shape's volume."""
_DOUBTFUL_DISCORD, _GRAVE_DISCORD, _HOPELESS_DISCORD = 0.48, 0.65, 1.3
_LARGE_BURDEN, _DOUBTFUL_DISCORD_WITH_MASS = 0.08, 0.39
"""A neighbour's mass passes for the organ's own with little discord, so a large mass is held to a stricter bound."""
_ODD_MM, _MANY_MODES = 7.5, 30
"""A shape model with fewer modes misses ordinary shapes by more."""
_CUT_OFF, _MOSTLY_CUT_OFF = 0.015, 0.38
"""As shares of the surface."""
_LARGE_DENT_ML, _DENT_SHARE = 20.0, 0.83
"""Most of the dents that the aorta and the hilar vessels make are smaller."""


@dataclass(frozen=True)
class Findings:
    """What a run has left behind, and what that says of its result."""

    model: Model
    original: Volume
    scan: Volume
    """Windowed, at the model's resolution."""
    outset: tuple[Evidence, Evidence]
    """What the two stages before the search believed."""
    judged: Evidence
    """The classifiers' last word, whether or not the result follows it."""
    final: Evidence
    landmarks: np.ndarray
    sparse: np.ndarray
    follows_evidence: bool

    @cached_property
    def doubt(self) -> np.ndarray:
        chance = self.judged.chance
        unsure = smooth(chance.with_array(4 * chance.array * (1 - chance.array)), 5.0).at(self.landmarks)
        if self.dent is not None:
            unsure += 2 * smooth(self.dent, 5.0).at(self.landmarks)
        return np.clip(mesh.diffuse(2.5 * (unsure - 0.1) + self.sparse / 8, 1), 0, 1).astype(np.float32)

    @cached_property
    def _mask(self) -> Volume:
        return self.final.organ.with_array(self.final.organ.array > 0)

    @cached_property
    def size(self) -> float:
        """The volume, as a multiple of the usual one."""
        return float(self._mask.array.sum()) * self._mask.grid.voxel_ml / mesh.enclosed_ml(self.model.shapes.mean)

    @cached_property
    def discord(self) -> float:
        """How far the stages are from the result. Where they are unsure, or changed their minds, it is often wrong."""
        grid = self.outset[1].organ.grid
        mask = resample(self._mask, grid, fill=0).array

        def disagreement(evidence: Evidence) -> float:
            chance = resample(evidence.main_part, grid, fill=0).array
            return 1 - float(np.minimum(mask, chance).sum() / max(np.maximum(mask, chance).sum(), 1))

        located, coarse = map(disagreement, self.outset)
        # A bare shape has no last stage to agree with, and is further from the others for want of detail.
        return located / 2 + coarse + (4 * disagreement(self.judged) if self.follows_evidence else 0.06)

    @cached_property
    def burden(self) -> float:
        """The share of the result that is taken for lesion."""
        return float(np.mean(self.final.lesion.array[self._mask.array] > 0))

    @cached_property
    def dent(self) -> Volume | None:
        """The largest dent that may hold a mass, if it is large. Only in a lung does its density tell."""
        if not self.model.organ.holds_air:
            return None
        shapes = self.model.shapes
        usual = usual_organ(shapes.mean, draw(shapes.mean, shapes.modes, DRAWN_SHAPES))
        dents = find_dents(self.scan, self._mask, self.landmarks, shapes.mean, usual, least_share=_DENT_SHARE)
        largest = dents.with_array(largest_component(dents.array))
        return largest if volume_ml(largest) >= _LARGE_DENT_ML else None

    @cached_property
    def flipped(self) -> np.ndarray:
        return flip_odds(self.model.appearance, slab(self.scan, self.landmarks), self.model.organ)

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
        padded = (self.original.at(beyond[1:]) <= AIR).all(axis=0)
        return float(np.mean(padded | ~self.original.grid.contains(beyond[0])))


def require_found(evidence: Evidence, model: Model) -> None:
    found_ml = np.sum(evidence.main_part.array > 0.5) * evidence.organ.grid.voxel_ml
    if found_ml < _LEAST_FOUND * mesh.enclosed_ml(model.shapes.mean) or not len(evidence.outline.points):
        raise _not_found(model)


def judge(findings: Findings) -> Verdict:
    """The verdict on a result, or a refusal if what was found is no organ."""
    name = findings.model.organ.title.lower()
    whole_size = findings.size / max(1 - findings.cut_off, 0.1) ** 2
    if findings.discord > _HOPELESS_DISCORD or (whole_size < _USUAL_SIZES[0] and findings.discord > _GRAVE_DISCORD):
        raise _not_found(findings.model)

    reasons = [
        f"The anatomy fits better with {ends} swapped. Check the scan's orientation."
        for ends, odds in zip(_FLIPS, findings.flipped, strict=True)
        if odds > _FLIPPED_ODDS
    ]
    if findings.discord > _DOUBTFUL_DISCORD:
        reasons.append(f"Much of the {name}'s border is unclear, as with noise, metal, surgery or a mass beside it.")
    elif findings.burden > _LARGE_BURDEN and findings.discord > _DOUBTFUL_DISCORD_WITH_MASS:
        reasons.append(f"There is a large mass. Check how much of it belongs to the {name}.")
    if findings.dent is not None:
        reasons.append(f"Solid tissue makes a deep dent in the {name}. Check whether it is a mass that was left out.")
    if findings.oddness > _ODD_MM * (_MANY_MODES / max(len(findings.model.shapes.modes), 1)) ** 0.3:
        reasons.append(f"The shape is unlike that of any {name} that the model has seen.")
    if whole_size < _USUAL_SIZES[0]:
        reasons.append(f"The {name} is unusually small. Part of it may have been missed.")
    if findings.size > _USUAL_SIZES[1]:
        reasons.append(f"The {name} is unusually large. A neighbour may have been taken in.")
    if findings.cut_off > _MOSTLY_CUT_OFF:
        reasons.append(f"Much of the {name} lies outside the scan.")
    return Verdict("doubtful" if reasons else "good", tuple(reasons), incomplete=findings.cut_off > _CUT_OFF)


def _not_found(model: Model) -> OrganNotFoundError:
    return OrganNotFoundError(
        f"No {model.organ.title.lower()} was found in this scan. Check the choice of organ and the scan's "
        "orientation. If the organ is there, give a point inside it."
    )
