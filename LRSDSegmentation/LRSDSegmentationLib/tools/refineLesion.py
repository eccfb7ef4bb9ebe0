"""Refine the selected lesion by clicks where its outline is wrong."""

import numpy as np
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.edits import Edit
from lrsd.geometry.volume import triple
from lrsd.tools.border.clicks import value_at
from lrsd.tools.lesion_refinement import refine_lesion
from LRSDSegmentationLib.tools.tool import SketchTool


class RefineLesion(SketchTool):
    name, title = "refine", _("Refine the selected lesion")
    help = _("Click on what {target} misses, or wrongly holds.")
    details = _("A click outside the outline takes that place in. A click inside it leaves that place out.")
    needsLesion = True

    def edit(self, case: Case, points: np.ndarray) -> Edit:
        lesion, point = self.result.selection.oneLesion(), triple(points[0])
        if lesion.region.grid.contains(point) and value_at(lesion.region, point):
            return refine_lesion(case, lesion.id, outside=[point])
        return refine_lesion(case, lesion.id, inside=[point])
