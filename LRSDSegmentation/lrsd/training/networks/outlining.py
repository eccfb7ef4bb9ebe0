"""Train the U-Net that outlines a lesion from clicks, `lrsd/tools/lesion/outlines.lrsd`, on Tr scans.

python -m lrsd.training.networks.outlining ../shared/data --cache ~/lrsd-cache
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from lrsd.datasets.case import LabelledCase
from lrsd.datasets.cohort import FOLDS, Cohort
from lrsd.geometry.resampling import smooth
from lrsd.geometry.volume import Volume, triple
from lrsd.lesions.channels import seen_window
from lrsd.organs import LEFT_LUNG, LIVER, RIGHT_LUNG, Organ
from lrsd.predictors.unet import UNet
from lrsd.runtime.cache import key_of
from lrsd.runtime.progress import silent
from lrsd.tools.lesion.prompts import Prompts, channels
from lrsd.tools.lesion.sight import NETWORK_FILE, NETWORK_FORMAT
from lrsd.training.networks.fitting import Patch, TorchUNet, fit_unet
from lrsd.training.networks.prompting import longest_chord, point_in
from lrsd.training.networks.single_lesions import LesionCube, LesionCubes
from lrsd.training.preparation import Source
from lrsd.training.sample import smooth_noise

STEPS = 5000
_LUNG_SHARE = 0.2
_CORRECTIONS = (0.2, 0.4, 0.25, 0.15)
"""How often no corrective click follows, or one, two or three."""


class PromptedPatches:
    """Lesions with a click or a diameter, and then with clicks that correct the outline which those gave."""

    symmetric = True

    def __init__(self, livers: LesionCubes, lungs: LesionCubes, checkpoint: Path) -> None:
        self._livers, self._lungs, self._checkpoint = livers, lungs, checkpoint
        self._waiting: list[Patch] = []
        self._network: TorchUNet | None = None
        self._saved_at = 0

    def __call__(self, rng: np.random.Generator) -> Patch:
        self._waiting = self._waiting or list(self._session(rng))
        return self._waiting.pop()

    def _session(self, rng: np.random.Generator) -> Iterator[Patch]:
        fitted = rng.random() < 0.82
        cube = (self._lungs if rng.random() < _LUNG_SHARE else self._livers).draw(rng, fitted=fitted)
        lesion = cube.image.with_array(cube.truth > 0.5)
        voxel = lesion.grid.spacing[0]
        click = Prompts((point_in(lesion, 2 * voxel, rng, rng.uniform(0.5, 1)),))
        starts = [click, _diameter(lesion, rng)] if fitted else [click]
        for index in rng.permutation(len(starts))[: rng.integers(1, 3)]:
            yield (patch := _patch(cube, prompts := starts[index], None))
        for done in range(rng.choice(4, p=_CORRECTIONS) if fitted else 0):
            previous = self._outline(patch, rng) if done or rng.random() < 0.8 else None
            if previous is None or not previous.any():
                previous = _perturbed(cube, rng)
                prompts = prompts if rng.random() < 0.5 else Prompts()
            if not previous.any() or (previous == lesion.array).all():
                return
            prompts = _corrected(prompts, lesion, previous, rng)
            yield (patch := _patch(cube, prompts, smooth(lesion.with_array(previous), 0.5 * voxel).array))

    def _outline(self, patch: Patch, rng: np.random.Generator) -> np.ndarray | None:
        """That of the network at its last checkpoint: it must learn to correct its own kind of error."""
        if not self._checkpoint.exists():
            return None
        if self._network is None or self._checkpoint.stat().st_mtime_ns != self._saved_at:
            self._saved_at = self._checkpoint.stat().st_mtime_ns
            self._network = TorchUNet(patch.channels.shape[-1]).eval()
            self._network.load_state_dict(torch.load(self._checkpoint, weights_only=True)["parts"][0])
        with torch.no_grad(), torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            logits = self._network(torch.from_numpy(patch.channels)[None])[0, ..., 0]
        # It errs more on lesions that it has not learned from.
        return (logits > rng.normal(-0.2, 0.8)).numpy()


def _patch(cube: LesionCube, prompts: Prompts, previous: np.ndarray | None) -> Patch:
    # The organ's mask holds every accepted lesion.
    mask = cube.mask if previous is None else np.maximum(cube.mask, previous)
    return Patch(channels(cube.image, mask, cube.level_hu, cube.organ, prompts, previous), cube.truth, cube.weight)


def _diameter(lesion: Volume, rng: np.random.Generator) -> Prompts:
    """The longest axial one, or at times that of another large slice, drawn with an unsteady hand."""
    areas = lesion.array.sum(axis=(1, 2))
    plane = int(rng.choice(np.flatnonzero(areas >= 0.7 * areas.max()))) if rng.random() < 0.3 else None
    ends = np.array(longest_chord(lesion, plane))
    ends += rng.normal(0, rng.uniform(0.15, 0.7) * lesion.grid.spacing[0], (2, 3)) * (1, 1, 0)
    return Prompts(diameter=(triple(ends[0]), triple(ends[1])))


def _perturbed(cube: LesionCube, rng: np.random.Generator) -> np.ndarray:
    """An outline that is too large in places and too small in others, or that has lost a whole side."""
    grid = cube.image.grid
    voxel = grid.spacing[0]
    nearness = smooth(cube.image.with_array(cube.truth), rng.uniform(1, 3) * voxel).array
    level = rng.normal(0.42, 0.12) + rng.uniform(0.05, 0.3) * smooth_noise(grid, rng.uniform(8, 20) * voxel, rng)
    outline = nearness > np.maximum(level * nearness.max(), 0.02)
    return outline & (smooth_noise(grid, 27 * voxel, rng) > -0.3) if rng.random() < 0.25 else outline


def _corrected(prompts: Prompts, lesion: Volume, previous: np.ndarray, rng: np.random.Generator) -> Prompts:
    """The prompts with a click in the thickest error."""
    sigma = 1.2 * lesion.grid.spacing[0]
    errors = [lesion.with_array(error) for error in (lesion.array & ~previous, previous & ~lesion.array)]
    depths = [(smooth(error, sigma).array * error.array).max() for error in errors]
    side = int(np.argmax(depths * rng.uniform(0.75, 1, 2)))
    point = point_in(errors[side], sigma, rng, rng.uniform(0.75, 1))
    if side:
        return replace(prompts, outside=(*prompts.outside, point))
    return replace(prompts, inside=(*prompts.inside, point))


def training_cases(data: Path, without_fold: int | None = None) -> tuple[list[LabelledCase], list[LabelledCase]]:
    """The livers, and those lungs whose voxels are fine enough to show what lies around a nodule."""

    def scanned(folder: str, *organs: Organ) -> list[LabelledCase]:
        return [case for case in Cohort.find(data / folder, organs, "Tr", None).cases if case.has_image]

    livers = scanned("liver", LIVER) + scanned("liver-more", LIVER)
    left_out = [] if without_fold is None else sorted({case.patient for case in livers})[without_fold::FOLDS]
    return [case for case in livers if case.patient not in left_out], scanned("lung-more", RIGHT_LUNG, LEFT_LUNG)


def _cubes(cases: Sequence[LabelledCase], cache: Path) -> LesionCubes:
    organ = cases[0].organ
    wide = replace(organ, window=seen_window(organ, organ.healthy_hu[1]))
    return LesionCubes((Source.of(case, wide, cache).sample() for case in cases), organ)


def train_outlining(livers: Sequence[LabelledCase], lungs: Sequence[LabelledCase], steps: int, cache: Path) -> UNet:
    """After an interruption, the same call goes on from its checkpoint in `cache`."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    checkpoint = cache / "networks" / f"{key_of([case.key() for case in (*livers, *lungs)], steps)}-outlining"
    patches = PromptedPatches(_cubes(livers, cache), _cubes(lungs, cache), checkpoint)
    return fit_unet(patches, steps, checkpoint, silent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--without-fold", type=int, choices=range(FOLDS))
    parser.add_argument("-o", "--output", type=Path, default=NETWORK_FILE)
    options = parser.parse_args()
    if options.without_fold is not None and options.output == NETWORK_FILE:
        parser.error("a network without a fold is for measuring: give it a file of its own with -o")
    network = train_outlining(*training_cases(options.data, options.without_fold), options.steps, options.cache)
    NETWORK_FORMAT.save(network, options.output)


if __name__ == "__main__":
    main()
