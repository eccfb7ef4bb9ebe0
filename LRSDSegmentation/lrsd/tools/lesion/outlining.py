"""A lesion's outline from prompts."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from lrsd.case.lesions import grown_from
from lrsd.geometry.regions import tight, union, without
from lrsd.geometry.volume import Triple, Volume, triple
from lrsd.tools.lesion.prompts import Prompts

if TYPE_CHECKING:
    from lrsd.case.case import Case


def outline(case: Case, value: int, prompts: Prompts) -> Volume:
    if prompts.diameter:
        start, end = np.array(prompts.diameter)
        return _ball(case, triple((start + end) / 2), float(np.linalg.norm(end - start)) / 2)
    grown = grown_from(prompts.inside[0], case.organ_masks()[value - 1], case.residuals[value - 1].hu)
    return grown if grown.array.any() else _ball(case, prompts.inside[0], 4.0)


def corrected(case: Case, value: int, prompts: Prompts, previous: Volume, click: Triple) -> Volume:
    ball = _ball(case, click, 5.0)
    return union(case.scan_grid, [previous, ball]) if click in prompts.inside else without(previous, ball)


def _ball(case: Case, centre: Triple, radius: float) -> Volume:
    grid = case.scan_grid.cropped(case.scan_grid.box(np.array([centre]), radius))
    return tight(Volume(np.linalg.norm(grid.points() - centre, axis=-1) <= radius, grid))
