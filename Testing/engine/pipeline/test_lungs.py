"""Masses at a lung's border: how they are made for training, taken in, and noticed when they are left out."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrsd.datasets.synthetic import synthetic_patient
from lrsd.geometry import mesh
from lrsd.geometry.metrics import compare
from lrsd.geometry.resampling import resample, smooth
from lrsd.geometry.volume import Grid, Volume
from lrsd.model.files import load_models
from lrsd.organs import RIGHT_LUNG
from lrsd.pipeline import check, refinement
from lrsd.pipeline.runner import Search
from lrsd.shape.concavities import find_concavities, usual_organ
from lrsd.training.masses import with_opacities, with_opacity
from lrsd.training.sample import Sample

AIR_HU, TISSUE_HU = -850.0, 40.0
SPHERE = 80 * mesh.icosphere()[0]
GRID = Grid.around(SPHERE, 5.0, 30)
PLEURA = np.array([70.0, 0.0, 0.0])


def ball(centre, radius, grid=GRID):
    return np.linalg.norm(grid.points() - centre, axis=-1) < radius


def round_lung(mask):
    share = smooth(Volume(mask, GRID), 2.5).array
    image = Volume(TISSUE_HU + share * np.float32(AIR_HU - TISSUE_HU), GRID)
    return Sample(image, mask.astype(np.float32), np.zeros(GRID.shape, np.float32), AIR_HU)


@given(st.integers(0, 2**31))
def test_an_opacity_at_the_pleura_leaves_no_line_of_air_and_keeps_the_label(seed):
    healthy = round_lung(ball(0, 80))
    sick = with_opacity(healthy, PLEURA, 50, TISSUE_HU, np.random.default_rng(seed))
    pleura = ball(PLEURA, 18) & ball(0, 84) & ~ball(0, 76)
    assert healthy.image.array[pleura].mean() < -300
    assert np.median(sick.image.array[pleura]) > -150
    assert np.array_equal(sick.organ, healthy.organ)
    assert np.median(sick.lesion[ball(PLEURA, 8)]) == 1
    assert (sick.lesion <= sick.organ).all()
    assert np.array_equal(sick.image.array[~ball(0, 98)], healthy.image.array[~ball(0, 98)])


def test_a_scan_without_any_lung_gets_no_opacity():
    empty = round_lung(ball(0, 0))
    assert with_opacities(empty, RIGHT_LUNG, np.random.default_rng(0)) is empty


@given(st.integers(0, 2**31), st.floats(-950, 50), st.sampled_from([4, 80]))
def test_a_lung_of_any_density_and_size_can_be_given_opacities(seed, level_hu, radius):
    healthy = replace(round_lung(ball(GRID.points((20, 20, 20)), radius)), level_hu=level_hu)
    sick = with_opacities(healthy, RIGHT_LUNG, np.random.default_rng(seed))
    assert sick.lesion.any()
    assert np.isfinite(sick.image.array).all()


def concavities_of(mask, air, others):
    image = round_lung(air).image
    return find_concavities(image, Volume(mask, GRID), SPHERE, SPHERE, others, least_share=0.86)


@pytest.mark.parametrize("centre", [(60, 0, 0), (0, -60, 0), (0, 0, 0)])
def test_a_mass_that_the_label_goes_round_is_a_concavity(centre):
    mass = ball(centre, 25)
    mask = ball(0, 80) & ~mass
    concavities = concavities_of(mask, mask, usual_organ(SPHERE, [SPHERE, 1.2 * SPHERE + 30]))
    found = resample(concavities, GRID).array > 0.5
    assert found[mass & ball(0, 65)].mean() > 0.9
    assert found[~ball(centre, 32)].sum() == 0


def test_air_and_a_groove_that_others_have_too_are_no_concavities():
    whole = ball(0, 80)
    mask = whole & ~ball((60, 0, 0), 25)
    assert not concavities_of(mask, whole, Volume(whole.astype(np.float32), GRID)).array.any()
    assert not concavities_of(mask, mask, Volume(0.7 * whole + 0.3 * mask, GRID)).array.any()


@pytest.fixture(scope="module")
def lungs():
    return load_models("lungs")


@pytest.fixture(scope="module")
def chest(lungs):
    return synthetic_patient(lungs, spacing=(2.5, 2.5, 2.5))


@pytest.fixture(scope="module")
def findings(lungs, chest):
    search = Search(chest.scan, lungs[0])
    *_, end = search.states(search.first)
    return check.Findings(search.run, end.estimate, refinement.by_cascade(search.run, end.estimate))


def test_a_lung_that_is_a_bare_shape_is_never_called_good(findings):
    bare = replace(findings, border=refinement.to_shape(findings.run, findings.estimate))
    assert check.verdict_on(findings).level == "good"
    assert "often leaves out a mass" in " ".join(check.verdict_on(bare).reasons)


def test_a_lung_takes_its_mass_in(chest, findings):
    mask = chest.scan.with_array(resample(findings.border.solid.organ, chest.scan.grid, fill=-1).array > 0)
    assert compare(mask, chest.scan.with_array(chest.labels.array == 1)).jaccard > 90
    assert mask.array[chest.tumour.array].mean() > 0.95
    assert findings.concavity is None


def test_a_chest_without_a_spine_is_not_called_mirrored(findings):
    assert not findings.flipped.any()


def test_a_result_that_leaves_a_mass_out_is_doubtful_at_that_place(findings):
    landmarks, scan, logits = findings.estimate.landmarks, findings.run.subject.windowed, findings.border.solid.organ
    outermost = landmarks[:, 0] < landmarks[:, 0].min() + 25
    wall = np.linalg.norm(landmarks[outermost] - landmarks.mean(axis=0), axis=1).argmin()
    centre = landmarks[outermost][wall] + np.array([18, 0, 0])
    with_mass = scan.with_array(np.where(ball(centre, 28, scan.grid), np.float32(TISSUE_HU), scan.array))
    without = logits.with_array(np.where(ball(centre, 28, logits.grid), -8, logits.array))
    missed = replace(
        findings,
        run=replace(findings.run, subject=replace(findings.run.subject, windowed=with_mass)),
        border=replace(findings.border, solid=replace(findings.border.solid, organ=without)),
    )
    assert any("mass that was left out" in reason for reason in check.verdict_on(missed).reasons)
    distance = np.linalg.norm(landmarks - centre, axis=1)
    assert findings.uncertainty[distance < 22].max() < 0.3 < 0.6 < missed.uncertainty[distance < 22].max()
    assert np.allclose(missed.uncertainty[distance > 70], findings.uncertainty[distance > 70], atol=0.01)
