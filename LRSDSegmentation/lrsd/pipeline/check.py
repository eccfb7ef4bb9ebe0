"""Check: the verdict on a result, and the uncertainty of its surface.

An atlas always returns a shape, so every result must earn its verdict.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lrsd.errors import OrganNotFoundError
from lrsd.geometry import mesh
from lrsd.geometry.masks import largest_component
from lrsd.geometry.regions import volume_ml
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Volume
from lrsd.io.voxel_size import has_no_origin, has_unit_voxels
from lrsd.model.model import Model
from lrsd.pipeline.chest_sides import side_signs
from lrsd.pipeline.fit import Verdict
from lrsd.pipeline.free_air import free_air
from lrsd.pipeline.run import Border, Estimate, Run
from lrsd.predictors.prediction import Prediction
from lrsd.shape.alignment import similarity
from lrsd.shape.concavities import find_concavities, usual_organ
from lrsd.shape.repository import DRAWN_SHAPES
from lrsd.solvers.statistics import draw

_FLIPS = ("left and right", "front and back", "head and feet")
_FLIPPED_LOGIT = 0.1
"""Along an axis on which the training scans were symmetric, the logit is noise of about 0.02."""
_USUAL_CHEST_LOGIT, _MIRRORED_CHEST = 0.25, 0.5
"""The classifier is one of four signs, each from -1 to 1, whose sum is over 1.5 in nearly every mirrored chest."""
_LEAST_FOUND = 0.01
_USUAL_SIZES, _COMMON_SIZES = (0.3, 2.4), (0.6, 1.5)
"""As multiples of the mean shape's volume."""
_DOUBTFUL_DISAGREEMENT, _GRAVE_DISAGREEMENT, _HOPELESS_DISAGREEMENT = 0.48, 0.65, 1.3
_BLUR_MM, _LARGE_RADIUS_MM = 8.0, 70.0
"""Those bounds are for a liver or a lung. More of a smaller organ lies in the coarse stages' blur, and is no error."""
_LARGE_BURDEN, _DOUBTFUL_DISAGREEMENT_WITH_MASS = 0.08, 0.39
"""A neighbour's mass passes for the organ's own with little disagreement, so a large mass has a stricter bound."""
_SHAPE_ERROR_MM, _MANY_MODES = 7.5, 30
"""A shape model with fewer modes misses ordinary shapes by more."""
_CUT_OFF, _MOSTLY_CUT_OFF = 0.015, 0.38
"""As shares of the surface."""
_LARGE_CONCAVITY_ML, _CONCAVITY_SHARE = 20.0, 0.83
"""Most of the concavities that the aorta and the hilar vessels make are smaller."""
_BONE_HU, _BONE_OVER_ORGAN_HU = 150.0, 100.0
_SKULL_WITHIN_MM, _SKULL_SHARE = 13.0, 0.5
"""Ribs and vessels lie that near to under a fifth of a liver's surface."""


