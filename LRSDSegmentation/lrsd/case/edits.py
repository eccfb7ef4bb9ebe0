"""The small part of a result: all that the user has decided, and how that turns the first mask into the present one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lrsd.case.automatic import AutomaticResult
from lrsd.case.candidates import DEFAULT_THRESHOLD_HU
from lrsd.geometry.regions import hull, reframe, stamp, union
from lrsd.geometry.volume import Grid, Triple, Volume
from lrsd.tools.border.clicks import Click, Corrector

Status = Literal["unreviewed", "approved", "flagged"]

_TOUCHING_MM = 4.0


@dataclass(frozen=True, eq=False)
class Paint:
    value: int
    """An organ's value in the mask, or 0 where the user erased."""
    region: Volume


@dataclass(frozen=True, eq=False)
class DecidedLesion:
    id: int
    value: int
    accepted: bool
    region: Volume


@dataclass(frozen=True, eq=False)
class Edits:
    label: str
    status: Status = "unreviewed"
    threshold_hu: float = DEFAULT_THRESHOLD_HU
    points: tuple[Triple, ...] = ()
    """In the user's order."""
    clicks: tuple[Click, ...] = ()
    """What each point changed, in the order of the changes."""
    paint: tuple[Paint, ...] = ()
    lesions: tuple[DecidedLesion, ...] = ()

    @property
    def overlay(self) -> list[Paint]:
        """What lies over every fit and click: an accepted lesion is part of its organ, and paint has the last word."""
        return [*(Paint(lesion.value, lesion.region) for lesion in self.lesions if lesion.accepted), *self.paint]


def joint_status(statuses: Iterable[Status]) -> Status:
    """A case's status from those of its organs' segments."""
    found = set(statuses)
    return "flagged" if "flagged" in found else "approved" if found == {"approved"} else "unreviewed"


def mask_grid(basis: AutomaticResult, edits: Edits) -> Grid:
    """The crop, grown to hold what was painted beyond it."""
    return hull(basis.scan_grid, [basis.ct.grid, *(paint.region.grid for paint in edits.overlay if paint.value)])


def edited_mask(basis: AutomaticResult, edits: Edits) -> Volume:
    mask = reframe(basis.found, mask_grid(basis, edits))
    for click in edits.clicks:
        click.apply(mask)
    _lay_over(mask, edits)
    return mask


def with_points(basis: AutomaticResult, edits: Edits, points: Sequence[Triple]) -> Edits:
    """Edits for another list of points. Only new points are worked out, and those that built on one that has gone."""
    mask = edited_mask(basis, replace(edits, clicks=()))
    locked = union(basis.scan_grid, [paint.region for paint in edits.overlay])
    corrector = Corrector(basis.ct, basis.scan_grid, basis.fits, locked)
    known = {click.point: click for click in edits.clicks}
    outdated: list[Click] = []
    clicks: list[Click] = []
    for point in dict.fromkeys([*known, *points]):
        click = known.get(point)
        if click is not None and (point not in points or any(_touch(click, other) for other in outdated)):
            outdated.append(click)
            click = None
        if point not in points:
            continue
        if click is None:
            click = corrector.click(mask, point, clicks)
            if point in known:
                outdated.append(click)
        click.apply(mask)
        _lay_over(mask, edits)
        clicks.append(click)
    return replace(edits, points=tuple(points), clicks=tuple(clicks))


def _lay_over(mask: Volume, edits: Edits) -> None:
    for paint in edits.overlay:
        stamp(mask, paint.region, paint.value)


def _touch(one: Click, other: Click) -> bool:
    """Whether the boxes around two clicks and their changes meet."""
    boxes = [
        np.vstack([click.point, *(part.grid.corners for part in (click.added, click.removed) if part.array.any())])
        for click in (one, other)
    ]
    apart = np.maximum(boxes[0].min(axis=0) - boxes[1].max(axis=0), boxes[1].min(axis=0) - boxes[0].max(axis=0))
    return bool(apart.max() < _TOUCHING_MM + max(one.added.grid.spacing))
