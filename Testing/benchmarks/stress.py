"""The stress suite: what changed scans cost in accuracy, and whether the verdict notices the failures.

python Testing/benchmarks/stress.py ../shared/data/liver --organ liver
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

import lrsd
from lrsd.api import models_for
from lrsd.datasets.finding import find_cases
from lrsd.errors import LrsdError
from lrsd.geometry.metrics import compare
from lrsd.geometry.resampling import coarsened, resample, smooth
from lrsd.geometry.volume import Volume
from lrsd.runtime.executors import open_executor
from lrsd.runtime.tables import Table
from lrsd.training import augmentation as change
from lrsd.training.lung_neighbours import with_bowel_gas, with_effusion
from lrsd.training.masses import with_mass
from lrsd.training.sample import Sample

ACCEPTABLE_JACCARD = 80


def at_border(sample, depth=0.55):
    """A point just under the organ's surface, on the patient's right."""
    share = smooth(sample.image.with_array(sample.organ), 12.0).array
    points = sample.image.grid.points(np.argwhere(np.abs(share - depth) < 0.03))
    return points[points[:, 0].argmin()]


def with_tumour(sample, rng, *, radius, contrast, depth=0.55):
    return with_mass(sample, at_border(sample, depth), radius, sample.level_hu + contrast, rng)


def turned(sample, axis):
    """The voxels flipped under an unchanged header."""
    image, organ, lesion = (np.flip(array, axis) for array in (sample.image.array, sample.organ, sample.lesion))
    return Sample(sample.image.with_array(image), organ, lesion, sample.level_hu)


def without_organ(sample, _rng):
    """The longer stretch of the scan above or below the organ, repeated to a usable length."""
    slices = np.flatnonzero(sample.organ.any(axis=(1, 2)))
    stretch = max(sample.image.array[: slices[0]], sample.image.array[slices[-1] + 1 :], key=len)
    stretch = stretch if len(stretch) else sample.image.array[:1]
    image = np.pad(stretch, ((0, len(sample.organ) - len(stretch)), (0, 0), (0, 0)), mode="symmetric")
    return replace(sample.showing(image), organ=np.zeros_like(sample.organ))


def with_metal(sample, rng):
    """An implant beside the organ, and its streaks through every slice that it lies in."""
    grid = sample.image.grid
    k, j, i = grid.indices(at_border(sample, 0.2))
    rows, columns = np.indices(grid.shape[1:])
    distance = np.hypot(rows - j, columns - i) * grid.spacing[0]
    streaks = np.interp(np.arctan2(rows - j, columns - i) % np.pi, np.linspace(0, np.pi, 40), rng.normal(0, 1, 40))
    plane = np.where(distance < 6, 3000, 900 * streaks / (1 + distance / 15))
    reached = np.abs(np.arange(grid.shape[0]) - k) * grid.spacing[2] < 30
    return sample.showing(sample.image.array + (reached[:, None, None] * plane).astype(np.float32))


ANY_ORGAN = {
    "as it is": lambda sample, rng: sample,
    "noise of 25 HU": lambda sample, rng: change.with_noise(sample, 25, rng),
    "sharp kernel": lambda sample, rng: change.with_kernel(sample, 1.5),
    "soft kernel": lambda sample, rng: change.with_kernel(sample, -1),
    "slices of 8 mm": lambda sample, rng: change.with_slices(sample, 8),
    "body 20 % smaller": lambda sample, rng: change.resized(sample, np.full(3, 0.8)),
    "body 20 % larger": lambda sample, rng: change.resized(sample, np.full(3, 1.2)),
    "lowest quarter cut off": lambda sample, rng: change.with_ends_cut(sample, 0.25, -1),
    "top sixth cut off": lambda sample, rng: change.with_ends_cut(sample, -1, 1 / 6),
    "tight field of view": lambda sample, rng: change.with_field_of_view(sample, -5, rng),
}
SOFT_TISSUE = {
    "organ at 20 HU": lambda sample, rng: change.with_level(sample, 20),
    "organ at 180 HU": lambda sample, rng: change.with_level(sample, 180),
    "unenhanced": lambda sample, rng: change.with_enhancement(sample, 0.15, bright_is_bone=150),
    "clipped to -125..275": lambda sample, rng: sample.showing(np.clip(sample.image.array, -125, 275)),
    "ascites": lambda sample, rng: change.with_fluid(sample, 10, rng),
    "dark tumour at the border": partial(with_tumour, radius=40, contrast=-50),
    "bright tumour at the border": partial(with_tumour, radius=35, contrast=40),
    "tumour of half the organ": partial(with_tumour, radius=75, contrast=-45, depth=0.9),
}
AIR = {
    "effusion 25 mm deep": lambda sample, rng: with_effusion(sample, 25, rng),
    "effusion 60 mm deep": lambda sample, rng: with_effusion(sample, 60, rng),
    "bowel gas under the dome": lambda sample, rng: with_bowel_gas(sample, 38, 3, rng),
}
PROVOKED = {
    "no organ": without_organ,
    "mirrored": lambda sample, rng: turned(sample, 2),
    "upside down": lambda sample, rng: turned(sample, 0),
    "back to front": lambda sample, rng: turned(sample, 1),
    "half the organ": lambda sample, rng: change.with_ends_cut(sample, -1, 0.5),
    "noise of 150 HU": lambda sample, rng: change.with_noise(sample, 150, rng),
    "metal": with_metal,
}
VARIANTS = ANY_ORGAN | SOFT_TISSUE | AIR | PROVOKED


@dataclass(frozen=True)
class Outcome:
    variant: str
    jaccard: float
    verdict: str


def sample_of(case):
    """The case in voxels of 1.2 mm or more, which the model does not tell from finer ones and which are quicker."""
    image = coarsened(case.scan(), 1.2)
    organ, lesion = (
        np.zeros_like(image.array) if mask is None else resample(mask, image.grid).array for mask in case.masks()
    )
    return Sample(image, organ, lesion, float(np.median(image.array[organ - lesion > 0.9])))


def run(case, variants, organ, model):
    original, outcomes = sample_of(case), []
    for variant in variants:
        sample = VARIANTS[variant](original, np.random.default_rng(0))
        try:
            result = lrsd.segment(Volume(sample.image.array, sample.image.grid), organ=organ, model=model)
        except LrsdError:
            outcomes.append(Outcome(variant, 0.0, "refused"))
            continue
        truth = sample.image.with_array(sample.organ > 0.5)
        jaccard = compare(result.mask(), truth).jaccard if truth.array.any() else 0.0
        outcomes.append(Outcome(variant, jaccard, result.verdict.level))
    return outcomes


def report(outcomes, variants):
    rows, clean = [], np.mean([each.jaccard for each in outcomes if each.variant == "as it is"])
    for variant in variants:
        own = [each for each in outcomes if each.variant == variant]
        scores = [each.jaccard for each in own]
        counts = [sum(each.verdict == verdict for each in own) for verdict in ("good", "doubtful", "refused")]
        rows.append([variant, float(np.mean(scores)), float(np.mean(scores) - clean), min(scores), *counts])
    poor = [each for each in outcomes if each.jaccard < ACCEPTABLE_JACCARD]
    sound = [each for each in outcomes if each.jaccard >= ACCEPTABLE_JACCARD and each.variant not in PROVOKED]
    return (
        f"{Table(['Scan', 'Jaccard', 'Change', 'Lowest', 'Good', 'Doubtful', 'Refused'], rows).markdown()}\n\n"
        f"Under {ACCEPTABLE_JACCARD}: {len(poor)}, of which called good: {sum(e.verdict == 'good' for e in poor)}.\n"
        f"Unprovoked and over it: {len(sound)}, of which called doubtful: {sum(e.verdict != 'good' for e in sound)}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--organ", default="liver")
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    (model,) = models_for(options.organ, options.model)
    variants = [*ANY_ORGAN, *(AIR if model.organ.holds_air else SOFT_TISSUE), *PROVOKED]
    cases = find_cases(options.dataset, model.organ, split="Ts")
    with open_executor() as executor:
        each = executor.map(partial(run, variants=variants, organ=options.organ, model=options.model), cases)
        print(report([outcome for outcomes in each for outcome in outcomes], variants))


if __name__ == "__main__":
    main()
