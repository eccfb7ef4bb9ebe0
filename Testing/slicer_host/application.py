"""Boots the scene and fills in what the slicer-core wheel leaves to the application."""

import atexit
import os
import sys
import tempfile
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace

import slicer
import vtk
from packaging.requirements import Requirement
from PyQt5 import QtCore, QtGui, QtWidgets, uic

from slicer_host import pythonqt, scripted_module, widgets
from slicer_host.hierarchy import Hierarchy
from slicer_host.pythonqt import Proxy, qt_module, unwrap, wrap

SLICE_VIEWS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}


@dataclass
class User:
    """What the person at the screen will answer, and what they were asked."""

    paths: list = field(default_factory=list)
    confirms: bool = True
    questions: list = field(default_factory=list)
    missing_packages: set = field(default_factory=set)
    installs: list = field(default_factory=list)
    module: str = ""

    def choose_path(self, _parent, caption, *_):
        self.questions.append(caption)
        return str(self.paths.pop(0))

    def confirm(self, text):
        self.questions.append(text)
        return self.confirms


class Host:
    def __init__(self):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")
        QtCore.qInstallMessageHandler(self._note_qt_message)
        self.qt = QtWidgets.QApplication(["Slicer"])
        self.qt.setFont(QtGui.QFont("DejaVu Sans", 9))
        self.user = User()
        self.errors = []
        """Exceptions in slots and observers, which Slicer would only print, and VTK's error messages."""
        self.scene = slicer.vtkMRMLScene()
        self._boot_logics()
        self.hierarchy = Hierarchy(self.scene, lambda error: self.errors.append(error))
        self._modules = {}
        self._supply_application()
        self._supply_modules()
        self._vtk_log = vtk.vtkStringOutputWindow()
        vtk.vtkOutputWindow.SetInstance(self._vtk_log)
        self._vtk_log_read = 0
        atexit.register(self._shut_down)

    def _shut_down(self):
        """A scene that still holds nodes crashes when the interpreter frees it and its logics in any order."""
        self.scene.Clear()
        self._home.cleanup()

    def _boot_logics(self):
        self.logic = slicer.vtkSlicerApplicationLogic()
        self.logic.SetSliceLogics(vtk.vtkCollection())
        self.logic.SetViewLogics(vtk.vtkCollection())
        self.scene.SetCacheManager(slicer.vtkCacheManager())
        self.scene.SetDataIOManager(slicer.vtkDataIOManager())
        self.scene.GetDataIOManager().SetCacheManager(self.scene.GetCacheManager())
        self.logic.SetMRMLScene(self.scene)
        self._home = tempfile.TemporaryDirectory()
        (Path(self._home.name) / "ColorFiles").mkdir()
        self.logic.SetHomeDirectory(self._home.name)
        self.logic.SetShareDirectory(".")
        self.scene.AddNode(slicer.vtkMRMLCrosshairNode()).SetCrosshairName("default")
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(self.scene, True)
        self.logics = {
            "Colors": slicer.vtkSlicerColorLogic(),
            "Data": slicer.vtkSlicerDataModuleLogic(),
            "Volumes": slicer.vtkSlicerVolumesLogic(),
            "SubjectHierarchy": slicer.vtkSlicerSubjectHierarchyModuleLogic(),
            "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic(),
            "Markups": slicer.vtkSlicerMarkupsLogic(),
            "Tables": slicer.vtkSlicerTablesLogic(),
            "Texts": slicer.vtkSlicerTextsLogic(),
        }
        for name, logic in self.logics.items():
            logic.SetMRMLApplicationLogic(self.logic)
            logic.SetMRMLScene(self.scene)
            self.logic.SetModuleLogic(name, logic)
        self.slices = {}
        for name, orientation in SLICE_VIEWS.items():
            logic = self.slices[name] = slicer.vtkMRMLSliceLogic()
            logic.SetMRMLApplicationLogic(self.logic)
            logic.SetMRMLScene(self.scene)
            node = logic.AddSliceNode(name)
            node.SetDefaultOrientation(orientation)
            node.SetOrientationToDefault()
            self.logic.GetSliceLogics().AddItem(logic)

    def _supply_application(self):
        # The wheel puts slicer.util's names on slicer too; the application does not.
        for name, value in vars(slicer.util).items():
            if not name.startswith("_") and getattr(slicer, name, None) is value:
                delattr(slicer, name)
        self.layout = LayoutManager()
        slicer.mrmlScene = self.scene
        slicer.app = SimpleNamespace(
            applicationLogic=lambda: self.logic,
            layoutManager=lambda: self.layout,
            pauseRender=lambda: None,
            resumeRender=lambda: None,
            topLevelWidgets=lambda: wrap(self.qt.topLevelWidgets()),
            commandOptions=lambda: SimpleNamespace(noMainWindow=False),
            temporaryPath="",
        )
        self.editor = SegmentEditor(self.scene)
        editor_widget = SimpleNamespace(editor=self.editor)
        slicer.modules = SimpleNamespace(
            **{name.lower(): SimpleNamespace(logic=lambda logic=logic: logic) for name, logic in self.logics.items()},
            segmenteditor=SimpleNamespace(widgetRepresentation=lambda: SimpleNamespace(self=lambda: editor_widget)),
        )
        slicer.util.loadUI = lambda path: Proxy(uic.loadUi(path))
        slicer.util.selectModule = lambda name: setattr(self.user, "module", name)
        slicer.util.confirmOkCancelDisplay = lambda text: self.user.confirm(text)

    def _supply_modules(self):
        def choose(*arguments):
            return self.user.choose_path(*arguments)

        dialog = SimpleNamespace(getExistingDirectory=choose, getOpenFileName=choose, getSaveFileName=choose)
        sys.modules["qt"] = qt_module(QFileDialog=dialog)
        for header in ("qMRMLWidget", "qMRMLNodeComboBox", "ctkCollapsibleButton"):
            sys.modules[header] = widgets
        sys.modules["slicer.ScriptedLoadableModule"] = slicer.ScriptedLoadableModule = scripted_module
        _supply("i18n", tr=lambda text: text, translate=lambda _context, text: text)
        _supply("packaging", pip_check=self._pip_check, pip_ensure=self._pip_ensure)

    def _pip_check(self, requirements):
        assert isinstance(requirements, list)
        return not {Requirement(each).name for each in requirements} & self.user.missing_packages

    def _pip_ensure(self, requirements, constraints=None, requester=None):
        if self._pip_check(requirements):
            return
        if not self.user.confirm(f"{requester} - Install Python Packages"):
            raise RuntimeError("User declined package installation")
        self.user.installs.append((requirements, Path(constraints).read_text().split()))
        self.user.missing_packages -= {Requirement(each).name for each in requirements}

    def use_folder(self, folder):
        """Supply a temporary folder, and `PythonSlicer`: a launcher that has the interpreter as its child."""
        (folder / "temporary").mkdir(parents=True)
        slicer.app.temporaryPath = str(folder / "temporary")
        launcher = folder / "PythonSlicer"
        launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
        launcher.chmod(0o755)
        os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"

    def _note_qt_message(self, _kind, _context, message):
        if not any(harmless in message for harmless in ("This plugin does not support", "XDG_RUNTIME_DIR")):
            print(message, file=sys.stderr)

    def note_error(self, _kind, error, _trace):
        """Make this `sys.excepthook`, or an exception in a slot aborts the process."""
        self.errors.append(error)

    def take_errors(self):
        log = self._vtk_log.GetOutput()
        fresh, self._vtk_log_read = log[self._vtk_log_read :], len(log)
        errors, self.errors = self.errors + [part for part in fresh.split("\n\n") if "ERROR" in part], []
        return errors

    def timers_pending(self):
        return any(timer.isSingleShot() and timer.isActive() for timer in pythonqt.TIMERS)

    def wait(self, condition, seconds=120):
        """Run Qt's event loop until `condition` holds."""
        deadline = time.monotonic() + seconds
        while not condition():
            if self.errors:
                raise self.errors.pop(0)
            assert time.monotonic() < deadline, "the panel did not get there in time"
            loop = QtCore.QEventLoop()
            QtCore.QTimer.singleShot(10, loop.quit)
            loop.exec_()

    def load_module(self, module):
        """What the application does with a scripted module as it starts, whether or not its panel is ever opened."""
        if module.__name__ not in self._modules:
            self._modules[module.__name__] = getattr(module, module.__name__)(SimpleNamespace())

    def open_module(self, module):
        """Make a scripted module's panel as the application does, and enter it."""
        self.load_module(module)
        parent = widgets.qSlicerScriptedLoadableModuleWidget()
        parent.setLayout(QtWidgets.QVBoxLayout())
        widget = getattr(module, f"{module.__name__}Widget")(Proxy(parent))
        widget.setup()
        parent.resize(420, 960)
        parent.show()
        self.qt.setActiveWindow(parent)
        parent._entered = True
        widget.enter()
        return widget

    def reload_module(self, widget):
        """The developers' Reload: a new panel is set up in the old one's place, and nobody calls its `enter`."""
        parent = unwrap(widget.parent)
        widget.cleanup()
        while (item := parent.layout().takeAt(0)) is not None:
            item.widget().hide()
        reloaded = type(widget)(widget.parent)
        reloaded.setup()
        return reloaded

    def save_dialog(self, folder):
        """Save what the dialog ticks by itself: the listed nodes that have changed, then the scene."""
        folder.mkdir(exist_ok=True)
        self.scene.SetRootDirectory(str(folder))
        for node in slicer.util.getNodesByClass("vtkMRMLStorableNode"):
            if node.GetHideFromEditors() or not node.GetSaveWithScene() or not node.GetModifiedSinceRead():
                continue
            node.AddDefaultStorageNode()
            if (storage := node.GetStorageNode()) is not None:
                storage.SetFileName(str(folder / f"{node.GetName()}.{storage.GetDefaultWriteFileExtension()}"))
                assert storage.WriteData(node)
        self.scene.SetURL(str(folder / "scene.mrml"))
        assert self.scene.Commit()
        return folder / "scene.mrml"

    def load_scene(self, path):
        """Add a .mrml or a .mrb to the scene."""
        if path.suffix == ".mrb":
            assert self.scene.ReadFromMRB(str(path))
        else:
            self.scene.SetURL(str(path))
            assert self.scene.Import()

    def unsaved(self):
        """The names of the nodes for which the application would ask to save before it exits."""
        data, others = vtk.vtkCollection(), vtk.vtkCollection()
        self.scene.GetStorableNodesModifiedSinceRead(data)
        self.scene.GetModifiedSinceRead(others)
        return {node.GetName() for nodes in (data, others) for node in nodes}

    def listed(self, kind):
        """The names that the application's own selectors, such as the slice controllers', offer for a class."""
        return [node.GetName() for node in slicer.util.getNodesByClass(kind) if not node.GetHideFromEditors()]


