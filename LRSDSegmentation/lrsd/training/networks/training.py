"""From labelled cases to a lesion network."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from lrsd.datasets.case import LabelledCase
from lrsd.geometry.resampling import coarsened
from lrsd.lesions.candidates import CandidateRule
from lrsd.lesions.channels import seen_window
from lrsd.lesions.network import LesionNetwork, Scale
from lrsd.model.card import with_network_note
from lrsd.model.model import Model
from lrsd.runtime.cache import key_of
from lrsd.runtime.progress import Progress, part
from lrsd.shape import search
from lrsd.shape.concavities import usual_organ
from lrsd.shape.outline import Outline
from lrsd.shape.repository import DRAWN_SHAPES
from lrsd.solvers.statistics import draw
from lrsd.training.cascade import label_concavities
from lrsd.training.networks.fitting import fit_unet
from lrsd.training.networks.lungs import LungPatches
from lrsd.training.networks.outgrowths import OutgrowthPatches
from lrsd.training.networks.patches import Scan
from lrsd.training.networks.solid_organs import SolidOrganPatches
from lrsd.training.preparation import Source
from lrsd.training.sample import Sample

_WITHIN_MM, _BEYOND_MM = 1.5, 4.0
_WITHIN_STEPS, _BEYOND_STEPS = 5500, 1500
_BORDER_WEIGHT, _STEPS_FOR_BORDER = 0.6, 1300
"""A network that trained for less leaves the border alone."""
_FINE_SCAN_MM = 3.0
"""Scans with larger pixels teach only the coarse U-Net, unless there are no others."""
_MOST_SCANS = 150
"""They are held in memory, at about 70 MB each."""
_SOLID_RULE = CandidateRule(1.5, border_logit=-1.5, least_ml=0.08, least_contrast=0.045, trusted_confidence=0.9)
"""Chosen on one fold of the liver's cross-validation."""
_LUNG_RULE = replace(_SOLID_RULE, seed_logit=1.0, border_logit=-1.0, least_ml=0.06)
"""A nodule of 6 mm fills few voxels. Chosen on lung1_003 and lung1_008."""


def with_lesion_network(
    models: Sequence[Model], cases: Sequence[LabelledCase], *, cache: Path, effort: float, progress: Progress
) -> tuple[Model, ...]:
    """The models with one new network. Several models are organs of one kind, such as the two lungs."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    progress("Preparing the scans for the lesion network", 0.0)
    cases = [case for case in cases if case.has_image]
    cases = cases[:: len(cases) // _MOST_SCANS + 1]
    organ, key = models[0].organ, key_of([case.key() for case in cases], effort)
    has_fine = False
    fine: list[Scan] = []
    coarse: list[Scan] = []
    for sample in _samples(models, cases, cache):
        is_fine = min(sample.image.grid.spacing) <= _FINE_SCAN_MM
        if is_fine and not has_fine:
            fine, has_fine = [], True
        if is_fine or not has_fine:
            fine.append(Scan.of(sample, _WITHIN_MM, organ))
        coarse.append(Scan.of(sample, _BEYOND_MM, organ))

    patches = (LungPatches if organ.holds_air else SolidOrganPatches)(fine, organ)
    steps, checkpoint = max(round(effort * _WITHIN_STEPS), 1), cache / "networks" / f"{key}-within"
    within = Scale(fit_unet(patches, steps, checkpoint, part(progress, 0.02, 0.77)), _WITHIN_MM, 9.0)
    border_weight = _BORDER_WEIGHT * (within.unet.outputs > 1 and steps >= _STEPS_FOR_BORDER)
    steps, checkpoint = max(round(effort * _BEYOND_STEPS), 1), cache / "networks" / f"{key}-beyond"
    unet = fit_unet(OutgrowthPatches(coarse, organ), steps, checkpoint, part(progress, 0.77, 1.0))
    network = LesionNetwork(within, Scale(unet, _BEYOND_MM, 50.0 if organ.holds_air else 100.0), border_weight)
    patients = len({case.patient for case in cases})
    learned = [
        replace(model, lesions=network, candidate_rule=_LUNG_RULE if organ.holds_air else _SOLID_RULE)
        for model in models
    ]
    return tuple(with_network_note(model, len(cases) // len(models), patients).sealed() for model in learned)


def _samples(models: Sequence[Model], cases: Sequence[LabelledCase], cache: Path) -> Iterator[Sample]:
    for model in models:
        organ, shapes = model.organ, model.shapes
        wide = replace(organ, window=seen_window(organ, organ.healthy_hu[1]))
        usual = usual_organ(shapes.mean, draw(shapes.mean, shapes.modes, DRAWN_SHAPES)) if organ.holds_air else None
        for source in (Source.of(case, wide, cache) for case in cases if case.organ.name == organ.name):
            sample = source.sample()
            if usual is None:
                yield sample
                continue
            outline = Outline.of(coarsened(sample.image.with_array(sample.organ), 5.0), search.OUTLINE_POINTS)
            centre = sample.image.grid.points(np.argwhere(sample.body).mean(axis=0))
            landmarks = search.first_shape(shapes, outline, centre, sample.image.grid)
            yield sample.unsure_of(label_concavities(shapes.mean, usual, source, landmarks))
