"""Decide on all undecided candidates at once, by their diameters."""

from slicer.i18n import tr as _

from lrsd.tools.lesion_decision import accept_from_diameter
from LRSDSegmentationLib.tools.tool import Tool


def acceptFrom(leastMm: int) -> type[Tool]:
    class AcceptBySize(Tool):
        name = f"acceptFrom{leastMm}"
        title = _("Accept candidates from {mm} mm, reject the rest").format(mm=leastMm)

        def takeUp(self) -> None:
            self.commit(lambda case: accept_from_diameter(case, leastMm))

    return AcceptBySize
