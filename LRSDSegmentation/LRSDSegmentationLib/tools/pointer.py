"""Where the mouse is, in whichever slice or 3-D view. It only listens: the views get every event as ever."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import slicer
import vtk

from LRSDSegmentationLib.scene.geometry import fromWorld

_BEFORE_THE_VIEW = 10.0


@dataclass(frozen=True, eq=False)
class Sight:
    """The line of sight through the mouse, in the engine's LPS space."""

    point: np.ndarray
    """In the slice, or just in front of the camera."""
    direction: np.ndarray
    """Of length 1."""
    pixelMm: float | None
    """None in a 3-D view."""

    @property
    def inSlice(self) -> bool:
        return self.pixelMm is not None


class Pointer:
    def __init__(self, moved: Callable[[], None] = lambda: None) -> None:
        self.sight: Sight | None = None
        """At the last movement or press of the left button."""
        self.clicked: Sight | None = None
        """At the last press of the left button."""
        self._moved = moved
        self._parent: slicer.vtkMRMLTransformNode | None = None
        self._tags: dict[vtk.vtkRenderWindowInteractor, list[int]] = {}

    def watch(self, parent: slicer.vtkMRMLTransformNode | None) -> None:
        """Call it again after a change of layout, which may bring new views."""
        self._parent = parent
        if (layout := slicer.app.layoutManager()) is None:
            return
        slices = [layout.sliceWidget(name) for name in layout.sliceViewNames()]
        shown = [(widget.sliceView().interactor(), widget.mrmlSliceNode()) for widget in slices]
        shown += [
            (layout.threeDWidget(index).threeDView().interactor(), None) for index in range(layout.threeDViewCount)
        ]
        for interactor, sliceNode in shown:
            if interactor not in self._tags:
                self._tags[interactor] = [
                    interactor.AddObserver(event, partial(self._onMouse, sliceNode), _BEFORE_THE_VIEW)
                    for event in (vtk.vtkCommand.MouseMoveEvent, vtk.vtkCommand.LeftButtonPressEvent)
                ]

    def stop(self) -> None:
        for interactor, tags in self._tags.items():
            for tag in tags:
                interactor.RemoveObserver(tag)
        self._tags, self.sight, self.clicked = {}, None, None

    def _onMouse(
        self, sliceNode: slicer.vtkMRMLSliceNode | None, interactor: vtk.vtkRenderWindowInteractor, event: str
    ) -> None:
        x, y = interactor.GetEventPosition()
        if sliceNode is not None:
            toRas = slicer.util.arrayFromVTKMatrix(sliceNode.GetXYToRAS())[:3]
            ends, pixelMm = [toRas @ (x, y, depth, 1) for depth in (0, 1)], float(np.linalg.norm(toRas[:, 0]))
        else:
            renderer = interactor.GetRenderWindow().GetRenderers().GetFirstRenderer()
            ends, pixelMm = [_displayToWorld(renderer, x, y, depth) for depth in (0, 1)], None
        near, far = fromWorld(ends, self._parent)
        self.sight = Sight(near, (far - near) / np.linalg.norm(far - near), pixelMm)
        if event == "LeftButtonPressEvent":
            self.clicked = self.sight
        self._moved()


def _displayToWorld(renderer: vtk.vtkRenderer, x: int, y: int, depth: float) -> np.ndarray:
    world = [0.0] * 4
    vtk.vtkInteractorObserver.ComputeDisplayToWorld(renderer, x, y, depth, world)
    return np.array(world[:3])
