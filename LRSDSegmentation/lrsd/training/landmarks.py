"""Landmarks for every training mask."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from lrsd.runtime.cache import key_of, remembered
from lrsd.runtime.progress import Progress
from lrsd.shape import correspondence
from lrsd.training.preparation import Source

_TEMPLATE_SHAPES = 12


def find_landmarks(sources: Sequence[Source], executor: Executor, progress: Progress) -> list[np.ndarray]:
    cache = sources[0].cache / "landmarks"
    # Masks without images come first: they are in every fold, so folds then share the template and all built on it.
    chosen = sorted(sources, key=lambda source: (source.case.has_image, source.rank))[:_TEMPLATE_SHAPES]
    template_key = key_of([source.key for source in chosen])

    def compute() -> list[np.ndarray]:
        progress("Meshing the template", 0.0)
        template = remembered(
            cache / template_key,
            np.ndarray,
            lambda: correspondence.build_template(list(executor.map(Source.outline, chosen))),
        )
        placed = []
        for landmarks in executor.map(partial(_place, template, template_key), sources):
            placed.append(landmarks)
            progress("Placing landmarks", 0.1 + 0.7 * len(placed) / len(sources))
        return list(executor.map(_refit, sources, correspondence.group_estimates(placed)))

    return remembered(cache / key_of("group", [source.key for source in sources]), list[np.ndarray], compute)


def _place(template: np.ndarray, template_key: str, source: Source) -> np.ndarray:
    path = source.cache / "landmarks" / key_of(template_key, source.key)
    return remembered(path, np.ndarray, lambda: correspondence.place_landmarks(template, source.outline()))


def _refit(source: Source, estimate: np.ndarray) -> np.ndarray:
    return correspondence.refit(estimate, source.outline())
