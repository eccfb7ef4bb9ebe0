"""A small perceptron. scikit-learn trains it; running it is a few matrix products."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Perceptron:
    weights: tuple[np.ndarray, ...]
    """`[outputs, inputs]` for each layer."""
    biases: tuple[np.ndarray, ...]

    def __post_init__(self) -> None:
        outputs = [len(bias) for bias in self.biases]
        if [layer.shape[:1] for layer in self.weights] != [(size,) for size in outputs] or [
            layer.shape[1:] for layer in self.weights[1:]
        ] != [(size,) for size in outputs[:-1]]:
            raise ValueError("a classifier's layers do not fit each other")

    def logits(self, features: np.ndarray) -> np.ndarray:
        """Logits `[outputs, voxels]` for `[features, voxels]`."""
        values = features
        for depth, (layer, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if depth:
                np.maximum(values, 0, out=values)
            values = layer @ values
            values += bias[:, None]
        return values
