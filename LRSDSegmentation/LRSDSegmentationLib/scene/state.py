"""A case in the scene, so that a saved scene holds what a result folder does.

Slicer tells nobody before it writes a scene's data files, so the state is always up to date: the edits are an
attribute of the segmentation, and the large part, which edits leave alone, is a text node. That node is hidden,
since its tooltip or a look at its text would freeze Slicer. Slicer writes hidden nodes whenever it writes the scene.
"""

import base64
import io
from collections.abc import Callable
from typing import IO

import slicer
import vtk
from slicer.i18n import tr as _

from lrsd.case.case import Case
from lrsd.case.state import load_case, load_edits, save_case, save_edits
from lrsd.errors import ResultError
from LRSDSegmentationLib.scene.loading import STATE
from LRSDSegmentationLib.scene.nodes import addNode, removeNode

EDITS = "LRSD.Edits"
"""The attribute that makes a segmentation one of our results."""
TABLE, VOLUME = "LRSD.Table", "LRSD.Volume"
"""With `STATE`, the roles in which a result refers to other nodes."""
_PART = "LRSD.Part"
"""An attribute that holds the node's own ID, which tells it from the user's clones of it."""


def resultNodes() -> list[slicer.vtkMRMLSegmentationNode]:
    return [node for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode") if node.GetAttribute(EDITS)]


def addPart(segmentation: slicer.vtkMRMLNode, role: str, className: str, name: str) -> slicer.vtkMRMLNode:
    """A node that is saved with a result, and goes when the result does."""
    node = addNode(className, name, segmentation.GetParentTransformNode(), listed=role != STATE)
    node.SetAttribute(_PART, node.GetID())
    segmentation.SetNodeReferenceID(_PART + role, node.GetID())
    segmentation.SetNodeReferenceID(role, node.GetID())
    return node


def removeUnusedParts() -> None:
    used = {node.GetNodeReferenceID(role) for node in resultNodes() for role in (STATE, TABLE, VOLUME)}
    owned = {node.GetNodeReferenceID(_PART + role) for node in resultNodes() for role in (STATE, TABLE, VOLUME)}
    for node in list(slicer.mrmlScene.GetNodes()):
        if node.GetID() in owned:
            # Loading a scene into another may change IDs. References follow, and attributes do not.
            node.SetAttribute(_PART, node.GetID())
        elif node.GetAttribute(_PART) == node.GetID() and node.GetID() not in used:
            removeNode(node)


def storeCase(segmentation: slicer.vtkMRMLSegmentationNode, case: Case) -> None:
    # A new node each time, since a clone of the segmentation may share the old one.
    name = _("{result} state").format(result=segmentation.GetName())
    node = addPart(segmentation, STATE, "vtkMRMLTextNode", name)
    node.SetForceCreateStorageNode(node.CreateStorageNodeAlways)
    # Without one, the text would go into each XML copy of the scene that Slicer makes.
    node.AddDefaultStorageNode()
    node.SetText(_encoded(save_case, case), vtk.VTK_ENCODING_US_ASCII)
    storeEdits(segmentation, case)
    removeUnusedParts()


def storeEdits(segmentation: slicer.vtkMRMLSegmentationNode, case: Case) -> None:
    segmentation.SetAttribute(EDITS, _encoded(save_edits, case))


def storedCase(segmentation: slicer.vtkMRMLSegmentationNode) -> Case:
    node = segmentation.GetNodeReference(STATE)
    if node is None or not (text := node.GetText()):
        raise ResultError(_("The scene lacks this result's state, so only Segment Editor can change it."))
    try:
        state, edits = (io.BytesIO(base64.b64decode(part)) for part in (text, segmentation.GetAttribute(EDITS)))
    except ValueError as error:
        raise ResultError(_("This result's state is damaged, so only Segment Editor can change it.")) from error
    return load_edits(load_case(state), edits)


def _encoded(save: Callable[[Case, IO[bytes]], None], case: Case) -> str:
    stored = io.BytesIO()
    save(case, stored)
    return base64.b64encode(stored.getbuffer()).decode()
