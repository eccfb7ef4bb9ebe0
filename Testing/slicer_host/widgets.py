"""Slicer's and CTK's widgets, with no more than their C++ headers show to Python."""

from typing import ClassVar

import slicer
from PyQt5 import QtCore, QtWidgets, sip
from PyQt5.QtCore import pyqtProperty, pyqtSignal


def _stored(kind, name):
    return pyqtProperty(kind, lambda self: self._values[name], lambda self, value: self._values.update({name: value}))


class qMRMLWidget(QtWidgets.QWidget):
    _SIGNATURES: ClassVar = {"mrmlSceneChanged(vtkMRMLScene*)": "mrmlSceneChanged"}
    mrmlSceneChanged = pyqtSignal(object)

    def setMRMLScene(self, scene):
        self.mrmlSceneChanged.emit(scene)


class qSlicerScriptedLoadableModuleWidget(qMRMLWidget):
    _entered = False
    isEntered = pyqtProperty(bool, lambda self: self._entered)


class qMRMLSortFilterProxyModel(QtCore.QObject):
    _hidden = ()

    def _hide(self, ids):
        self._hidden = ids
        self.parent()._refill()

    hiddenNodeIDs = pyqtProperty("QStringList", lambda self: list(self._hidden), _hide)


class ctkCollapsibleButton(QtWidgets.QWidget):
    contentsCollapsed = pyqtSignal(bool)
    _HEADER = 26

    def __init__(self, parent=None):
        super().__init__(parent)
        self._collapsed = False
        self._header = QtWidgets.QPushButton(self)
        self._header.setStyleSheet("text-align: left; padding-left: 6px; font-weight: bold")
        self._header.clicked.connect(lambda: self.setCollapsed(not self._collapsed))
        self.setContentsMargins(0, self._HEADER, 0, 0)
        self._text = ""

    def setText(self, text):
        self._text = text
        self._header.setText(("▸ " if self._collapsed else "▾ ") + text)

    def setCollapsed(self, collapsed):
        self._collapsed = collapsed
        self.setText(self._text)
        self.setMaximumHeight(self._HEADER if collapsed else QtWidgets.QWIDGETSIZE_MAX)
        self.contentsCollapsed.emit(collapsed)

    def resizeEvent(self, _event):
        self._header.setGeometry(0, 0, self.width(), self._HEADER)
        self._header.raise_()

    text = pyqtProperty(str, lambda self: self._text, setText)
    collapsed = pyqtProperty(bool, lambda self: self._collapsed, setCollapsed)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    _SIGNATURES: ClassVar = {f"{name}(vtkMRMLNode*)": name for name in ("currentNodeChanged", "nodeActivated")}
    currentNodeChanged = pyqtSignal(object)
    nodeActivated = pyqtSignal(object)

    nodeTypes = _stored("QStringList", "nodeTypes")
    showChildNodeTypes = _stored(bool, "showChildNodeTypes")
    noneEnabled = _stored(bool, "noneEnabled")
    addEnabled = _stored(bool, "addEnabled")
    removeEnabled = _stored(bool, "removeEnabled")

    def __init__(self, parent=None):
        super().__init__(parent)
        self._values = {"nodeTypes": [], "showChildNodeTypes": True, "noneEnabled": False}
        self._values |= {"addEnabled": True, "removeEnabled": True}
        self._scene, self._current, self._nodes, self._attributes, self._tags = None, None, [], [], []
        self._filter = qMRMLSortFilterProxyModel(self)
        self._box = QtWidgets.QComboBox(self)
        self._box.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self._box.activated.connect(lambda index: self._choose(self._nodes[index]))
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(QtCore.QMargins())
        layout.addWidget(self._box)
        self.setEnabled(False)

    def __getattr__(self, name):
        """Qt's own loader sets properties through the meta-object; PyQt's calls setters."""
        key = name[3:4].lower() + name[4:]
        if name.startswith("set") and key in self._values:
            return lambda value: self._values.update({key: value})
        raise AttributeError(name)

    def setMRMLScene(self, scene):
        for tag in self._tags:
            self._scene.RemoveObserver(tag)
        self._scene, self._tags = scene, []
        if scene is not None:
            events = (slicer.vtkMRMLScene.NodeAddedEvent, slicer.vtkMRMLScene.NodeRemovedEvent)
            events += (slicer.vtkMRMLScene.EndBatchProcessEvent,)
            self._tags = [scene.AddObserver(event, self._refill, 10.0) for event in events]
            self._refill()
        self.setEnabled(scene is not None)

    def addAttribute(self, nodeType, attribute):
        self._attributes.append((nodeType, attribute))
        self._refill()

    def sortFilterProxyModel(self):
        return self._filter

    def currentNode(self):
        return self._current

    def nodeCount(self):
        return len(self._nodes)

    def setCurrentNode(self, node):
        """Slicer selects a listed node by a simulated key press, so this too counts as activating it."""
        self._select(node)
        if node in self._nodes:
            self.nodeActivated.emit(node)

    def _select(self, node):
        node = node if node in self._nodes else None
        self._box.setCurrentIndex(-1 if node is None else self._nodes.index(node))
        if node is not self._current:
            self._current = node
            self.currentNodeChanged.emit(node)

    def _choose(self, node):
        """As the user would."""
        assert node is None or node in self._nodes
        self._select(node)
        self.nodeActivated.emit(node)

    def _shows(self, node):
        kinds = self._values["nodeTypes"]
        fits = any(map(node.IsA, kinds)) if self._values["showChildNodeTypes"] else node.GetClassName() in kinds
        marked = all(node.GetAttribute(name) is not None for kind, name in self._attributes if node.IsA(kind))
        return fits and marked and not node.GetHideFromEditors() and node.GetID() not in self._filter._hidden

    def _refill(self, *_):
        if self._scene is None or sip.isdeleted(self):
            return
        self._nodes = [node for node in self._scene.GetNodes() if self._shows(node)]
        self._box.clear()
        self._box.addItems([node.GetName() for node in self._nodes])
        fallback = self._nodes[0] if self._nodes and not self._values["noneEnabled"] else None
        self._select(self._current if self._current in self._nodes else fallback)
