"""Add a missed part, or remove a leak, with one click inside it."""

import numpy as np
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.edits import Edit
from lrsd.tools.part import toggle_part
from LRSDSegmentationLib.tools.tool import SketchTool


class Part(SketchTool):
    name, title = "part", _("Add or remove a part")
    help = _("Click in a missed part to add it, or a leak to remove it.")
    details = _("Click in a slice view, well inside the part.")

    def edit(self, case: Case, points: np.ndarray) -> Edit:
        return toggle_part(case, points[0], lesion=self.lesionNear(points))
