"""Outline a lesion from its longest diameter."""

import numpy as np
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.edits import Edit
from lrsd.tools.lesion_diameter import add_lesion_across
from LRSDSegmentationLib.tools.sketch import LINE
from LRSDSegmentationLib.tools.tool import SketchTool


class LesionDiameter(SketchTool):
    name, title = "diameter", _("Add a lesion by its diameter")
    help = _("Click both ends of the lesion's longest diameter.")
    details = _("This outlines a lesion better than one click does.")
    shape = LINE

    def edit(self, case: Case, points: np.ndarray) -> Edit:
        return add_lesion_across(case, points[0], points[1])
