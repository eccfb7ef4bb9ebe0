"""Which tools the panel offers, and where."""

from LRSDSegmentationLib.tools.acceptBySize import acceptFrom
from LRSDSegmentationLib.tools.addLesion import AddLesion
from LRSDSegmentationLib.tools.betweenSteps import MeshDrag, Pins
from LRSDSegmentationLib.tools.borderPoints import BorderPoints
from LRSDSegmentationLib.tools.curveCut import CurveCut
from LRSDSegmentationLib.tools.drag import Drag
from LRSDSegmentationLib.tools.lesionDiameter import LesionDiameter
from LRSDSegmentationLib.tools.mergeLesions import MergeLesions
from LRSDSegmentationLib.tools.meshFiles import ExportMesh, ImportMesh
from LRSDSegmentationLib.tools.part import Part
from LRSDSegmentationLib.tools.planeCut import PlaneCut
from LRSDSegmentationLib.tools.redraw import Redraw
from LRSDSegmentationLib.tools.refineLesion import RefineLesion
from LRSDSegmentationLib.tools.segmentEditor import SegmentEditor
from LRSDSegmentationLib.tools.segmentToLesion import SegmentToLesion
from LRSDSegmentationLib.tools.smooth import Smooth
from LRSDSegmentationLib.tools.splitLesion import SplitLesion
from LRSDSegmentationLib.tools.tool import Tool

Tools = tuple[type[Tool], ...]

ROW: tuple[Tools, ...] = (
    (AddLesion, LesionDiameter, RefineLesion, SplitLesion),
    (BorderPoints, Drag, Redraw, Part, PlaneCut, CurveCut, Smooth),
    (SegmentEditor,),
)
"""The icons under Correct, in groups."""
BETWEEN_STEPS: tuple[Tools, ...] = ((Pins, MeshDrag),)
"""The icons under Step through."""
LESION_MENU: Tools = (MergeLesions, acceptFrom(5), acceptFrom(10), acceptFrom(20))
"""Under the list of lesions."""
STRUCTURE_MENU: Tools = (ExportMesh, ImportMesh, SegmentToLesion)
"""Beside the choice of what to work on."""