@dataclass(frozen=True)
class Findings:
    """The signs that a result may be wrong."""

    run: Run
    estimate: Estimate
    border: Border

    @property
    def model(self) -> Model:
        return self.run.model

    @property
    def landmarks(self) -> np.ndarray:
        return self.estimate.landmarks

    @cached_property
    def uncertainty(self) -> np.ndarray:
        probability = self.border.predicted.probability
        unclear = smooth(probability.with_array(4 * probability.array * (1 - probability.array)), 5.0).at(
            self.landmarks
        )
        if self.concavity is not None:
            unclear += 2 * smooth(self.concavity, 5.0).at(self.landmarks)
        return np.clip(mesh.diffuse(2.5 * (unclear - 0.1) + self.estimate.sparse / 8, 1), 0, 1).astype(np.float32)

    @cached_property
    def _mask(self) -> Volume:
        return self.border.solid.organ.with_array(self.border.solid.organ.array > 0)

    @cached_property
    def size(self) -> float:
        """The volume, as a multiple of the usual one."""
        return float(self._mask.array.sum()) * self._mask.grid.voxel_ml / mesh.enclosed_ml(self.model.shapes.mean)

    @cached_property
    def disagreement(self) -> float:
        """How far the stages are from the result. Where they are uncertain or differ, it is often wrong."""
        grid = self.estimate.located.coarse.organ.grid
        mask = resample(self._mask, grid, fill=0).array

        def distance(prediction: Prediction) -> float:
            probability = resample(prediction.without_islands, grid, fill=0).array
            return 1 - float(np.minimum(mask, probability).sum() / max(np.maximum(mask, probability).sum(), 1))

        located, coarse = distance(self.estimate.located.rough), distance(self.estimate.located.coarse)
        # A bare shape has no last stage to agree with, and is further from the others for want of detail.
        last = 4 * distance(self.border.predicted) if self.border.follows_prediction else 0.06
        radius = (mesh.enclosed_ml(self.model.shapes.mean) * 750 / np.pi) ** (1 / 3)
        return located / 2 + coarse + last - _BLUR_MM * max(1 / radius - 1 / _LARGE_RADIUS_MM, 0)

    @cached_property
    def burden(self) -> float:
        """The share of the result that is taken for lesion."""
        return float(np.mean(self.border.solid.lesion.array[self._mask.array] > 0))

    @cached_property
    def concavity(self) -> Volume | None:
        """The largest concavity that may hold a mass, if it is large. Only in a lung does its density tell."""
        if not self.model.organ.holds_air:
            return None
        shapes = self.model.shapes
        usual = usual_organ(shapes.mean, draw(shapes.mean, shapes.modes, DRAWN_SHAPES))
        concavities = find_concavities(
            self.run.subject.windowed, self._mask, self.landmarks, shapes.mean, usual, least_share=_CONCAVITY_SHARE
        )
        largest = concavities.with_array(largest_component(concavities.array))
        return largest if volume_ml(largest) >= _LARGE_CONCAVITY_ML else None

    @cached_property
    def free_air_ml(self) -> float:
        """In the patient's millilitres. Only in a lung can it pass for organ."""
        if not self.model.organ.holds_air:
            return 0.0
        logits = self.run.field_of_view.visible(self.border.solid.organ) if self.incomplete else self.border.solid.organ
        return volume_ml(free_air(self.run.subject.scan, logits.with_array(logits.array > 0))) / self.run.scale**3

    @property
    def incomplete(self) -> bool:
        return self.cut_off > _CUT_OFF

    @cached_property
    def flipped(self) -> np.ndarray:
        """For x, y and z, whether the anatomy runs against the header."""
        logits = self.run.predict(self.model.orientation, self.run.guides(self.estimate))
        flipped = logits > _FLIPPED_LOGIT
        if self.model.organ.holds_air and self.model.organ.side is not None:
            signs = side_signs(self.run.subject.windowed, self.landmarks)
            flipped[0] = signs.sum() + np.clip(logits[0] / _USUAL_CHEST_LOGIT, -1, 1) > _MIRRORED_CHEST
        return flipped

    @cached_property
    def shape_error(self) -> float:
        """The millimetres, at the usual size, by which the shape model's modes miss the landmarks."""
        shapes = self.model.shapes
        shape = similarity(shapes.mean, self.landmarks).undo(self.landmarks) - shapes.mean
        modes = shapes.modes.reshape(len(shapes.modes), shape.size)
        scores = np.clip(modes @ shape.ravel() / np.square(modes).sum(axis=1), -2.5, 2.5)
        return float(np.sqrt(3 * np.mean(np.square(shape.ravel() - scores @ modes))))

    @property
    def has_odd_shape(self) -> bool:
        return self.shape_error > _SHAPE_ERROR_MM * (_MANY_MODES / max(len(self.model.shapes.modes), 1)) ** 0.3

    @cached_property
    def lies_in_skull(self) -> bool:
        """A brain has a liver's size and is as plain. An own model may well be of an organ that bone encloses."""
        if self.model.organ.name != "liver":
            return False
        scan, outline = self.run.subject.scan, self.border.solid.outline
        around = outline.points + np.arange(0, _SKULL_WITHIN_MM, 2.0)[:, None, None] * outline.normals
        bone_hu = max(_BONE_HU, self.border.solid.level_hu + _BONE_OVER_ORGAN_HU)
        return bool(np.mean((scan.at(around) > bone_hu).any(axis=0)) > _SKULL_SHARE)

    @cached_property
    def cut_off(self) -> float:
        """The share of the surface that the scan's edge or its padding hides."""
        return float(np.mean(self.run.field_of_view.hidden(self.landmarks, mesh.normals(self.landmarks))))


