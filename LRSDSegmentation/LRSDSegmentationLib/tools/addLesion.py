"""Outline a lesion from one click inside it."""

import numpy as np
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.edits import Edit
from lrsd.tools.lesion_at import add_lesion_at
from LRSDSegmentationLib.tools.tool import SketchTool


class AddLesion(SketchTool):
    name, title = "addLesion", _("Add a lesion")
    help = _("Click inside a lesion to outline and accept it.")
    details = _("The organ grows to hold a lesion that lies outside its border.")

    def edit(self, case: Case, points: np.ndarray) -> Edit:
        return add_lesion_at(case, points[0])
