from itertools import islice

import numpy as np
import pytest

from lrsd.geometry.volume import Volume
from lrsd.tools.border.predictors import click_model
from lrsd.tools.border.view import HALF
from lrsd.training.clicks.labelled_results import LabelledResult
from lrsd.training.clicks.perceptron import rows_of, train_click_perceptron
from lrsd.training.clicks.perturbation import KINDS, perturbed
from lrsd.training.clicks.samples import click_samples
from lrsd.training.clicks.sources import lesion_sources, organ_source
from support import phantoms


@pytest.fixture(scope="module")
def sources():
    case = phantoms.case("leak")
    lesion = Volume(phantoms.ball(phantoms.GRID, *phantoms.DARK[:2]), phantoms.GRID)
    return [organ_source(LabelledResult("Leak", case, 1, phantoms.truth(), None)), *lesion_sources(case.ct, lesion)]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_error_changes_the_result_or_the_truth_and_only_where_it_says(sources, kind):
    before = sources[0].results[0].situation
    after, error = perturbed(before, kind, np.random.default_rng(1))
    changed = (after.found.array != before.found.array) | (after.truth.array != before.truth.array)
    assert changed.sum() == error.array.sum() > 0


def test_a_perceptron_trained_on_simulated_clicks_has_the_bundled_ones_inputs_and_learns_its_rows(sources):
    rng = np.random.default_rng(0)
    samples = islice(click_samples(sources[:1], 2 * HALF + 1, 0.0, rng), 14)
    rows = [each for sample in samples for each in rows_of(sample, rng)]
    trained = train_click_perceptron(rows, rng)
    features, turns = (np.concatenate(part) for part in zip(*rows, strict=True))
    assert [layer.shape for layer in trained.weights] == [layer.shape for layer in click_model().perceptron.weights]
    assert np.mean((trained.logits(features.T)[0] > 0) == turns) > max(turns.mean(), 1 - turns.mean())


def test_the_unets_training_runs_through_both_sizes_of_cube_and_gives_the_bundled_ones_inputs(torch, sources, tmp_path):
    from lrsd.training.clicks.unet import train_click_unet

    assert [source.kind for source in sources] == ["solid", "lesion"]
    unet = train_click_unet(sources, 4, tmp_path / "checkpoint", np.random.default_rng(0))
    assert torch.load(tmp_path / "checkpoint")["step"] == 4
    assert unet.inputs == click_model().unet.inputs
