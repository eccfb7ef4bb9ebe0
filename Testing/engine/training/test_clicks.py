import numpy as np

from lrsd.tools.border.refit import network
from lrsd.training.clicks.samples import rows_of, samples_from, train_click_perceptron
from support import phantoms


def test_a_perceptron_trained_on_simulated_clicks_has_the_bundled_ones_inputs_and_learns_its_rows():
    rng, case = np.random.default_rng(0), phantoms.case("leak")
    samples = list(samples_from(case, 1, phantoms.truth(), 3, 5, rng))
    assert {"real", "confirming"} < {sample.kind for sample in samples}
    rows = [each for sample in samples for each in rows_of(sample, rng)]
    trained = train_click_perceptron(rows, rng)
    features, turns = (np.concatenate(part) for part in zip(*rows, strict=True))
    assert [layer.shape for layer in trained.weights] == [layer.shape for layer in network().weights]
    assert np.mean((trained.logits(features.T)[0] > 0) == turns) > max(turns.mean(), 1 - turns.mean())
