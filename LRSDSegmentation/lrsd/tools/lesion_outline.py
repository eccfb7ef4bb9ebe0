"""Giving one lesion an outline that was drawn elsewhere."""

from __future__ import annotations

from typing import TYPE_CHECKING

import SimpleITK as sitk

from lrsd.case.edits import Edit, LesionOutline
from lrsd.geometry.regions import same_region
from lrsd.geometry.volume import Volume
from lrsd.tools.inputs import checked_labels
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
    return Edit(f"Paint lesion {lesion.id}", {}, (LesionOutline(lesion.id, lesion.value, "accepted", region),))
