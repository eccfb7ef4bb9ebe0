"""The phantom patient at several dates, each elsewhere in the scanner and with the lesions that a test asks for."""

from dataclasses import replace
from functools import cache

import numpy as np

from lrsd.case.case import Case
from lrsd.case.edits import Edit, LesionOutline, LesionTarget
from lrsd.geometry.regions import tight
from lrsd.geometry.volume import Grid, Volume, triple
from lrsd.io.scan import Scan
from support import phantoms

GRID = Grid((44, 70, 96), (1.5, 1.5, 2.5), (-65.0, -52.0, -55.0))
SHIFTS = {1: (0, 0, 0), 2: (30, -20, 200), 3: (-15, 12, -80), 4: (6, 45, 30)}
LEFT, MIDDLE, RIGHT, TOP = (-28, 0, 0), (0, 14, -5), (28, -4, 0), (0, -16, 20)


@cache
def scan(date, slices=GRID.shape[0]):
    hu = phantoms.scan(GRID).volume.array[:slices] + np.int16(date)
    return Scan(Volume(hu, replace(GRID, shape=hu.shape, origin=triple(np.add(GRID.origin, SHIFTS[date])))))


@cache
def healthy(date, slices=GRID.shape[0]):
    fit = replace(phantoms.fit(centre=SHIFTS[date]), candidates=())
    return Case.of(scan(date, slices), [fit], f"Date {date}")


def dated(date, balls, *, targets=(), undecided=(), base=None):
    """`balls` gives each lesion's number its centre, as at the first date, and its radius."""
    case, changes = base or healthy(date), []
    for number, (centre, radius) in balls.items():
        region = tight(Volume(phantoms.ball(case.scan_grid, np.add(centre, SHIFTS[date]), radius), case.scan_grid))
        changes.append(LesionOutline(number, 1, "candidate" if number in undecided else "accepted", region))
    return case.with_edit(Edit("Outline", {}, (*changes, *(LesionTarget(number, True) for number in targets))))


@cache
def stranger():
    """Another shape, in other surroundings."""
    points = GRID.points()
    radii = np.array([34.0, 34.0, 34.0])
    fit = replace(phantoms.fit(radii=radii), candidates=())
    lobes = np.max(
        [phantoms.depth(fit.logits.grid.points(), at, 22) for at in ((-25, -15, 0), (25, -15, 0), (0, 20, 10))], axis=0
    )
    fit = replace(fit, logits=fit.logits.with_array(np.clip(lobes, -8, 8).astype(np.float32)))
    hu = np.where(points[..., 1] > 10, 60, -90).astype(np.int16)
    return Case.of(Scan(Volume(hu, GRID)), [fit], "Stranger")
