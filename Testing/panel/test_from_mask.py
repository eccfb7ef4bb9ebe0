"""Starting from a segmentation that is in the scene."""

import numpy as np
import pytest
import slicer
from vtkmodules.vtkFiltersSources import vtkSphereSource

from lrsd.geometry.regions import reframe
from support import phantoms


def segmentation_of(volume, regions):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Theirs")
    node.CreateDefaultDisplayNodes()
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    for name, region in regions.items():
        segment = node.GetSegmentation().AddEmptySegment("", name)
        slicer.util.updateSegmentBinaryLabelmapFromArray(region.astype(np.uint8), node, segment, volume)
    node.GetSegmentation().CollapseBinaryLabelmaps(False)
    return node


def test_a_segmentation_is_kept_exactly_with_the_roles_that_the_user_gives(clinician, patient):
    volume, liver, tumour = clinician.load(patient.scan), patient.labels.array > 0, patient.tumour.array
    spleen = np.roll(tumour, 100, axis=2) & ~liver
    node = segmentation_of(volume, {"spleen": spleen, "liver": liver & ~tumour, "HCC": tumour})
    clinician.ui.maskSection.collapsed = False
    clinician.choose("maskSelector", node)
    boxes = [clinician.ui.maskTable.cellWidget(row, 1) for row in range(3)]
    assert [box.currentText for box in boxes] == ["Leave out", "Organ", "Not said"]
    clinician.press("maskButton")
    assert '"HCC"' in clinician.ui.segmentMessage.text and "--" not in clinician.ui.segmentMessage.text
    assert clinician.session.result is None and node.GetDisplayVisibility()

    boxes[2].currentIndex = 2
    clinician.press("maskButton")
    assert np.array_equal(clinician.segment_array("liver"), liver)
    assert np.array_equal(clinician.segment_array("lesion-1"), tumour)
    assert not node.GetDisplayVisibility() and not clinician.ui.stepButton.enabled
    clinician.ui.maskSection.collapsed = True


def test_segments_are_taken_where_the_views_show_them_also_from_surfaces(clinician):
    from LRSDSegmentationLib.scene.givenMask import labelsOf

    volume, ball = clinician.load(phantoms.scan().volume), phantoms.ball(phantoms.GRID, (0, 0, 0), 20)
    moved = segmentation_of(volume, {"ball": ball})
    matrix = np.eye(4)
    matrix[0, 3] = -6
    shift = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    shift.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    moved.SetAndObserveTransformNodeID(shift.GetID())
    (label,) = labelsOf(moved, {moved.GetSegmentation().GetNthSegmentID(0): 1}, volume)
    assert np.array_equal(reframe(label.region, phantoms.GRID).array, np.roll(ball, 4, axis=2))

    sphere = vtkSphereSource(radius=20, theta_resolution=60, phi_resolution=60)
    sphere.Update()
    surfaces = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    surfaces.SetSourceRepresentationToClosedSurface()
    segment = surfaces.AddSegmentFromClosedSurfaceRepresentation(sphere.GetOutput(), "ball")
    (label,) = labelsOf(surfaces, {segment: 1}, volume)
    assert (reframe(label.region, phantoms.GRID).array & ball).sum() == pytest.approx(ball.sum(), rel=0.02)
    assert label.region.array.sum() == pytest.approx(ball.sum(), rel=0.02)
    assert not surfaces.GetSegmentation().ContainsRepresentation("Binary labelmap")