@dataclass(frozen=True)
class Checked:
    verdict: Verdict
    uncertainty: np.ndarray
    """At each landmark, from 0 to 1."""


def check_result(run: Run, estimate: Estimate, border: Border) -> Checked:
    findings = Findings(run, estimate, border)
    return Checked(verdict_on(findings), findings.uncertainty)


def require_found(prediction: Prediction, model: Model) -> Prediction:
    """The prediction, or a refusal if it holds next to no organ."""
    if prediction.volume_ml < _LEAST_FOUND * mesh.enclosed_ml(model.shapes.mean) or not len(prediction.outline.points):
        raise _not_found(model)
    return prediction


def verdict_on(findings: Findings) -> Verdict:
    """The verdict on a result, or a refusal if what was found is no organ."""
    name = findings.model.organ.title.lower()
    whole_size = findings.size / max(1 - findings.cut_off, 0.1) ** 2
    # Enlarging a body is a guess, which makes a heart in a tight field of view as large as a liver.
    vouched_size = whole_size / findings.run.scale**3 if findings.has_odd_shape else whole_size
    if (
        findings.disagreement > _HOPELESS_DISAGREEMENT
        or (vouched_size < _USUAL_SIZES[0] and findings.disagreement > _GRAVE_DISAGREEMENT)
        or findings.lies_in_skull
    ):
        raise _not_found(findings.model)

    reasons = orientation_reasons(findings)
    if findings.disagreement > _DOUBTFUL_DISAGREEMENT:
        reasons.append(f"Much of the {name}'s border is unclear, as with noise, metal, surgery or a mass beside it.")
    elif findings.burden > _LARGE_BURDEN and findings.disagreement > _DOUBTFUL_DISAGREEMENT_WITH_MASS:
        reasons.append(f"There is a large mass. Check how much of it belongs to the {name}.")
    if findings.concavity is not None:
        reasons.append(f"Solid tissue bulges deep into the {name}. Check whether it is a mass that was left out.")
    if findings.model.organ.holds_air and not findings.border.follows_prediction:
        # No sign was found that tells those results from the right ones.
        reasons.append(
            f"This method often leaves out a mass at the {name}'s border. Check for one, or use the default."
        )
    if findings.free_air_ml:
        reasons.append(
            f"At least {findings.free_air_ml:.0f} ml of free air lies in the pleura, as in a pneumothorax, and is "
            f"counted as {name}. Erase it to get the lung's own volume."
        )
    if findings.has_odd_shape:
        reasons.append(f"The shape is unlike that of any {name} that the model has seen.")
    if whole_size < _USUAL_SIZES[0]:
        reasons.append(f"The {name} is unusually small. Part of it may have been missed.")
    if findings.size > _USUAL_SIZES[1]:
        reasons.append(f"The {name} is unusually large. A neighbour may have been taken in.")
    if _may_have_lost_voxel_size(findings.run, whole_size, findings.size):
        reasons.append(
            f"The {name} has an unusual size, and the voxels measure exactly 1 mm, as in a header that has lost its "
            "voxel size. Check that, and give the true size if it is wrong."
        )
    if findings.cut_off > _MOSTLY_CUT_OFF:
        reasons.append(f"Much of the {name} lies outside the scan.")
    return Verdict("doubtful" if reasons else "good", tuple(reasons), incomplete=findings.incomplete)


def _may_have_lost_voxel_size(run: Run, whole_size: float, size: float) -> bool:
    """Only a scanner's own slices are refused for this. A cropped or shrunk scan would pass for a child's."""
    is_unusual = whole_size < _COMMON_SIZES[0] or size > _COMMON_SIZES[1]
    return has_unit_voxels(run.grid, run.scale) and (run.scale > 1 or (is_unusual and has_no_origin(run.grid)))


def orientation_reasons(findings: Findings) -> list[str]:
    return [
        f"The anatomy fits better with {ends} swapped. Check the scan's orientation."
        for ends, flipped in zip(_FLIPS, findings.flipped, strict=True)
        if flipped
    ]


def _not_found(model: Model) -> OrganNotFoundError:
    return OrganNotFoundError(
        f"No {model.organ.title.lower()} was found in this scan. Check the choice of organ and the scan's "
        "orientation. If the organ is there, give a point inside it."
    )
