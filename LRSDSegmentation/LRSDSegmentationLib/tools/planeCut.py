"""Cut a leak off with a plane, which the user sees edge on as a line."""

import numpy as np
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.edits import Edit
from lrsd.errors import ResultError
from lrsd.tools.cut import cut_by_plane
from LRSDSegmentationLib.tools.sketch import LINE
from LRSDSegmentationLib.tools.tool import SketchTool

_SHORTEST_MM = 2.0


class PlaneCut(SketchTool):
    name, title = "planeCut", _("Cut with a plane")
    help = _("Click on each side of a leak's neck, to cut it off.")
    details = _("The plane runs through both clicks, and straight into the screen. The smaller side goes.")
    shape = LINE

    def edit(self, case: Case, points: np.ndarray) -> Edit:
        normal = np.cross(points[1] - points[0], self.sight.direction)
        if (length := np.linalg.norm(normal)) < _SHORTEST_MM:
            raise ResultError(_("The two clicks are too close together to give a plane."))
        return cut_by_plane(case, points.mean(axis=0), normal / length, lesion=self.lesionId)
