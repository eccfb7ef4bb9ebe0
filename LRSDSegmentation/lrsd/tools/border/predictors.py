"""The learned parts behind a click. `lrsd.training.clicks` trains them on simulated clicks.

A U-Net redraws the structure around a border point or a click in a part. For a border point, a perceptron on features
of each voxel has an equal say: the U-Net knows shapes better, the perceptron reaches further, and they err differently.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from lrsd.errors import ModelError
from lrsd.predictors.perceptron import Perceptron
from lrsd.predictors.prediction import MAX_LOGIT
from lrsd.predictors.schema import UNETS
from lrsd.predictors.unet import UNet
from lrsd.runtime.schema import record
from lrsd.runtime.storage import Format
from lrsd.tools.border.features import features_of
from lrsd.tools.border.neighbourhood import Neighbourhood
from lrsd.tools.border.view import View


@dataclass(frozen=True)
class ClickModel:
    unet: UNet
    perceptron: Perceptron


MODEL_FILE = Path(__file__).with_name("clicks.lrsd")
_SCHEMA = {**UNETS, ClickModel: record("Clicks", "unet perceptron"), Perceptron: record("Perceptron", "weights biases")}
MODEL_FORMAT = Format("click model", ClickModel, ModelError, _SCHEMA)
_MIRRORED = (0, 1, 2)
_DISAGREEMENT = 0.25
"""The share of the difference between the two logits that is taken off their mean."""


@cache
def click_model() -> ClickModel:
    return MODEL_FORMAT.load(MODEL_FILE)


def part_logits(view: View, *, adding: bool) -> np.ndarray:
    """That each voxel belongs on the other side of the border than a click in a part lies now."""
    return _unet_logits(view, None, adding=adding) * (1 if adding else -1)


def point_logits(view: View, gap_mm: float, *, adding: bool) -> list[tuple[Neighbourhood, np.ndarray]]:
    """The sides of the border that a point may change, its own first, each with the logits that its voxels turn."""
    of_organ, sides = _unet_logits(view, gap_mm, adding=adding), []
    for side in Neighbourhood.of(view, gap_mm, adding=adding).sides():
        logits = np.full(view.grid.shape, -MAX_LOGIT, np.float32)
        logits.ravel()[side.free] = np.minimum(click_model().perceptron.logits(features_of(side))[0], MAX_LOGIT)
        other = of_organ if side.adding else -of_organ
        sides.append((side, (logits + other) / 2 - _DISAGREEMENT * np.abs(logits - other)))
    return sides


def _unet_logits(view: View, gap_mm: float | None, *, adding: bool) -> np.ndarray:
    """Of the structure: the mean for the cube and its mirror image."""
    seen, unet = view.channels(adding=adding, gap_mm=gap_mm), click_model().unet
    mirrored = np.flip(unet.logits(np.flip(seen, _MIRRORED)), _MIRRORED)
    return np.clip((unet.logits(seen) + mirrored) / 2, -MAX_LOGIT, MAX_LOGIT)
