"""Redraw a stretch of the contour in one slice."""

import numpy as np
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.edits import Edit
from lrsd.errors import ResultError
from lrsd.tools.redraw import redraw_contour
from LRSDSegmentationLib.tools.sketch import CURVE
from LRSDSegmentationLib.tools.tool import SketchTool


class Redraw(SketchTool):
    name, title = "redraw", _("Redraw the contour")
    help = _("Click along the true border, then right-click.")
    details = _("Draw in one slice. Begin and end where the outline is right. The neighbouring slices follow.")
    shape = CURVE

    def edit(self, case: Case, points: np.ndarray) -> Edit:
        if not self.sight.inSlice:
            raise ResultError(_("Redraw the contour in a slice view. In the 3-D view, drag the surface."))
        return redraw_contour(case, points, normal=self.sight.direction, lesion=self.lesionNear(points))
