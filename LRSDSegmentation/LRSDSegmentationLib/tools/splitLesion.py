"""Split the selected lesion in two."""

import numpy as np
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.edits import Edit
from lrsd.tools.lesion_split import split_lesion
from LRSDSegmentationLib.tools.sketch import LINE
from LRSDSegmentationLib.tools.tool import SketchTool


class SplitLesion(SketchTool):
    name, title = "split", _("Split the selected lesion")
    help = _("Click once in each of the two parts of {target}.")
    details = _("The part that you click first keeps the number.")
    shape, needsLesion = LINE, True

    def edit(self, case: Case, points: np.ndarray) -> Edit:
        return split_lesion(case, self.result.selection.oneLesion().id, points)
