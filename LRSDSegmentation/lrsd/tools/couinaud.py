"""The planes between a liver's Couinaud segments: estimating, moving and confirming them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lrsd.case.couinaud.anatomy import BORDERS
from lrsd.case.couinaud.estimation import bundled_model, estimate
from lrsd.case.couinaud.plan import NO_PLAN, LiverPlan
from lrsd.case.couinaud.shape import LiverShape
from lrsd.case.edits import Edit
from lrsd.case.liver_segments import LiverSegments, is_liver
from lrsd.errors import ResultError
from lrsd.geometry.planes import Plane
from lrsd.tools.inputs import check_choice, checked_point

if TYPE_CHECKING:
    from lrsd.case.case import Case

_LEAST_LIVER_ML = 50.0
_NAMES = tuple(border.name for border in BORDERS)


def estimate_planes(case: Case) -> Edit:
    """Estimate all planes from the liver's outline as it now is, in place of any earlier ones. A resection stays."""
    livers = [mask for fit, mask in zip(case.fits, case.organ_masks(), strict=True) if is_liver(fit.organ)]
    if not livers:
        raise ResultError("Couinaud's segments are parts of a liver, and this result has none. Segment the liver.")
    shape = LiverShape(livers[0])
    if shape.volume_ml < _LEAST_LIVER_ML:
        raise ResultError(
            f"The liver's mask holds under {_LEAST_LIVER_ML:.0f} ml, too little to divide. Correct the outline first."
        )
    plan = replace(case.corrections.liver_plan, planes=estimate(shape, bundled_model()), confirmation="")
    return plan_edit(case, "Estimate the liver segments", plan)


def move_plane(case: Case, name: str, point: ArrayLike, normal: ArrayLike | None = None) -> Edit:
    """Make one of the `BORDERS` pass through a point. Given a normal, of either sign, it turns too."""
    plan = segments_of(case).plan
    check_choice("plane", name, _NAMES)
    index = _NAMES.index(name)
    border, old = BORDERS[index], plan.planes[index]
    plane = checked_plane(case, point, old.normal if normal is None else normal)
    # Turned over, it would swap the segments on its sides.
    plane = plane if np.dot(plane.normal, border.facing) >= 0 else plane.flipped()
    if not np.allclose((plane.point, plane.normal), (old.point, old.normal), rtol=0, atol=1e-9):
        plan = replace(plan, planes=(*plan.planes[:index], plane, *plan.planes[index + 1 :]), confirmation="")
    return plan_edit(case, f"Move the plane “{border.title}”", plan)


def confirm_planes(case: Case) -> Edit:
    """Vouch for the planes. That lapses when one of them, or the liver's outline, changes."""
    segments = segments_of(case)
    confirmation = segments.plan.digest(segments.liver.region, case.scan_grid)
    return plan_edit(case, "Confirm the segments' planes", replace(segments.plan, confirmation=confirmation))


def remove_segments(case: Case) -> Edit:
    """Take the segments away, and the resection with them."""
    return plan_edit(case, "Remove the liver segments", NO_PLAN)


def segments_of(case: Case) -> LiverSegments:
    if case.liver_segments is None:
        raise ResultError("This result has no liver segments yet. Estimate them first.")
    return case.liver_segments


def plan_edit(case: Case, action: str, plan: LiverPlan) -> Edit:
    return Edit(action, {}, () if plan == case.corrections.liver_plan else (plan,))


def checked_plane(case: Case, point: ArrayLike, normal: ArrayLike) -> Plane:
    direction = np.asarray(normal, float)
    if direction.shape != (3,) or not 1e-9 < np.abs(direction).max() < 1e9:
        raise ResultError(f"A plane's normal is three finite numbers that are not all 0, not {normal!r}.")
    return Plane.of(checked_point(case, point), direction)
