"""A lesion's outline on the scan's voxels, from a click, from a diameter, or after a refining click."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from lrsd.geometry.regions import bounds, reframe, tight, union, values_in, volume_ml, widened, without
from lrsd.geometry.resampling import region_above
from lrsd.geometry.volume import Triple, Volume
from lrsd.tools.lesion.prompts import Prompts, spacing_for
from lrsd.tools.lesion.sight import Sight, bent

if TYPE_CHECKING:
    from lrsd.case.case import Case

_FIRST_MM = 2.0
"""The voxels of the first look at a lesion of unknown size."""
_FRINGE_DEPTH = 0.2
"""As a share of a candidate's greatest depth."""
_CLICK_BIAS, _BIAS = 1.0, 0.3
"""Added to the logits: where the size is in doubt, the larger outline overlaps more. Chosen on a held-out fold."""
_END_REACH = 0.3
"""The outline is drawn out to each end of a diameter, over this share of its length."""
_SPECK_SHARE, _SAME_DICE = 0.05, 0.75


def outline_at(
    case: Case, value: int, click: Triple, candidate: Volume | None = None, organ: Volume | None = None
) -> Volume:
    """The lesion at a click. `value` is its organ's, and `organ` is shown in place of that organ's mask.

    A `candidate` suggests the lesion's size, unless the click lies at its fringe: a neighbour may be meant there.
    """
    sight = Sight(case, value, organ or case.organ_masks()[value - 1], Prompts((click,)))
    cube = sight.cube(np.array(click), _FIRST_MM)
    if candidate is not None:
        around = sight.cube_around(candidate.grid.corners)
        depth = Volume(ndimage.distance_transform_edt(sight.shares(candidate, around) > 0.5), around)
        if depth.at(click) >= _FRINGE_DEPTH * depth.array.max():
            cube = around
    return _on_scan(sight, sight.logits(cube, _CLICK_BIAS))


def outline_across(case: Case, value: int, ends: tuple[Triple, Triple]) -> Volume:
    """The lesion that has this diameter."""
    sight, length = Sight(case, value, case.organ_masks()[value - 1], Prompts(diameter=ends)), math.dist(*ends)
    logits = sight.logits(sight.cube(np.mean(ends, axis=0), spacing_for(length)), _BIAS)
    for end in ends:
        logits = bent(logits, end, 0, _END_REACH * length)
    return _on_scan(sight, logits)


def added_mass(case: Case, value: int, click: Triple, found_ml: float) -> Volume | None:
    """The outline of the part that the user has added to the organ at a click, if that part is itself a mass.

    One that looks like the organ stands out only by lying beyond it. Once a border point has taken it in, the click has
    found nothing, or no more than a scar or a vessel within it: `found_ml`.
    """
    organ = case.organ_masks()[value - 1]
    added = tight(organ.with_array(organ.array & (reframe(case.automatic.mask, organ.grid).array != value)))
    part = _piece_at(added, click, 0.0) if added.array.any() else added
    if found_ml >= _SPECK_SHARE * volume_ml(part):
        return None
    mass = outline_at(case, value, click, organ=without(organ, part))
    shared = 2 * np.count_nonzero(values_in(mass, part)) / (mass.array.sum() + part.array.sum())
    return mass if shared > _SAME_DICE else None


def corrected(case: Case, value: int, prompts: Prompts, previous: Volume, click: Triple, *, is_drawn: bool) -> Volume:
    """An outline with the missed part at `click` added, or the leak there removed. `prompts` include that click.

    A click also tells how wide the user draws, so the outline may grow, or shrink, all round. Of one that `is_drawn` by
    hand, only the piece at the click changes.
    """
    sight = Sight(case, value, case.organ_masks()[value - 1], prompts, previous)
    cube, adding = sight.cube_around(click), click in prompts.inside
    new = _on_scan(sight, sight.logits(cube, _BIAS))
    change = without(new, previous) if adding else without(previous, new)
    if is_drawn:
        change = _piece_at(change, click, cube.spacing[0])
    # A click far from the outline means a large error, even where the network sees none.
    beyond = cube.points(np.argwhere((sight.shares(previous, cube) > 0.5) == adding))
    gap = float(np.linalg.norm(beyond - click, axis=1).min(initial=5 * cube.spacing[0]))
    meant = ball_at(case, click, 0.7 * gap)
    if change.array.sum() < 0.2 * meant.array.sum():
        change = union(case.scan_grid, [change, meant])
    return union(case.scan_grid, [previous, change]) if adding else without(previous, change)


def ball_at(case: Case, centre: Triple, radius_mm: float) -> Volume:
    grid = case.scan_grid.cropped(case.scan_grid.box(np.array([centre]), radius_mm))
    return tight(Volume(np.linalg.norm(grid.points() - centre, axis=-1) <= radius_mm, grid))


def _piece_at(region: Volume, point: Triple, slack_mm: float) -> Volume:
    """The connected part of a region that is nearest to a point; nothing if none is at the point.

    Voxels that share a corner are connected, since a thin rim hangs together no better.
    """
    pieces, _ = ndimage.label(region.array, np.ones((3, 3, 3)))
    near = region.grid.box(np.array([point]), reach := slack_mm + max(region.grid.spacing))
    numbers = pieces[near][region.array[near]]
    gaps = np.linalg.norm(region.grid.cropped(near).points(np.argwhere(region.array[near])) - point, axis=1)
    return tight(region.with_array(pieces == (numbers[gaps.argmin()] if (gaps <= reach).any() else -1)))


def _on_scan(sight: Sight, logits: Volume) -> Volume:
    """The lesion on the scan's voxels, with the logits' finer border."""
    found = sight.lesion_in(logits).array
    score = np.where(found == (logits.array > 0), logits.array, np.where(found, 4, -4)).clip(-4, 4)
    near = logits.with_array(score).cropped(widened(bounds(found), 2, score.shape))
    return region_above(near, 0.0, sight.case.scan_grid)
