"""Border points on a lesion. Each drags the nearest surface to itself, with a radius that suits the gap."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from lrsd.case.edits import Edit
from lrsd.geometry.regions import volume_ml
from lrsd.geometry.volume import Triple, triple
from lrsd.tools.border.pinning import border_faces
from lrsd.tools.drag import Grab
from lrsd.tools.target import Target

if TYPE_CHECKING:
    from lrsd.case.case import Case

_KEY = "border_points"
_RADIUS_PER_GAP = 1.5
_RADIUS_PER_SIZE = 0.3
_LARGEST_RADIUS_MM = 60.0


def add_lesion_points(case: Case, lesion: int, points: Sequence[Triple]) -> Edit:
    """The lesion's earlier points hold, unless another tool has since moved the border off them."""
    action = f"Add {'a border point' if len(points) == 1 else f'{len(points)} border points'} to lesion {lesion}"
    edit = Edit(action, {}, ())
    for point in points:
        target = Target.near(case, point, lesion)
        if _is_met(target, point):
            continue
        size_mm = 10 * volume_ml(target.region) ** (1 / 3)
        radius = _RADIUS_PER_GAP * target.distances(point).min() + _RADIUS_PER_SIZE * size_mm + 2
        held = [other for other in (*_earlier(case, lesion), *points) if _is_met(target, other)]
        voxels = Grab(case, point, min(radius, _LARGEST_RADIUS_MM), lesion=lesion).voxels(point, held)
        step = target.edit(action, {_KEY: tuple(points)}, voxels)
        case, edit = case.with_edit(step), replace(step, changes=(*edit.changes, *step.changes))
    return edit


def _is_met(target: Target, point: Triple) -> bool:
    return len(border_faces(target.window(point, 0.0), point)) > 0


def _earlier(case: Case, lesion: int) -> list[Triple]:
    given = [edit.inputs.get(_KEY) for edit in case.log.done if edit.inputs.get("lesion") == lesion]
    return [triple(point) for points in given if isinstance(points, tuple) for point in points]
