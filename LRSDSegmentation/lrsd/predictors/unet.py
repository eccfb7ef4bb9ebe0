"""A small 3-D U-Net as plain arrays. torch trains it; running it is a series of BLAS matrix products.

Arrays are channels-last, `[k, j, i, channels]`.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg.blas import sgemm

_BLOCK_VOXELS = 1024
"""So many rows stay in the cache through all 27 products of a convolution."""


@dataclass(frozen=True)
class Layer:
    weights: np.ndarray
    """`[taps, inputs, outputs]`: one tap, or the 27 of a 3 x 3 x 3 convolution. Batch normalisation is folded in."""
    bias: np.ndarray

    def __post_init__(self) -> None:
        if self.weights.ndim != 3 or len(self.weights) not in (1, 27) or self.bias.shape != self.weights.shape[2:]:
            raise ValueError("a network's layer has the wrong shape")

    def __call__(self, values: np.ndarray) -> np.ndarray:
        weights = self.weights.astype(np.float32)
        if len(weights) == 1:
            mixed = values.reshape(-1, values.shape[-1]) @ weights[0]
            mixed += self.bias
            return mixed.reshape(*values.shape[:3], -1)
        # In a flat, padded array each tap is the same rows at an offset, so nothing has to be gathered.
        padded = np.pad(values, [(1, 1)] * 3 + [(0, 0)])
        rows, strides = padded.reshape(-1, padded.shape[-1]), (padded.shape[1] * padded.shape[2], padded.shape[2], 1)
        offsets = [int(np.dot(tap, strides)) for tap in product(range(3), repeat=3)]
        result = np.empty((len(rows), len(self.bias)), np.float32)
        count = len(rows) - offsets[-1]
        for first in range(0, count, _BLOCK_VOXELS):
            last = min(first + _BLOCK_VOXELS, count)
            result[first:last] = self.bias
            block = result[first:last].T
            for offset, tap in zip(offsets, weights, strict=True):
                sgemm(1.0, tap.T, rows[first + offset : last + offset].T, 1.0, block, overwrite_c=True)
        return result.reshape(*padded.shape[:3], -1)[:-2, :-2, :-2]


@dataclass(frozen=True)
class Level:
    """One resolution. It is entered by folding 2 x 2 x 2 voxels into one, and left by unfolding them."""

    down: Layer
    encoder: tuple[Layer, ...]
    decoder: tuple[Layer, ...]
    up: Layer


@dataclass(frozen=True)
class UNet:
    levels: tuple[Level, ...]
    """The finest first. Each adds its output to the features of the one before."""

    def __post_init__(self) -> None:
        if not self.levels:
            raise ValueError("a network has no layers")
        width = self.inputs
        for depth, level in enumerate(self.levels):
            inner = len(level.down.bias)
            shapes = [layer.weights.shape[1:] for layer in (level.down, *level.encoder, *level.decoder, level.up)]
            if shapes != [
                (8 * width, inner),
                *[(inner, inner)] * (len(shapes) - 2),
                (inner, 8 * (width if depth else max(self.outputs, 1))),
            ]:
                raise ValueError("a network's layers do not fit each other")
            width = inner

    @property
    def inputs(self) -> int:
        return self.levels[0].down.weights.shape[1] // 8

    @property
    def outputs(self) -> int:
        return len(self.levels[0].up.bias) // 8

    def logits(self, channels: np.ndarray) -> np.ndarray:
        """`[k, j, i]` logits of the first output."""
        return self(channels)[..., 0]

    def __call__(self, channels: np.ndarray) -> np.ndarray:
        """`[k, j, i, outputs]` logits for `[k, j, i, channels]`."""
        shape = channels.shape[:3]
        padding = [(0, -size % 2 ** len(self.levels)) for size in shape]
        logits = self._from(0, np.pad(channels.astype(np.float32, copy=False), [*padding, (0, 0)], mode="edge"))
        return logits[: shape[0], : shape[1], : shape[2]]

    def _from(self, depth: int, values: np.ndarray) -> np.ndarray:
        level = self.levels[depth]
        values = _rectified(level.down(folded(values)))
        for layer in level.encoder:
            values = _rectified(layer(values))
        if depth + 1 < len(self.levels):
            values += self._from(depth + 1, values)
        for layer in level.decoder:
            values = _rectified(layer(values))
        return unfolded(level.up(values))


def folded(values: Any) -> Any:  # noqa: ANN401 (an array or a tensor)
    """Space to depth: `[..., 2k, 2j, 2i, c]` to `[..., k, j, i, 8c]`."""
    *batch, k, j, i, channels = values.shape
    blocks = values.reshape(-1, 2, j // 2, 2, i // 2, 2 * channels).swapaxes(1, 2).swapaxes(3, 4).swapaxes(2, 3)
    return blocks.reshape(*batch, k // 2, j // 2, i // 2, 8 * channels)


def unfolded(values: Any) -> Any:  # noqa: ANN401 (an array or a tensor)
    """Depth to space, the inverse of `folded`."""
    *batch, k, j, i, channels = values.shape
    blocks = values.reshape(-1, j, i, 2, 2, channels // 4).swapaxes(2, 3).swapaxes(3, 4).swapaxes(1, 2)
    return blocks.reshape(*batch, 2 * k, 2 * j, 2 * i, channels // 8)


def _rectified(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0, out=values)
