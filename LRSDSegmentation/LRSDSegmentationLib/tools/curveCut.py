"""Cut a leak off with a closed curve around it."""

import numpy as np
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.edits import Edit
from lrsd.tools.cut import cut_by_curve
from LRSDSegmentationLib.tools.sketch import CLOSED_CURVE
from LRSDSegmentationLib.tools.tool import SketchTool


class CurveCut(SketchTool):
    name, title = "curveCut", _("Cut with a closed curve")
    help = _("Click around a leak, then right-click to cut it off.")
    details = _("In the 3-D view, the cut goes through all that lies behind the curve.")
    shape = CLOSED_CURVE

    def edit(self, case: Case, points: np.ndarray) -> Edit:
        direction = None if self.sight.inSlice else self.sight.direction
        return cut_by_curve(case, points, direction=direction, lesion=self.lesionId)
