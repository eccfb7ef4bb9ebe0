"""How one result compares with its labels: the organ, the tumour inside it, and the lesion candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from lrsd.case.case import Case
from lrsd.datasets.case import LabelledCase
from lrsd.geometry.calipers import longest_axial_diameter
from lrsd.geometry.metrics import FAILURE, Scores, compare, on_one_grid
from lrsd.geometry.regions import reframe, tight, volume_ml
from lrsd.geometry.volume import Volume

MEASURABLE_MM = 10.0
_FOUND_SHARE = 0.1
"""A lesion is found if candidates cover this much of it."""


@dataclass(frozen=True)
class LesionScores:
    tumour_ml: float
    tumour_inside: float | None
    """The per cent of labelled tumour within the mask; None if none is labelled."""
    lesion_dice: float | None
    """Of all candidates against all labelled tumour, in per cent."""
    lesions: int
    """Labelled lesions with an axial diameter of 10 mm or more."""
    lesions_found: int
    false_candidates: int
    """Candidates that touch no labelled lesion of any size."""


@dataclass(frozen=True)
class Outcome:
    """One organ in one scan."""

    case: str
    organ: str
    verdict: Literal["good", "doubtful", "refused"]
    reasons: tuple[str, ...]
    scores: Scores
    lesions: LesionScores | None
    """None where the data set does not label lesions."""
    seconds: float


def score_result(result: Case, value: int, labelled: LabelledCase, seconds: float) -> Outcome:
    """The organ that has `value` in the result's mask."""
    truth, tumour = labelled.masks()
    mask = result.mask().with_array(result.mask().array == value)
    candidates = [lesion.region for lesion in result.lesions() if lesion.value == value]
    lesions = None if tumour is None else score_lesions(tumour, mask, candidates)
    verdict = result.fits[value - 1].verdict
    scores = compare(mask, truth)
    return Outcome(labelled.name, labelled.organ.name, verdict.level, verdict.reasons, scores, lesions, seconds)


def score_refusal(message: str, labelled: LabelledCase, seconds: float) -> Outcome:
    """A refused scan scores as an empty mask."""
    _, tumour = labelled.masks()
    lesions = None if tumour is None else score_lesions(tumour, tumour.with_array(np.zeros_like(tumour.array)), [])
    return Outcome(labelled.name, labelled.organ.name, "refused", (message,), FAILURE, lesions, seconds)


def score_lesions(tumour: Volume, mask: Volume, candidates: Sequence[Volume]) -> LesionScores:
    """All are boolean, on any grids, and the candidates lie within the mask."""
    if not tumour.array.any():
        return LesionScores(0.0, None, None, 0, 0, len(candidates))
    tumour, mask = on_one_grid(tumour, mask)
    offered, false = np.zeros(tumour.grid.shape, bool), 0
    for candidate in candidates:
        box = tumour.grid.box(candidate.grid.corners, max(candidate.grid.spacing))
        voxels = reframe(candidate, tumour.grid.cropped(box)).array
        offered[box] |= voxels
        false += not (voxels & tumour.array[box]).any()
    covered = [
        reframe(tumour.with_array(offered), lesion.grid).array[lesion.array].mean()
        for lesion in _parts(tight(tumour))
        if longest_axial_diameter(lesion) >= MEASURABLE_MM
    ]
    labelled = np.count_nonzero(tumour.array)
    return LesionScores(
        tumour_ml=volume_ml(tumour),
        tumour_inside=float(100 * np.count_nonzero(tumour.array & mask.array) / labelled),
        lesion_dice=float(200 * np.count_nonzero(tumour.array & offered) / (labelled + np.count_nonzero(offered))),
        lesions=len(covered),
        lesions_found=sum(bool(share >= _FOUND_SHARE) for share in covered),
        false_candidates=false,
    )


def _parts(mask: Volume) -> Iterator[Volume]:
    numbers, _ = ndimage.label(mask.array, np.ones((3, 3, 3)))
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        yield Volume(numbers[box] == number, mask.grid.cropped(box))
