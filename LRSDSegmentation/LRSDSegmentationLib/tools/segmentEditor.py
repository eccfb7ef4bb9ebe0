"""Painting, which is left to Slicer's own Segment Editor."""

import slicer


def openSegmentEditor(segmentation: slicer.vtkMRMLSegmentationNode, volume: slicer.vtkMRMLNode, segment: str) -> None:
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.modules.segmenteditor.widgetRepresentation().self().editor
    editor.setSegmentationNode(segmentation)
    editor.setSourceVolumeNode(volume)
    editor.setCurrentSegmentID(segment)
    # By default, painting a lesion would erase the organ under it.
    settings = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    settings.SetOverwriteMode(settings.OverwriteNone)
