"""What the application's subject hierarchy plugins and tree views do as nodes come and go."""

import slicer
import vtk

_OWNED = [f"vtkMRML{kind}Node" for kind in ("Volume", "Segmentation", "Markups", "Model", "Transform", "Table", "Text")]
_EXCLUDED = slicer.vtkMRMLSubjectHierarchyConstants.GetSubjectHierarchyExcludeFromTreeAttributeName()
_LONGEST_TOOLTIP = 100_000


class Hierarchy:
    """`report` gets what the application would log as critical, and what would freeze it."""

    def __init__(self, scene, report):
        self._scene, self._report = scene, report
        scene.AddObserver(scene.NodeAddedEvent, _with_node(self._node_added))
        scene.AddObserver(scene.NodeAboutToBeRemovedEvent, _with_node(self._node_leaving))
        for event in (scene.EndImportEvent, scene.EndBatchProcessEvent):
            scene.AddObserver(event, self._catch_up)

    def item(self, node):
        return self._scene.GetSubjectHierarchyNode().GetItemByDataNode(node)

    def _node_added(self, node):
        if node.IsA("vtkMRMLTextNode"):
            node.AddObserver(node.TextModifiedEvent, self._make_tooltip)
        if node.IsA("vtkMRMLSegmentationNode"):
            node.AddObserver(slicer.vtkSegmentation.SegmentAdded, self._segment_added)
        if not self._scene.IsImporting():
            self._give_item(node)

    def _node_leaving(self, node):
        if not self._scene.IsClosing() and any(map(node.IsA, _OWNED)) and (item := self.item(node)):
            self._scene.GetSubjectHierarchyNode().RemoveItem(item, False, False)

    def _catch_up(self, *_):
        slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(self._scene)
        for node in list(self._scene.GetNodes()):
            self._give_item(node)

    def _give_item(self, node):
        wanted = any(map(node.IsA, _OWNED)) and not node.GetHideFromEditors() and not node.GetAttribute(_EXCLUDED)
        if wanted and not self.item(node):
            tree = self._scene.GetSubjectHierarchyNode()
            tree.CreateItem(tree.GetSceneItemID(), node)
        if node.IsA("vtkMRMLTextNode"):
            self._make_tooltip(node)

    def _make_tooltip(self, node, *_):
        """Each tree's model holds a tooltip for every item, hidden or not, and a text node's is its whole text."""
        if not self._scene.IsBatchProcessing() and self.item(node) and len(node.GetText()) > _LONGEST_TOOLTIP:
            self._report(AssertionError(f"The tooltip of {node.GetName()} would freeze the application"))

    def _segment_added(self, node, _event):
        if not self._scene.IsImporting() and not self.item(node):
            self._report(AssertionError(f"Segmentation {node.GetName()} has no subject hierarchy item"))


def _with_node(function):
    @vtk.calldata_type(vtk.VTK_OBJECT)
    def observer(_scene, _event, node):
        function(node)

    return observer
