"""The planes that divide a liver, and the segment that each place falls in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lrsd.geometry.planes import Plane
from lrsd.geometry.volume import Grid, Triple
from lrsd.organs import Code

SEGMENTS = range(1, 9)
NUMERALS = dict(zip(SEGMENTS, ("I", "II", "III", "IV", "V", "VI", "VII", "VIII"), strict=True))
_SNOMED = "71133005", "277956007", "277957003", "277958008", "277959000", "277960005", "277961009", "277962002"
CODES = {n: Code("SCT", _SNOMED[n - 1], f"Couinaud hepatic segment {NUMERALS[n]}") for n in SEGMENTS}


@dataclass(frozen=True)
class Border:
    name: str
    title: str
    facing: Triple
    """Roughly where its plane's normal points, in LPS. Where this has a 0, so has the estimate: upright or axial."""
    front: tuple[int, ...]
    back: tuple[int, ...]
    """The segments on either side."""


_NOT_CAUDATE = (2, 3, 4, 5, 6, 7, 8)
DIVIDING = (
    Border("right-vein", "Right hepatic vein", (0.4, -0.9, 0.0), (5, 8), (6, 7)),
    Border("middle-vein", "Middle hepatic vein", (0.7, -0.7, 0.0), (2, 3, 4), (5, 6, 7, 8)),
    Border("umbilical", "Umbilical fissure", (0.95, -0.3, -0.1), (2, 3), (4,)),
    Border("right-portal", "Right portal vein", (0.0, 0.0, 1.0), (7, 8), (5, 6)),
    Border("left-portal", "Left portal vein", (0.0, 0.0, 1.0), (2,), (3,)),
)
CAUDATE = (
    Border("caudate-right", "Caudate lobe, right side", (0.9, -0.4, -0.05), (1,), _NOT_CAUDATE),
    Border("caudate-front", "Caudate lobe, front", (0.2, 0.95, -0.2), (1,), _NOT_CAUDATE),
    Border("caudate-left", "Caudate lobe, left side", (-0.85, 0.3, -0.4), (1,), _NOT_CAUDATE),
)
"""Segment I is what lies in front of all three. The dividing planes share out the rest."""
BORDERS = (*DIVIDING, *CAUDATE)
"""In the order in which their planes are stored."""

RESECTIONS = {
    "right-hepatectomy": (5, 6, 7, 8),
    "extended-right-hepatectomy": (4, 5, 6, 7, 8),
    "left-hepatectomy": (2, 3, 4),
    "extended-left-hepatectomy": (2, 3, 4, 5, 8),
    "left-lateral-sectionectomy": (2, 3),
    "right-anterior-sectionectomy": (5, 8),
    "right-posterior-sectionectomy": (6, 7),
    "central-hepatectomy": (4, 5, 8),
}
"""The segments that each removes. All spare segment I."""


def segment_labels(planes: Sequence[Plane], grid: Grid) -> np.ndarray:
    """The segment, from 1 to 8, of every voxel of a grid, whether it is liver or not."""
    sides = np.zeros(grid.shape, np.uint8)
    for bit, plane in enumerate(planes):
        sides |= plane.in_front(grid).view(np.uint8) << bit
    return np.stack([_SEGMENT_OF_SIDES[each] for each in sides])


def _segment_of(sides: int) -> int:
    anterior, left, lateral, upper_right, upper_left, *caudate = (sides >> bit & 1 for bit in range(len(BORDERS)))
    if all(caudate):
        return 1
    if left:
        return (2 if upper_left else 3) if lateral else 4
    return (8 if upper_right else 5) if anterior else (7 if upper_right else 6)


_SEGMENT_OF_SIDES = np.array([_segment_of(sides) for sides in range(1 << len(BORDERS))], np.uint8)
