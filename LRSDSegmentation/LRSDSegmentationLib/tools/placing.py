"""Slicer's place mode, in which a click in a view adds a point to a markups node."""

import slicer


def startPlacing(node: slicer.vtkMRMLMarkupsFiducialNode, *, many: bool) -> None:
    logic = slicer.app.applicationLogic()
    logic.GetSelectionNode().SetReferenceActivePlaceNodeClassName(node.GetClassName())
    logic.GetSelectionNode().SetActivePlaceNodeID(node.GetID())
    logic.GetInteractionNode().SetPlaceModePersistence(many)
    logic.GetInteractionNode().SetCurrentInteractionMode(slicer.vtkMRMLInteractionNode.Place)


def isPlacing(node: slicer.vtkMRMLNode | None) -> bool:
    logic = slicer.app.applicationLogic()
    placing = logic.GetInteractionNode().GetCurrentInteractionMode() == slicer.vtkMRMLInteractionNode.Place
    return placing and node is not None and logic.GetSelectionNode().GetActivePlaceNodeID() == node.GetID()


def isUsualMouse() -> bool:
    mode = slicer.app.applicationLogic().GetInteractionNode().GetCurrentInteractionMode()
    return mode == slicer.vtkMRMLInteractionNode.ViewTransform


def stopPlacing(node: slicer.vtkMRMLNode | None) -> None:
    if isPlacing(node):
        slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
