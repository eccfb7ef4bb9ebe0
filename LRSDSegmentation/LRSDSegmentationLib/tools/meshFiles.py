"""One structure's mesh out to a file, and back in once it was edited elsewhere."""

import qt
from slicer.i18n import tr as _

from lrsd.export.surface_files import export_mesh, read_mesh
from lrsd.tools.mesh_edit import take_mesh
from LRSDSegmentationLib.panel.section import choosePath
from LRSDSegmentationLib.tools.tool import Tool


class ExportMesh(Tool):
    name, title = "exportMesh", _("Export its mesh...")

    def takeUp(self) -> None:
        self.result.takeInPainting()
        structure = self.result.selection.structure
        path = choosePath(qt.QFileDialog.getSaveFileName, self.title, f"{structure.id}.stl", "STL (*.stl);;VTP (*.vtp)")
        if path is not None:
            export_mesh(self.result.case, structure.id, path)
            self.say(_("Saved to {path}").format(path=path))


class ImportMesh(Tool):
    name, title = "importMesh", _("Replace it by a mesh...")

    def takeUp(self) -> None:
        lesion = self.lesionId
        path = choosePath(qt.QFileDialog.getOpenFileName, self.title, "", _("Meshes") + " (*.stl *.vtp)")
        if path is not None:
            self.commit(lambda case: take_mesh(case, read_mesh(path), lesion=lesion))
