"""Structures: the named regions of a case, which the scene, each exporter and each table iterate."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, count
from typing import Literal

from lrsd.geometry.volume import Volume
from lrsd.organs import ORGANS, Code, Organ

Colour = tuple[int, int, int]
Kind = Literal["organ", "lesion", "segment", "derived"]
"""A "segment" is one that the user has added. It changes neither an organ nor the burden.

A "derived" structure, such as a Couinaud segment, is computed from the others. Painting does not change it.
"""

LESION_COLOUR = (144, 238, 144)
CANDIDATE_COLOUR = (255, 214, 64)


@dataclass(frozen=True)
class Terminology:
    """What a structure is, in the codes that DICOM SEG and Slicer share."""

    category: Code
    type: Code
    modifier: Code | None = None


_ANATOMY = Code("SCT", "123037004", "Anatomical Structure")
_TISSUE = Code("SCT", "85756007", "Tissue")
MASS = Terminology(Code("SCT", "49755003", "Morphologically Altered Structure"), Code("SCT", "4147007", "Mass"))
UNSPECIFIED = Terminology(_TISSUE, _TISSUE)


@dataclass(frozen=True, eq=False)
class Structure:
    id: str
    """Unique in its case, and the segment's ID in Slicer. It outlasts a change of name."""
    kind: Kind
    name: str
    colour: Colour
    terminology: Terminology | None
    region: Volume
    """Boolean, on the scan's voxels, and cropped to its own."""
    parent: str | None = None
    """The id of the structure that it is part of."""
    number: int = 0
    """An organ's value in the mask, or a lesion's number."""


def anatomical(code: Code) -> Terminology:
    return Terminology(_ANATOMY, code)


def organ_structure(organ: Organ, value: int, region: Volume) -> Structure:
    # Slicer's list has the general code "Organ", which a user's own organ gets, under Tissue.
    terminology = Terminology(_TISSUE if organ.code == Organ.code else _ANATOMY, organ.code, organ.side)
    # Models and results hold the colour of the day on which they were made, which was once the same for both lungs.
    colour = ORGANS.get(organ.name, organ).colour
    return Structure(organ.name, "organ", organ.title, colour, terminology, region, number=value)


def lesion_structure(number: int, region: Volume, organ: Organ | None = None) -> Structure:
    parent = None if organ is None else organ.name
    return Structure(f"lesion-{number}", "lesion", lesion_name(number), LESION_COLOUR, MASS, region, parent, number)


def candidates_structure(region: Volume, others: Iterable[Structure] = ()) -> Structure:
    """All undecided candidates as one segment, for display. It is none of a case's structures, the `others`."""
    return Structure(free_id("candidates", others), "segment", "Lesion candidates", CANDIDATE_COLOUR, None, region)


def free_id(stem: str, structures: Iterable[Structure]) -> str:
    taken = {structure.id for structure in structures}
    return next(name for name in chain([stem], (f"{stem}-{number}" for number in count(2))) if name not in taken)


def lesion_name(number: int) -> str:
    return f"Lesion {number}"


def lesion_number(structure_id: str) -> int | None:
    """None for the id of anything but a lesion."""
    found = re.fullmatch(r"lesion-([1-9][0-9]{0,3})", structure_id)
    return None if found is None else int(found[1])
