"""Training cases brought into the mean shape's space, for the atlases of both papers."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from lrsd.atlas.likelihood import Gaussian
from lrsd.atlas.model import FULL, MARGIN_MM, SPACING_MM, LabelledImage, surroundings
from lrsd.geometry.example import Example
from lrsd.geometry.masks import otsu
from lrsd.geometry.registration import Plan, register_spline
from lrsd.geometry.transforms import Spline
from lrsd.geometry.volume import Grid, Volume
from lrsd.geometry.warps import landmark_warp
from lrsd.runtime.progress import Progress
from lrsd.shape.alignment import similarity

_PLAN = Plan((20.0,), iterations=10, metric="correlation")
"""The landmarks have done the work of the paper's two coarser levels."""


@dataclass(frozen=True)
class Placed:
    """A training case in the mean shape's space."""

    patient: str
    image: Volume
    label: Volume
    shape: np.ndarray
    """Its landmarks, without their pose."""
    level_hu: float
    lesion_ml: float

    def packed(self) -> LabelledImage:
        label = np.round(FULL * np.clip(self.label.array, 0, 1)).astype(np.uint8)
        return LabelledImage(self.image.array.astype(np.float16), label)

    def showing(self, image: np.ndarray) -> "Placed":
        return replace(self, image=self.image.with_array(image))


def place(examples: Iterable[Example], mean: np.ndarray) -> list[Placed]:
    """The cases warped to the mean shape by their landmarks, with their organs all at one healthy level."""
    grid = Grid.around(mean, SPACING_MM, MARGIN_MM)
    cases = [_placed(example, mean, grid) for example in examples]
    level_hu = float(np.median([case.level_hu for case in cases]))
    for case in cases:
        case.image.array[...] += (level_hu - case.level_hu) * case.label.array
    return [replace(case, level_hu=level_hu) for case in cases]


def _placed(example: Example, mean: np.ndarray, grid: Grid) -> Placed:
    warp = landmark_warp(grid, mean, example.landmarks)
    image, label = warp.pull(example.image), warp.pull(example.mask)
    values = image.array[label.array >= 0.9 * label.array.max()]
    tissue = Gaussian.of(values)
    # Section 4.3: lesion is what Otsu's threshold on Eq. 6 leaves out of the label.
    likelihood = tissue.likelihood(values)
    lesion_ml = float(np.mean(likelihood < otsu(likelihood)) * example.mask.array.sum()) * example.mask.grid.voxel_ml
    shape = similarity(mean, example.landmarks).undo(example.landmarks)
    return Placed(example.patient, image, label, shape, tissue.mean, lesion_ml)


def align(
    cases: Sequence[Placed],
    start: Placed,
    prepare: Callable[[Sequence[Placed]], Sequence[Placed]] = list,
    *,
    rounds: int,
    executor: Executor | None,
    cache: Path | None,
    progress: Progress,
) -> Sequence[Placed]:
    """Register the masked cases to `start`, and in later rounds to their mean. Those rounds see them `prepare`d."""
    # The outline stays the cases' mean in every round, so that the atlas does not drift from the mean shape.
    outline = start.label.with_array(np.mean([case.label.array for case in cases], axis=0))
    region, spread = surroundings(outline, 12.0), float(start.image.array.std())

    def masked(image: np.ndarray, label: Volume) -> Volume:
        # Rounding keeps the cache valid where arithmetic differs in the last bit.
        return label.with_array(np.round(label.array * (2 * spread + np.clip(image - start.level_hu, -spread, spread))))

    aligned = cases
    moves: list[Spline] = []
    for number in range(rounds):
        progress("Building the atlas", number / rounds)
        seen = prepare(aligned) if number else cases
        template = np.mean([case.image.array for case in seen], axis=0) if number else start.image.array
        register = partial(register_spline, masked(template, outline), region=region, plan=_PLAN, cache=cache)
        steps = list((executor.map if executor else map)(register, [masked(c.image.array, c.label) for c in seen]))
        # The steps are small, so their sum stands for their chain, and blur does not pile up.
        moves = (
            [replace(a, offsets=a.offsets + b.offsets) for a, b in zip(moves, steps, strict=True)] if moves else steps
        )
        aligned = [_moved(case, move) for case, move in zip(cases, moves, strict=True)]
    return aligned


def _moved(case: Placed, spline: Spline) -> Placed:
    warp = spline.warp(case.image.grid)
    return replace(case, image=warp.pull(case.image), label=warp.pull(case.label))