class LayoutManager:
    """What Python sees of qSlicerLayoutManager. It has the views of `slicer_host.views` that are open."""

    def __init__(self):
        self.slices, self.three_d = {}, []
        self.layout = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView

    def setLayout(self, layout):
        self.layout = layout

    def sliceViewNames(self):
        return tuple(self.slices)

    def sliceWidget(self, name):
        view = self.slices[name]
        return SimpleNamespace(sliceView=view.widget, mrmlSliceNode=view.logic.GetSliceNode)

    @property
    def threeDViewCount(self):
        return len(self.three_d)

    def threeDWidget(self, index):
        return SimpleNamespace(threeDView=self.three_d[index].widget)

    def resetThreeDViews(self):
        for view in self.three_d:
            view.renderer.ResetCamera()


class SegmentEditor:
    """What Python sees of qMRMLSegmentEditorWidget. Painting goes through Slicer's own editor logic."""

    def __init__(self, scene):
        self._scene = scene

    def mrmlSegmentEditorNode(self):
        node = self._scene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
        if node is None:
            node = slicer.vtkMRMLSegmentEditorNode()
            node.SetSingletonTag("SegmentEditor")
            self._scene.AddNode(node)
        return node

    def setSegmentationNode(self, node):
        self.mrmlSegmentEditorNode().SetAndObserveSegmentationNode(node)

    def setSourceVolumeNode(self, node):
        self.mrmlSegmentEditorNode().SetAndObserveSourceVolumeNode(node)

    def setCurrentSegmentID(self, segment):
        self.mrmlSegmentEditorNode().SetSelectedSegmentID(segment)


def _supply(name, **members):
    module = sys.modules[f"slicer.{name}"] = ModuleType(f"slicer.{name}")
    vars(module).update(members)
    setattr(slicer, name, module)


@cache
def boot():
    return Host()
