"""How one result compares with its labels."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lrsd.case.case import Case
from lrsd.datasets.case import LabelledCase
from lrsd.evaluation.lesion_scoring import LesionScores, score_lesions
from lrsd.geometry.metrics import FAILURE, Scores, compare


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
    lesions = None
    if tumour is not None:
        lesions = score_lesions(tumour, mask, candidates, result.ct.with_array(result.lesion_map().array != 0))
    verdict = result.fits[value - 1].verdict
    scores = compare(mask, truth)
    return Outcome(labelled.name, labelled.organ.name, verdict.level, verdict.reasons, scores, lesions, seconds)


def score_refusal(message: str, labelled: LabelledCase, seconds: float) -> Outcome:
    """A refused scan scores as an empty mask."""
    _, tumour = labelled.masks()
    lesions = None
    if tumour is not None:
        nothing = tumour.with_array(np.zeros_like(tumour.array))
        lesions = score_lesions(tumour, nothing, [], nothing)
    return Outcome(labelled.name, labelled.organ.name, "refused", (message,), FAILURE, lesions, seconds)
