"""Keeping nodes that are never saved out of Slicer's question on exit.

Slicer asks to save while any listed node is newer than the last write of its storage nodes, even one that no save
would write. So such a node gets a storage node that writes nothing, and does so after each change.
"""

from functools import cache

import slicer
import vtk

from LRSDSegmentationLib.later import Later

_NO_FILE = "LRSD.WritesNothing"


def exempt(node: slicer.vtkMRMLStorableNode) -> None:
    # Slicer takes the first storage node to be of the node's own kind.
    for className in (node.GetDefaultStorageNodeClassName(), "vtkMRMLVolumeArchetypeStorageNode"):
        storage = getattr(slicer, className)()
        storage.SetSaveWithScene(False)
        slicer.mrmlScene.AddNode(storage)
        node.AddAndObserveStorageNodeID(storage.GetID())
    storage.DisableModifiedEventOn()  # or its writes would count as changes to the scene
    node.SetNodeReferenceID(_NO_FILE, storage.GetID())
    node.AddObserver(vtk.vtkCommand.AnyEvent, _afterChange().request)
    _afterChange().request()


def markUnchanged() -> None:
    for node in slicer.util.getNodesByClass("vtkMRMLStorableNode"):
        if (storage := node.GetNodeReference(_NO_FILE)) is not None and node.GetModifiedSinceRead():
            # Writing an empty volume makes no file, and notes the time.
            storage.WriteData(slicer.vtkMRMLScalarVolumeNode())


@cache
def _afterChange() -> Later:
    return Later(markUnchanged)
