"""A volume over the scan in the slice views, while the window and level controls stay with the scan."""

from collections.abc import Iterable

import slicer
import vtk

from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.scene import views

_OPACITY = 0.5


class Foreground:
    """Shows `node`, in the window and colours that it has now, until `release` brings back what was there."""

    def __init__(
        self, node: slicer.vtkMRMLScalarVolumeNode, composites: Iterable[slicer.vtkMRMLSliceCompositeNode]
    ) -> None:
        self._id, self._display = node.GetID(), node.GetDisplayNode()
        self._window, self._colours = views.windowOf(self._display), self._display.GetColorNodeID()
        self._covered = {
            composite: (composite.GetForegroundVolumeID(), composite.GetForegroundOpacity()) for composite in composites
        }
        self._locked: set[slicer.vtkMRMLScalarBarDisplayableManager] = set()
        self._afterChange = Later(self._keepColours)
        self._observer = slicer.util.VTKObservationMixin()
        self._observer.addObserver(self._display, vtk.vtkCommand.ModifiedEvent, self._afterChange.request)
        for composite in self._covered:
            composite.SetForegroundVolumeID(self._id)
            composite.SetForegroundOpacity(_OPACITY)
        # A layout may bring new views, and the drag needs a mouse mode of its own: so look again at that moment.
        interaction = slicer.app.applicationLogic().GetInteractionNode()
        for each in (*self._covered, interaction):
            self._observer.addObserver(each, vtk.vtkCommand.ModifiedEvent, self._lockWindow)
        self._lockWindow()

    def release(self) -> None:
        self._observer.removeObservers()
        self._afterChange.close()
        self._lock(set())
        for composite, (volumeId, opacity) in self._covered.items():
            if composite.GetForegroundVolumeID() == self._id:
                composite.SetForegroundVolumeID(volumeId if slicer.mrmlScene.GetNodeByID(volumeId or "") else None)
                composite.SetForegroundOpacity(opacity)

    def _showing(self) -> list[slicer.vtkMRMLSliceLogic]:
        logics = views.sliceLogics()
        return [logic for logic in logics if logic.GetSliceCompositeNode().GetForegroundVolumeID() == self._id]

    def _lockWindow(self, _caller: object = None, _event: object = None) -> None:
        """A window and level drag goes to a view's foreground, unless the view is told otherwise."""
        find = slicer.app.applicationLogic().GetViewDisplayableManagerByClassName
        managers = {find(logic.GetSliceNode(), "vtkMRMLScalarBarDisplayableManager") for logic in self._showing()}
        self._lock(managers - {None})

    def _lock(self, managers: set[slicer.vtkMRMLScalarBarDisplayableManager]) -> None:
        for manager in managers ^ self._locked:
            manager.SetAdjustForegroundWindowLevelEnabled(manager not in managers)
        self._locked = managers

    def _keepColours(self) -> None:
        """The presets in a view's right-click menu go to the foreground all the same. They are meant for the scan."""
        display = self._display
        if display.GetColorNodeID() != self._colours:
            for logic in self._showing():
                if (scan := logic.GetBackgroundLayer().GetVolumeNode()) is not None:
                    views.setWindow(scan.GetDisplayNode(), views.windowOf(display))
            display.SetAndObserveColorNodeID(self._colours)
        views.setWindow(display, self._window)
