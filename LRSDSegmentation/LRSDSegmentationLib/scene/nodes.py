"""Adding and removing scene nodes without leaving their helpers behind."""

import slicer


def addNode(className: str, name: str, parent: slicer.vtkMRMLTransformNode | None = None) -> slicer.vtkMRMLNode:
    node = slicer.mrmlScene.AddNewNodeByClass(className, slicer.mrmlScene.GenerateUniqueName(name))
    setParent(node, parent)
    return node


def addScratchNode(className: str, name: str, parent: slicer.vtkMRMLTransformNode | None = None) -> slicer.vtkMRMLNode:
    """A node that only draws something: no scene file holds it, and no selector lists it."""
    node = getattr(slicer, className)()
    node.SetName(name)
    # The application's toolbar follows the points that are being placed, so it must be able to list them.
    node.SetHideFromEditors(not node.IsA("vtkMRMLMarkupsNode"))
    node.SetSaveWithScene(False)
    slicer.mrmlScene.AddNode(node)
    setParent(node, parent)
    if node.IsA("vtkMRMLDisplayableNode"):
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetSaveWithScene(False)
    return node


def setParent(node: slicer.vtkMRMLNode, parent: slicer.vtkMRMLTransformNode | None) -> None:
    if node.IsA("vtkMRMLTransformableNode"):
        node.SetAndObserveTransformNodeID(None if parent is None else parent.GetID())


def inScene(node: slicer.vtkMRMLNode | None) -> bool:
    return node is not None and bool(slicer.mrmlScene.IsNodePresent(node))


def removeNode(node: slicer.vtkMRMLNode | None) -> None:
    """Remove a node, if it is still there, with its display and storage nodes."""
    if node is None or not inScene(node):
        return
    helpers = [
        node.GetNthNodeReference(role, number)
        for role in ("display", "storage")
        for number in range(node.GetNumberOfNodeReferences(role))
    ]
    for each in (node, *helpers):
        if inScene(each):
            slicer.mrmlScene.RemoveNode(each)
