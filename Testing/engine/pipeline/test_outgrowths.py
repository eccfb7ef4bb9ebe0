"""Masses beyond the border: which are offered, which the organ takes in, and what the verdict says."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from lrsd.geometry.volume import Grid, Volume
from lrsd.lesions import network
from lrsd.lesions.candidates import CandidateRule
from lrsd.organs import LIVER
from lrsd.pipeline import outgrowths
from lrsd.pipeline.check import Checked
from lrsd.pipeline.fit import Verdict
from lrsd.predictors.predictor import Guides
from support import phantoms

RUN = SimpleNamespace(model=SimpleNamespace(organ=LIVER, candidate_rule=CandidateRule(trusted_confidence=0.9)))
FIT = phantoms.fit()
GOOD = Checked(Verdict("good"), np.zeros(len(FIT.landmarks)))


def mass(x, radius=20, confidence=0.95):
    candidate = phantoms.candidate(FIT.logits.grid, (x, 0, 0), radius, 0, beyond_border=True)
    return replace(candidate, confidence=confidence)


@pytest.mark.parametrize(
    ("candidate", "taken_in"), [(mass(45), True), (mass(62), False), (mass(45, confidence=0.8), False)]
)
def test_the_organ_takes_in_only_a_sure_mass_that_lies_largely_within_it(candidate, taken_in):
    assert (outgrowths.with_own_masses(RUN, FIT.logits, [candidate]).at((60, 0, 0)) > 0) == taken_in


def test_a_large_mass_beyond_the_border_makes_the_result_doubtful_and_points_there():
    checked = outgrowths.warned(RUN, GOOD, FIT.logits, [mass(62)], FIT.landmarks)
    assert checked.verdict.level == "doubtful" and "bulge or hang from the liver" in checked.verdict.reasons[0]
    assert FIT.landmarks[checked.uncertainty > 0, 0].min() > 30
    assert outgrowths.warned(RUN, GOOD, FIT.logits, [mass(52, radius=8)], FIT.landmarks) is GOOD


@pytest.mark.parametrize(
    ("x", "peak", "gross_error_mm", "offered"),
    [(68, 7, 0, True), (95, 7, 0, False), (68, 4, 0, False), (68, 4, 3, True)],
    ids=["sure", "apart from the organ", "unsure", "unsure, at a gross error of the shape"],
)
def test_a_mass_outside_must_touch_the_organ_and_be_sure_or_lie_at_a_gross_error(x, peak, gross_error_mm, offered):
    grid = Grid.around(FIT.landmarks, 4.0, 80)
    logits = Volume(np.minimum(phantoms.depth(grid.points(), (x, 0, 0), 20), peak), grid)
    guides = Guides(landmarks=FIT.landmarks, gross_error=gross_error_mm * (FIT.landmarks[:, 0] > 45))
    assert (network._outgrowths(logits, phantoms.truth(grid).array * 1.0, guides) is not None) == offered
