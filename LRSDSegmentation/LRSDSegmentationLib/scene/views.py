"""What the slice and 3-D views show."""

from collections.abc import Iterator

import numpy as np
import slicer
import vtk

from lrsd.organs import Organ

_OUR_WINDOW = "LRSD.Window"
_IN_SIGHT = 0.45
"""From the middle of a view, as a share of its size."""
_SPARE_MM = 15.0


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
    """A slice view keeps its pan, unless the place would be out of sight."""
    slicer.modules.markups.logic().JumpSlicesToLocation(*ras.tolist(), False)
    for node in (logic.GetSliceNode() for logic in sliceLogics()):
        pixel = np.linalg.solve(slicer.util.arrayFromVTKMatrix(node.GetXYToRAS()), [*ras, 1])[:2]
        if np.abs(pixel / node.GetDimensions()[:2] - 0.5).max() > _IN_SIGHT:
            node.JumpSliceByCentering(*ras.tolist())


def lookAt(ras: np.ndarray, around: np.ndarray) -> None:
    """Pan each 3-D view to a place, about which it then turns. One that held all of `around` backs off to keep it."""
    for node in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        camera = node.GetCamera()
        heldAll = _backingToHold(camera, around) <= 0
        camera.SetPosition(np.add(camera.GetPosition(), ras - camera.GetFocalPoint()))
        camera.SetFocalPoint(ras)
        if heldAll and (mm := _backingToHold(camera, around, _SPARE_MM)) > 0:
            camera.Dolly(camera.GetDistance() / (camera.GetDistance() + mm))
        node.ResetClippingRange()


def _backingToHold(camera: vtk.vtkCamera, points: np.ndarray, marginMm: float = 0.0) -> float:
    """The millimetres that a camera has to go back for a square view to hold the points."""
    toView = slicer.util.arrayFromVTKMatrix(camera.GetViewTransformMatrix())[:3]
    seen = points @ toView[:, :3].T + toView[:, 3]
    aside = np.abs(seen[:, :2]).max(axis=1) + marginMm
    return float(np.max(aside / np.tan(np.radians(camera.GetViewAngle() / 2)) + seen[:, 2]))


def centreThreeD() -> None:
    if (layout := slicer.app.layoutManager()) is not None:
        layout.resetThreeDViews()
