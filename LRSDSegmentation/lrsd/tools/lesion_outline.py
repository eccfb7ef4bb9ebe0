"""Lesions whose outlines were drawn elsewhere."""

from __future__ import annotations

from typing import TYPE_CHECKING

import SimpleITK as sitk

from lrsd.case.edits import Edit, LesionOutline, StructureRemoval
from lrsd.errors import ResultError
from lrsd.geometry.regions import same_region
from lrsd.geometry.volume import Volume
from lrsd.tools.inputs import checked_labels
from lrsd.tools.lesion import claims
from lrsd.tools.lesion_decision import decide

if TYPE_CHECKING:
    from lrsd.case.case import Case


def paint_lesion(case: Case, lesion_id: int, mask: Volume | sitk.Image) -> Edit:
    """Accept the lesion as the non-zero voxels of the mask, or reject it if there are none."""
    lesion, labels = case.lesion(lesion_id), checked_labels(case, mask)
    region = labels.with_array(labels.array != 0)
    if not region.array.any():
        return decide(case, [lesion.id], "rejected")
    if same_region(region, lesion.region):
        return decide(case, [lesion.id], "accepted")
    return claims.accepting(
        case, f"Paint lesion {lesion.id}", LesionOutline(lesion.id, lesion.value, "accepted", region)
    )


def add_painted_lesion(case: Case, mask: Volume | sitk.Image) -> Edit:
    """Accept the non-zero voxels of a mask as a new lesion. The organ grows to hold it, and other lesions give way."""
    labels = checked_labels(case, mask)
    region = labels.with_array(labels.array != 0)
    if not region.array.any():
        raise ResultError("Nothing is painted there. Paint the lesion first.")
    number, value = claims.new_number(case), claims.nearest_organ(case, region)
    claims.check_at_organ(case, region, value)
    return claims.accepting(case, f"Add painted lesion {number}", LesionOutline(number, value, "accepted", region))


def lesion_from_segment(case: Case, segment: str) -> Edit:
    """Turn one of the user's own segments, given by its id or its name, into a new lesion."""
    own = [each for each in case.structures() if each.kind == "segment"]
    found = [each for each in own if each.id == segment] or [each for each in own if each.name == segment]
    if len(found) != 1:
        choices = ", ".join(f"“{each.name}” (id {each.id})" for each in own) or "none"
        problem = "Several segments are" if found else "None of your own segments is"
        raise ResultError(f"{problem} called “{segment}”. This result has: {choices}.")
    edit = add_painted_lesion(case, found[0].region)
    action = f"Make a segment lesion {edit.inputs['lesion']}"
    return Edit(action, edit.inputs, (StructureRemoval(found[0].id), *edit.changes))
