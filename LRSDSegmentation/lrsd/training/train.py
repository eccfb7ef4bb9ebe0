"""From labelled cases to a model."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from lrsd.atlas.training import train_atlas
from lrsd.datasets.approved import crops_note
from lrsd.datasets.case import LabelledCase
from lrsd.datasets.cohort import with_numbered_patients
from lrsd.geometry.example import Example
from lrsd.model.card import new_card
from lrsd.model.model import Model
from lrsd.organs import Organ
from lrsd.predictors.profiles import pyramid_mm, train_profiles
from lrsd.runtime.progress import Progress, part, silent
from lrsd.shape.repository import train_shapes
from lrsd.srdm.training import train_srdm
from lrsd.training.cascade import classifiers, train_cascade
from lrsd.training.landmarks import find_landmarks
from lrsd.training.preparation import Source

_MOST_ATLAS_SCANS = 40
"""Further scans would add registration time, and little to a mean image. Shapes and classifiers use them all."""
_ATLAS_EXAMPLE_MM = 3.0
_ROUGH_EFFORT = 0.3
"""Below this, cases are aligned in the atlas by their landmarks alone."""


def train_model(
    cases: Sequence[LabelledCase],
    organ: Organ,
    *,
    cache: Path,
    executor: Executor | None = None,
    effort: float = 1.0,
    credit: str = "",
    progress: Progress = silent,
) -> Model:
    """A full model. Work is kept in `cache`, and a second call goes on from there.

    `effort` scales the number of augmented scans that the classifiers learn from.
    """
    cases = sorted(with_numbered_patients(cases), key=lambda case: not case.has_image)
    count = sum(case.has_image for case in cases)
    sources = [Source.of(case, organ, cache) for case in cases]
    with ThreadPoolExecutor(1) if executor is None else nullcontext(executor) as workers:
        progress("Preparing the scans", 0.0)
        resolution = float(np.median(list(workers.map(Source.resolution, sources[:count]))))
        landmarks = find_landmarks(sources, workers, part(progress, 0.02, 0.12))
        shapes = train_shapes(landmarks, [case.patient for case in cases])

        def examples(spacing: float) -> Iterator[Example]:
            chosen = np.unique(np.linspace(0, count - 1, _MOST_ATLAS_SCANS).round().astype(int))
            return (sources[number].example(landmarks[number], spacing) for number in chosen)

        coarse = list(examples(_ATLAS_EXAMPLE_MM))
        kept, rounds = cache / "registrations", 3 if effort >= _ROUGH_EFFORT else 0
        reporting = part(progress, 0.12, 0.2)
        atlas = train_atlas(coarse, shapes.mean, executor=workers, cache=kept, progress=reporting, rounds=rounds)
        srdm = train_srdm(
            coarse,
            shapes.mean,
            shapes=landmarks,
            patients=[case.patient for case in cases],
            executor=workers,
            cache=kept,
            progress=part(progress, 0.2, 0.26),
            rounds=rounds,
        )
        progress("Learning the gradient profiles", 0.26)
        spacings = pyramid_mm(resolution)
        profiles = train_profiles(examples(spacings[-1]), spacings)

        name = f"{organ.name}, {count} scans"
        model = Model(organ, name, resolution, shapes, atlas, srdm, profiles, **classifiers(resolution, {}))
        model = train_cascade(
            model, sources[:count], landmarks[:count], executor=workers, effort=effort, progress=part(progress, 0.28, 1)
        )
    patients = len({case.patient for case in cases[:count]})
    credit = f"{credit}\n\n{crops_note(cases)}".strip()
    card = new_card(
        organ, scans=count, patients=patients, masks_only=len(cases) - count, resolution=resolution, credit=credit
    )
    return replace(model, card=card).sealed()
