"""The right-click menu of a point. Slicer's own needs a subject hierarchy item, which a saved scene would keep."""

import qt
import slicer
from slicer.i18n import tr as _


class PointMenu:
    def __init__(self) -> None:
        self._menu = qt.QMenu()
        self._menu.addAction(_("Delete point")).connect("triggered()", self._delete)
        self._chosen = "", -1

    def offerOn(self, node: slicer.vtkMRMLMarkupsNode) -> None:
        node.GetDisplayNode().AddObserver(slicer.vtkMRMLDisplayNode.MenuEvent, self._show)

    def _show(self, display: slicer.vtkMRMLMarkupsDisplayNode, _event: str) -> None:
        self._chosen = display.GetDisplayableNode().GetID(), display.GetActiveControlPoint()
        self._menu.popup(qt.QCursor.pos())

    def _delete(self) -> None:
        nodeId, index = self._chosen
        if (node := slicer.mrmlScene.GetNodeByID(nodeId)) is not None and node.ControlPointExists(index):
            node.RemoveNthControlPoint(index)
