"""Somebody at the panel: real clicks on its widgets, and what Slicer does for a click or a stroke in a view."""

import importlib
from pathlib import Path

import numpy as np
import psutil
import slicer
from PyQt5 import QtCore, QtTest, QtWidgets
from vtkmodules.util.numpy_support import numpy_to_vtk

from slicer_host.pythonqt import unwrap

_RAS = np.array([-1.0, -1.0, 1.0])


def _ijk_to_ras(grid):
    matrix = np.eye(4)
    matrix[:3, :3] = np.reshape(grid.direction, (3, 3)) * grid.spacing
    matrix[:3, 3] = grid.origin
    return slicer.util.vtkMatrixFromArray(np.diag([*_RAS, 1]) @ matrix)


class Clinician:
    def __init__(self, host):
        self.host, self.user = host, host.user
        self.module = importlib.import_module("LRSDSegmentation")
        self._sit_at(host.open_module(self.module))

    def _sit_at(self, widget):
        self.widget, self.ui, self.session = widget, widget.ui, widget.logic.session

    def reload(self):
        self._sit_at(self.host.reload_module(self.widget))
        self.wait()

    @property
    def case(self):
        return self.session.result.case

    @property
    def node(self):
        return self.session.result.node

    def reset(self):
        """Back to the controls and the packages that a new panel has."""
        self.user = self.host.user = type(self.user)()
        self.ui.advancedSection.collapsed = self.ui.stepsSection.collapsed = True
        self.widget.panel.advanced.useModel(None)
        self.ui.organChoice.currentIndex = self.ui.methodChoice.currentIndex = 0
        self.ui.showingChoice.currentIndex = 0
        self.ui.lesionMapBox.checked, self.ui.uncertaintyBox.checked = True, False
        unwrap(self.ui.lesionTable).horizontalHeader().sectionClicked.emit(0)
        self.widget.panel.segment.say("")
        self.session.notify()
        self.host.qt.setActiveWindow(unwrap(self.widget.parent))
        if (focused := self.host.qt.focusWidget()) is not None:
            focused.clearFocus()

    def quit(self):
        self.widget.cleanup()
        unwrap(self.widget.parent).close()

    def wait(self):
        """Until neither the worker nor the panel has anything left to do."""
        self.host.wait(lambda: not self.session.worker.busy and not self.host.timers_pending())

    def find(self, name):
        """A real widget or menu entry, also one that code has made."""
        found = unwrap(self.widget.parent).findChildren(QtCore.QObject, name)
        assert found, f"the panel has no {name}"
        return found[-1]

    def pick_from_menu(self, name, *paths):
        self.user.paths = list(paths)
        self.find(f"{name}Action").trigger()
        self.wait()

    def key(self, keys, *, wait=True):
        """Type wherever the keyboard's focus is."""
        window = unwrap(self.widget.parent)
        for key in keys if isinstance(keys, str) else [keys]:
            QtTest.QTest.keyClick(window.focusWidget() or window, key)
        if wait:
            self.wait()

    def selected_rows(self):
        return [self.rows()[index.row()][0] for index in unwrap(self.ui.lesionTable).selectionModel().selectedRows()]

    def press(self, name, *paths, wait=True):
        """Click a button, and choose `paths` in the dialogs that it opens."""
        button = self.find(name)
        assert button.isEnabled(), f"{name} is greyed out"
        assert button.isVisible(), f"{name} is hidden"
        self.user.paths = list(paths)
        QtTest.QTest.mouseClick(button, QtCore.Qt.LeftButton, pos=QtCore.QPoint(8, button.height() // 2))
        if wait:
            self.wait()

    def choose(self, name, choice):
        box = unwrap(getattr(self.ui, name))
        assert box.isEnabled(), f"{name} is greyed out"
        if isinstance(box, QtWidgets.QComboBox):
            index = box.findText(choice, QtCore.Qt.MatchStartsWith)
            assert index >= 0, f"{name} does not offer {choice}"
            box.setCurrentIndex(index)
            box.activated[int].emit(index)
        else:
            box._choose(choice)
        self.wait()

    def slide(self, name, value):
        assert getattr(self.ui, name).enabled, f"{name} is greyed out"
        getattr(self.ui, name).value = value
        self.wait()

    def type(self, name, text):
        edit = unwrap(getattr(self.ui, name))
        edit.selectAll()
        edit.insert(text)
        QtTest.QTest.keyClick(edit, QtCore.Qt.Key_Return)
        self.wait()

    def pick_row(self, row, *, also=False):
        table = unwrap(self.ui.lesionTable)
        table.scrollToItem(table.item(row, 0))
        place = table.visualItemRect(table.item(row, 0)).center()
        QtTest.QTest.mouseClick(
            table.viewport(), QtCore.Qt.LeftButton, QtCore.Qt.ControlModifier if also else QtCore.Qt.NoModifier, place
        )
        self.wait()

    def rows(self):
        table = self.ui.lesionTable
        return [[table.item(row, at).text() for at in range(table.columnCount)] for row in range(table.rowCount)]

    def load(self, scan, name="Scan", *, wait=True):
        """As Add Data does: the volume goes into the scene and into the slice views."""
        node = slicer.util.addVolumeFromArray(scan.array, _ijk_to_ras(scan.grid), name)
        slicer.util.setSliceViewerLayers(background=node)
        for logic in self.host.slices.values():
            logic.FitSliceToBackground()
        if wait:
            self.wait()
        return node

    def placing(self):
        """The markups node that a click in a view would add a point to."""
        interaction = self.host.logic.GetInteractionNode()
        if interaction.GetCurrentInteractionMode() != interaction.Place:
            return None
        return self.host.scene.GetNodeByID(self.host.logic.GetSelectionNode().GetActivePlaceNodeID())

    def click_at(self, lps, *, wait=True):
        """A click in a view, at a point of the world."""
        self.placing().AddControlPointWorld(lps * _RAS)
        if not self.host.logic.GetInteractionNode().GetPlaceModePersistence():
            self.host.logic.GetInteractionNode().SwitchToViewTransformMode()
        if wait:
            self.wait()

    def drag_point(self, node, index, lps):
        node.InvokeEvent(node.PointStartInteractionEvent)
        node.SetNthControlPointPositionWorld(index, lps * _RAS)
        self.wait()
        node.InvokeEvent(node.PointEndInteractionEvent)
        self.wait()

    def paint(self, segment, brush, *, erase=False, wait=True):
        """One stroke in Segment Editor, by Slicer's own editor logic. `brush` is a boolean volume."""
        editor = slicer.vtkSlicerSegmentEditorLogic()
        editor.SetMRMLApplicationLogic(self.host.logic)
        editor.SetMRMLScene(self.host.scene)
        self.host.editor.setCurrentSegmentID(segment)
        editor.SetSegmentEditorNode(self.host.editor.mrmlSegmentEditorNode())
        stroke = slicer.vtkOrientedImageData()
        stroke.SetDimensions(brush.grid.shape[::-1])
        stroke.SetImageToWorldMatrix(_ijk_to_ras(brush.grid))
        stroke.GetPointData().SetScalars(numpy_to_vtk(brush.array.astype(np.uint8).ravel(), deep=True))
        mode = editor.ModificationModeRemove if erase else editor.ModificationModeAdd
        editor.ModifySegmentByLabelmap(editor.GetSegmentationNode(), segment, stroke, mode, False, False)
        editor.SetSegmentEditorNode(None)
        editor.SetMRMLScene(None)
        if wait:
            self.wait()

    def segment_array(self, segment, node=None, volume=None):
        """A segment on a volume's voxels, as Slicer exports it: through both nodes' transforms."""
        node, volume = node or self.node, volume or self.session.volume
        return slicer.util.arrayFromSegmentBinaryLabelmap(node, segment, volume) > 0

    def slice_point(self):
        """Where the three slice views cross, in LPS."""
        red, green, yellow = (logic.GetSliceNode().GetSliceToRAS() for logic in self.host.slices.values())
        return np.array([yellow.GetElement(0, 3), green.GetElement(1, 3), red.GetElement(2, 3)]) * _RAS

    def node_ids(self):
        kept = ("vtkMRMLSubjectHierarchyNode", "vtkMRMLSegmentEditorNode")
        return {node.GetID() for node in self.host.scene.GetNodes() if node.GetClassName() not in kept}

    def named(self, name):
        return self.host.scene.GetFirstNodeByName(name)

    def workers(self):
        """The interpreters that run `lrsd.worker`, without their launchers."""
        launchers = (self.session.worker.pid, self.widget.panel.training.worker.pid)
        return [child for pid in launchers if pid for child in psutil.Process(pid).children()]

    def temporary_files(self):
        return sorted(path.name for path in Path(slicer.app.temporaryPath).rglob("*") if path.is_file())
