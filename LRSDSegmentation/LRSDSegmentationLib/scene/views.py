"""What the slice and 3-D views show."""

from collections.abc import Iterator

import numpy as np
import slicer

from lrsd.organs import Organ

_OUR_WINDOW = "LRSD.Window"


def composites() -> Iterator[slicer.vtkMRMLSliceCompositeNode]:
    return iter(slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"))


def showScan(node: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Zoom is reset only where another scan was shown."""
    for logic in slicer.app.applicationLogic().GetSliceLogics() or ():
        if logic.GetSliceCompositeNode().GetBackgroundVolumeID() != node.GetID():
            logic.GetSliceCompositeNode().SetBackgroundVolumeID(node.GetID())
            logic.FitSliceToBackground()


def suitWindow(node: slicer.vtkMRMLScalarVolumeNode, organ: Organ) -> None:
    """Give a scan a window that shows the organ, unless somebody has chosen one."""
    node.CreateDefaultDisplayNodes()
    display, (low, high) = node.GetDisplayNode(), organ.window
    if display.GetAutoWindowLevel() or display.GetAttribute(_OUR_WINDOW) == f"{display.GetWindow():.1f}":
        display.SetAutoWindowLevel(False)
        display.SetWindowLevel(1.5 * (high - low), (low + high) / 2)
        display.SetAttribute(_OUR_WINDOW, f"{display.GetWindow():.1f}")


def swapBackground(old: slicer.vtkMRMLNode, new: slicer.vtkMRMLNode | None) -> None:
    for composite in composites():
        if composite.GetBackgroundVolumeID() == old.GetID():
            composite.SetBackgroundVolumeID(None if new is None else new.GetID())


def jumpTo(ras: np.ndarray) -> None:
    slicer.modules.markups.logic().JumpSlicesToLocation(*ras.tolist(), False)


def centreThreeD() -> None:
    if (layout := slicer.app.layoutManager()) is not None:
        layout.resetThreeDViews()
