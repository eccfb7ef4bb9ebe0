"""Adding and removing scene nodes without leaving their helpers behind."""

import slicer

from LRSDSegmentationLib.scene import exitPrompt

_SCRATCH = "LRSD.Scratch"
_LISTED_SCRATCH = ("vtkMRMLVolumeNode", "vtkMRMLMarkupsNode")
"""The slice controllers and the markups toolbar show "None" for a node that they cannot list."""


def addNode(
    className: str, name: str, parent: slicer.vtkMRMLTransformNode | None = None, *, listed: bool = True
) -> slicer.vtkMRMLNode:
    """A node that is saved with the scene. Unless `listed`, it is in no selector and not in the subject hierarchy."""
    node = slicer.mrmlScene.CreateNodeByClass(className)  # with the user's defaults for the class
    node.UnRegister(None)
    node.SetName(slicer.mrmlScene.GenerateUniqueName(name))
    node.SetHideFromEditors(not listed)
    slicer.mrmlScene.AddNode(node)
    setParent(node, parent)
    return node


def addScratchNode(className: str, name: str, parent: slicer.vtkMRMLTransformNode | None = None) -> slicer.vtkMRMLNode:
    """A node that only draws something: no scene file holds it, and Slicer never asks to save it.

    Not for a segmentation: without a subject hierarchy item, Slicer logs an error for each of its segments.
    """
    node = getattr(slicer, className)()
    node.SetName(name)
    node.SetHideFromEditors(not any(map(node.IsA, _LISTED_SCRATCH)))
    node.SetSaveWithScene(False)
    node.SetAttribute(_SCRATCH, "yes")
    # A saved scene keeps every subject hierarchy item, even that of a node which it leaves out.
    node.SetAttribute(slicer.vtkMRMLSubjectHierarchyConstants.GetSubjectHierarchyExcludeFromTreeAttributeName(), "1")
    slicer.mrmlScene.AddNode(node)
    setParent(node, parent)
    if node.IsA("vtkMRMLDisplayableNode"):
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetSaveWithScene(False)
    if not node.GetHideFromEditors():
        exitPrompt.exempt(node)
    return node


def isScratch(node: slicer.vtkMRMLNode) -> bool:
    return node.GetAttribute(_SCRATCH) is not None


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
