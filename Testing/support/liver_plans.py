"""The phantom with planes along its axes, so that every segment's place and every margin is known."""

from functools import cache

from lrsd.case.couinaud.plan import LiverPlan
from lrsd.case.edits import Edit
from lrsd.geometry.planes import Plane
from support import phantoms

PLANES = (
    Plane((-25, -14, 0), (0, -1, 0)),
    Plane((0.25, 0, 0), (1, 0, 0)),
    Plane((30.25, 0, 0), (1, 0, 0)),
    Plane((-25, 0, 1.25), (0, 0, 1)),
    Plane((40, 0, 1.25), (0, 0, 1)),
    Plane((5, 30, 0), (1, 0, 0)),
    Plane((10, 28, 0), (0, 1, 0)),
    Plane((20, 30, 0), (-1, 0, 0)),
)
PLACES = {1: (12, 32, 0), 2: (40, 0, 8), 3: (40, 0, -8), 4: (15, 0, 0)}
PLACES |= {5: (-20, -22, -8), 6: (-20, 20, -8), 7: (-20, 20, 8), 8: (-20, -22, 8)}
"""A point in each segment."""


@cache
def divided():
    return phantoms.case().with_edit(Edit("Place planes", {}, (LiverPlan(PLANES),)))
