"""Slice and 3-D views drawn off screen by Slicer's displayable managers, and pictures of the whole window."""

from types import SimpleNamespace

import numpy as np
import slicer
import vtk
from PIL import Image
from PyQt5 import QtGui, QtWidgets
from vtkmodules.util.numpy_support import vtk_to_numpy

from slicer_host.pythonqt import unwrap

_SLICE_MANAGERS = ("ModelSliceDisplayableManager", "SegmentationsDisplayableManager2D", "ScalarBarDisplayableManager")
_THREE_D_MANAGERS = ("CameraDisplayableManager", "ModelDisplayableManager", "SegmentationsDisplayableManager3D")
_SHARED_MANAGERS = ("MarkupsDisplayableManager", "LinearTransformsDisplayableManager", "ColorLegendDisplayableManager")


class View:
    def __init__(self, host, factory, managers, node, size, backdrop=None):
        self.renderer = vtk.vtkRenderer()
        self.renderer.AddViewProp(backdrop)
        self.window = vtk.vtkRenderWindow()
        self.window.SetOffScreenRendering(True)
        self.window.SetMultiSamples(0)
        self.window.SetSize(*size)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkGenericRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        self.interactor.SetSize(*size)
        factory.SetMRMLApplicationLogic(host.logic)
        for name in managers + _SHARED_MANAGERS:
            if not factory.IsDisplayableManagerRegistered(f"vtkMRML{name}"):
                factory.RegisterDisplayableManager(f"vtkMRML{name}")
        self.group = slicer.vtkMRMLDisplayableManagerGroup()
        self.group.Initialize(factory, self.renderer)
        self.group.SetMRMLDisplayableNode(node)
        self.interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self._layout = host.layout

    def widget(self):
        return SimpleNamespace(interactor=lambda: self.interactor)

    def mouse(self, lps, *events):
        """Move the mouse to a point, and send such events as "LeftButtonPress"."""
        self.interactor.SetEventInformation(*self.pixel(lps))
        for event in ("MouseMove", *events):
            self.interactor.InvokeEvent(f"{event}Event")

    def click(self, *points):
        for point in points:
            self.mouse(point, "LeftButtonPress", "LeftButtonRelease")

    def right_click(self, point):
        self.mouse(point, "RightButtonPress", "RightButtonRelease")

    def resize(self, size):
        self.window.SetSize(*size)
        self.interactor.SetSize(*size)

    def picture(self):
        self.window.Render()
        grabber = vtk.vtkWindowToImageFilter(input=self.window, read_front_buffer=False)
        grabber.Update()
        width, height = self.window.GetSize()
        return Image.fromarray(
            vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars()).reshape(height, width, 3)[::-1]
        )


class SliceView(View):
    def __init__(self, host, logic, size):
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        self.image = vtk.vtkActor2D(mapper=vtk.vtkImageMapper(color_window=255, color_level=127.5))
        self.image.GetProperty().SetDisplayLocationToBackground()
        super().__init__(host, factory, _SLICE_MANAGERS, logic.GetSliceNode(), size, self.image)
        self.logic = logic
        logic.SetDisplayableManagerGroup(self.group)
        logic.ResizeSliceNode(*size)
        self.renderer.GetActiveCamera().ParallelProjectionOn()
        self.style = slicer.vtkMRMLSliceViewInteractorStyle()
        self.style.SetSliceLogic(logic)
        self.style.SetDisplayableManagers(self.group)
        self.style.SetInteractor(self.interactor)
        host.layout.slices[logic.GetSliceNode().GetName()] = self

    def pixel(self, lps):
        to_ras = slicer.util.arrayFromVTKMatrix(self.logic.GetSliceNode().GetXYToRAS())
        return tuple(np.rint(np.linalg.solve(to_ras, [-lps[0], -lps[1], lps[2], 1])[:2]).astype(int).tolist())

    def resize(self, size):
        super().resize(size)
        self.logic.ResizeSliceNode(*size)

    def close(self):
        del self._layout.slices[self.logic.GetSliceNode().GetName()]
        self.logic.SetDisplayableManagerGroup(None)
        self.group.SetMRMLDisplayableNode(None)
        self.style.SetInteractor(None)
        self.style.SetDisplayableManagers(None)
        self.window.Finalize()

    def picture(self):
        connection = self.logic.GetImageDataConnection()
        self.image.GetMapper().SetInputConnection(connection)
        self.image.SetVisibility(connection is not None)
        return super().picture()


class ThreeDView(View):
    """It stays open for as long as the host does: Slicer's 3-D classes crash when they are taken apart."""

    def __init__(self, host, size):
        self.logic = slicer.vtkMRMLViewLogic()
        self.logic.SetMRMLApplicationLogic(host.logic)
        self.logic.SetMRMLScene(host.scene)
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        super().__init__(host, factory, _THREE_D_MANAGERS, self.logic.AddViewNode("1"), size)
        self.renderer.SetBackground(0.6, 0.62, 0.8)
        self.renderer.UseDepthPeelingOn()  # as the application does by default
        self.style = slicer.vtkMRMLThreeDViewInteractorStyle()
        self.style.SetCameraNode(slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCameraNode"))
        self.style.SetDisplayableManagers(self.group)
        self.style.SetInteractor(self.interactor)
        host.layout.three_d.append(self)

    def pixel(self, lps):
        place = [0.0] * 3
        vtk.vtkInteractorObserver.ComputeWorldToDisplay(self.renderer, -lps[0], -lps[1], lps[2], place)
        return round(place[0]), round(place[1])

    def picture(self):
        self.renderer.ResetCameraClippingRange()
        return super().picture()


class Window:
    """The panel beside Slicer's four-up layout, or its conventional one."""

    def __init__(self, host, size=(480, 480)):
        self.size, self._layout = size, host.layout
        red, green, yellow = (SliceView(host, logic, size) for logic in host.slices.values())
        self.views = [red, ThreeDView(host, size), green, yellow]

    def arrange(self):
        """Give the views their sizes in the present layout."""
        for view, (_, _, *size) in zip(self.views, self._frames(), strict=True):
            if view.window.GetSize() != tuple(size):
                view.resize(size)

    def picture(self, widget):
        for _ in range(5):  # a change of size climbs one layout each time
            QtWidgets.QApplication.processEvents()
            widget.resize(widget.width, max(2 * self.size[1], widget.heightForWidth(widget.width)))
        grabbed = unwrap(widget).grab().toImage().convertToFormat(QtGui.QImage.Format_RGBA8888)
        pixels = np.frombuffer(grabbed.bits().asstring(grabbed.byteCount()), np.uint8)
        panel = Image.fromarray(pixels.reshape(grabbed.height(), grabbed.width(), 4))
        width, height = self.size
        whole = Image.new("RGB", (panel.width + 2 * width, max(panel.height, 2 * height)), "#efefef")
        whole.paste(panel)
        for view, (left, top, *_) in zip(self.views, self._frames(), strict=True):
            whole.paste(view.picture(), (panel.width + left, top))
        return whole

    def _frames(self):
        width, height = self.size
        if self._layout.layout != slicer.vtkMRMLLayoutNode.SlicerLayoutConventionalView:
            return [(number % 2 * width, number // 2 * height, width, height) for number in range(4)]
        third = 2 * width // 3
        red, green, yellow = ((number * third, height, third, height) for number in range(3))
        return [red, (0, 0, 2 * width, height), green, yellow]
