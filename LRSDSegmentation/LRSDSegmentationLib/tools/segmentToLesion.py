"""Make a lesion of a segment that the user has painted."""

from slicer.i18n import tr as _

from lrsd.errors import ResultError
from lrsd.tools.lesion_outline import lesion_from_segment
from LRSDSegmentationLib.tools.tool import Tool


class SegmentToLesion(Tool):
    name, title = "makeLesion", _("Make this segment a lesion")

    def takeUp(self) -> None:
        structure = self.result.selection.structure
        if structure.kind != "segment":
            raise ResultError(_("Add and paint a segment in Segment Editor, and choose it beside Work on."))
        self.commit(lambda case: lesion_from_segment(case, structure.id))
