"""Border points, which the user places, drags and deletes."""

from slicer.i18n import tr as _

from lrsd.geometry.volume import Triple
from lrsd.tools.border_points import add_points
from LRSDSegmentationLib.tools.pointHandles import PointsTool


class BorderPoints(PointsTool):
    """The case holds the organ's points. A lesion's point is an edit like any other."""

    name, title, nodeName = "points", _("Place border points"), _("Border points")
    help = _("Click where the border of {target} should be.")
    details = _("The organ's points stay. Put the tool down to drag one, or right-click one to delete it.")

    @property
    def points(self) -> tuple[Triple, ...]:
        return self.result.case.points

    def change(self, points: tuple[Triple, ...], placed: tuple[Triple, ...]) -> None:
        if placed and (lesion := self.lesionNear(placed)) is not None:
            self.commit(lambda case: add_points(case, placed, lesion=lesion))
        else:
            self.result.edit(lambda case: case.with_points(points))
