"""The U-Net's arithmetic, against scipy and against the torch twin that trains it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from lrsd.predictors.unet import Layer, Level, UNet, folded, unfolded

SIZES = st.tuples(*[st.integers(1, 13)] * 3)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(SIZES, st.integers(1, 3))
def test_a_convolution_is_scipys_correlation(shape, inputs):
    rng = np.random.default_rng(0)
    values, layer = rng.normal(size=(*shape, inputs)), Layer(rng.normal(size=(27, inputs, 2)), np.array([1.0, -2.0]))
    kernels = layer.weights.reshape(3, 3, 3, inputs, 2)
    for output, result in enumerate(np.moveaxis(layer(values.astype(np.float32)), -1, 0)):
        parts = [ndimage.correlate(values[..., n], kernels[..., n, output], mode="constant") for n in range(inputs)]
        assert result == pytest.approx(sum(parts) + layer.bias[output], abs=1e-4)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(SIZES, st.integers(1, 3))
def test_folding_gathers_each_cube_of_eight_and_unfolding_undoes_it(shape, channels):
    values = np.random.default_rng(0).random((*(2 * size for size in shape), channels))
    assert np.array_equal(folded(values)[-1, 0, -1], values[-2:, :2, -2:].ravel())
    assert np.array_equal(unfolded(folded(values)), values)


def test_layers_that_do_not_fit_are_refused():
    down, up = Layer(np.zeros((1, 32, 6)), np.zeros(6)), Layer(np.zeros((1, 5, 8)), np.zeros(8))
    with pytest.raises(ValueError, match="do not fit"):
        UNet((Level(down, (), (), up),))


def test_blas_gives_the_logits_that_torch_does(torch):
    from lrsd.training.networks.fitting import TorchUNet

    torch.manual_seed(0)
    network, values = TorchUNet(4), 1 + 2 * torch.randn(2, 16, 24, 32, 4)
    with torch.no_grad():
        for _ in range(40):  # So that batch normalisation has statistics to fold in.
            network(values)
        expected = network.eval()(values)[0, ..., 0].numpy()
    assert expected.std() > 0.2
    assert UNet(network.exported()).logits(values[0].numpy()) == pytest.approx(expected, abs=0.02)
