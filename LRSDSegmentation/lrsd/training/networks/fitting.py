"""The U-Net in torch, and a training run that resumes from its checkpoint."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lrsd.errors import ModelError
from lrsd.predictors.unet import Layer, Level, UNet, folded, unfolded
from lrsd.runtime.files import replacing
from lrsd.runtime.progress import Progress

WIDTHS = (24, 48, 64)
_CONVOLUTIONS = ((1, 1), (2, 1), (2, 0))
"""In each level's encoder and decoder."""
_BATCH, _NEW_A_STEP, _POOL = 8, 3, 300
"""Making a patch takes about as long as learning from it, so each is shown a few times."""
_RATE = 6e-3
_CHECKPOINT_STEPS = 200


@dataclass(frozen=True)
class Patch:
    """One training sample: a cube of voxels."""

    channels: np.ndarray
    """`[k, j, i, channels]`."""
    truth: np.ndarray
    """The share of each voxel that is lesion. For a network with more outputs, `[k, j, i, outputs]`, lesion first."""
    weight: np.ndarray
    """Of the same shape, and zero where the truth is not known."""


class Patches(Protocol):
    symmetric: bool
    """Whether a patch means the same when it is mirrored, or turned about the body's axis."""

    def __call__(self, rng: np.random.Generator) -> Patch: ...


