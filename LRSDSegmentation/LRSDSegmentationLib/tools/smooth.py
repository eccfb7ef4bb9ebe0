"""Smooth a patch of the surface."""

import numpy as np
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.edits import Edit
from lrsd.tools.smooth import smooth_patch
from LRSDSegmentationLib.tools.tool import SketchTool


class Smooth(SketchTool):
    name, title = "smooth", _("Smooth a patch")
    help = _("Click on a rough place of {target}.")
    details = _("The surface is smoothed within the ring, and keeps its volume.")
    radiusMm: float = 15.0

    def edit(self, case: Case, points: np.ndarray) -> Edit:
        return smooth_patch(case, points[0], self.radiusMm, lesion=self.lesionNear(points))
