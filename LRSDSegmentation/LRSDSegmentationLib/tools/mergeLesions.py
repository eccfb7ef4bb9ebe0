"""Make one lesion of those that are selected."""

from slicer.i18n import tr as _

from lrsd.errors import ResultError
from lrsd.tools.lesion_merge import merge_lesions
from LRSDSegmentationLib.tools.tool import Tool


class MergeLesions(Tool):
    name, title = "merge", _("Merge the selected lesions")

    def takeUp(self) -> None:
        numbers = [lesion.id for lesion in self.result.selection.lesions]
        if len(numbers) < 2:
            raise ResultError(_("Hold Ctrl and select two or more lesions in the list first."))
        self.commit(lambda case: merge_lesions(case, numbers))