class _Layer(nn.Module):
    """`Layer` with batch normalisation and rectification, or else with a plain bias."""

    def __init__(self, inputs: int, outputs: int, *, taps: int = 1, rectified: bool = True) -> None:
        super().__init__()
        self.taps = taps
        # Kept as a matrix, which is the form that Muon updates.
        self.weights = nn.Parameter(torch.randn(outputs, taps * inputs) / (taps * inputs) ** 0.5)
        self.norm = nn.BatchNorm3d(outputs, momentum=0.02) if rectified else None
        self.bias = None if rectified else nn.Parameter(torch.zeros(outputs))

    def forward(self, values: Tensor) -> Tensor:
        if self.norm is None:
            return functional.linear(values, self.weights, self.bias)
        side = 3 if self.taps == 27 else 1
        kernel = self.weights.view(len(self.weights), side, side, side, -1).movedim(-1, 1)
        return self.norm(functional.conv3d(values.movedim(-1, 1), kernel, padding=side // 2)).relu_().movedim(1, -1)

    @torch.no_grad()
    def exported(self) -> Layer:
        weights = self.weights.view(len(self.weights), self.taps, -1).movedim(0, -1)
        bias: Tensor | None = self.bias
        if self.norm is not None:
            assert self.norm.running_var is not None and self.norm.running_mean is not None
            scale = self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()
            weights, bias = weights * scale, self.norm.bias - self.norm.running_mean * scale
        assert bias is not None
        return Layer(np.ascontiguousarray(weights.detach().numpy(), np.float16), bias.detach().numpy().copy())


class TorchUNet(nn.Module):
    """The level at `depth` of a `UNet`, with those below it."""

    def __init__(self, inputs: int, outputs: int = 1, depth: int = 0) -> None:
        super().__init__()
        width = WIDTHS[depth]
        self.down = _Layer(8 * inputs, width)
        self.encoder, self.decoder = (
            nn.Sequential(*(_Layer(width, width, taps=27) for _ in range(count))) for count in _CONVOLUTIONS[depth]
        )
        self.below = TorchUNet(width, width, depth + 1) if depth + 1 < len(WIDTHS) else None
        self.up = _Layer(width, 8 * outputs, rectified=False)

    def forward(self, values: Tensor) -> Tensor:
        values = self.encoder(self.down(folded(values)))
        if self.below is not None:
            values = values + self.below(values)
        return unfolded(self.up(self.decoder(values)))

    def exported(self) -> tuple[Level, ...]:
        encoder, decoder = (
            tuple(layer.exported() for layer in part if isinstance(layer, _Layer))
            for part in (self.encoder, self.decoder)
        )
        level = Level(self.down.exported(), encoder, decoder, self.up.exported())
        return (level,) if self.below is None else (level, *self.below.exported())


def fit_unet(
    draw: Patches, steps: int, checkpoint: Path, progress: Progress, criterion: Callable[..., Tensor] | None = None
) -> UNet:
    """Train on the patches that `draw` makes. After an interruption, the same call goes on from `checkpoint`."""
    torch.manual_seed(0)
    state: dict[str, Any] = torch.load(checkpoint, weights_only=True) if checkpoint.exists() else {"step": 0}
    rng = np.random.default_rng(state["step"])
    first = draw(rng)
    inputs, outputs = first.channels.shape[-1], first.truth[0, 0, 0].size
    pool = [_stacked(first), *(_stacked(draw(rng)) for _ in range(min(_POOL // 4, _BATCH + steps)))]
    network = TorchUNet(inputs, outputs)
    assert network.up.bias is not None
    nn.init.constant_(network.up.bias[::outputs], -3)
    optimisers = _optimisers(network)
    parts: Sequence[nn.Module | torch.optim.Optimizer] = (network, *optimisers)
    for part, stored in zip(parts, state.get("parts", ()), strict=False):
        part.load_state_dict(stored)
    for step in range(state["step"], steps):
        progress("Training the lesion network", step / steps)
        pool = [*pool, *(_stacked(draw(rng)) for _ in range(_NEW_A_STEP))][-_POOL:]
        chosen = [pool[index] for index in rng.choice(len(pool), _BATCH, replace=False)]
        batch = torch.stack([_turned(patch, rng) for patch in chosen] if draw.symmetric else chosen)
        seen, truth, weight = batch.split([inputs, outputs, outputs], dim=-1)
        # Half precision more than doubles the speed where the processor has it, and is far slower elsewhere.
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            logits = network(seen.float())
        loss = (criterion or _loss)(logits.float(), truth.float(), weight.float())
        if not loss.isfinite():
            raise ModelError(f"The network's training diverged at step {step}. Run it again to go on from before that.")
        loss.backward()
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _RATE * min((step + 1) / min(40, steps / 4), 1, 1.4 * (1 - step / steps))
            optimiser.step()
            optimiser.zero_grad()
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == steps:
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            with replacing(checkpoint) as partial, partial.open("wb") as file:
                torch.save({"step": step + 1, "parts": [part.state_dict() for part in parts]}, file)
    return UNet(network.exported())


def _optimisers(network: TorchUNet) -> tuple[torch.optim.Optimizer, ...]:
    hidden = [each for each in network.parameters() if each.ndim == 2 and each is not network.up.weights]
    rest = [each for each in network.parameters() if not any(each is other for other in hidden)]
    return torch.optim.Muon(hidden, weight_decay=0.05), torch.optim.AdamW(rest, weight_decay=0.0)


def _stacked(patch: Patch) -> Tensor:
    arrays = (array.reshape(*array.shape[:3], -1) for array in (patch.channels, patch.truth, patch.weight))
    return torch.cat([torch.from_numpy(array).half() for array in arrays], dim=-1)


def _turned(patch: Tensor, rng: np.random.Generator) -> Tensor:
    mirrored = patch.flip([axis for axis in range(3) if rng.random() < 0.5])
    return mirrored.transpose(1, 2) if rng.random() < 0.5 else mirrored


def _loss(logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    """Cross-entropy, and each patch's soft Dice of lesion, in which a small lesion counts as much as a large one."""
    entropy = logits.shape[-1] * functional.binary_cross_entropy_with_logits(logits, truth, weight)
    probability, truth = logits[..., 0].sigmoid() * weight[..., 0], truth[..., 0] * weight[..., 0]
    shared, total = ((values.flatten(1).sum(1)) for values in (probability * truth, probability + truth))
    return 6 * entropy + (1 - (2 * shared + 40) / (total + 40)).mean()
