"""Border points: the organ's border passes through each. `border/` works out what a point does to the mask."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lrsd.case.automatic import AutomaticResult
from lrsd.case.corrections import Corrections
from lrsd.case.edits import BorderPoints, Click, Edit, Reshape, apply_move
from lrsd.case.log import EditLog
from lrsd.errors import ResultError
from lrsd.geometry.regions import covering, hull, reframe, union, volume_ml, without
from lrsd.geometry.volume import Triple, Volume
from lrsd.tools.border.body_wall import crosses_fat_or_bone, is_beyond_body_wall
from lrsd.tools.border.clicks import Corrector, gap_mm, is_met, value_at
from lrsd.tools.border.lesion_points import add_lesion_points
from lrsd.tools.inputs import checked_point, misplaced, point_text

if TYPE_CHECKING:
    from lrsd.case.case import Case

_TOUCHING_MM = 4.0
_MARGIN_MM = 12.0
_LARGE_MASS_ML = 50.0
"""A gallbladder, which may be both a leak and a candidate, is seldom larger."""
_SAME_POINT_MM = 1e-3
"""A point that has been through a scene's transforms comes back with other last digits."""


def set_points(case: Case, points: Iterable[ArrayLike]) -> Edit:
    """Takes the whole list, so that a point can be added, moved or removed."""
    wanted = tuple(
        next((old for old in case.points if math.dist(old, new) < _SAME_POINT_MM), new)
        for new in (checked_point(case, point) for point in points)
    )
    if wanted == case.points:
        return Edit("Set border points", {}, ())
    new = tuple(point for point in wanted if point not in case.points)
    for point in new:
        is_inside = any(value_at(organ, point) for organ in case.organ_masks())
        if not is_inside and is_beyond_body_wall(case.ct, point, _nearest_landmark(case, point)):
            raise misplaced(point, "beyond the body wall or outside the skin")
    change, mask = _clicked(case.automatic, case.corrections, wanted)
    for click in change.clicks:
        if click.point in new and not is_met(click, mask):
            raise ResultError(
                f"The border cannot be moved to {point_text(click.point)} without undoing painted work, an accepted "
                "lesion or another edit. Change that first, or paint the border here."
            )
        if click.point in new and click.added.array.any() and _is_cut_off(case, click):
            raise misplaced(click.point, "beyond the body wall, or beyond other fat or bone")
    return Edit(_action(len(new), len(set(case.points) - set(wanted))), {"points": new}, (change,))


def add_points(case: Case, points: Iterable[ArrayLike], *, lesion: int | None = None) -> Edit:
    """Make the border of the nearest organ, or of a lesion, pass through these points and its earlier ones."""
    places = [checked_point(case, point) for point in points]
    if lesion is not None:
        return add_lesion_points(case, lesion, places)
    return set_points(case, [*case.points, *(place for place in dict.fromkeys(places) if place not in case.points)])


def all_points(log: EditLog) -> list[Triple]:
    """Every point that the log has had."""
    return [click.point for change in log.changes if isinstance(change, BorderPoints) for click in change.clicks]


def clicked_again(log: EditLog, automatic: AutomaticResult) -> EditLog:
    """The log's done edits, with their points worked out for another automatic result."""
    again = replace(log, done=(), undone=())
    corrections = again.replay()
    for edit in log.done:
        changes = tuple(
            _clicked(automatic, corrections, change.points)[0] if isinstance(change, BorderPoints) else change
            for change in edit.changes
        )
        again = again.appended(replace(edit, changes=changes))
        corrections = corrections.after(again.done[-1])
    return again


def _clicked(
    automatic: AutomaticResult, corrections: Corrections, points: tuple[Triple, ...]
) -> tuple[BorderPoints, Volume]:
    """The change, and the mask after it. Only new points are worked out, and those that built on one that has gone."""
    extent = corrections.mask_grid(automatic)
    around_points = [extent.cropped(extent.box(np.array([point]))) for point in points]
    mask = reframe(automatic.mask, hull(extent, [corrections.organs_grid(automatic), *around_points], _MARGIN_MM))
    locked = union(automatic.scan_grid, [part.region for part in corrections.overlay])
    decided = corrections.used_numbers
    masses = [each.region for each in automatic.candidates if each.id not in decided and _is_large(each.region)]
    corrector = Corrector(automatic.ct, automatic.scan_grid, extent, automatic.fits, automatic.mask, locked, masses)
    known = {click.point: click for click in corrections.clicks}
    outdated: list[Click] = []
    clicks: list[Click] = []
    reshapes: list[Reshape] = []
    earlier = [move.point if isinstance(move, Click) else move for move in corrections.moves]
    for point in dict.fromkeys([*earlier, *points]):
        if isinstance(point, Reshape):
            apply_move(point, mask)
            reshapes.append(point)
            continue
        click = known.get(point)
        if click is not None and (point not in points or any(_touch(click, other) for other in outdated)):
            outdated.append(click)
            click = None
        if point not in points:
            continue
        if click is None:
            corrections.lay_over(mask)
            click = corrector.sparing(reshapes, mask, point).click(mask, point, clicks)
            near = hull(extent, [click.added.grid], _MARGIN_MM)
            if click.added.array.any() and not mask.grid.contains(near.corners).all():
                mask = reframe(mask, covering(mask.grid, [near]))
            if point in known:
                outdated.append(click)
        apply_move(click, mask)
        clicks.append(click)
    corrections.lay_over(mask)
    return BorderPoints(points, tuple(click for click in clicks if click is not known.get(click.point))), mask


def _is_large(region: Volume) -> bool:
    return volume_ml(region) > _LARGE_MASS_ML


def _is_cut_off(case: Case, click: Click) -> bool:
    """A lesion that was found may well be calcified, or hold fat."""
    lesions = union(case.scan_grid, [each.region for each in case.lesions() if each.decision != "rejected"])
    organ = case.organ_masks()[click.value - 1]
    fit, gap = case.fits[click.value - 1], gap_mm(organ, 1, click.point)
    level = float(np.median(fit.healthy.at(fit.landmarks)))
    found = union(case.scan_grid, [organ, lesions])
    return crosses_fat_or_bone(case.ct, without(click.added, lesions), found, click.point, gap, level)


def _nearest_landmark(case: Case, point: Triple) -> np.ndarray:
    landmarks = np.vstack([fit.landmarks for fit in case.fits])
    return landmarks[np.linalg.norm(landmarks - point, axis=1).argmin()]


def _touch(one: Click, other: Click) -> bool:
    """Whether the boxes around two clicks and their changes meet."""
    boxes = [
        np.vstack([click.point, *(part.grid.corners for part in (click.added, click.removed) if part.array.any())])
        for click in (one, other)
    ]
    apart = np.maximum(boxes[0].min(axis=0) - boxes[1].max(axis=0), boxes[1].min(axis=0) - boxes[0].max(axis=0))
    return bool(apart.max() < _TOUCHING_MM + max(one.added.grid.spacing))


def _action(added: int, removed: int) -> str:
    verb = "Add" if not removed else "Remove" if not added else "Move"
    count = max(added, removed)
    return f"{verb} a border point" if count == 1 else f"{verb} {count} border points"
