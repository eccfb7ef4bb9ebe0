"""The tools that steer a search between its steps. Each use is a further step."""

import numpy as np
from slicer.i18n import tr as _

from lrsd.geometry.volume import Triple, triple
from lrsd.tools.drag import Pull
from LRSDSegmentationLib.run import Run
from LRSDSegmentationLib.scene.overlays import Parent
from LRSDSegmentationLib.tools.dragHandle import DragTool
from LRSDSegmentationLib.tools.pointHandles import PointsTool
from LRSDSegmentationLib.tools.tool import Tool


class _StepTool(Tool):
    @property
    def run(self) -> Run:
        assert self.session.run is not None
        return self.session.run

    @property
    def parent(self) -> Parent:
        return self.run.parent


class Pins(_StepTool, PointsTool):
    name, icon, title, nodeName = "pin", "points", _("Pin a point"), _("Pins")
    help = _("Click on the true border. The mesh and the result will pass through it.")
    details = _("Put the tool down to drag a pin, or right-click one to delete it.")

    @property
    def points(self) -> tuple[Triple, ...]:
        return self.run.step.pins

    def change(self, points: tuple[Triple, ...], placed: tuple[Triple, ...]) -> None:
        self.run.pin(points)


class MeshDrag(_StepTool, DragTool[Pull]):
    name, icon, title = "meshDrag", "drag", _("Drag the mesh")
    help = _("Drag the mesh to where it belongs. It is pinned where you let go.")
    details = _("Delete that pin to leave the search free to move on from there.")
    radiusMm = 30.0
    _organ = 0

    def surfaces(self) -> list[np.ndarray]:
        return [shape.surface for shape in self.run.shapes]

    def takeHold(self, surface: int, place: np.ndarray) -> Pull:
        self._organ = surface
        return self.run.shapes[surface].pulled_at(place, self.radiusMm)

    def preview(self, vertices: np.ndarray) -> None:
        self.run.preview(self._organ, vertices)

    def letGo(self) -> None:
        if self.session.run is not None and self.run.stepping:
            self.run.preview(self._organ, self.run.step.landmarks[self._organ])

    def drop(self, pull: Pull, end: np.ndarray) -> None:
        self.run.drag(triple(pull.start), triple(end), pull.radius_mm)
