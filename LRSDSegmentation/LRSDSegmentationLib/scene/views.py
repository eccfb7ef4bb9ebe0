"""What the slice and 3-D views show."""

from collections.abc import Iterator

import numpy as np
import slicer

from lrsd.organs import Organ

_OUR_WINDOW = "LRSD.Window"


def composites() -> Iterator[slicer.vtkMRMLSliceCompositeNode]:
    return iter(slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"))


def sliceLogics() -> list[slicer.vtkMRMLSliceLogic]:
    return list(slicer.app.applicationLogic().GetSliceLogics() or ())


def showScan(node: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Zoom is reset only where another scan was shown."""
    for logic in sliceLogics():
        if logic.GetSliceCompositeNode().GetBackgroundVolumeID() != node.GetID():
            logic.GetSliceCompositeNode().SetBackgroundVolumeID(node.GetID())
            logic.FitSliceToBackground()


def windowOf(display: slicer.vtkMRMLScalarVolumeDisplayNode) -> tuple[float, float]:
    """The width and the level."""
    return display.GetWindow(), display.GetLevel()


def setWindow(display: slicer.vtkMRMLScalarVolumeDisplayNode, window: tuple[float, float]) -> None:
    display.SetAutoWindowLevel(False)
    display.SetWindowLevel(*window)


def suitWindow(node: slicer.vtkMRMLScalarVolumeNode, organ: Organ) -> None:
    """Give a scan a window that shows the organ, unless somebody has chosen one."""
    node.CreateDefaultDisplayNodes()
    display, (low, high) = node.GetDisplayNode(), organ.window
    if display.GetAutoWindowLevel() or display.GetAttribute(_OUR_WINDOW) == _windowText(display):
        setWindow(display, (1.5 * (high - low), (low + high) / 2))
        display.SetAttribute(_OUR_WINDOW, _windowText(display))


def _windowText(display: slicer.vtkMRMLScalarVolumeDisplayNode) -> str:
    return "{:.1f} {:.1f}".format(*windowOf(display))


def swapBackground(old: slicer.vtkMRMLNode, new: slicer.vtkMRMLNode | None) -> None:
    for composite in composites():
        if composite.GetBackgroundVolumeID() == old.GetID():
            composite.SetBackgroundVolumeID(None if new is None else new.GetID())


def jumpTo(ras: np.ndarray) -> None:
    slicer.modules.markups.logic().JumpSlicesToLocation(*ras.tolist(), False)


def centreThreeD() -> None:
    if (layout := slicer.app.layoutManager()) is not None:
        layout.resetThreeDViews()
