"""Masses beyond the border: which are offered, which the organ takes in, and what the verdict says."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from lrsd.geometry.volume import Grid, Volume
from lrsd.lesions import network
from lrsd.lesions.candidates import CandidateRule, find_candidates
from lrsd.organs import LIVER, RIGHT_LUNG
from lrsd.pipeline import lesions, outgrowths
from lrsd.pipeline.check import Checked
from lrsd.pipeline.fit import Verdict
from lrsd.predictors.predictor import Guides, Subject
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


def test_the_organ_takes_in_the_likely_part_of_a_sure_lesions_rind():
    run = SimpleNamespace(model=SimpleNamespace(candidate_rule=CandidateRule(border_logit=-2, trusted_confidence=0.9)))
    grid = Grid.around(np.array([[44.0, 0, 0]]), 1.5, 20)
    rimmed = replace(mass(44), score=Volume(phantoms.depth(grid.points(), (44, 0, 0), 12), grid), beyond_border=False)
    taken_in = outgrowths.with_own_masses(run, FIT.logits, [rimmed]).at([(52, 0, 0), (55.5, 0, 0)]) > 0
    assert taken_in.tolist() == [True, False]


@pytest.mark.parametrize(
    ("own_radius", "lesion_logit", "border"),
    [(37, -8, 37), (44, -8, 44), (70, -8, 47), (37, 0, 40)],
    ids=["inwards", "outwards", "no further than 7 mm", "not through what may be a lesion"],
)
def test_the_network_moves_the_border_a_little_and_cuts_off_no_lesion(own_radius, lesion_logit, border):
    grid = Grid.around(np.zeros((1, 3)), 2.0, 60)
    organ, own = (Volume(phantoms.depth(grid.points(), radii=radius), grid) for radius in (40, own_radius))
    network._revise(organ, own, np.float32(organ.array > 0), own.with_array(np.full(grid.shape, lesion_logit)), 1.0)
    assert np.cbrt(np.sum(organ.array > 0) * 8 / 4.189) == pytest.approx(border, abs=0.8)


def test_a_lungs_candidate_grows_over_the_cascades_mass_which_seeds_none_itself():
    grid = Grid.around(np.zeros((1, 3)), 2.0, 50)
    seed, seeded, unseeded = (phantoms.depth(grid.points(), (x, 0, 0), r) for x, r in ((-20, 6), (-20, 16), (25, 12)))
    rule, inside = CandidateRule(border_logit=-1), np.ones(grid.shape, bool)
    cascade = Volume(np.maximum(seeded, unseeded), grid)
    scan = cascade.with_array(np.where(cascade.array > 0, 30.0, -850.0))
    logits = lesions._with_solid_tissue(Volume(seed, grid), cascade, inside, rule)
    (found,) = find_candidates(logits, inside, Subject(RIGHT_LUNG, scan, scan), scan.with_array(-850.0 * inside), rule)
    assert np.sum(found.score.array > 0) == np.sum(seeded > 0)
