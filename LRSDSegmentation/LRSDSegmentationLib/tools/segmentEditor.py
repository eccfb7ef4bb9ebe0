"""Painting, which is left to Slicer's own Segment Editor."""

import slicer
from slicer.i18n import tr as _

from LRSDSegmentationLib.tools.tool import Tool


class SegmentEditor(Tool):
    name, title = "editor", _("Paint in Segment Editor")
    details = _("Opens on what is selected, and accepts a candidate first. What you paint stays through later clicks.")

    def takeUp(self) -> None:
        result = self.result
        structure = result.selection.structure
        if structure.kind == "lesion":
            # Only an accepted lesion has a segment.
            result.edit(lambda case: case.with_lesion_decision(structure.number, "accepted"))
        volume = result.ensureVolume()
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.modules.segmenteditor.widgetRepresentation().self().editor
        editor.setSegmentationNode(result.node)
        editor.setSourceVolumeNode(volume)
        editor.setCurrentSegmentID(structure.id)
        # By default, painting a lesion would erase the organ under it.
        settings = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
        settings.SetOverwriteMode(settings.OverwriteNone)
