"""What a scene needs as it loads, whether or not the panel is open. Slicer imports this as it starts."""

import slicer

STATE = "LRSD.State"
"""The role in which a result refers to the text node that holds its state."""
_BEFORE_ALL_OTHERS = 1000.0


def watch(scene: slicer.vtkMRMLScene) -> None:
    scene.AddObserver(scene.EndImportEvent, _hideStates, _BEFORE_ALL_OTHERS)
    scene.AddObserver(scene.EndImportEvent, _leavePlaceMode)


def _hideStates(scene: slicer.vtkMRMLScene, _event: str) -> None:
    """A version 1 scene lists each result's state, and may hold a subject hierarchy item for it."""
    for segmentation in slicer.util.getNodesByClass("vtkMRMLSegmentationNode", scene):
        node = segmentation.GetNodeReference(STATE)
        if node is None or node.GetHideFromEditors():
            continue
        # An item's tooltip is the node's whole text, so the node is empty for as long as it has an item.
        aside = slicer.vtkMRMLTextNode()
        aside.CopyContent(node)
        with slicer.util.NodeModify(node):
            node.SetText("")
            node.SetHideFromEditors(True)
        tree = slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(scene)
        if item := tree.GetItemByDataNode(node):
            tree.RemoveItem(item, False, False)
        node.CopyContent(aside)


def _leavePlaceMode(scene: slicer.vtkMRMLScene, _event: str) -> None:
    """A scene that was saved while border points were being placed comes back placing, but without their node."""
    logic = slicer.app.applicationLogic()
    interaction, target = logic.GetInteractionNode(), logic.GetSelectionNode().GetActivePlaceNodeID()
    if interaction.GetCurrentInteractionMode() == interaction.Place and scene.GetNodeByID(target or "") is None:
        interaction.SwitchToViewTransformMode()
