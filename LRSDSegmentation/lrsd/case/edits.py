"""An edit: what the user did, and what that changed.

A tool describes its effect with the few kinds of change below. They hold voxels and not instructions, so a result
opens to the same mask in a release that has another version of the tool, or none.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lrsd.case.couinaud.plan import LiverPlan
from lrsd.case.structures import Structure
from lrsd.geometry.calipers import Calipers
from lrsd.geometry.regions import overlap, stamp
from lrsd.geometry.volume import Triple, Volume

Status = Literal["unreviewed", "approved", "flagged"]
Decision = Literal["candidate", "accepted", "rejected"]


@dataclass(frozen=True, eq=False)
class Paint:
    """Gives voxels to an organ, or erases them. No later border point or fit changes them."""

    value: int
    """The organ's value in the mask, or 0. Lesions of any other organ lose these voxels."""
    region: Volume


@dataclass(frozen=True, eq=False)
class Click:
    """What one border point did to the mask."""

    point: Triple
    value: int
    """The organ's value in the mask."""
    added: Volume
    removed: Volume


@dataclass(frozen=True, eq=False)
class Reshape:
    """What a surface tool did to an organ. Unlike paint, it gives way to a later border point that is placed on it."""

    value: int
    """The organ's value in the mask."""
    added: Volume
    removed: Volume


def apply_move(move: Click | Reshape, mask: Volume) -> None:
    # What an organ gives up may meanwhile be another's.
    source, target = overlap(move.removed.grid, mask.grid)
    near = mask.array[target]
    near[move.removed.array[source] & (near == move.value)] = 0
    stamp(mask, move.added, move.value)


@dataclass(frozen=True, eq=False)
class BorderPoints:
    """Replaces the list of border points."""

    points: tuple[Triple, ...]
    clicks: tuple[Click, ...]
    """For the points that are new or had to be worked out again. The others keep theirs."""


@dataclass(frozen=True, eq=False)
class LesionOutline:
    """Fixes a lesion's number, decision and voxels. Other lesions lose those voxels."""

    id: int
    value: int
    """Its organ's value in the mask. The region may reach beyond that organ, which holds it once it is accepted."""
    decision: Decision
    region: Volume


@dataclass(frozen=True)
class LesionRemoval:
    """Hands a lesion's voxels back to the search for candidates."""

    id: int


@dataclass(frozen=True, eq=False)
class LesionExclusion:
    """Voxels that the user has taken off a lesion. They are no candidate's, until a lesion is given them again."""

    region: Volume


@dataclass(frozen=True)
class LesionCalipers:
    """Measures an accepted lesion by hand, until its outline changes."""

    id: int
    calipers: Calipers | None
    """None goes back to those of the outline."""


@dataclass(frozen=True)
class LesionTarget:
    """Marks an accepted lesion as a target, or takes the mark off."""

    id: int
    is_target: bool


@dataclass(frozen=True)
class StructureRemoval:
    id: str


@dataclass(frozen=True)
class Threshold:
    hu: float


@dataclass(frozen=True)
class Review:
    status: Status
    reviewer: str = ""
    date: str = ""
    """As YYYY-MM-DD. Neither is filled in unless the user gives it."""


@dataclass(frozen=True)
class Label:
    text: str


Change = (
    Paint
    | Reshape
    | BorderPoints
    | LesionOutline
    | LesionRemoval
    | LesionExclusion
    | LesionCalipers
    | LesionTarget
    | LiverPlan
    | Structure
    | StructureRemoval
    | Threshold
    | Review
    | Label
)
"""A `Structure` adds one that is neither organ nor lesion, or replaces that of its id."""
Input = bool | int | float | str | tuple[float, ...] | tuple[Triple, ...] | np.ndarray


@dataclass(frozen=True, eq=False)
class Edit:
    """One step of undo.

    >>> Edit("Erase a ball", {"centre": centre, "radius_mm": 5.0}, (Paint(0, ball),))  # doctest: +SKIP
    """

    action: str
    """What the user did, as a menu would name it."""
    inputs: Mapping[str, Input]
    """What the user gave the tool. It is kept for the record, and never run again."""
    changes: tuple[Change, ...]
    """Applied in order. With none, the edit is no step."""
