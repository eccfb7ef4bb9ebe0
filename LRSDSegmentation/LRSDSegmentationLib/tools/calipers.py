"""Lesions' calipers as line markups, whose ends the user drags."""

from collections.abc import Callable, Iterable
from functools import partial

import slicer
from slicer.i18n import tr as _

from lrsd.case.lesions import Lesion
from lrsd.geometry.calipers import Caliper
from lrsd.geometry.volume import Triple, triple
from LRSDSegmentationLib.later import Later
from LRSDSegmentationLib.scene.geometry import flipped
from LRSDSegmentationLib.scene.nodes import addScratchNode, inScene, removeNode, setParent
from LRSDSegmentationLib.tools import placing

Key = tuple[int, str]
"""A lesion's number, and "long" or "short"."""
Ends = tuple[Triple, ...]

_COLOURS = {"long": (1.0, 1.0, 0.2), "short": (0.3, 0.9, 1.0)}


class CaliperLines:
    """The case holds the calipers; these nodes only show them. Without `moved` they are locked."""

    def __init__(self, moved: Callable[[Key, Ends], None] | None = None) -> None:
        self.nodes: dict[Key, slicer.vtkMRMLMarkupsLineNode] = {}
        self._moved = moved
        self._shown: dict[Key, Ends] = {}
        self._observers: dict[Key, list[int]] = {}
        self._held: Key | None = None
        """From the grab until the move is reported."""
        self._later = Later(self._report)

    def show(self, lesions: Iterable[Lesion], parent: slicer.vtkMRMLTransformNode | None) -> None:
        wanted: dict[Key, Caliper] = {
            (lesion.id, axis): getattr(lesion.calipers, axis) for lesion in lesions for axis in _COLOURS
        }
        for key in [key for key, node in self.nodes.items() if key not in wanted or not inScene(node)]:
            self._remove(key)
        for key, caliper in wanted.items():
            node = self.nodes.get(key) or self._create(key)
            if node.GetParentTransformNode() is not parent:
                setParent(node, parent)
            if key != self._held and self._shown.get(key) != (ends := (caliper.start, caliper.end)):
                self._shown[key] = ends
                for index, end in enumerate(flipped(ends)):
                    node.SetNthControlPointPosition(index, *end)

    def clear(self) -> None:
        for key in list(self.nodes):
            self._remove(key)

    def _create(self, key: Key) -> slicer.vtkMRMLMarkupsLineNode:
        number, axis = key
        name = _("Lesion {number}") if axis == "long" else _("Short axis {number}")
        node = self.nodes[key] = addScratchNode("vtkMRMLMarkupsLineNode", name.format(number=number))
        placing.stopPlacing(node)
        node.AddNControlPoints(2, "", (0.0, 0.0, 0.0))
        node.SetFixedNumberOfControlPoints(True)
        node.SetLocked(self._moved is None)
        display = node.GetDisplayNode()
        display.SetSelectedColor(*_COLOURS[axis])
        display.SetVisibility3D(False)
        display.SetGlyphScale(1.6)
        display.SetTextScale(2.6)
        # Two labels would cover each other.
        display.SetPropertiesLabelVisibility(axis == "long")
        self._observers[key] = [
            node.AddObserver(node.PointStartInteractionEvent, partial(self._onGrab, key)),
            node.AddObserver(node.PointEndInteractionEvent, self._later.request),
        ]
        return node

    def _remove(self, key: Key) -> None:
        node = self.nodes.pop(key)
        for tag in self._observers.pop(key):
            node.RemoveObserver(tag)
        self._shown.pop(key, None)
        self._held = None if key == self._held else self._held
        removeNode(node)

    def _onGrab(self, key: Key, _caller: object, _event: str) -> None:
        self._held = key

    def _report(self) -> None:
        key, self._held = self._held, None
        if key is None or self._moved is None:
            return
        ends = tuple(triple(flipped(self.nodes[key].GetNthControlPointPosition(index))) for index in range(2))
        if ends != self._shown[key]:
            # If the move is refused, the next `show` puts the line back.
            self._shown[key] = ends
            self._moved(key, ends)
